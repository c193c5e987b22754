"""What the `sql` adapter does alike on PostgreSQL, MariaDB and SQLite."""

import random
from datetime import UTC, datetime, timedelta, timezone

import pyarrow as pa
import pytest

from tests.support.databases import read, session_on
from tidemill import SetupError, TidemillError
from tidemill.tables import Range

pytest_plugins = ["tests.support.databases"]


@pytest.fixture
def shop(any_database):
    any_database.execute(
        "CREATE TABLE orders (id integer NOT NULL PRIMARY KEY, note varchar(20), changed timestamp NULL)",
        "INSERT INTO orders VALUES (1, '007', '2026-01-01 08:00:00'), (2, '', '2026-01-02 08:00:00'), (3, NULL, NULL)",
        "CREATE TABLE order_lines (line integer, item varchar(20), amount integer, PRIMARY KEY (item, line))",
        "CREATE TABLE visits (page varchar(20), seen integer)",
        "CREATE VIEW notes AS SELECT note FROM orders",
    )
    return any_database


def test_every_table_and_view_is_listed_with_its_columns_and_key(shop):
    with session_on(shop) as session:
        tables = {table.name: table for table in session.tables()}
        assert {name: table.key for name, table in tables.items()} == {
            "notes": (),
            "order_lines": ("item", "line"),
            "orders": ("id",),
            "visits": (),
        }
        columns = tables["orders"].columns
        assert [(each.name, each.nullable) for each in columns] == [
            ("id", False),
            ("note", True),
            ("changed", True),
        ]
        assert "(20)" in columns[1].type
        assert session.count(tables["notes"]) == 3
        assert session.read(tables["notes"]).read_all()["note"].to_pylist() == ["007", "", None]
        assert session.read(tables["visits"]).read_all().num_rows == 0


def test_a_named_table_keeps_its_own_key_and_cursor_though_a_glob_matches_it(shop):
    chosen = ["order*", {"name": "ORDERS", "cursor": "Changed"}, {"name": "visits", "key": "page"}]
    with session_on(shop, tables=chosen) as session:
        assert [(table.name, table.key, table.cursor) for table in session.tables()] == [
            ("order_lines", ("item", "line"), None),
            ("orders", ("id",), "changed"),
            ("visits", ("page",), None),
        ]


def test_mistakes_in_names_suggest_the_nearest(shop):
    for settings, message in [
        ({"table": "ordres"}, "no table or view 'ordres'. Did you mean 'orders'"),
        ({"tables": ["sales_*"]}, "No table matches"),
        ({"table": "orders", "key": "idd"}, "no column 'idd' in orders. Did you mean 'id'"),
        ({"table": "orders", "cursor": "change"}, "Did you mean 'changed'"),
        ({"table": "visits", "cursor": "seen"}, "a cursor needs a key"),
        ({"query": "SELECT nothing_here FROM orders"}, "nothing_here"),
    ]:
        with pytest.raises(SetupError, match=message):
            read(shop, **settings)


def test_a_query_may_hold_comments_and_signs_that_drivers_take_for_parameters(shop):
    query = "WITH o AS (SELECT * FROM orders) SELECT id, ':a %s ? $1 ;' AS signs -- why\nFROM o; -- the end"
    with session_on(shop, query=query, key="id") as session:
        (table,) = session.tables()
        rows = session.read(table, within=[Range("id", 2, 3)]).read_all()
        assert rows.to_pylist() == [{"id": 2, "signs": ":a %s ? $1 ;"}]
        assert session.read_rows(table, rows.select(["id"])) == rows
        assert session.count(table) == 3


def test_ranges_include_their_start_and_not_their_end_in_any_time_zone(shop):
    first = datetime(2026, 1, 1, 10, tzinfo=timezone(timedelta(hours=2)))
    with session_on(shop, table="orders") as session:
        (table,) = session.tables()

        def ids(*within):
            return session.read(table, columns=["id"], within=within).read_all()["id"].to_pylist()

        assert ids(Range("changed", first)) == [1, 2]
        assert ids(Range("changed", first + timedelta(seconds=1))) == [2]
        assert ids(Range("changed", None, datetime(2026, 1, 2, 8, tzinfo=UTC))) == [1]
        assert ids(Range("changed", first), Range("id", 2, 2**40)) == [2]


