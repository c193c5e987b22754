import threading
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tidemill import BadInput
from tidemill_common.tables import snapshots
from tidemill_common.tables.parquet import read_origin
from tidemill_common.tables.snapshots import Stopped, write_snapshot

TYPED = pa.table(
    {
        "id": pa.array([2**63 - 1, -(2**63)]),
        "unsigned": pa.array([2**64 - 1, None], pa.uint64()),
        "price": pa.array([Decimal("1.10"), None], pa.decimal128(12, 2)),
        "small": pa.array([Decimal("1.10"), None], pa.decimal32(5, 2)),
        "huge": pa.array([Decimal("9" * 60 + ".01"), None], pa.decimal256(70, 2)),
        "at": pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns", "Europe/Madrid")),
        "took": pa.array([1, None], pa.duration("ns")),
        "zip": ["00501", ""],
        "ZIP": pa.array(["a", None]).dictionary_encode(),
        "": pa.array([b"\x00\xff", None]),
        "uuid": pa.array([UUID(int=7).bytes, None], pa.uuid()),
        "nothing": [None, None],
        'a "b".c': [[{"x": 1, "X": None}], None],
        "map": pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int8())),
    }
)


def test_types_and_values_survive(tmp_path):
    snapshot = write_snapshot(TYPED.to_reader(), tmp_path / "s", key=["id"])
    assert pq.ParquetFile(snapshot.path).read().equals(TYPED)
    assert snapshot.rows == 2
    assert {"name": "at", "type": "timestamp[ns, tz=Europe/Madrid]"} in snapshot.columns


@pytest.mark.parametrize("name", TYPED.column_names)
def test_a_column_of_any_type_can_be_the_key(tmp_path, name):
    twice = pa.concat_tables([TYPED, TYPED])
    with pytest.raises(BadInput, match="not unique"):
        write_snapshot(twice.to_reader(), tmp_path / "s", key=[name])


def test_no_rows_keep_their_columns(tmp_path):
    snapshot = write_snapshot(TYPED.schema.empty_table().to_reader(), tmp_path / "s", key=["id"])
    assert (snapshot.rows, len(snapshot.columns)) == (0, TYPED.num_columns)


def test_types_that_parquet_lacks_keep_their_values_or_are_refused_by_name(tmp_path):
    table = pa.table(
        {
            "interval": pa.array([(14, -2, 1_500_000_001)], pa.month_day_nano_interval()),
            "second": pa.array([5], pa.timestamp("s")),
            "view": pa.array(["a"], pa.string_view()),
        }
    )
    [row] = pq.read_table(write_snapshot(table.to_reader(), tmp_path / "s").path).to_pylist()
    assert row == {"interval": "P14M-2DT1.500000001S", "second": table["second"][0].as_py(), "view": "a"}
    with pytest.raises(BadInput, match="Column 'hollow' has the type struct<>"):
        write_snapshot(pa.table({"hollow": [{}]}).to_reader(), tmp_path / "s")


def test_the_origin_is_asked_for_after_the_last_row(tmp_path):
    read = []

    def batches():
        yield from TYPED.to_batches()
        read.append("all")

    reader = pa.RecordBatchReader.from_batches(TYPED.schema, batches())
    assert read_origin(write_snapshot(reader, tmp_path / "s", origin=lambda: {"read": read}).path) == {
        "read": ["all"]
    }


@pytest.mark.parametrize(
    ("table", "key", "message"),
    [
        (pa.table({"id": [1, 2, 3, 4, 4, 5]}), ["id"], "2 rows have 4 in 'id'"),
        (pa.table({"id": [1, None, None]}), ["id"], "2 rows have an empty value in 'id'"),
        (pa.table({"a": [1, 1, 1], "b": ["x", "y", "x"]}), ["a", "b"], "2 rows have 1 in 'a' and 'x' in 'b'"),
        (pa.table({"ID": [1]}), ["id"], "'id', which is not a column. Did you mean 'ID'"),
        (pa.table([[1], [2]], ["a", "a"]), [], "Several columns are named 'a'"),
        (pa.table({}), [], "no columns"),
    ],
)
def test_bad_keys_and_columns_are_named_and_leave_no_file(tmp_path, monkeypatch, table, key, message):
    monkeypatch.setattr(snapshots, "GROUP_ROWS", 4)
    with pytest.raises(BadInput, match=message):
        write_snapshot(table.to_reader(), tmp_path / "s", key=key)
    assert not list(tmp_path.iterdir())


def test_a_source_that_fails_or_a_stop_leaves_no_file(tmp_path):
    def cut_off():
        yield from TYPED.to_batches()
        raise ConnectionError("cut off")

    with pytest.raises(ConnectionError):
        write_snapshot(pa.RecordBatchReader.from_batches(TYPED.schema, cut_off()), tmp_path / "s")
    stop = threading.Event()
    stop.set()
    with pytest.raises(Stopped):
        write_snapshot(TYPED.to_reader(), tmp_path / "s", stop=stop)
    assert not list(tmp_path.iterdir())


def test_memory_stays_flat_however_much_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "GROUP_BYTES", 2**20)
    held = []

    def batches():
        for _ in range(100):
            held.append(pa.total_allocated_bytes())
            yield pa.record_batch({"text": ["x" * 5000] * 100})

    reader = pa.RecordBatchReader.from_batches(pa.schema({"text": pa.string()}), batches())
    assert write_snapshot(reader, tmp_path / "s").rows == 10_000
    assert max(held) - held[0] < 12 * 2**20
