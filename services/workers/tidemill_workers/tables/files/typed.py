"""Turns rows of text into a typed table. They wait on disk until the last of them has had its say on the types."""

from collections.abc import Iterator, Mapping
from typing import IO

import numpy as np
import pyarrow as pa

from tidemill import BadInput
from tidemill_common.tables.reading import Reading
from tidemill_common.validation import as_declared, shown, suggest
from tidemill_workers.tables.files.cells import Cells, Grid, Lines, column_names
from tidemill_workers.tables.files.columns import Column, Conversion
from tidemill_workers.tables.files.limits import setting

_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


class LineIndex:
    """The rows at which lines stop following one another."""

    def __init__(self) -> None:
        self._rows = 0
        self._offset = 0
        self._breaks: list[Lines] = []

    def add(self, lines: Lines) -> None:
        rows = np.arange(self._rows, self._rows + len(lines))
        changed = np.diff(lines - rows, prepend=self._offset) != 0
        self._breaks.append(np.column_stack([rows[changed], lines[changed]]))
        self._rows, self._offset = self._rows + len(lines), int(lines[-1] - rows[-1])

    def breakpoints(self) -> list[tuple[int, int]]:
        return [(row, line) for breaks in self._breaks for row, line in breaks.tolist()]


def read_typed(grid: Grid, options: Reading, spool: IO[bytes], index: LineIndex) -> pa.RecordBatchReader:
    columns: dict[int | str, Column] = {
        place: _column(name, options) for place, name in enumerate(column_names(grid.header))
    }
    positions = {key: str(key) for key in columns}
    sizes: list[int] = []
    for cells in grid.cells:
        for key, values in cells.columns.items():
            if key not in columns and isinstance(key, str):
                columns[key], positions[key] = _column(key, options), str(len(positions))
            if key in columns:
                columns[key].take(
                    values, cells.lines, numbers=key in cells.numbers, strings=key in cells.strings
                )
        index.add(cells.lines)
        sizes.append(_write(cells, positions, spool))
    kept = {
        key: column
        for key, column in columns.items()
        if isinstance(key, str) or grid.header[key].strip() or not column.is_empty
    }
    if not kept:
        raise BadInput("The file is empty: it has no columns. Export it again.")
    names = column_names(column.name for column in kept.values())
    _check_types_name_columns(options, [column.name for column in kept.values()])
    habits = {column.habit() for column in kept.values()}
    conversions = {positions[key]: column.settle(habits, grid.usual_mark) for key, column in kept.items()}
    schema = pa.schema(zip(names, (conversion.type for conversion in conversions.values()), strict=True))
    return pa.RecordBatchReader.from_batches(schema, _convert(spool, sizes, conversions, schema))


def _column(name: str, options: Reading) -> Column:
    return Column(name, options.types.get(as_declared(name, options.types)), options)


def _check_types_name_columns(options: Reading, names: list[str]) -> None:
    used = {as_declared(name, options.types) for name in names}
    for name in options.types:
        if name not in used:
            raise BadInput(
                f"The file has no column {shown(name)}, which {setting('types: ...')} names. {suggest(name, names)}"
            )


def _write(cells: Cells, positions: Mapping[int | str, str], spool: IO[bytes]) -> int:
    """Each batch is a stream of its own, since a later line of JSON may bring a new column."""
    columns = {positions[key]: values for key, values in cells.columns.items() if key in positions}
    # A batch of no columns would forget how many rows it has.
    batch = pa.record_batch({**columns, "rows": pa.nulls(len(cells.lines))})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema, options=_COMPRESSED) as writer:
        writer.write_batch(batch)
    return spool.write(sink.getvalue())


def _convert(
    spool: IO[bytes], sizes: list[int], conversions: Mapping[str, Conversion], schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    spool.seek(0)
    for size in sizes:
        batch = pa.ipc.open_stream(spool.read(size)).read_next_batch()
        present = dict(zip(batch.schema.names, batch.columns, strict=True))
        columns = [
            conversion.convert(present[key]) if key in present else pa.nulls(len(batch)).cast(conversion.type)
            for key, conversion in conversions.items()
        ]
        yield pa.RecordBatch.from_arrays(columns, schema=schema)
