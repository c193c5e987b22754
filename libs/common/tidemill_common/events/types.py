"""The types of events, as a filter names them."""

import re

MAX_TYPES = 50
_TYPE = re.compile(r"([a-z]{1,30})(?:\.\*|(\.[a-z_]{1,30}))")


def checked_types(given: list[str]) -> list[str]:
    """For an `EventFilter`. Raises ValueError with the fix."""
    matches = [_TYPE.fullmatch(text.strip()) for listed in given for text in listed.split(",")]
    if len(matches) > MAX_TYPES or not all(matches):
        raise ValueError(f"Name up to {MAX_TYPES} types, such as file.added, or file.* for all about files.")
    return [match[1] + (match[2] or "") for match in matches if match]
