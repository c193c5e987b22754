"""Runs a query on a Spark Connect server. It shares no disk with the worker, so the tables are sent to it."""

import atexit
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import grpc
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import SecretStr
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql.connect.client import ChannelBuilder
from pyspark.sql.connect.client.retries import DefaultPolicy
from pyspark.sql.connect.session import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from tidemill import BadInput, SetupError, TidemillError
from tidemill_workers.ingest.adapters.query.spark_address import SparkAddress
from tidemill_workers.tables.sandbox import Batches, is_too_wide, read_as, snapshot_schema

# Spark's driver holds all that is sent in its memory, several times over.
MAX_SENT_MB = 512
_PIECE_BYTES = 32 << 20
_RESULT = "`0_result`"  # No table's name begins with a digit.
_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    # Otherwise a bad cast gives null, and a sum wraps around.
    "spark.sql.ansi.enabled": "true",
    "spark.sql.runSQLOnFiles": "false",
    "spark.sql.variable.substitute": "false",
}
_SIGNED: dict[int, pa.DataType] = {8: pa.int16(), 16: pa.int32(), 32: pa.int64(), 64: pa.decimal128(20, 0)}


class _Channel(ChannelBuilder):
    """Connects to the address that the guard passed, and takes no proxy or token from the environment."""

    def __init__(self, server: SparkAddress, address: str, token: SecretStr | None) -> None:
        options = [("grpc.enable_http_proxy", 0), ("grpc.default_authority", str(server))]
        super().__init__(options, {self.PARAM_USER_ID: "tidemill"})
        self._server, self._address, self._secret = server, address, token

    @property
    def host(self) -> str:
        return self._server.host

    def metadata(self) -> list[tuple[str, str]]:
        return [("authorization", f"Bearer {self._secret.get_secret_value()}")] if self._secret else []

    def toChannel(self) -> grpc.Channel:
        endpoint = self._server.endpoint(self._address)
        if self._server.tls or (self._secret and not ip_address(self._address).is_loopback):
            self.setChannelOption("grpc.ssl_target_name_override", self.host)
            return self._secure_channel(endpoint, grpc.ssl_channel_credentials())
        return self._insecure_channel(endpoint)


