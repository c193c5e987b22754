"""Fills `${VAR}` in a file's sources and credentials. Only the command line does, from its own environment."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from tidemill_common.errors import Mistake
from tidemill_common.validation import Place

_VARIABLE = re.compile(
    r"\$(?P<escape>\$?)\{(?P<name>[A-Za-z_][A-Za-z0-9_]*)(?P<default>:?[-?][^}]{0,500})?\}"
)
_URL_SO_FAR = re.compile(r"\s*(?:jdbc:)?[a-z][a-z0-9+.-]*://(.*)", re.IGNORECASE | re.DOTALL)
_REST_OF_LOGIN = re.compile(r"[^/?#]*@")


def filled(value: Any, environment: Mapping[str, str], place: Place, mistakes: list[Mistake]) -> Any:
    """What a variable holds is never searched for more of them."""
    if isinstance(value, dict):
        return {key: filled(each, environment, (*place, key), mistakes) for key, each in value.items()}
    if isinstance(value, list):
        return [filled(each, environment, (*place, index), mistakes) for index, each in enumerate(value)]
    if not isinstance(value, str):
        return value
    text, position = "", 0
    for found in _VARIABLE.finditer(value):
        text, position, name = text + value[position : found.start()], found.end(), found["name"]
        if found["escape"]:
            text += found[0][1:]
        elif found["default"]:
            mistakes.append(Mistake(place, f"A variable takes no default. Write ${{{name}}}, and set it."))
        elif name not in environment:
            fix = f"Set it, or write $${{{name}}} to mean the text itself."
            mistakes.append(Mistake(place, f"The environment variable {name} is not set. {fix}"))
        else:
            text += _spelled(environment[name], text, value[position:])
    return text + value[position:]


def _spelled(value: str, before: str, after: str) -> str:
    """Within a URL, escaped for the part that it lands in."""
    if not (url := _URL_SO_FAR.fullmatch(before)):
        return value
    so_far = url[1]
    if before.lstrip().startswith("jdbc:sqlserver:") and ";" in so_far:
        doubled = value.replace("}", "}}")
        return f"{{{doubled}}}" if so_far.endswith("=") and after[:1] in ("", ";") else doubled
    if "?" in so_far:
        # Where a parameter would begin, the variable holds whole parameters.
        plain = None if so_far.endswith(("?", "&")) and not after.startswith("=") else ""
    elif "/" in so_far:
        plain = "/"
    elif _REST_OF_LOGIN.match(after):
        plain = "" if ":" in so_far or not after.startswith("@") else ":"
    else:
        plain = None
    return value if plain is None else quote(value, safe=plain, errors="surrogateescape")
