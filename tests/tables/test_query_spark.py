"""The `query` adapter on a real Spark."""

import socket
import sys
import threading
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.support.queries import ORDERS, TYPED, open_query, run_query
from tests.support.spark import local_spark
from tidemill import BadInput, SetupError, TidemillError

# One Spark serves them all.
pytestmark = pytest.mark.xdist_group("spark")

CLIENT = "tidemill_workers.ingest.adapters.query.spark"


@pytest.fixture(autouse=True)
def _main_module_with_a_file(monkeypatch):
    """A parallel test process has none, which Spark's client takes for a run of its own doctests."""
    monkeypatch.setattr(sys.modules["__main__"], "__file__", pytest.__file__, raising=False)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with local_spark(tmp_path_factory.mktemp("spark"), "right-token") as address:
        yield {"spark": address, "token": "right-token"}


def test_values_survive(spark, tmp_path):
    assert run_query(tmp_path, "SELECT * FROM t;", {"t": TYPED}, **spark).to_pylist() == TYPED.to_pylist()


def test_tables_sent_in_pieces_are_joined_in_sparks_dialect_and_in_utc(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(f"{CLIENT}._PIECE_BYTES", 1)
    many = pa.table({"id": [1, 2] * 140_000})
    sql = """SELECT customer, sum(amount) AS `total`, unix_seconds(TIMESTAMP '1970-01-01 00:01:00') AS seconds
        FROM orders JOIN many USING (id) LEFT ANTI JOIN empty USING (id) GROUP BY 1 ORDER BY 1 -- end"""
    tables = {"orders": ORDERS, "many": many, "empty": ORDERS.slice(0, 0)}
    with open_query(tmp_path, sql, tables, key="customer", **spark) as session:
        [table] = session.tables()
        assert session.count(table) == 2
        assert session.read(table).read_all().to_pylist() == [
            {"customer": "ann", "total": Decimal("10.10") * 140_000, "seconds": 60},
            {"customer": "bo", "total": Decimal("20.25") * 140_000, "seconds": 60},
        ]


@pytest.mark.parametrize(
    ("sql", "error", "message"),
    [
        ("SELECT amont FROM orders", SetupError, "`amont` cannot be resolved"),
        ("SELECT 1 AS a; SELECT 2", SetupError, "Syntax error"),
        ("DROP VIEW orders", SetupError, "Syntax error"),
        ("INSERT OVERWRITE DIRECTORY '{}/out' USING csv SELECT 1", SetupError, "Syntax error"),
        ("SELECT * FROM parquet.`{}/orders`", SetupError, "cannot be found"),
        ("SELECT CAST(customer AS INT) AS n FROM orders", BadInput, "'ann'.*cannot be cast"),
    ],
)
def test_failures_say_what_is_wrong(spark, tmp_path, sql, error, message):
    with pytest.raises(error, match=message) as failure:
        run_query(tmp_path, sql.format(tmp_path), {"orders": ORDERS}, **spark)
    assert "org.apache" not in str(failure.value)
    assert not (tmp_path / "out").exists()


def test_a_wrong_token_is_refused_and_not_repeated(spark, tmp_path):
    with pytest.raises(SetupError, match="refused the source's token") as refusal:
        run_query(tmp_path, "SELECT 1", {"t": ORDERS}, **spark | {"token": "wrong-token"})
    assert "wrong-token" not in str(refusal.value)


def test_what_spark_cannot_be_sent_is_refused(spark, tmp_path, monkeypatch):
    with pytest.raises(BadInput, match="Spark cannot hold a value of t"):
        run_query(
            tmp_path, "SELECT * FROM t", {"t": pa.table({"a": pa.array([1], "timestamp[ns]")})}, **spark
        )
    monkeypatch.setattr(f"{CLIENT}.MAX_SENT_MB", 1)
    with pytest.raises(SetupError, match="more than 1 MB"):
        run_query(tmp_path, "SELECT * FROM t", {"t": pa.table({"a": [0] * 200_000})}, **spark)


def test_a_running_query_can_be_interrupted(spark, tmp_path):
    sql = "SELECT max(hash(id)) AS most FROM range(1000000000000)"
    with open_query(tmp_path, sql, {"t": ORDERS}, **spark) as session:
        threading.Timer(1, session.interrupt).start()
        with pytest.raises(TidemillError, match="was stopped"):
            session.read(session.tables()[0]).read_all()


def test_the_host_must_pass_the_guard(spark, tmp_path):
    with pytest.raises(SetupError, match="TIDEMILL_ALLOW_NETWORKS"):
        run_query(tmp_path, "SELECT 1", {"t": ORDERS}, networks=(), **spark)


def test_a_server_that_is_down_fails_soon_and_may_be_retried(tmp_path):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"sc://127.0.0.1:{not_listening.getsockname()[1]}"
        with pytest.raises(TidemillError, match=r"Cannot reach Spark at 127\.0\.0\.1") as failure:
            run_query(tmp_path, "SELECT 1", {"t": ORDERS}, spark=address)
    assert type(failure.value) is TidemillError


def test_without_the_client_the_error_says_how_to_install_it(spark, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, CLIENT, raising=False)
    monkeypatch.setitem(sys.modules, "pyspark.errors", None)
    with pytest.raises(SetupError, match="pip install 'pyspark-client"):
        run_query(tmp_path, "SELECT 1", {"t": ORDERS}, **spark)
