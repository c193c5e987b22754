"""Checks a document against a pydantic model, and says each mistake in plain words with its fix."""

import difflib
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Secret, SecretStr, ValidationError
from pydantic_core import ErrorDetails

from tidemill_common.access.redaction import is_secret_key, redact, redact_key
from tidemill_common.errors import Invalid, Mistake

Place = tuple[str | int, ...]
ModelT = TypeVar("ModelT", bound=BaseModel)

MAX_DEPTH = 32
MAX_VALUES = 50_000
MAX_CHARACTERS = 1_000_000
MAX_MISTAKES = 50

TOO_DEEP = f"This is nested more than {MAX_DEPTH} levels deep. Flatten it."
TOO_LARGE = f"A document may hold {MAX_VALUES:,} values and {MAX_CHARACTERS:,} characters. Make it smaller."

# PostgreSQL stores neither NUL nor half of a surrogate pair.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_MAPPING = "keys with values, as in {key: value}"
_EXPECTED = {
    "string": "text",
    "int": "a whole number",
    "float": "a number",
    "decimal": "a number",
    "bool": "true or false",
    "list": "a list, as in [a, b]",
    "tuple": "a list, as in [a, b]",
    "set": "a list, as in [a, b]",
    "dict": _MAPPING,
    "model": _MAPPING,
    "model_attributes": _MAPPING,
    "time_delta": "an ISO 8601 duration, such as PT30S or PT15M",
    "path": "a path",
    "url": "a URL, such as https://example.org/feed.xml",
}
_BOUNDS = {
    "greater_than": "Use a value above {gt}.",
    "greater_than_equal": "Use {ge} or more.",
    "less_than": "Use a value below {lt}.",
    "less_than_equal": "Use {le} or less.",
    "too_short": "List at least {min_length}.",
    "too_long": "This is too long: the most allowed is {max_length}.",
    "string_too_short": "This is too short: the fewest characters allowed is {min_length}.",
    "string_too_long": "This is too long: the most characters allowed is {max_length}.",
    "string_pattern_mismatch": "Write it so that it matches the pattern {pattern}",
}


