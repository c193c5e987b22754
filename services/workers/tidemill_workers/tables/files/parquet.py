"""Parquet, which says its own types."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tidemill import BadInput
from tidemill_workers.tables.files.cells import column_names
from tidemill_workers.tables.files.limits import MAX_NESTING

BATCH_BYTES = 8 << 20
MAX_BATCH_ROWS = 32_768
FIRST_BATCH_ROWS = 64


@contextmanager
def open_parquet(path: Path) -> Iterator[pa.RecordBatchReader]:
    with path.open("rb") as source:
        with _refusing_damage():
            file = pq.ParquetFile(
                source, buffer_size=1 << 18, pre_buffer=False, page_checksum_verification=True
            )
            written = file.schema_arrow
        for field in written:
            _check_nesting(field.name, field.type, 0)
        schema = pa.schema(zip(column_names(written.names), map(_plain, written.types), strict=True))
        yield pa.RecordBatchReader.from_batches(schema, _batches(file, schema))


def _batches(file: pq.ParquetFile, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    with _refusing_damage():
        # The sizes in the file are those of encoded values, so a few rows are weighed instead.
        first = next(file.iter_batches(FIRST_BATCH_ROWS, use_threads=False), None)
        if first is None:
            return
        rows = max(1, min(MAX_BATCH_ROWS, BATCH_BYTES * len(first) // (first.nbytes + 1)))
        for batch in file.iter_batches(rows, use_threads=False):
            batch.validate(full=True)
            columns = [values.cast(kind) for values, kind in zip(batch.columns, schema.types, strict=True)]
            yield pa.RecordBatch.from_arrays(columns, schema=schema)


def _plain(kind: Any) -> Any:
    """The type without its writer's choice of layout in memory, which would show as a changed column."""
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if kind in (pa.large_string(), pa.string_view()):
        return pa.string()
    return pa.binary() if kind in (pa.large_binary(), pa.binary_view()) else kind


def _check_nesting(name: str, kind: pa.DataType, depth: int) -> None:
    if depth > MAX_NESTING:
        raise BadInput(f"Column {name[:60]!r} is nested more than {MAX_NESTING} levels deep. Flatten it.")
    for index in range(kind.num_fields):
        _check_nesting(name, kind.field(index).type, depth + 1)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        # Arrow reports a bad file as an OSError without a number. A failing disk is not the file's fault.
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        cause = str(error).partition("\n")[0][:200]
        raise BadInput(
            f"The Parquet file is cut off or damaged. Export or copy it again. ({cause})"
        ) from None
