"""Refreshes by cursor through the `sql` adapter, on real databases."""

from contextlib import closing
from datetime import UTC, datetime
from itertools import count
from types import SimpleNamespace

import pytest

from tests.support.databases import session_on
from tidemill_common.tables.comparing import compare
from tidemill_common.tables.extraction import Extraction
from tidemill_common.tables.viewing import preview
from tidemill_workers.tables.refresh import refresh

pytest_plugins = ["tests.support.databases"]

NOW = datetime(2026, 3, 15, tzinfo=UTC)


class Orders:
    """One a day, from 1 to 31 January."""

    def __init__(self, database, folder, time_type):
        rows = ", ".join(f"('o''{n}', {n}, {n}.10, '2026-01-{n:02} 08:00:00')" for n in range(1, 32))
        database.execute(
            f"CREATE TABLE orders (shop varchar(9), id integer, price decimal(9, 2), changed {time_type} NULL, "
            "PRIMARY KEY (shop, id))",
            f"INSERT INTO orders VALUES {rows}",
        )
        self.database, self.folder, self.numbers = database, folder, count()

    def refresh(self, previous=None, **options):
        source = SimpleNamespace(session=lambda: session_on(self.database, table="orders", cursor="changed"))
        earlier, target = previous and previous.snapshot.path, self.folder / f"{next(self.numbers)}"
        with source.session() as session:
            [table] = session.tables()
            return refresh(
                source, session, table, earlier, Extraction(**options), target, self.folder, now=NOW
            )

    def is_current(self, refreshed):
        return compare(self.refresh().snapshot.path, refreshed.snapshot.path, [], self.folder).same


def ids(refreshed):
    return sorted(row["id"] for row in preview(refreshed.snapshot.path, 0, 100))


@pytest.mark.parametrize(
    ("kind", "time_type"),
    [("postgresql", "timestamptz"), ("postgresql", "date"), ("sqlite", "timestamp"), ("sqlite", "text")],
)
def test_limited_runs_ties_and_deletions_end_in_a_full_copy(request, tmp_path, kind, time_type):
    orders = Orders(request.getfixturevalue(kind), tmp_path, time_type)
    assert ids(orders.refresh(history={"column": "changed", "month_ends": 2})) == [31]
    limited = orders.refresh(changed_from="2026-01-05", changed_to="2026-01-30")
    assert ids(limited) == list(range(5, 31))
    orders.database.execute(
        "UPDATE orders SET price = 0.5 WHERE id = 30",
        "UPDATE orders SET price = 0.5, changed = '2026-02-01 08:00:00' WHERE id = 6",
        "UPDATE orders SET price = 0.5, changed = NULL WHERE id = 7",
        "DELETE FROM orders WHERE id = 8",
    )
    whole = orders.refresh(limited, ids_per_request=3, parallel_requests=2)
    assert whole.fetched_rows == len([1, 2, 3, 4, 6, 7, 30, 31])
    assert orders.is_current(whole)


def test_a_transaction_that_commits_after_a_newer_one_is_not_lost(postgresql, tmp_path):
    orders = Orders(postgresql, tmp_path, "timestamptz")
    with closing(postgresql.connect()) as slow:
        slow.execute("BEGIN; UPDATE orders SET price = 0, changed = now() WHERE id = 1")
        postgresql.execute("UPDATE orders SET price = 0, changed = now() WHERE id = 2")
        first = orders.refresh()
        slow.execute("COMMIT")
    second = orders.refresh(first)
    assert (orders.is_current(first), orders.is_current(second)) == (False, True)
    assert second.fetched_rows < 5