def test_awkward_names_and_values_stay_names_and_values(any_database):
    name, column, value = 'a "b`; %s :c.d', "it's {0} ?", "x'); DROP TABLE t; -- \\ %s \"{,}"
    quoted = '"' + name.replace('"', '""') + '"'
    literal = value.replace("'", "''").replace("\\", "\\\\" if any_database.kind == "mysql" else "\\")
    any_database.execute(
        f'CREATE TABLE {quoted} ("{column}" varchar(50) PRIMARY KEY)',
        f"INSERT INTO {quoted} VALUES ('{literal}'), ('a')",
    )
    with session_on(any_database, table=name) as session:
        (table,) = session.tables()
        assert session.read(table, within=[Range(column, value)]).read_all().to_pylist() == [{column: value}]
        assert session.read_rows(table, pa.table({column: [value]})).to_pylist() == [{column: value}]


def test_thousands_of_composite_keys_find_their_rows(shop):
    rows = [(line, f"item {item}", line * item) for line in range(100) for item in range(80)]
    shop.execute(f"INSERT INTO order_lines VALUES {', '.join(map(repr, rows))}")
    wanted = random.Random(1).sample(rows, 6000)
    asked = [*wanted, *wanted[:10], (1, "absent", 0)]
    keys = pa.table({"item": [row[1] for row in asked], "line": [row[0] for row in asked]})
    with session_on(shop, table="order_lines") as session:
        (table,) = session.tables()
        found = session.read_rows(table, keys)
        assert sorted(tuple(row.values()) for row in found.to_pylist()) == sorted(wanted)
        assert session.read_rows(table, keys[:0]).schema == found.schema
        sizes = [len(batch) for batch in session.read(table, batch_rows=500)]
        assert (max(sizes), sum(sizes)) == (500, len(rows))


def test_a_key_with_a_null_part_finds_its_row(shop):
    with session_on(shop, table="orders", key=["note", "id"]) as session:
        keys = pa.table({"note": [None, "", None], "id": [3, 2, 1]})
        assert sorted(session.read_rows(session.tables()[0], keys)["id"].to_pylist()) == [2, 3]


def test_a_session_sees_one_moment(shop):
    with session_on(shop, table="orders") as session:
        shop.execute("DELETE FROM orders WHERE id = 1")
        (table,) = session.tables()
        assert session.count(table) == session.read(table).read_all().num_rows == 3
    assert read(shop, table="orders").num_rows == 2


def test_a_huge_result_streams_and_can_be_left_unfinished(any_database):
    any_database.execute(
        "CREATE TABLE n (n integer)", f"INSERT INTO n VALUES {','.join(f'({n})' for n in range(999))}"
    )
    if any_database.kind == "sqlite":  # It looks at every value first.
        query = "SELECT a.n FROM n a, n b WHERE b.n < 50"
    else:
        query = "SELECT a.n FROM n a, n b, n c, n d"
    with session_on(any_database, query=query) as session:
        (table,) = session.tables()
        first = session.read(table)
        assert len(first.read_next_batch())
        assert len(session.read(table).read_next_batch())
        with pytest.raises(TidemillError, match="before this table was read to its end"):
            first.read_all()


def test_a_query_cannot_write(shop, tmp_path):
    for query in [
        "DELETE FROM orders",
        "DELETE FROM orders RETURNING id",
        "SELECT 1; DELETE FROM orders",
        "COMMIT; DELETE FROM orders; SELECT 1",
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
        "SELECT 1) q) TO STDOUT; COMMIT; DELETE FROM orders; COPY (SELECT * FROM (SELECT 1",
        f"SELECT 1) a UNION SELECT 1 INTO OUTFILE '{tmp_path}/out' FROM (SELECT 1",
        f"SELECT 1 INTO OUTFILE '{tmp_path}/out'",
        f"ATTACH '{tmp_path}/out' AS other",
        f"VACUUM INTO '{tmp_path}/out'",
        f"LOAD DATA LOCAL INFILE '{__file__}' INTO TABLE visits",
        "PRAGMA query_only = OFF",
        "DROP TABLE visits",
    ]:
        with pytest.raises(SetupError, match="one SELECT"):
            read(shop, query=query)
    assert shop.execute("SELECT (SELECT count(*) FROM orders), count(*) FROM visits") == [(3, 0)]
    assert not (tmp_path / "out").exists()
