"""Runs users' SQL on DuckDB, where it can read the named Parquet files and nothing else."""

import os
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa
from duckdb.sqltypes import DuckDBPyType

from tidemill import BadInput, SetupError, TidemillError
from tidemill_common.tables.mappings import repeated
from tidemill_common.tables.parquet import read_batches, read_schema
from tidemill_common.tables.snapshots import write_snapshot
from tidemill_common.tables.values import as_text
from tidemill_workers.tables.statements import check_select, literal, quoted, without_semicolons

Batches = Generator[pa.RecordBatch, None, None]

BATCH_ROWS = 65_536
MEMORY_MB = 1024
# Each thread needs its share of the memory before anything can spill.
_MAX_THREADS = 4
_MAX_DIGITS = 38
# As they are, Arrow would wrap, blur or garble these, or Parquet would refuse them.
_STORED_AS = {
    **dict.fromkeys(("hugeint", "uhugeint"), f"DECIMAL({_MAX_DIGITS}, 0)"),
    **dict.fromkeys(("bignum", "bit", "enum", "interval", "time with time zone", "union"), "VARCHAR"),
    "variant": "JSON",
}
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class Sandbox:
    """Its methods block. Only `interrupt` may be called from another thread."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, scans: dict[str, str]) -> None:
        self._connection = connection
        self._scans = scans
        self._interrupted = False
        for table in scans:
            self.narrow(table, None)

    def narrow(self, table: str, rows: range | None) -> None:
        """From now on the table holds only these of its rows, or all of them."""
        limit = "" if rows is None else f"LIMIT {len(rows)} OFFSET {rows.start}"
        with self._explained():
            self._connection.execute(
                f"CREATE OR REPLACE VIEW {quoted(table)} AS {self._scans[table]} {limit}"
            )

    def columns(self, sql: str) -> list[tuple[str, DuckDBPyType]]:
        """The names and types that a statement gives, without running it."""
        result = self._bind(sql)
        return list(zip(result.columns, result.types, strict=True))

    def schema(self, sql: str) -> pa.Schema:
        with self._explained():
            empty: pa.Table = self._bind(sql, storable=True).limit(0).to_arrow_table()
        return empty.schema

    def select(self, sql: str, batch_rows: int = BATCH_ROWS) -> Batches:
        """Streams the rows, in types that Parquet can hold. Finish or close it before the next statement."""
        with self._explained(), self._bind(sql, storable=True).to_arrow_reader(batch_rows) as reader:
            for batch in reader:
                self._stop_if_interrupted()
                yield batch

    def write(self, sql: str, target: Path, key: Sequence[str] = ()) -> None:
        """Writes the statement's rows as a snapshot."""
        with closing(self.select(sql)) as batches:
            write_snapshot(pa.RecordBatchReader.from_batches(self.schema(sql), batches), target, key=key)

    def interrupt(self) -> None:
        """Ends the running statement and refuses later ones."""
        self._interrupted = True
        with suppress(duckdb.Error):  # It may be closed already.
            self._connection.interrupt()

    def _bind(self, sql: str, *, storable: bool = False) -> duckdb.DuckDBPyRelation:
        try:
            check_select(sql, self._scans)
        except ValueError as error:
            raise SetupError(str(error)) from None
        with self._explained():
            result = self._connection.sql(without_semicolons(sql))
            if (name := repeated(result.columns)) is not None:
                raise SetupError(f"The result has two columns named {name!r}. Rename one with AS.")
            stored = [_stored_type(kind) for kind in result.types]
            if not storable or not any(stored):
                return result
            casts = [
                f"CAST({name} AS {kind}) AS {name}" if kind else name
                for name, kind in zip(map(quoted, result.columns), stored, strict=True)
            ]
            return result.project(", ".join(casts))

    def _stop_if_interrupted(self) -> None:
        if self._interrupted:
            raise TidemillError("The query was stopped.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        self._stop_if_interrupted()
        try:
            yield
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            self._stop_if_interrupted()
            raise _explain(str(error)) from None


@contextmanager
def open_sandbox(tables: Mapping[str, Path], scratch: Path | None = None) -> Iterator[Sandbox]:
    """What does not fit in memory spills to a folder in `scratch`, or in the system's temporary folder."""
    if (name := repeated(tables)) is not None:
        raise SetupError(f"Two tables are named {name!r}, letter case aside. Rename one.")
    with TemporaryDirectory(prefix="tidemill-sql-", dir=scratch) as folder:
        files = [Path(folder, str(number)).absolute() for number in range(len(tables))]
        scans = {name: _scan(name, tables[name], file) for name, file in zip(tables, files, strict=True)}
        config = {
            "memory_limit": f"{MEMORY_MB}MiB",
            "threads": str(min(os.cpu_count() or 1, _MAX_THREADS)),
            "temp_directory": f"{folder}/spill",
            "autoinstall_known_extensions": "false",
            "autoload_known_extensions": "false",
            "allow_persistent_secrets": "false",
            "enable_external_file_cache": "false",
        }
        with duckdb.connect(config={**config}) as connection:
            # The zone and the calendar would otherwise follow the worker's environment.
            connection.execute(
                f"""SET TimeZone = 'UTC'; SET Calendar = 'gregorian';
                SET python_enable_replacements = false; SET enable_progress_bar = false;
                SET allowed_paths = [{", ".join(map(literal, files))}];
                SET enable_external_access = false; SET lock_configuration = true"""
            )
            yield Sandbox(connection, scans)


def snapshot_schema(table: str, path: Path) -> pa.Schema:
    try:
        return read_schema(path)
    except pa.ArrowInvalid:
        raise BadInput(f"The table {table!r} is not a Parquet file.") from None


def read_as(path: Path, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """A snapshot's rows, cast to the schema."""
    for batch in read_batches(path):
        pairs = zip(batch.columns, schema.types, strict=True)
        columns = [as_text(values) if kind == pa.string() else values.cast(kind) for values, kind in pairs]
        yield pa.RecordBatch.from_arrays(columns, schema=schema)


def is_too_wide(kind: pa.DataType) -> bool:
    return pa.types.is_decimal(kind) and kind.precision > _MAX_DIGITS


def _scan(table: str, path: Path, file: Path) -> str:
    """Puts the table at `file`, and gives the statement that reads it."""
    schema = snapshot_schema(table, path)
    if any(is_too_wide(field.type) for field in schema):
        # DuckDB would read these as doubles, and lose digits.
        schema = pa.schema(f.with_type(pa.string()) if is_too_wide(f.type) else f for f in schema)
        write_snapshot(pa.RecordBatchReader.from_batches(schema, read_as(path, schema)), file)
    else:
        # Under its own name, DuckDB would take a * or [ in it for a pattern.
        file.symlink_to(path.absolute())
    durations = [
        f"to_microseconds(({name}::HUGEINT * {_NANOSECONDS[field.type.unit]} // 1000)::BIGINT) AS {name}"
        for field in schema
        if pa.types.is_duration(field.type) and (name := quoted(field.name))
    ]
    replace = f"REPLACE ({', '.join(durations)})" if durations else ""
    return f"SELECT * {replace} FROM read_parquet({literal(file)}, hive_partitioning = false)"


def _stored_type(kind: DuckDBPyType) -> str | None:
    """The type to cast to before a value is stored, if it needs one."""
    if kind.id not in ("list", "array", "map", "struct"):
        return _STORED_AS.get(kind.id)
    children = [(name, child) for name, child in kind.children if isinstance(child, DuckDBPyType)]
    if not any(_stored_type(child) for _, child in children):
        return None
    stored = {name: _stored_type(child) or str(child) for name, child in children}
    if kind.id == "struct":
        return f"STRUCT({', '.join(f'{quoted(name)} {child}' for name, child in stored.items())})"
    return ("MAP({}, {})" if kind.id == "map" else "{}[]").format(*stored.values())


def _explain(message: str) -> TidemillError:
    # By its text, since an error in mid-stream comes through Arrow without its class.
    kind, _, detail = message.partition(" Error: ")
    detail = " ".join(detail.split("\n\nLINE ")[0].split())[:1000]
    if kind == "Out of Memory":
        return SetupError(
            f"The query needs more than {MEMORY_MB} MB of memory, or more disk than is free to spill to. "
            "Aggregates that keep every value, such as list() and median(), cannot spill: give them fewer rows."
        )
    if kind in ("Conversion", "Invalid Input", "Out of Range"):
        return BadInput(detail)
    if kind in ("Binder", "Catalog", "Parser", "Permission", "Not implemented", "Mismatch Type"):
        return SetupError(detail)
    return TidemillError(f"The query failed: {message[:1000]}")
