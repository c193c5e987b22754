"""The `query` adapter on DuckDB, and the sandbox that it shares with transforms."""

import os
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pydantic import ValidationError

from tests.support.queries import ORDERS, TYPED, open_query, run_query
from tidemill import BadInput, Reach, SetupError, TidemillError
from tidemill.tables import Range
from tidemill_common.access.guard import Guard
from tidemill_workers.ingest.adapters.query.adapter import query
from tidemill_workers.tables import sandbox


def settings(**fields):
    return query.settings.model_validate({"query": "FROM orders", "tables": {"orders": "/a/orders"}} | fields)


def test_a_query_joins_datasets_into_one_table(tmp_path):
    people = pa.table({"name": ["ann", "bo"], "city": ["Oslo", "Rome"]})
    sql = """WITH paid AS (FROM Orders WHERE amount > 1)
        SELECT city, sum(amount) AS total FROM paid JOIN people ON name = customer GROUP BY 1 ORDER BY 1; -- end"""
    with open_query(tmp_path, sql, {"orders": ORDERS, "people": people}, key="city") as session:
        [table] = session.tables()
        rows = session.read(table).read_all().to_pylist()
    assert (table.name, table.key, [c.name for c in table.columns]) == ("query", ("city",), ["city", "total"])
    assert rows == [{"city": "Oslo", "total": Decimal("40.10")}, {"city": "Rome", "total": Decimal("20.25")}]


def test_reach_names_the_datasets_and_the_spark_host():
    named = settings(tables={"orders": "/a//orders", "again": "/a/orders"}, spark="sc://Spark.example:1")
    assert query.open(named, Guard((), ())).reach() == Reach(
        hosts=("spark.example",), datasets=("/a/orders",)
    )


def test_a_dataset_that_the_job_may_not_read_is_refused():
    with (
        pytest.raises(SetupError, match="no dataset /a/orders"),
        query.open(settings(), Guard((), ())).session(),
    ):
        pass


def test_values_survive(tmp_path):
    assert run_query(tmp_path / "k=v[1]*", "FROM t", {"t": TYPED}).to_pylist() == TYPED.to_pylist()


def test_sums_and_types_that_parquet_lacks_are_exact(tmp_path):
    odd = pa.table(
        {
            "wide": pa.array([Decimal("1" * 45)], pa.decimal256(50, 0)),
            "took": pa.array([timedelta(seconds=90)], pa.duration("ms")),
        }
    )
    sql = """SELECT sum(big) AS total, [{'n': sum(big)}] AS nested, MAP {'a': INTERVAL 1 MONTH} AS spans,
        any_value(wide) AS wide, any_value(took) AS took, '10:00:00+02'::TIMETZ AS clock FROM t, odd, range(3)"""
    total = 3 * (2**63 - 1)
    assert run_query(tmp_path, sql, {"t": TYPED, "odd": odd}).to_pylist() == [
        {
            "total": total,
            "nested": [{"n": total}],
            "spans": [("a", "1 month")],
            "wide": "1" * 45,
            "took": "00:01:30",
            "clock": "10:00:00+02",
        }
    ]


def test_times_do_not_depend_on_the_workers_zone_or_calendar():
    program = """
from tidemill_workers.tables.sandbox import open_sandbox
with open_sandbox({}) as sandbox:
    [batch] = sandbox.select("SELECT TIMESTAMPTZ '2026-12-31 23:30' AS t, year(t) AS year")
print(batch["t"].type.tz, batch["t"][0].value, batch["year"][0])"""
    environment = os.environ | {"TZ": "Asia/Bangkok", "LC_ALL": "th_TH.UTF-8"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    instant = int(datetime(2026, 12, 31, 23, 30, tzinfo=UTC).timestamp()) * 10**6
    assert printed.split() == ["UTC", str(instant), "2026"]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT 1\nFROM FROM", 'not valid on line 2: syntax error at or near "FROM"'),
        ("SELECT 1; SELECT 2", "one SELECT"),
        ("-- nothing", "one SELECT"),
        ("SELECT 1\0", "NUL"),
        ("SELECT " + "(SELECT " * 400 + "1" + ")" * 400, "too deeply|not valid"),
        ("COPY orders TO 'out.csv'", "one SELECT"),
        ("ATTACH 'other.db'", "one SELECT"),
        ("SET threads = 1", "one SELECT"),
        ("LOAD json", "one SELECT"),
        ("SHOW TABLES", "one SELECT"),
        ("PIVOT orders ON customer", "must list its values"),
        ("WITH gone AS (DELETE FROM orders RETURNING *) FROM gone", "one SELECT"),
        ("FROM order_lines", "no table 'order_lines'. The tables are: orders"),
        ("FROM 'other.csv'", "no table 'other.csv'"),
        ("FROM information_schema.tables", "no schema"),
        ("WITH duckdb_views AS (FROM duckdb_views) FROM duckdb_views", "no table 'duckdb_views'"),
        ("FROM (WITH duckdb_views AS (SELECT 1) SELECT 1), duckdb_views", "no table 'duckdb_views'"),
        ("SELECT (FROM read_text('other.txt') SELECT content)", r"read_text\(\) is not allowed"),
        ("FROM query('SELECT 1')", r"query\(\) is not allowed"),
        ("FROM enable_logging()", r"enable_logging\(\) is not allowed"),
        ("SELECT Current_Setting('temp_directory')", "is not allowed"),
        ("SELECT getenv('TZ')", "is not allowed"),
    ],
    ids=lambda value: value[:30],
)
def test_sql_that_is_not_one_select_over_the_tables_is_refused_with_the_settings(sql, message):
    with pytest.raises(ValidationError, match=message):
        settings(query=sql)


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4) FROM n", 4),
        ("WITH orders AS (FROM orders LIMIT 1), b AS (FROM orders) FROM b UNION ALL FROM orders", 2),
        ("PIVOT (SELECT customer, amount FROM orders) ON customer IN ('ann') USING sum(amount)", 1),
        ("FROM orders, unnest([1, 2]) AS u(n), (VALUES (1)) AS v(m) WHERE customer ILIKE 'A%'", 4),
        ("SUMMARIZE orders", 3),
        ("FROM orders WHERE length('éé;') = 3 ; /* ; */", 3),
        ("FROM orders WHERE false", 0),
    ],
)
def test_ordinary_selects_run(tmp_path, sql, rows):
    assert len(run_query(tmp_path, sql, {"orders": ORDERS})) == rows


