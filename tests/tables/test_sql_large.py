"""A large PostgreSQL table is read through several connections, which must agree with one."""

import struct
import time
from contextlib import closing, nullcontext
from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest

from tests.support.databases import PASSWORD, read, session_on
from tidemill import SetupError, TidemillError
from tidemill_common.tables.extraction import Extraction
from tidemill_workers.ingest.adapters.sql.postgres_packing import NULL_NUMBER
from tidemill_workers.tables.haste import TooHasty
from tidemill_workers.tables.refresh import refresh

pytest_plugins = ["tests.support.databases"]

READERS = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'tidemill'"


@pytest.fixture
def large(postgresql):
    """With nulls at random places, and a stretch of empty pages."""
    postgresql.execute(
        "SELECT setseed(0.5)",
        """CREATE TABLE t WITH (fillfactor = 10) AS
           SELECT n, CASE WHEN random() < 0.5 THEN n % 3 END AS few,
                  CASE WHEN random() < 0.5 THEN n % 2 = 0 END AS even,
                  CASE WHEN random() < 0.5 THEN repeat('é', n % 4) END AS note, NULL::date AS never,
                  CASE WHEN random() < 0.5 THEN n / 8.0 END::numeric(9, 3) AS price
           FROM generate_series(1, 30000) n""",
        "DELETE FROM t WHERE n BETWEEN 100 AND 9000",
    )
    return postgresql


def test_all_connections_see_the_sessions_moment_and_rows_keep_their_order(large):
    expected = read(large, query="SELECT * FROM t").to_pylist()
    with session_on(large, table="t") as session:
        large.execute("UPDATE t SET few = 7 WHERE n % 5 = 0", "VACUUM t")
        (table,) = session.tables()
        unfinished = session.read(table)
        unfinished.read_next_batch()
        assert large.execute(f"SELECT count(*) {READERS} AND query LIKE '%string_agg%'")[0][0] > 1
        assert session.read(table).read_all().to_pylist() == expected
        assert session.read(table, columns=["never"]).read_all().num_rows == session.count(table)
    while large.execute(f"SELECT 1 {READERS}"):
        time.sleep(0.01)


def test_values_that_look_like_the_marks_for_null_and_end_stay_values(large):
    small, number, big, real, double = (struct.unpack_from(f">{code}", NULL_NUMBER)[0] for code in "hiqfd")
    large.execute(
        "ALTER TABLE t ADD small smallint, ADD big bigint, ADD r real, ADD d float8, ADD other text",
        f"""INSERT INTO t (few, small, big, r, d, note, other)
            VALUES ({number}, {small}, {big}, {real}, {double}, chr(2), 'a' || chr(1))""",
    )
    whole = read(large, table="t")
    assert whole.to_pylist() == read(large, query="SELECT * FROM t").to_pylist()
    assert (whole["big"][-1].as_py(), whole["note"][-1].as_py()) == (big, "\x02")


def test_one_connection_does_when_the_user_may_have_no_more(large):
    user = f"only_{large.name}"
    large.execute(
        f"CREATE USER {user} PASSWORD '{PASSWORD}' CONNECTION LIMIT 1", f"GRANT SELECT ON t TO {user}"
    )
    assert read(large, table="t", username=user) == read(large, table="t")


def test_a_lost_connection_fails_the_read(large):
    with session_on(large, table="t") as session, closing(session.read(session.tables()[0])) as reader:
        reader.read_next_batch()
        large.execute(f"SELECT pg_terminate_backend(pid, 5000) {READERS} ORDER BY backend_start DESC LIMIT 1")
        with pytest.raises(TidemillError) as failure:
            reader.read_all()
        assert not isinstance(failure.value, SetupError)


@pytest.mark.parametrize(
    ("column", "value", "fits"),
    [
        ("price", "NaN", False),
        ("never", "-infinity", False),
        ("never", "10000-01-01", False),
        ("never", "0001-01-01", True),
        ("stamp", "infinity", False),
        ("stamp", "0001-12-31 23:59:59.999999Z BC", False),
        ("stamp", "9999-12-31 23:59:59.999999Z", True),
        ("clock", "24:00", False),
    ],
)
def test_a_refresh_that_trusts_declared_types_gives_what_a_survey_would(large, tmp_path, column, value, fits):
    large.execute(
        "ALTER TABLE t ADD stamp timestamptz, ADD clock time, ADD loose numeric DEFAULT 1.5",
        f"INSERT INTO t ({column}) VALUES ('{value}')",
    )
    with session_on(large, table="t") as session:
        (table,) = session.tables()
        with nullcontext() if fits else pytest.raises(TooHasty):
            session.read_hastily(table, 1000).read_all()
        refresh(None, session, table, None, Extraction(), tmp_path / "t", tmp_path, now=datetime.now(UTC))
    assert pq.read_table(tmp_path / "t").equals(read(large, table="t"))
