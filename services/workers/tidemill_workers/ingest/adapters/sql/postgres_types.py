"""PostgreSQL's types in Arrow, and the CSV in which their values arrive."""

import re
from io import BytesIO
from typing import Any

import orjson
import pyarrow as pa
from pyarrow import csv

from tidemill.tables import Column
from tidemill_workers.ingest.adapters.sql.batches import MAX_DIGITS
from tidemill_workers.ingest.adapters.sql.session import Field

# Arrow would drop a byte order mark from a block's first value, so each block begins with a line to skip.
FIRST_LINE = b"-\n"

_PLAIN: dict[str, pa.DataType] = {
    "boolean": pa.bool_(),
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "oid": pa.int64(),
    "real": pa.float32(),
    "double precision": pa.float64(),
}
_YEARS = "'0001-01-01' AND '9999-12-31 23:59:59.999999'"
_TEMPORAL: dict[str, tuple[pa.DataType, str]] = {
    "date": (pa.date32(), _YEARS),
    "timestamp without time zone": (pa.timestamp("us"), _YEARS),
    "timestamp with time zone": (pa.timestamp("us", "UTC"), _YEARS),
    "time without time zone": (pa.time64("us"), "'00:00' AND '23:59:59.999999'"),
}


def field_of(column: Column, sql: str, kind: str, declared: str) -> Field:
    """`declared` is the type below any domain, and `kind` is that without its length or precision."""
    if kind in _TEMPORAL:
        arrow, bounds = _TEMPORAL[kind]
        return Field(column, sql, arrow, f"bool_or({sql} NOT BETWEEN {bounds})", kind)
    if kind == "money":
        sql, kind = f"{sql}::numeric", "numeric"
    if kind == "numeric":
        size = re.fullmatch(r"numeric\((\d+),(\d+)\)", declared)
        if size and int(size[2]) <= int(size[1]) <= MAX_DIGITS:
            return Field(
                column, sql, pa.decimal128(int(size[1]), int(size[2])), f"bool_or({sql} = 'NaN')", kind
            )
        # The scale that holds every value, or -1. NaN and the infinities are never below a limit.
        scale = f"coalesce(max(scale({sql})), 0)"
        fits = f"{scale} <= {MAX_DIGITS} AND coalesce(max(abs({sql})), 0) < 10.0 ^ ({MAX_DIGITS} - {scale})"
        return Field(column, sql, pa.null(), f"CASE WHEN {fits} THEN {scale} ELSE -1 END", kind)
    if kind.endswith("[]"):
        survey = f"bool_or(array_ndims({sql}) > 1 OR array_lower({sql}, 1) <> 1)"
        return Field(column, sql, pa.list_(_PLAIN.get(kind[:-2], pa.string())), survey, kind)
    return Field(column, sql, pa.binary() if kind == "bytea" else _PLAIN.get(kind, pa.string()), None, kind)


def expression(column: Field) -> str:
    return f"to_json({column.sql}::text[])" if pa.types.is_list(column.arrow) else column.sql


def as_text(value: Any) -> str:
    if isinstance(value, list):
        escaped = (each if each is None else re.sub(r'["\\]', r"\\\g<0>", str(each)) for each in value)
        return "{" + ",".join("NULL" if each is None else f'"{each}"' for each in escaped) + "}"
    return f"\\x{value.hex()}" if isinstance(value, bytes) else str(value)


def parse(block: bytes, schema: pa.Schema) -> pa.Table:
    """The block is `FIRST_LINE` and whole rows."""
    names = [str(number) for number in range(len(schema))]
    parsed = [pa.string() if pa.types.is_list(each) or each == pa.binary() else each for each in schema.types]
    table = csv.read_csv(
        BytesIO(block),
        csv.ReadOptions(column_names=names, skip_rows=1, block_size=len(block) + 1, use_threads=False),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=dict(zip(names, parsed, strict=True)),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
            true_values=["t"],
            false_values=["f"],
        ),
    )
    columns = [from_text(*pair) for pair in zip(table.columns, schema.types, strict=True)]
    return pa.Table.from_arrays(columns, schema=schema)


def from_text(column: Any, arrow: pa.DataType) -> Any:
    if arrow == pa.binary():
        return pa.array([text and bytes.fromhex(text[2:]) for text in column.to_pylist()], arrow)
    if pa.types.is_list(arrow):
        column = pa.array([text and orjson.loads(text) for text in column.to_pylist()], pa.list_(pa.string()))
    return column.cast(arrow)
