"""What extractors post. Python writes JSON that is not quite JSON, and Clowder took it."""

import json
import math
import re
from typing import Any

import orjson
from fastapi import Request

from tidemill_api.inputs import read_body
from tidemill_common.clowder.keys import hide_keys
from tidemill_common.errors import Invalid, Mistake
from tidemill_common.validation import check_plain

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


async def read_object(request: Request) -> dict[str, Any]:
    body = await read_body(request)
    try:
        # Once more, so that a number beyond 64 bits is read as it is everywhere else.
        sent = orjson.loads(json.dumps(_storable(json.loads(body))))
    except (ValueError, RecursionError):
        sent = None
    if not isinstance(sent, dict):
        raise Invalid(Mistake((), "Send a JSON object."))
    check_plain(sent)
    return sent


def _storable(value: Any) -> Any:
    """Statistics come to NaN, EXIF pads its text with NUL, and extractors echo their job with its key."""
    if isinstance(value, dict):
        return {_storable(key): _storable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_storable(each) for each in value]
    if isinstance(value, str):
        return hide_keys(_LONE_SURROGATE.sub("\ufffd", value.replace("\0", "")))
    return None if isinstance(value, float) and not math.isfinite(value) else value
