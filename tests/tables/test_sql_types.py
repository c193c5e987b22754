"""Values come out of each database as they went in, and a column has one type whichever rows are read."""

import math
import random
from contextlib import closing
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.databases import read, session_on
from tidemill import SetupError
from tidemill.tables import Range
from tidemill_common.tables.snapshots import write_snapshot
from tidemill_workers.ingest.adapters.sql import postgres_pages, postgres_wire

pytest_plugins = ["tests.support.databases"]

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
INSTANT = datetime(2026, 3, 1, 10, 0, 0, 123456, UTC)
WIDE = "1234567890123456789012345678901234567890.5"
TEXT = pa.string()

# The declared type, the Arrow type, and each value as it is written and as it is read.
POSTGRES = [
    ("bigint", pa.int64(), {"9223372036854775807": 2**63 - 1, "-9223372036854775808": -(2**63)}),
    ("boolean", pa.bool_(), {"true": True, "false": False}),
    ("real", pa.float32(), {"16777215": 16777215.0, "'-Infinity'": -math.inf}),
    ("float8", pa.float64(), {"0.30000000000000004": 0.1 + 0.2, "5e-324": 5e-324}),
    ("numeric(38,2)", pa.decimal128(38, 2), {"9" * 36 + ".99": Decimal("9" * 36 + ".99")}),
    ("numeric(5,2)", TEXT, {"1.5": "1.50", "'NaN'": "NaN"}),
    ("numeric", pa.decimal128(38, 9), {"1e20": Decimal(10**20), "-0.000000001": Decimal("-1e-9")}),
    ("numeric", TEXT, {"1": "1", WIDE: WIDE}),
    ("numeric", TEXT, {"1": "1", "'NaN'": "NaN", "'-Infinity'": "-Infinity"}),
    ("price", pa.decimal128(6, 2), {"1.5": Decimal("1.50")}),
    ("money", pa.decimal128(38, 2), {"1234.5": Decimal("1234.50")}),
    (
        "text",
        TEXT,
        {"'007'": "007", "''": "", "'NULL'": "NULL", "'\\.'": "\\.", "E' \"a,\\r\\n'": ' "a,\r\n'},
    ),
    ("char(3)", TEXT, {"'a'": "a  "}),
    ("inet", TEXT, {"'10.0.0.1'": "10.0.0.1"}),
    ("smallint", pa.int16(), {"-32768": -32768, "0": 0}),
    ("bit(3)", TEXT, {"'011'": "011"}),
    ("timestamptz", pa.timestamp("us", "UTC"), {"'2026-03-01 15:30:00.123456+05:30'": INSTANT}),
    ("timestamptz", TEXT, {"'2026-03-01 01:00+01'": "2026-03-01 00:00:00+00", "'infinity'": "infinity"}),
    ("timestamp", pa.timestamp("us"), {"'0001-01-01'": datetime.min, f"'{datetime.max}'": datetime.max}),
    ("date", pa.date32(), {"'9999-12-31'": date.max}),
    ("date", TEXT, {"'2026-03-01'": "2026-03-01", "'0044-03-15 BC'": "0044-03-15 BC"}),
    ("time", pa.time64("us"), {"'23:59:59.5'": time(23, 59, 59, 500000)}),
    ("time", TEXT, {"'01:00'": "01:00:00", "'24:00'": "24:00:00"}),
    ("timetz", TEXT, {"'01:00+02'": "01:00:00+02"}),
    ("interval", TEXT, {"'1 month 2 days 3.5 seconds'": "P1M2DT3.5S"}),
    ("uuid", TEXT, {f"'{UUID}'": UUID}),
    ("jsonb", TEXT, {"'{\"a\":1.10}'": '{"a": 1.10}', "'null'": "null"}),
    ("mood", TEXT, {"'calm'": "calm"}),
    ("bytea", pa.binary(), {"'\\x00ff'": b"\0\xff", "''": b""}),
    ("bigint[]", pa.list_(pa.int64()), {"'{9007199254740993,NULL}'": [2**53 + 1, None], "'{}'": []}),
    ("boolean[]", pa.list_(pa.bool_()), {"'{t,f}'": [True, False]}),
    ("text[]", pa.list_(TEXT), {"ARRAY['a,\"b\\', '', 'NULL', NULL]": ['a,"b\\', "", "NULL", None]}),
    ("integer[]", TEXT, {"'{1}'": "{1}", "'{{1,2},{3,4}}'": "{{1,2},{3,4}}"}),
]
MARIADB = [
    ("bigint unsigned", pa.uint64(), {str(2**64 - 1): 2**64 - 1, str(2**64 - 2): 2**64 - 2}),
    ("tinyint(1)", pa.int8(), {"-128": -128}),
    ("int(5) zerofill", TEXT, {"42": "00042"}),
    ("bit(64)", pa.uint64(), {str(2**64 - 1): 2**64 - 1}),
    ("year", pa.uint16(), {"2026": 2026}),
    ("float", pa.float32(), {"16777215": 16777215.0}),
    ("double", pa.float64(), {"0.30000000000000004": 0.1 + 0.2}),
    ("decimal(20,4) unsigned", pa.decimal128(20, 4), {"9" * 16 + ".0001": Decimal("9" * 16 + ".0001")}),
    ("decimal(65,30)", pa.decimal128(38, 30), {"-1.5": Decimal("-1.5")}),
    ("decimal(65,1)", TEXT, {"1": "1.0", WIDE: WIDE, WIDE[:-1] + "6": WIDE[:-1] + "6"}),
    ("varchar(9)", TEXT, {"'007'": "007", "''": "", "'🌊'": "🌊"}),
    ("text CHARACTER SET latin1 COLLATE latin1_bin", TEXT, {"'é'": "é"}),
    ("timestamp(6) NULL", pa.timestamp("us", "UTC"), {f"from_unixtime({INSTANT.timestamp()})": INSTANT}),
    ("datetime(6)", pa.timestamp("us"), {f"'{datetime.max}'": datetime.max}),
    ("datetime", TEXT, {"'2026-03-01'": "2026-03-01 00:00:00", "0": "0000-00-00 00:00:00"}),
    ("timestamp NULL", TEXT, {"0": "0000-00-00 00:00:00"}),
    ("date", pa.date32(), {"'2024-02-29'": date(2024, 2, 29)}),
    ("date", TEXT, {"'2026-03-01'": "2026-03-01", "'2026-00-01'": "2026-00-01"}),
    ("time(1)", pa.time64("us"), {"'23:59:59.5'": time(23, 59, 59, 500000)}),
    ("time", TEXT, {"'01:00'": "01:00:00", "'-838:00:00'": "-838:00:00"}),
    ("uuid", TEXT, {f"'{UUID}'": UUID}),
    ("json", TEXT, {"'{\"a\":1.10}'": '{"a":1.10}'}),
    ("enum('calm','wild')", TEXT, {"'wild'": "wild"}),
    ("varbinary(4)", pa.binary(), {"x'00ff'": b"\0\xff", "''": b""}),
    ("blob", pa.binary(), {"x'27ff'": b"'\xff"}),
]
SQLITE = [
    ("integer", pa.int64(), {str(2**63 - 1): 2**63 - 1, str(-(2**63)): -(2**63)}),
    ("integer", TEXT, {"1": "1", "'n/a'": "n/a", "1.0 / 3": "0.3333333333333333", "x'ff'": "\\xff"}),
    ("", pa.float64(), {"1": 1.0, "2.5": 2.5, "9e999": math.inf}),
    ("", TEXT, {"9007199254740993": "9007199254740993", "2.5": "2.5"}),
    ("text", TEXT, {"'007'": "007", "''": ""}),
    ("boolean", pa.bool_(), {"1": True, "0": False}),
    ("boolean", pa.int64(), {"1": 1, "2": 2}),
    ("decimal(20,2)", pa.decimal128(20, 2), {"19.99": Decimal("19.99"), str(2**53 + 1): Decimal(2**53 + 1)}),
    ("decimal(5,2)", pa.float64(), {"1": 1.0, "1.005": 1.005}),
    ("datetime", TEXT, {"'2026-03-01T10:00+02:00'": "2026-03-01T10:00+02:00"}),
    ("blob", pa.binary(), {"x'00ff'": b"\0\xff", "x''": b""}),
    ("real", pa.float64(), {}),
]


