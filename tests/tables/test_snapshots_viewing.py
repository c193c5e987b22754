import csv
import io
import json
from datetime import date
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

from tidemill_common.tables import snapshots
from tidemill_common.tables.snapshots import write_snapshot
from tidemill_common.tables.viewing import csv_blocks, preview


@pytest.fixture
def stored(tmp_path):
    return lambda columns: write_snapshot(pa.table(columns).to_reader(), tmp_path / "s").path


def cells(path):
    return list(csv.reader(io.StringIO(b"".join(csv_blocks(path)).decode("utf-8-sig"), newline="")))


WRITTEN = [
    (2**53 - 1, pa.int64(), 2**53 - 1),
    (-(2**53) - 1, pa.int64(), "-9007199254740993"),
    (True, pa.bool_(), True),
    (0.1, pa.float32(), 0.1),
    (-1.5, pa.float64(), -1.5),
    (Decimal("-1.10"), pa.decimal128(5, 2), "-1.10"),
    (Decimal(0), pa.decimal128(38, 10), "0.0000000000"),
    (Decimal("9" * 60), pa.decimal256(60, 0), "9" * 60),
    (1_000_000_001, pa.timestamp("ns", "Asia/Tokyo"), "1970-01-01T00:00:01.000000001Z"),
    (10_000, pa.timestamp("ms"), "1970-01-01T00:00:10"),
    (date(2026, 1, 31), pa.date32(), "2026-01-31"),
    (10_500_000, pa.time64("us"), "00:00:10.5"),
    (90_000, pa.duration("ms"), "PT90S"),
    ("00501", pa.large_string(), "00501"),
    ('ñ, "q"\r\nnext', pa.string(), 'ñ, "q"\r\nnext'),
    (b"\x00\xff", pa.binary(), "\\x00ff"),
    (UUID(int=1).bytes, pa.uuid(), "00000000-0000-0000-0000-000000000001"),
    ([{"a": 2**60}, None], pa.list_(pa.struct({"a": pa.int64()})), [{"a": str(2**60)}, None]),
    ([("k", 1)], pa.map_(pa.string(), pa.int8()), [{"key": "k", "value": 1}]),
    ([1, 2], pa.list_(pa.int8(), 2), [1, 2]),
]


def test_json_and_csv_lose_no_precision(stored):
    path = stored({f"c{n}": pa.array([None, value], kind) for n, (value, kind, _) in enumerate(WRITTEN)})
    expected = [written for *_, written in WRITTEN]
    empty, row = json.loads(json.dumps(preview(path, 0, 10), allow_nan=False))
    assert (set(empty.values()), list(row.values())) == ({None}, expected)
    assert cells(path)[1:] == [
        [""] * len(expected),
        [value if isinstance(value, str) else json.dumps(value) for value in expected],
    ]


def test_numbers_that_json_lacks_are_text(stored):
    path = stored({"v": [float("nan"), float("-inf"), -2.0]})
    assert [row["v"] for row in preview(path, 0, 3)] == ["NaN", "-Infinity", -2.0]
    assert cells(path) == [["v"], ["nan"], ["'-inf"], ["-2"]]


@pytest.mark.parametrize(("offset", "limit"), [(0, 3), (7, 20), (48, 10), (50, 1), (10**30, 1), (3, 0)])
def test_a_page_may_begin_anywhere(stored, monkeypatch, offset, limit):
    monkeypatch.setattr(snapshots, "GROUP_ROWS", 8)
    path = stored({"n": range(50)})
    assert [row["n"] for row in preview(path, offset, limit)] == list(range(50))[offset : offset + limit]


def test_formulas_in_cells_and_headers_are_defused(stored):
    formulas = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "\u00a0=1", "＝1", "-1\n=1"]
    harmless = ["-5", "-1.5e-3", "-0,5", "a=b", "", " x"]
    text = pa.array(formulas + harmless)
    header, *rows = cells(stored({"=A1": text, "coded": text.dictionary_encode()}))
    assert header == ["'=A1", "coded"]
    assert rows == [[f"'{cell}"] * 2 for cell in formulas] + [[cell] * 2 for cell in harmless]


def test_a_lone_empty_cell_keeps_its_row_and_no_rows_keep_the_header(stored):
    assert cells(stored({"n": [1, None, 2]})) == [["n"], ["1"], [""], ["2"]]
    assert cells(stored({"n": pa.array([], pa.int8())})) == [["n"]]
