"""An event as clients see it: by SSE, on the exchange, on a timeline and in a task."""

from collections.abc import Mapping
from typing import Any

import orjson

PUBLIC_COLUMNS = "id, position, type, owner_id, dataset_id, run_id, job_id, created_at, data"


def public_event(row: Mapping[Any, Any]) -> dict[str, Any]:
    """From a row with `PUBLIC_COLUMNS`."""
    data = row["data"]
    own = {
        name: row[name] for name in ("id", "position", "type", "owner_id", "dataset_id", "run_id", "job_id")
    }
    instant = row["created_at"].isoformat().replace("+00:00", "Z")
    return _with_text_ids(
        own | {"created_at": instant} | (orjson.loads(data) if isinstance(data, bytes) else data)
    )


def _with_text_ids(fields: dict[str, Any]) -> dict[str, Any]:
    shown: dict[str, Any] = {}
    for name, value in fields.items():
        if isinstance(value, int) and (name == "id" or name.endswith("_id")):
            shown[name] = str(value)
        else:
            # Metadata is the user's own.
            shown[name] = _with_text_ids(value) if isinstance(value, dict) and name != "metadata" else value
    return shown
