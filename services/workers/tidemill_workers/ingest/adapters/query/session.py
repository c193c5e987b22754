"""A query's result as a source's one table, whichever engine computes it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from tidemill import SetupError
from tidemill.tables import Column, Range, Table
from tidemill_common.tables.snapshots import write_snapshot
from tidemill_common.tables.values import type_name
from tidemill_common.validation import suggest
from tidemill_workers.tables.sandbox import BATCH_ROWS, Batches


class Runner(Protocol):
    def schema(self, sql: str) -> pa.Schema: ...

    def select(self, sql: str, batch_rows: int) -> Batches: ...

    def interrupt(self) -> None: ...


class QuerySession:
    """Reading all rows streams them. Any other question runs the query once, and keeps its result on disk."""

    def __init__(self, runner: Runner, sql: str, key: tuple[str, ...], result_file: Path) -> None:
        self._runner = runner
        self._sql = sql
        self._schema = runner.schema(sql)
        self._result_file = result_file
        self._running: Batches | None = None
        if missing := [name for name in key if name not in self._schema.names]:
            raise SetupError(
                f"The key names {missing[0]!r}, which the query does not give. "
                + suggest(missing[0], self._schema.names)
            )
        self._table = Table("query", tuple(Column(f.name, type_name(f.type)) for f in self._schema), key)

    def tables(self) -> list[Table]:
        return [self._table]

    def count(self, table: Table) -> int:
        return self._result.count_rows()

    def read(
        self,
        table: Table,
        *,
        columns: Sequence[str] | None = None,
        within: Sequence[Range] = (),
        batch_rows: int = BATCH_ROWS,
    ) -> pa.RecordBatchReader:
        if columns is None and not within and "_result" not in vars(self):
            return self._run(batch_rows)
        wanted = pc.scalar(True)
        for bounds in within:
            if bounds.start is not None:
                wanted &= pc.field(bounds.column) >= bounds.start
            if bounds.end is not None:
                wanted &= pc.field(bounds.column) < bounds.end
        names = None if columns is None else list(columns)
        scanner = self._result.scanner(names, wanted, batch_size=batch_rows, batch_readahead=1)
        return scanner.to_reader()

    def read_rows(self, table: Table, keys: pa.Table) -> pa.Table:
        names = keys.column_names
        keys = keys.cast(pa.schema(self._schema.field(name) for name in names))
        wanted = pc.scalar(True)
        for name in names:
            wanted &= pc.field(name).isin(keys[name])
        near = self._result.to_table(filter=wanted)
        # Only the keys are joined, since Arrow cannot carry lists through a join.
        position = "_".join([*names, "position"])
        numbered = near.select(names).append_column(position, pa.array(range(len(near)), pa.int64()))
        return near.take(numbered.join(keys, names, join_type="left semi")[position])

    def interrupt(self) -> None:
        """From any thread: makes the call that is waiting for the query fail."""
        self._runner.interrupt()

    def _run(self, batch_rows: int) -> pa.RecordBatchReader:
        # Closing a reader does not close what it reads from.
        if self._running:
            self._running.close()
        self._running = self._runner.select(self._sql, batch_rows)
        return pa.RecordBatchReader.from_batches(self._schema, self._running)

    @cached_property
    def _result(self) -> ds.Dataset:
        write_snapshot(self._run(BATCH_ROWS), self._result_file)
        return ds.dataset(self._result_file, self._schema, format="parquet")


@contextmanager
def open_session(runner: Runner, sql: str, key: tuple[str, ...]) -> Iterator[QuerySession]:
    with TemporaryDirectory(prefix="tidemill-query-") as folder:
        try:
            yield QuerySession(runner, sql, key, Path(folder, "result"))
        finally:
            runner.interrupt()
