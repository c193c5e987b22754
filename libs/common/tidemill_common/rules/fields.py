"""Reading and matching users' metadata."""

from itertools import accumulate
from typing import Any

METADATA = "metadata."
ANY_VALUE = "*"


def field_of(metadata: dict[str, Any], field: str) -> Any:
    """The value of `metadata.a.b`, or None. A key may itself hold a dot."""
    path = field.removeprefix(METADATA)
    value: Any = metadata
    while isinstance(value, dict):
        if path in value:
            return value[path]
        step, _, path = path.partition(".")
        value = value.get(step) if path else None
    return None


def outermost(field: str) -> list[str]:
    """The keys under which `field_of` may find it."""
    return list(accumulate(field.removeprefix(METADATA).split("."), "{}.{}".format))


def contains(value: Any, wanted: Any) -> bool:
    """Objects and lists may hold more than is wanted, and a list holds each of its values."""
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(
            key in value and contains(value[key], part) for key, part in wanted.items()
        )
    if isinstance(wanted, list):
        return isinstance(value, list) and all(any(contains(one, part) for one in value) for part in wanted)
    if wanted == ANY_VALUE:
        return value is not None
    if isinstance(value, list):
        return any(contains(one, wanted) for one in value)
    return bool(value == wanted and isinstance(value, bool) == isinstance(wanted, bool))