class Document(BaseModel):
    """A part of what users write."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class Fault(ValueError):
    """What a validator raises to blame a place below the value that it checks."""

    def __init__(self, message: str, *place: str | int) -> None:
        super().__init__(message)
        self.place = place


def validate(model: type[ModelT], document: object, at: Place = ()) -> ModelT:
    """The document as a `model`, or `Invalid`. Unknown keys are refused unless the model says otherwise."""
    try:
        return model.model_validate(document, extra=None if "extra" in model.model_config else "forbid")
    except ValidationError as error:
        raise Invalid(*mistakes_from(model, error.errors(include_url=False), at)) from None


def mistakes_from(model: type[BaseModel], errors: Sequence[ErrorDetails], at: Place = ()) -> list[Mistake]:
    """One mistake for each fault among the errors that pydantic found in a `model`."""
    messages: dict[Place, str] = {}
    expected: dict[Place, list[str]] = {}
    meant: set[Place] = set()
    missing: set[Place] = set()
    above: set[Place] = set()
    for error in errors[: 4 * MAX_MISTAKES]:
        place, keys = _locate(model, error["loc"])
        above.update(place[:depth] for depth in range(len(place)))
        if error["type"] == "extra_forbidden":
            meant.add((*place[:-1], nearest(str(place[-1]), keys) or ""))
        if error["type"] == "missing":
            missing.add(place)
        if expectation := _expectation(error):
            expected.setdefault(place, []).append(expectation)
            messages[place] = _wrong_value(error, place, expected[place])
        elif place not in above or error["type"] != "too_short":  # Refused entries leave a list short.
            below, message = _explain(error, place, keys)
            messages[(*place, *below)] = message
            expected.pop(place, None)
    mistakes = [
        Mistake((*at, *(_key(part) for part in place)), redact(message))
        for place, message in messages.items()
        # A misspelt key is not also missing, and a union's other branches have nothing to add.
        if not (place in missing and place in meant) and not (place in expected and place in above)
    ]
    return mistakes[:MAX_MISTAKES]


def dump(model: BaseModel) -> dict[str, Any]:
    """JSON that validates to the same model: with aliases, defaults, and secrets unmasked."""
    masked = model.model_dump(mode="json", by_alias=True, round_trip=True)
    unmasked: dict[str, Any] = _unmask(masked, model.model_dump(by_alias=True, round_trip=True))
    return unmasked


def check_plain(document: object) -> None:
    """Refuse what is too large or deep, or cannot be stored as JSON."""
    characters = 0
    for count, (place, value) in enumerate(_walk(document, ())):
        characters += len(value) if isinstance(value, str) else 0
        if count > MAX_VALUES or characters > MAX_CHARACTERS:
            raise Invalid(Mistake((), TOO_LARGE))
        if len(place) > MAX_DEPTH:
            raise Invalid(Mistake(tuple(_key(part) for part in place[:4]), TOO_DEEP))
        if message := _unstorable(value):
            raise Invalid(Mistake(tuple(_key(part) for part in place), message))


def as_declared(word: str, names: Collection[str]) -> str:
    """The one name that differs from the word in letter case at most, or else the word."""
    if word in names:
        return word
    alike = [name for name in names if name.lower() == word.strip().lower()]
    return alike[0] if len(alike) == 1 else word


def nearest(word: str, choices: Iterable[str]) -> str | None:
    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word[:100].lower(), by_lower, n=1)
    return by_lower[close[0]] if close else None


def suggest(word: object, choices: Iterable[str]) -> str:
    """The fix for a word that is none of the choices."""
    choices = list(choices)
    close = nearest(word, choices) if isinstance(word, str) else None
    listed = ", ".join(choices[:20]) + (" and more" if len(choices) > 20 else "")
    return (f"Did you mean {close!r}? " if close else "") + f"Choose from: {listed}."


def shown(value: object) -> str:
    """A value as a message may repeat it."""
    if isinstance(value, str):
        text = redact(value[:2000])
        return repr(text if len(text) <= 60 else f"{text[:57]}...")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return str(value) if abs(value) < 1e20 else "a huge number"
    if value is None:
        return "an empty value"
    return "keys with values" if isinstance(value, Mapping) else f"a {type(value).__name__}"


def as_list(value: object) -> object:
    """Lets a lone value stand for a list of one."""
    return value if value is None or isinstance(value, list | tuple) else [value]


def _locate(model: type[BaseModel], loc: Place) -> tuple[Place, list[str]]:
    """The place without the names of union branches, and the keys that are valid beside it."""
    place: list[str | int] = []
    keys: list[str] = []
    annotation: Any = model
    for part in loc:
        branches = _branches(annotation)
        if len(branches) > 1:
            annotation = next((branch for branch in branches if _is_branch(branch, part)), Any)
        elif part != "[key]":
            place.append(part)
            fields = _fields(branches[0])
            keys = list(fields)
            members = [member for member in get_args(branches[0]) if member is not ...]
            annotation = fields.get(str(part), members[-1] if members else Any)
    return tuple(place), keys


def _branches(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Annotated:
        return _branches(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [branch for arg in get_args(annotation) if arg is not NoneType for branch in _branches(arg)]
    return [annotation]


def _is_branch(branch: Any, name: str | int) -> bool:
    literals = [get_args(field) for field in _fields(branch).values() if get_origin(field) is Literal]
    return getattr(branch, "__name__", None) in re.findall(r"\w+", str(name)) or any(
        name in tags for tags in literals
    )


def _fields(annotation: Any) -> dict[str, Any]:
    fields = getattr(annotation, "model_fields", {})
    return {field.alias or name: field.annotation for name, field in fields.items()}


def _expectation(error: ErrorDetails) -> str | None:
    if error["type"] in ("literal_error", "enum"):
        return str(error["ctx"]["expected"])
    return _EXPECTED.get(re.sub("_(type|parsing|from_float)$", "", error["type"]))


def _wrong_value(error: ErrorDetails, place: Place, expected: list[str]) -> str:
    value, wanted = error["input"], f"Expected {' or '.join(dict.fromkeys(expected))}"
    if error["type"] == "string_type" and isinstance(value, int | float):
        # It may be a PIN, whatever its key is called.
        return f"{wanted}, not {shown(value) if isinstance(value, bool) else 'a number'}. Put it in quotes."
    if not place or any(is_secret_key(part) or part == "credentials" for part in place[-2:]):
        return f"{wanted}."
    message = f"{wanted}, not {shown(value)}."
    if isinstance(value, str) and (close := nearest(value, re.findall(r"'([^']+)'", " ".join(expected)))):
        return f"{message} Did you mean {close!r}?"
    return message


def _explain(error: ErrorDetails, place: Place, keys: list[str]) -> tuple[Place, str]:
    """The place below the error's that is at fault, and the message."""
    context = error.get("ctx", {})
    tag_key = str(context.get("discriminator")).strip("'")
    match error["type"]:
        case "missing":
            return (), f"This is required. Add {shown(place[-1])}."
        case "extra_forbidden":
            return (), f"Unknown key. {suggest(place[-1], keys) if keys else 'Remove it.'}"
        case "union_tag_not_found":
            return (tag_key,), f"This is required. Add {tag_key!r}."
        case "union_tag_invalid":
            tags = re.findall(r"'([^']*)'", context["expected_tags"])
            return (tag_key,), f"Unknown {tag_key} {shown(context['tag'])}. {suggest(context['tag'], tags)}"
        case "value_error" | "assertion_error" if "error" in context:
            return getattr(context["error"], "place", ()), str(context["error"])
        case bound if bound in _BOUNDS:
            return (), _BOUNDS[bound].format(**context)
    return (), error["msg"].replace("Input should", "This must").rstrip(".") + "."


def _key(part: str | int) -> str | int:
    """A key as a path may repeat it."""
    return _UNSTORABLE.sub("?", redact_key(part[:2000]))[:100] if isinstance(part, str) else part


def _walk(value: object, place: Place) -> Iterator[tuple[Place, object]]:
    yield place, value
    if isinstance(value, dict):
        for key, member in value.items():
            yield place, key if isinstance(key, str) else {key}
            yield from _walk(member, (*place, key))
    elif isinstance(value, list | tuple):
        for index, member in enumerate(value):
            yield from _walk(member, (*place, index))


def _unstorable(value: object) -> str | None:
    if isinstance(value, str):
        return "Remove the NUL or broken character from this text." if _UNSTORABLE.search(value) else None
    if isinstance(value, float) and not math.isfinite(value):
        return "Use an ordinary number, or put it in quotes if it is text."
    if value is None or isinstance(value, int | float | list | tuple | dict):
        return None
    return "Use only text, numbers, true, false, lists, and keys that are text."


def _unmask(masked: Any, plain: Any) -> Any:
    if isinstance(plain, SecretStr | Secret):
        return plain.get_secret_value()
    if isinstance(plain, dict) and isinstance(masked, dict):
        return {key: _unmask(value, plain.get(key)) for key, value in masked.items()}
    if isinstance(plain, list | tuple) and isinstance(masked, list) and len(plain) == len(masked):
        return [_unmask(*pair) for pair in zip(masked, plain, strict=True)]
    return masked
