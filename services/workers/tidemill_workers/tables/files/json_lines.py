"""JSON Lines: an object on each line. Numbers keep their digits, which Arrow's reader would round to floats."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from tidemill import BadInput
from tidemill_common.validation import shown
from tidemill_workers.tables.files.cells import Cells, Grid
from tidemill_workers.tables.files.limits import MAX_JSON_KEYS, MAX_NESTING
from tidemill_workers.tables.files.text import Block

BATCH_ROWS = 8192

_TOO_DEEP = f"is nested more than {MAX_NESTING} levels deep. Flatten it."
_quote = json.JSONEncoder(ensure_ascii=False).encode


class _Refused(Exception):
    """What is wrong with a line."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        key = next(key for (key, _), kept in zip(pairs, [*members, None], strict=False) if key != kept)
        raise _Refused(f"has the key {shown(key)} twice. Remove or rename one.")
    return members


# A number comes back as the bytes that spell it, which tells it from a string.
_decode = json.JSONDecoder(
    parse_float=str.encode, parse_int=str.encode, parse_constant=str.encode, object_pairs_hook=_object
).decode


def read_json_lines(blocks: Iterable[Block]) -> Grid:
    return Grid(_batches(blocks))


def _batches(blocks: Iterable[Block]) -> Iterator[Cells]:
    keys: set[str] = set()
    for block in blocks:
        texts = block.data.decode().split("\n")
        for start in range(0, len(texts), BATCH_ROWS):
            numbered = enumerate(texts[start : start + BATCH_ROWS], block.line + start)
            if records := {line: _record(text, line, keys) for line, text in numbered if text.strip()}:
                yield _cells(records)


def _record(text: str, line: int, keys: set[str]) -> dict[str, Any]:
    try:
        record = _decode(text)
        if not isinstance(record, dict):
            raise _Refused(
                'is not a JSON object. Write one {"column": value} object on each line, with no array.'
            )
        keys.update(record)
        if len(keys) > MAX_JSON_KEYS:
            raise _Refused(
                f"brings the keys to more than {MAX_JSON_KEYS:,}. Nest those that vary under one key."
            )
        if "\\ud" in text or "\\uD" in text:
            _spell(record, 0).encode()
    except json.JSONDecodeError as error:
        raise BadInput(
            f"Line {line} is not valid JSON at character {error.pos + 1} ({error.msg}). The file may be cut off. "
            "JSON Lines has one whole object on each line, with no commas, comments or array around them."
        ) from None
    except RecursionError:
        raise BadInput(f"Line {line} {_TOO_DEEP}") from None
    except UnicodeEncodeError:
        raise BadInput(
            f"Line {line} has half of a character, as a lone \\ud800-\\udfff. Remove it."
        ) from None
    except _Refused as error:
        raise BadInput(f"Line {line} {error}") from None
    return record


def _cells(records: dict[int, dict[str, Any]]) -> Cells:
    columns: dict[int | str, Any] = {}
    numbers, strings = set(), set()
    for key in dict.fromkeys(chain.from_iterable(records.values())):
        values = [record.get(key) for record in records.values()]
        kinds = set(map(type, values))
        if not kinds <= {str, bytes, NoneType}:
            values = list(map(_as_text, values, records))
        columns[key] = pa.array(values, pa.string())
        if bytes in kinds:
            numbers.add(key)
        if str in kinds:
            strings.add(key)
    return Cells(columns, np.fromiter(records, np.int64), numbers, strings)


def _as_text(value: object, line: int) -> object:
    try:
        return _spell(value, 1) if isinstance(value, bool | list | dict) else value
    except _Refused as error:
        raise BadInput(f"Line {line} {error}") from None


def _spell(value: object, depth: int) -> str:
    """JSON with its keys in order, so that equal objects give equal text."""
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, str):
        return _quote(value)
    if not isinstance(value, list | dict):
        return "null" if value is None else "true" if value else "false"
    if depth > MAX_NESTING:
        raise _Refused(_TOO_DEEP)
    if isinstance(value, list):
        return f"[{','.join([_spell(member, depth + 1) for member in value])}]"
    return f"{{{','.join([f'{_quote(key)}:{_spell(value[key], depth + 1)}' for key in sorted(value)])}}}"
