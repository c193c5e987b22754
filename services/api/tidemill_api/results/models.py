from datetime import datetime
from typing import Any

from tidemill_api.answers import Answer


class Result(Answer):
    id: str
    dataset_id: str
    dataset: str
    """The dataset's name."""
    folder: str
    file: str | None
    """The name of the file that a rule without `need` fired on."""
    node: str
    engine: str
    kind: str
    """What the engine gives, such as `transcript`."""
    run_id: str
    provenance: dict[str, Any]
    """The engine, version, model, options and files that made it."""
    created_at: datetime
    content: Any = None
    """Null unless it is asked for."""
