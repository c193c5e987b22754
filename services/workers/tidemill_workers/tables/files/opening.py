"""Opens a user's tabular file as a stream of typed batches."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa

from tidemill import BadInput
from tidemill_common.tables.reading import Reading
from tidemill_workers.tables.files.cells import Grid
from tidemill_workers.tables.files.formats import is_tabular, named_format
from tidemill_workers.tables.files.json_lines import read_json_lines
from tidemill_workers.tables.files.parquet import open_parquet
from tidemill_workers.tables.files.separated import read_separated
from tidemill_workers.tables.files.text import Block, read_blocks
from tidemill_workers.tables.files.typed import LineIndex, read_typed
from tidemill_workers.tables.files.workbooks import read_workbook, sheet_rows

__all__ = ["TableFile", "is_tabular", "open_table"]

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'\s*+(?:\[\s*+)?\{\s*+["}]')
_PAGE = re.compile(rb"\s*+(?:<(?:!doctype|html|head|body|table|\?xml)\b|%PDF-)", re.IGNORECASE)


@dataclass(frozen=True)
class TableFile:
    batches: pa.RecordBatchReader
    # Pairs of (row, line): from that row to the next pair's, row `r` is on line `line + r - row`.
    # Rows count from 0 and lines from 1. Parquet has none.
    lines: Callable[[], list[tuple[int, int]]]


@contextmanager
def open_table(path: Path, name: str, options: Reading) -> Iterator[TableFile]:
    """Blocks while it goes through the whole file for the types. Only Parquet can be refused later, as it is read."""
    with path.open("rb") as file:
        start = file.read(5)
    with ExitStack() as stack:
        # The bytes count for more than the name: many an .xls is text, and many a .csv is a workbook.
        if start == b"PAR1\x15" or named_format(name) == "parquet":
            yield TableFile(stack.enter_context(open_parquet(path)), list)
            return
        if start.startswith(_WORKBOOK):
            grid = read_workbook(stack.enter_context(closing(sheet_rows(path, options.sheet))), options)
        else:
            grid = _read_text(
                stack.enter_context(closing(read_blocks(path, options.encoding))), name, options
            )
        index = LineIndex()
        spool = stack.enter_context(tempfile.TemporaryFile())
        yield TableFile(read_typed(grid, options, spool, index), index.breakpoints)


def _read_text(blocks: Iterator[Block], name: str, options: Reading) -> Grid:
    head = list(islice(blocks, 1))
    start = head[0].data if head else b""
    if _PAGE.match(start):
        raise BadInput(
            "The file is a web page or a document, not a table: perhaps an error or sign-in page. "
            "Check its address, or save it as CSV or xlsx."
        )
    if named_format(name) == "json_lines" or _JSON.match(start):
        return read_json_lines(chain(head, blocks))
    return read_separated(chain(head, blocks), options)
