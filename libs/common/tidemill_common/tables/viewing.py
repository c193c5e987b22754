"""A snapshot's rows for people: a page of JSON, or the whole as CSV."""

import codecs
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pyarrow import types

from tidemill_common.tables.parquet import Readable, count_rows, read_batches, read_schema, rows_at
from tidemill_common.tables.values import Values, as_text

BLOCK_ROWS = 8192

# Spreadsheets skip blanks before a formula, and some take the full-width signs for the plain ones.
_FORMULA = r"^(?:[\t\r\n]|[\pZ\pC]*[-=+@－＝＋＠])"
_NEGATIVE_NUMBER = r"^-(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?$"


def preview(path: Readable, offset: int, limit: int) -> list[dict[str, Any]]:
    """Decimals, times and integers past 2^53 are text, so that nothing is rounded."""
    return rows_at(path, range(count_rows(path))[max(offset, 0) :][: max(limit, 0)])


def csv_blocks(path: Readable) -> Iterator[bytes]:
    """Text that a spreadsheet would run gets an apostrophe in front. Null is an empty cell, and "" is text."""
    header = _defused(pa.array(read_schema(path).names, pa.string()))
    # Without the mark, Excel reads UTF-8 in the machine's own code page.
    yield codecs.BOM_UTF8 + _lines([header.slice(index, 1) for index in range(len(header))])
    for batch in read_batches(path):
        for start in range(0, batch.num_rows, BLOCK_ROWS):
            yield _lines([_cells(column) for column in batch.slice(start, BLOCK_ROWS).columns])


def _cells(values: Values) -> Values:
    kind = values.type
    if types.is_integer(kind) or types.is_boolean(kind):
        return values
    if (types.is_float32(kind) or types.is_float64(kind)) and not pc.any(pc.is_inf(values)).as_py():
        return values
    return as_text(values) if types.is_decimal(kind) or types.is_temporal(kind) else _defused(as_text(values))


def _defused(text: Values) -> Values:
    risky: Values = pc.match_substring_regex(text, _FORMULA)
    if not risky.true_count:
        return text
    risky = pc.and_not(risky, pc.match_substring_regex(text, _NEGATIVE_NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def _lines(columns: list[Values]) -> bytes:
    if len(columns) == 1 and columns[0].null_count:  # Readers skip a blank line.
        columns = [columns[0].cast(pa.string()).fill_null("")]
    sink = pa.BufferOutputStream()
    rows = pa.record_batch(columns, names=[""] * len(columns))
    pyarrow.csv.write_csv(rows, sink, pyarrow.csv.WriteOptions(include_header=False))
    return sink.getvalue().to_pybytes()