class SparkRunner:
    def __init__(self, spark: SparkSession, server: SparkAddress, files: dict[str, Path]) -> None:
        self._spark = spark
        self._server = server
        self._files = files
        self._sent_bytes = 0
        self._filled = self._interrupted = False
        with self._explained():
            for name, value in _SETTINGS.items():
                spark.conf.set(name, value)
            # Empty at first, so that testing a source sends no rows.
            for name, path in files.items():
                self._frame(name, _sent_schema(name, path).empty_table()).createOrReplaceTempView(f"`{name}`")

    def schema(self, sql: str) -> pa.Schema:
        with self._explained():
            return _arrow_schema(self._result(sql))

    def select(self, sql: str, batch_rows: int) -> Batches:
        with self._explained():
            if not self._filled:
                self._fill_tables()
            result, client = self._result(sql), self._spark.client
            schema = _arrow_schema(result)
            # A DataFrame's own methods give Arrow only all at once.
            for part in client.to_table_as_iterator(result._plan.to_proto(client), {}):
                self._stop_if_interrupted()
                if isinstance(part, pa.Table):
                    yield from part.cast(schema).to_batches(batch_rows)

    def interrupt(self) -> None:
        self._interrupted = True
        with suppress(PySparkException, ValueError):  # The server or the channel may be gone.
            self._spark.interruptAll()

    def _result(self, sql: str) -> Any:
        # Spark runs a command as soon as it is given one. In this place its grammar takes only a query.
        self._spark.sql(f"CREATE OR REPLACE TEMPORARY VIEW {_RESULT} AS {sql}")
        return self._spark.table(_RESULT)

    def _fill_tables(self) -> None:
        files = [pq.read_metadata(path) for path in self._files.values()]
        _check_size(sum(f.row_group(i).total_byte_size for f in files for i in range(f.num_row_groups)))
        self._sent_bytes = 0
        for name, path in self._files.items():
            if frames := [self._frame(name, piece) for piece in _pieces(name, path)]:
                reduce(lambda a, b: a.union(b), frames).createOrReplaceTempView(f"`{name}`")
        self._filled = True

    def _frame(self, name: str, rows: pa.Table) -> Any:
        self._stop_if_interrupted()
        self._sent_bytes += rows.nbytes
        _check_size(self._sent_bytes)
        return self._spark.createDataFrame(rows, from_arrow_schema(rows.schema, prefer_timestamp_ntz=True))

    def _stop_if_interrupted(self) -> None:
        if self._interrupted:
            raise TidemillError("The query was stopped.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        self._stop_if_interrupted()
        try:
            yield
        except (PySparkException, grpc.RpcError) as error:
            self._stop_if_interrupted()
            raise _explain(error, self._server) from None


@contextmanager
def open_spark(
    server: SparkAddress, address: str, token: SecretStr | None, files: dict[str, Path]
) -> Iterator[SparkRunner]:
    channel: Any = _Channel(server, address, token)
    spark = SparkSession(channel)
    # Left alone, the client tries a dead server for ten minutes. Tasks have retries of their own.
    spark.client.set_retry_policies([DefaultPolicy(max_retries=2)])
    try:
        yield SparkRunner(spark, server, files)
    finally:
        spark.client.set_retry_policies([])
        with suppress(PySparkException):
            spark.client.release_session()
        spark.client.close()
        # That hook would keep every client for as long as the worker lives.
        atexit.unregister(spark.client._on_exit)


def _arrow_schema(frame: Any) -> pa.Schema:
    return pa.schema(field.with_nullable(True) for field in to_arrow_schema(frame.schema, timezone="UTC"))


def _sent_schema(table: str, path: Path) -> pa.Schema:
    return pa.schema((field.name, _sent_type(field.type)) for field in snapshot_schema(table, path))


def _sent_type(kind: pa.DataType) -> pa.DataType:
    """A type that Spark has, and that holds the same values."""
    if is_too_wide(kind) or pa.types.is_time(kind) or kind == pa.uuid():
        return pa.string()
    if isinstance(kind, pa.BaseExtensionType):
        return _sent_type(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return _sent_type(kind.value_type)
    if pa.types.is_unsigned_integer(kind):
        return _SIGNED[kind.bit_width]
    if pa.types.is_decimal(kind):
        return pa.decimal128(kind.precision, kind.scale)
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", "UTC" if kind.tz else None)
    return kind


def _pieces(table: str, path: Path) -> Iterator[pa.Table]:
    batches, size = [], 0
    try:
        for batch in read_as(path, _sent_schema(table, path)):
            batches.append(batch)
            if (size := size + batch.nbytes) >= _PIECE_BYTES:
                yield pa.Table.from_batches(batches)
                batches, size = [], 0
    except pa.ArrowInvalid as error:
        raise BadInput(f"Spark cannot hold a value of {table}: {error}. Run this query on DuckDB.") from None
    if batches:
        yield pa.Table.from_batches(batches)


def _check_size(size: int) -> None:
    if size > MAX_SENT_MB << 20:
        raise SetupError(
            f"The tables hold more than {MAX_SENT_MB} MB uncompressed, the most that is sent to Spark. "
            "Remove `spark` to run the query on DuckDB, which has no such limit."
        )


def _explain(error: Any, server: SparkAddress) -> TidemillError:
    status = error.code() if isinstance(error, grpc.RpcError) else None
    if hasattr(error, "getGrpcStatusCode"):
        status = error.getGrpcStatusCode()
    if status in (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED):
        return SetupError(f"Spark at {server} refused the source's token, or wants one. Check `token`.")
    if status in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED):
        return TidemillError(
            f"Cannot reach Spark at {server}. Check that Spark Connect listens there, "
            "with a trusted certificate if the source has `use_ssl` or a token."
        )
    if "Java heap space" in str(error):
        return SetupError(
            f"Spark at {server} ran out of memory. Raise its spark.driver.memory, or run the query on DuckDB."
        )
    # What follows these marks is the plan, the statement or a Java stack.
    detail = str(error).strip().split("\n== SQL")[0].split("\nJVM stacktrace")[0].split(";\n")[0]
    message = f"Spark says: {' '.join(detail.split())[:1000]}"
    # SQLSTATE class 22 is for faults in the data.
    if "SQLSTATE: 22" in detail:
        return BadInput(message)
    if isinstance(error, AnalysisException | TypeError):
        return SetupError(message)
    return TidemillError(message)
