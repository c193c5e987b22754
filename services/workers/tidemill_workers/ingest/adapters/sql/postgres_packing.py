"""Has PostgreSQL pack each column of many rows into one string of bytes, and unpacks that into Arrow.

It costs the server less than sending rows, and leaves the worker almost nothing to parse. The quick forms mark
NULLs and the ends of values with bytes that are merely rare. Counts show when a value was taken for a mark,
and the rows are then asked for again in the careful form, whose marks no value can hold.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tidemill_workers.ingest.adapters.sql import postgres_types
from tidemill_workers.ingest.adapters.sql.session import Field, Select
from tidemill_workers.tables.haste import TooHasty

# A SELECT has room for 1,664 values, and a column may take two.
MOST_COLUMNS = 800

_DAYS_TO_2000 = 10_957
_DAY = 86_400_000_000
# The function that gives a type's bytes, their layout, and what to add to count from 1970.
_FIXED = {
    "boolean": ("boolsend", ">u1", 0),
    "smallint": ("int2send", ">i2", 0),
    "integer": ("int4send", ">i4", 0),
    "bigint": ("int8send", ">i8", 0),
    "real": ("float4send", ">i4", 0),
    "double precision": ("float8send", ">i8", 0),
    "date": ("date_send", ">i4", _DAYS_TO_2000),
    "time without time zone": ("time_send", ">i8", 0),
    "timestamp without time zone": ("timestamp_send", ">i8", _DAYS_TO_2000 * _DAY),
    "timestamp with time zone": ("timestamptz_send", ">i8", _DAYS_TO_2000 * _DAY),
}
_FIRST_DAY, _LAST_DAY = ((day - date(2000, 1, 1)).days for day in (date.min, date.max))
# The values that a survey lets pass, as PostgreSQL sends them.
_FITTING = {
    "date": (_FIRST_DAY, _LAST_DAY),
    "time without time zone": (0, _DAY - 1),
    "timestamp without time zone": (_FIRST_DAY * _DAY, (_LAST_DAY + 1) * _DAY - 1),
    "timestamp with time zone": (_FIRST_DAY * _DAY, (_LAST_DAY + 1) * _DAY - 1),
}
# Its first bytes stand for NULL. As a boolean, a date or a time they are out of range.
NULL_NUMBER = bytes.fromhex("8001a5c3e1b7d29f")
# The end of a value, and NULL. Text never holds the byte 00, and UTF-8 never FF.
_QUICK_MARKS = (b"\x01", b"\x02")
_CAREFUL_MARKS = (b"\x00", b"\xff")
# For other types, such as char(n) and inet, a cast is not what COPY would print.
_CAST_TO_TEXT = ("text", "character varying", "numeric", "uuid", "json", "jsonb")


class Ambiguous(Exception):
    def __init__(self, column: str) -> None:
        self.column = column


class Packing:
    def __init__(self, select: Select, careful: frozenset[str] = frozenset()) -> None:
        self.careful = careful
        self._fields = select.fields
        self._schema = select.schema
        self.sql = (
            f"SELECT count(*), {', '.join(map(self._packed, select.fields))} FROM {select.relation.sql}"
        )

    def unpack(self, row: Sequence[Any]) -> pa.Table:
        values = iter(row)
        if not (rows := next(values)):
            return self._schema.empty_table()
        return pa.table([self._unpacked(each, rows, values) for each in self._fields], schema=self._schema)

    def _is_fixed(self, column: Field) -> bool:
        return (
            column.kind in _FIXED and column.arrow != pa.string() and column.column.name not in self.careful
        )

    def _is_counted(self, column: Field) -> bool:
        """Whether one of its values could look like a mark."""
        safe = column.arrow == pa.bool_() or pa.types.is_temporal(column.arrow) or column.kind == "numeric"
        return not safe and column.column.name not in self.careful

    def _packed(self, column: Field) -> str:
        sql = postgres_types.expression(column)
        text = (
            f"{sql}::text"
            if column.kind in _CAST_TO_TEXT
            else f"CASE WHEN num_nulls({sql}) = 0 THEN concat({sql}) END"
        )
        if self._is_fixed(column):
            send, layout, _ = _FIXED[column.kind]
            null = NULL_NUMBER[: np.dtype(layout).itemsize]
            packed = f"string_agg(coalesce({send}({sql}), {_bytes(null)}), NULL)"
        elif column.column.name in self.careful:
            end, null = _CAREFUL_MARKS
            packed = f"string_agg(coalesce(textsend({text}), {_bytes(null)}), {_bytes(end)})"
        else:
            end, null = _QUICK_MARKS
            packed = f"textsend(string_agg(coalesce({text}, chr({null[0]})), chr({end[0]})))"
        return f"{packed}, count({column.sql})" if self._is_counted(column) else packed

    def _unpacked(self, column: Field, rows: int, values: Iterator[Any]) -> Any:
        fixed = self._is_fixed(column)
        marks = _CAREFUL_MARKS if column.column.name in self.careful else _QUICK_MARKS
        packed = next(values)
        if column.survey and not fixed and b"N" in packed:  # NaN
            raise TooHasty
        array = _numbers(packed, column) if fixed else _texts(packed, *marks)
        if self._is_counted(column) and (len(array), rows - array.null_count) != (rows, next(values)):
            raise Ambiguous(column.column.name)
        return array if fixed else postgres_types.from_text(array, column.arrow)


def is_checked_on_the_way(column: Field) -> bool:
    """Whether unpacking can do the work of its survey."""
    return bool(column.survey) and (column.kind in _FITTING or pa.types.is_decimal(column.arrow))


def _bytes(value: bytes) -> str:
    return f"decode('{value.hex()}', 'hex')"


def _numbers(packed: bytes, column: Field) -> Any:
    _, layout, shift = _FIXED[column.kind]
    numbers = np.frombuffer(packed, layout).astype(layout[1:])
    nulls = numbers == np.frombuffer(NULL_NUMBER, layout)[0]
    if column.survey:
        least, most = _FITTING[column.kind]
        if (((numbers < least) | (numbers > most)) & ~nulls).any():
            raise TooHasty
    numbers += shift
    array = pa.array(numbers, mask=nulls if nulls.any() else None)
    return array.cast(column.arrow) if column.arrow == pa.bool_() else array.view(column.arrow)


def _texts(packed: bytes, end: bytes, null: bytes) -> Any:
    ends = np.flatnonzero(np.frombuffer(packed, np.uint8) == end[0])
    joined = packed.replace(end, b"")
    offsets = np.concatenate(([0], ends - np.arange(len(ends)), [len(joined)])).astype(np.int32)
    buffers: Any = [None, pa.py_buffer(offsets.data), pa.py_buffer(joined)]
    array: Any = pa.Array.from_buffers(pa.binary(), len(ends) + 1, buffers)
    if null in joined:
        array = pc.if_else(pc.equal(array, pa.scalar(null)), pa.scalar(None, pa.binary()), array)
    return array.cast(pa.string())