@pytest.fixture(params=["by COPY", "by pages"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(postgres_wire, "BLOCK_BYTES", 1)
    if request.param == "by pages":
        monkeypatch.setattr(postgres_pages, "FEWEST_PAGES", 1)


def check_survival(database, cases, tmp_path):
    rows = range(max(len(values) for *_, values in cases) + 1)
    written = [[*values, *["NULL"] * len(rows)] for *_, values in cases]
    columns = ", ".join(f"c{number} {declared}" for number, (declared, *_) in enumerate(cases))
    database.execute(
        f"CREATE TABLE t ({columns}, id integer PRIMARY KEY)",
        *(f"INSERT INTO t VALUES ({', '.join(each[row] for each in written)}, {row})" for row in rows),
    )
    with session_on(database, table="t") as session:
        (table,) = session.tables()
        whole = pq.read_table(write_snapshot(session.read(table), tmp_path / "t.parquet").path)
        for number, (declared, arrow, values) in enumerate(cases):
            column = whole[f"c{number}"]
            assert (declared, column.type) == (declared, arrow)
            assert column.to_pylist() == [*values.values(), *[None] * (len(rows) - len(values))], declared
            if values:
                found = session.read_rows(table, whole.select([f"c{number}"])[len(values) - 1 : len(values)])
                assert found["id"].to_pylist() == [len(values) - 1], declared
    for part in (
        lambda session: session.read(table, within=[Range("id", 0, 1)]).read_all(),
        lambda session: session.read_rows(table, pa.table({"id": [0]})),
    ):
        with session_on(database, table="t") as session:
            assert part(session) == whole[:1]
    assert read(database, query="SELECT * FROM t")["c0"] == whole["c0"]


def test_postgresql_types_survive_whatever_the_server_prefers(postgresql, either_way, tmp_path):
    preferences = ["TimeZone = 'Asia/Kolkata'", "DateStyle = 'German'", "extra_float_digits = -5"]
    postgresql.execute(
        "CREATE TYPE mood AS ENUM ('calm')",
        "CREATE DOMAIN price AS numeric(6, 2)",
        *(f"ALTER DATABASE {postgresql.name} SET {each}" for each in [*preferences, "bytea_output = escape"]),
    )
    check_survival(postgresql, POSTGRES, tmp_path)
    assert read(postgresql, query="SELECT * FROM t").to_pylist() == read(postgresql, table="t").to_pylist()


def test_mariadb_types_survive_in_any_time_zone(mariadb, tmp_path):
    mariadb.execute("SET GLOBAL time_zone = '+05:30'")
    try:
        check_survival(mariadb, MARIADB, tmp_path)
    finally:
        mariadb.execute("SET GLOBAL time_zone = DEFAULT")


def test_sqlite_columns_take_the_type_that_holds_all_their_values(sqlite, tmp_path):
    check_survival(sqlite, SQLITE, tmp_path)


def test_a_float_that_is_not_a_number_is_not_null(postgresql):
    assert math.isnan(read(postgresql, query="SELECT 'NaN'::float8 AS x")["x"][0].as_py())


def test_any_text_survives_wherever_a_block_ends(postgresql, either_way):
    chance = random.Random(5)
    signs = ["\ufeff", "\n", "\r", '"', ",", "\\", ".", " ", "é", "🌊", "\x01", "\x02", "N", "x" * 3000]
    texts = ["\ufeffa", None, "y" * 3_000_000]
    texts += [
        chance.choice([None, "".join(chance.choices(signs, k=chance.randrange(5)))]) for _ in range(5000)
    ]
    with closing(postgresql.connect()) as connection:
        connection.execute(
            "CREATE TABLE t AS SELECT * FROM unnest(%s::text[]) WITH ORDINALITY t (x, n)", [texts]
        )
    assert read(postgresql, query="SELECT x FROM t ORDER BY n")["x"].to_pylist() == texts
    assert read(postgresql, table="t").sort_by("n")["x"].to_pylist() == texts


def test_a_time_within_a_day_bounds_a_column_of_dates(postgresql):
    with session_on(
        postgresql, query="SELECT date '2026-03-01' + n AS day FROM generate_series(0, 2) n"
    ) as session:
        within = [Range("day", INSTANT, INSTANT.replace(day=2))]
        assert session.read(session.tables()[0], within=within).read_all()["day"].to_pylist() == [
            date(2026, 3, 2)
        ]


def test_a_failure_in_mid_table_fails_the_read_and_spares_the_session(postgresql):
    with session_on(
        postgresql, query="SELECT n, 1 / (400000 - n) AS x FROM generate_series(1, 500000) n"
    ) as session:
        (table,) = session.tables()
        with pytest.raises(SetupError, match="division by zero"):
            session.read(table).read_all()
        assert session.read(table, within=[Range("n", 1, 3)]).read_all().num_rows == 2


def test_sqlite_full_text_tables_are_read_without_their_inner_tables(sqlite):
    sqlite.execute("CREATE VIRTUAL TABLE notes USING fts5(body)", "INSERT INTO notes VALUES ('tide')")
    with session_on(sqlite) as session:
        (table,) = session.tables()
        assert session.read(table).read_all().to_pylist() == [{"body": "tide"}]
