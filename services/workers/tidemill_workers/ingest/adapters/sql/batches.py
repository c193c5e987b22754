"""Turns a driver's rows into Arrow batches of bounded size."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa

BATCH_BYTES = 8 << 20
# Python's objects take many times the room of Arrow's.
BATCH_VALUES = 200_000
MAX_DIGITS = 38

Convert = Callable[[Sequence[Any], pa.DataType], "pa.Array[Any]"]


def batches_of(
    fetch: Callable[[int], Sequence[Any]], schema: pa.Schema, convert: Convert, most_rows: int
) -> Iterator[pa.RecordBatch]:
    """Starts small, since nothing is known yet of the rows' size."""
    size = min(most_rows, 16)
    while rows := fetch(size):
        columns = zip(zip(*rows, strict=True), schema.types, strict=True)
        batch = pa.RecordBatch.from_arrays([convert(*column) for column in columns], schema=schema)
        fitting = len(rows) * BATCH_BYTES // max(batch.nbytes, 1)
        size = max(1, min(most_rows, 4 * size, fitting, BATCH_VALUES // len(schema)))
        yield batch