def test_duckdb_itself_refuses_other_files_and_settings(tmp_path, monkeypatch):
    monkeypatch.setattr(sandbox, "check_select", lambda sql, tables: [])
    for name in ("named", "other"):
        pq.write_table(ORDERS, tmp_path / name)
    with sandbox.open_sandbox({"orders": tmp_path / "named"}) as box:
        for sql in (f"FROM read_parquet('{tmp_path}/other')", f"COPY orders TO '{tmp_path}/copy'"):
            with pytest.raises(SetupError, match="disabled by configuration"):
                list(box.select(sql))
        with pytest.raises(TidemillError, match="locked"):
            list(box.select("SET memory_limit = '9GB'"))
    assert not (tmp_path / "copy").exists()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"tables": {"orders": "orders"}}, "whole path"),
        ({"tables": {"my orders": "/a"}}, "letters, digits"),
        ({"tables": {"orders": "/a", "ORDERS": "/b"}}, "Two tables"),
        ({"spark": "spark://host:7077"}, "sc://host:port"),
        ({"spark": "sc://host/;token=hunter2"}, "goes in `token`"),
        ({"token": "hunter2"}, "is for Spark"),
        ({"spark": "sc://host", "token": "hunter2\n"}, "line break"),
    ],
)
def test_wrong_settings_are_refused_without_their_secrets(fields, message):
    with pytest.raises(ValidationError, match=message) as refusal:
        settings(**fields)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("sql", "error", "message"),
    [
        ("SELECT id, amont FROM orders", SetupError, 'amont.*Candidate bindings: "amount"'),
        ("SELECT id, amount AS ID FROM orders", SetupError, "two columns named 'ID'"),
        ("SELECT amount FROM orders", SetupError, "key names 'id', which the query does not give"),
        ("SELECT customer::INT AS id FROM orders", BadInput, "^Could not convert string 'ann'"),
        (
            "SELECT if(i < 3e6, '1', 'late')::INT AS id FROM range(3000001) AS t(i)",
            BadInput,
            "^Could.*'late'",
        ),
    ],
)
def test_failures_say_what_is_wrong(tmp_path, sql, error, message):
    with pytest.raises(error, match=message):
        run_query(tmp_path, sql, {"orders": ORDERS}, key=["id"])


def test_counts_ranges_and_keys_see_one_result(tmp_path):
    sql = "SELECT id, customer, [uuid()] AS chance FROM orders"
    with open_query(tmp_path, sql, {"orders": ORDERS}, key=["id", "customer"]) as session:
        [table] = session.tables()
        assert session.count(table) == 3
        rows = session.read(table).read_all().to_pylist()
        ranged = session.read(table, columns=["chance"], within=[Range("id", 2, 3)]).read_all()
        keyed = session.read_rows(table, pa.table({"id": [1, 2, 3], "customer": ["bo", "ann", "ann"]}))
    assert ranged.to_pylist() == [{"chance": rows[1]["chance"]}]
    assert keyed.to_pylist() == [rows[2]]


def test_an_endless_result_streams_and_can_be_abandoned(tmp_path):
    with open_query(tmp_path, "FROM range(1000000000000)", {"orders": ORDERS}) as session:
        for _ in range(2):
            with session.read(session.tables()[0], batch_rows=10) as reader:
                assert reader.read_next_batch()["range"].to_pylist() == list(range(10))


def test_a_running_query_can_be_interrupted(tmp_path):
    with open_query(tmp_path, "SELECT max(hash(range)) FROM range(1000000000000)", {"t": ORDERS}) as session:
        threading.Timer(0.2, session.interrupt).start()
        with pytest.raises(TidemillError, match="was stopped"):
            session.read(session.tables()[0]).read_all()


def test_a_sort_larger_than_memory_spills_and_what_cannot_spill_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sandbox, "MEMORY_MB", 100)
    monkeypatch.setattr(sandbox, "_MAX_THREADS", 1)
    rows = "(SELECT repeat('x', 200) || range AS text FROM range(700000))"
    with sandbox.open_sandbox({}, tmp_path) as box:
        batches = box.select(f"FROM {rows} ORDER BY hash(text)")
        first = next(batches)
        assert any(tmp_path.glob("*/spill/*"))
        assert len(first) + sum(map(len, batches)) == 700_000
        with pytest.raises(SetupError, match="more than 100 MB of memory"):
            list(box.select(f"SELECT list(text) FROM {rows}"))
    assert not any(tmp_path.iterdir())
