"""Opens `query` sources over tables that a test gives."""

from contextlib import contextmanager
from datetime import UTC, date, datetime
from decimal import Decimal
from ipaddress import ip_network

import pyarrow as pa
import pyarrow.parquet as pq

from tidemill_common.access.guard import Guard
from tidemill_workers.ingest.adapters.query.adapter import query

ORDERS = pa.table(
    {
        "id": [1, 2, 3],
        "customer": ["ann", "bo", "ann"],
        "amount": pa.array(map(Decimal, ["10.10", "20.25", "30.00"]), pa.decimal128(12, 2)),
    }
)
_MOMENT = datetime(2026, 10, 25, 0, 30, 0, 1)
TYPED = pa.table(
    {
        "big": [2**63 - 1, None],
        "unsigned": pa.array([2**64 - 1, None], pa.uint64()),
        "exact": pa.array([Decimal("1234567890123456789012345678.0123456789"), None], pa.decimal128(38, 10)),
        "zip code": ["00123", ""],
        "instant": pa.array([_MOMENT.replace(tzinfo=UTC), None], pa.timestamp("us", "Asia/Kolkata")),
        "wall": [_MOMENT, None],
        "day": [date(1500, 1, 1), None],
        "raw": [b"\0\xff", None],
        "tags": [["a", None], None],
        "nothing": pa.nulls(2),
    }
)


@contextmanager
def open_query(folder, sql, tables, networks=("127.0.0.1/32",), **settings):
    folder.mkdir(exist_ok=True)
    guard = Guard(map(ip_network, networks), ())
    for name, rows in tables.items():
        pq.write_table(rows, folder / name, row_group_size=140_000)
        guard.snapshots[f"/data/{name}"] = folder / name
    fields = {"query": sql, "tables": {name: f"/data/{name}" for name in tables}, **settings}
    with query.open(query.settings.model_validate(fields), guard).session() as session:
        yield session


def run_query(*arguments, **settings):
    with open_query(*arguments, **settings) as session:
        return session.read(session.tables()[0]).read_all()
