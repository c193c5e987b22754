import random
from collections import Counter
from datetime import date, datetime
from decimal import Decimal
from itertools import count

import numpy as np
import pyarrow as pa
import pytest

from tidemill import SetupError
from tidemill_common.tables import snapshots, spilling
from tidemill_common.tables.comparing import compare, differences
from tidemill_common.tables.snapshots import write_snapshot

NAN = float("nan")
HUGE = pa.decimal256(70, 2)


@pytest.fixture
def stored(tmp_path):
    numbers = count()
    return lambda columns, key=(): (
        write_snapshot(pa.table(columns).to_reader(), tmp_path / f"{next(numbers)}", key=key).path
    )


def counts(changes):
    return changes.added, changes.removed, changes.changed


def huge(last):
    return Decimal("9" * 60 + f".0{last}")


NEAR_MISSES = {
    "null and empty": pa.array([None, ""]),
    "case": pa.array(["a", "A"]),
    "null and nan": pa.array([None, NAN]),
    "last bit": pa.array([0.3, 0.1 + 0.2]),
    "big integers": pa.array([2**64 - 1, 2**64 - 2], pa.uint64()),
    "big decimals": pa.array([huge(1), huge(2)], HUGE),
    "nanoseconds": pa.array([1, 2], pa.timestamp("ns", "UTC")),
    "durations": pa.array([1, 2], pa.duration("ns")),
    "long text": pa.array(["x" * 5000 + "a", "x" * 5000 + "b"]),
    "bytes": pa.array([b"\x00", b"\x00\x00"]),
    "lists": pa.array([[NAN, None], [None, NAN]]),
    "null list": pa.array([None, []], pa.list_(pa.int8())),
    "null struct": pa.array([None, {"a": None}], pa.struct({"a": pa.int8()})),
    "fields": pa.array([{"a": 1, "A": 1}, {"a": 1, "A": 2}]),
    "deep decimals": pa.array([[{"a": huge(n)}] for n in (1, 2)], pa.list_(pa.struct({"a": HUGE}))),
    "maps": pa.array([[("a", 1)], [("a", 2)]], pa.map_(pa.string(), pa.int8())),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_values_equal_themselves_and_not_their_near_misses(stored, tmp_path, name):
    values = NEAR_MISSES[name]
    old = stored({"id": [1, 2, 3], "v": values.take([0, 1, 0])}, ["id"])
    new = stored({"id": [3, 2, 1], "v": values.take([1, 1, 0])}, ["id"])
    assert counts(compare(old, new, ["id"], tmp_path)) == (0, 0, 1)
    assert counts(compare(old, new, [], tmp_path)) == (1, 1, 0)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (pa.array([10, 2], pa.int8()), pa.array([10, 3])),
        (pa.array([100, 2**53 + 1]), pa.array([100.0, 2.0**53])),
        (pa.array([Decimal("0"), Decimal("1.5")]), pa.array([Decimal("0E-10"), Decimal("1.5000000001")])),
        (pa.array(["7", "007"]), pa.array([7, 7])),
        (pa.array([date(2026, 1, 1)] * 2), pa.array([datetime(2026, 1, 1), datetime(2026, 1, 1, 1)])),
        (pa.array([1, 1], pa.timestamp("ms", "UTC")), pa.array([10**6, 1], pa.timestamp("ns", "Asia/Tokyo"))),
        (pa.array([None, None]), pa.array([None, [1]])),
    ],
)
def test_a_retyped_column_is_compared_by_value(stored, tmp_path, before, after):
    old, new = (stored({"id": [1, 2], "v": values}, ["id"]) for values in (before, after))
    changes = compare(old, new, ["id"], tmp_path)
    assert counts(changes) == (0, 0, 1)
    assert [column["name"] for column in changes.columns["retyped"]] == ["v"]


def test_columns_are_told_apart_by_their_exact_names(stored, tmp_path):
    old = stored({"place": [1], "a": [1], "A": [2], 'x"; --': [3], "gone": [4]})
    new = stored({"A": [2], "a": [1], "place": [1], 'x"; --': [3], "Gone": [5]})
    changes = compare(old, new, ["place"], tmp_path)
    assert (counts(changes), changes.same) == ((0, 0, 0), False)
    assert changes.columns == {"added": ["Gone"], "removed": ["gone"], "retyped": []}


def test_order_and_layout_are_no_change(stored, tmp_path):
    old = stored({"id": [1, 2], "v": ["a", "b"]})
    assert compare(old, old, ["id"], tmp_path).same
    for values in (pa.array(["b", "a"], pa.large_string()), pa.array(["b", "a"]).dictionary_encode()):
        assert compare(old, stored({"v": values, "id": [2, 1]}), ["id"], tmp_path).same


def test_a_first_or_unrelated_snapshot_is_all_added(stored, tmp_path):
    new = stored({"id": [1, 2]})
    assert counts(compare(None, new, ["id"], tmp_path)) == (2, 0, 0)
    assert counts(compare(stored({"other": [1]}), new, ["id"], tmp_path)) == (2, 1, 0)
    assert differences(None, new, ["id"], tmp_path, "added", 1, 5) == [{"id": 2}]
    assert differences(None, new, ["id"], tmp_path, "removed", 0, 5) == []
    assert not compare(None, stored({"id": pa.array([], pa.int8())}), [], tmp_path).same


def test_a_key_that_the_older_snapshot_repeats_is_not_used(stored, tmp_path):
    old, new = stored({"id": [1, 1], "v": [1, 2]}), stored({"id": [1], "v": [2]}, ["id"])
    assert counts(compare(old, new, ["id"], tmp_path)) == (0, 1, 0)


@pytest.mark.parametrize("seed", range(3))
def test_counts_and_pages_agree_with_plain_python(stored, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(snapshots, "GROUP_ROWS", 8)
    chance = random.Random(seed)
    keys = [(a, b) for a in (None, *range(9)) for b in (None, "", "x")]
    before, after = (
        {key: chance.choice([None, 1, 2, 3]) for key in chance.sample(keys, n)} for n in (20, 24)
    )

    def row(rows, key):
        return {"a": key[0], "b": key[1], "v": rows[key]}

    def pages(old, new, key, kind):
        return [
            r
            for offset in (0, 2)
            for r in differences(old, new, key, tmp_path, kind, offset, offset * 50 or 2)
        ]

    old, new = (stored(pa.Table.from_pylist([row(rows, key) for key in rows])) for rows in (before, after))
    expected = {
        "added": [row(after, key) for key in after if key not in before],
        "removed": [row(before, key) for key in before if key not in after],
        "changed": [
            {"key": {"a": key[0], "b": key[1]}, "before": row(before, key), "after": row(after, key)}
            for key in after
            if key in before and before[key] != after[key]
        ],
    }
    assert counts(compare(old, new, ["a", "b"], tmp_path)) == tuple(map(len, expected.values()))
    assert {kind: pages(old, new, ["a", "b"], kind) for kind in expected} == expected

    then, now = Counter(before.values()), Counter(after.values())
    old, new = (stored({"v": list(rows.values())}) for rows in (before, after))
    assert counts(compare(old, new, [], tmp_path)) == ((now - then).total(), (then - now).total(), 0)
    assert Counter(found["v"] for found in pages(old, new, [], "added")) == now - then
    assert Counter(found["v"] for found in pages(old, new, [], "removed")) == then - now


def test_snapshots_larger_than_the_memory_limit_are_compared(stored, tmp_path, monkeypatch):
    monkeypatch.setattr(spilling, "MEMORY_MB", 64)
    monkeypatch.setattr(spilling, "MOST_MEMORY_MB", 64)
    ids = np.arange(400_000)
    text = pa.repeat("x" * 250, len(ids))
    old, new = (stored({"id": each, "v": text}) for each in (ids, ids[::-1] + 5))
    assert counts(compare(old, new, ["id"], tmp_path / "scratch")) == (5, 5, 0)
    assert not list((tmp_path / "scratch").iterdir())


def test_values_of_megabytes_do_not_exhaust_the_memory_limit(stored, tmp_path, monkeypatch):
    monkeypatch.setattr(spilling, "MEMORY_MB", 32)
    monkeypatch.setattr(spilling, "MOST_MEMORY_MB", 32)
    documents = pa.repeat(b"x" * 2**20, 50)
    old, new = (stored({"id": range(start, start + 50), "v": documents}) for start in (0, 1))
    assert counts(compare(old, new, ["id"], tmp_path)) == (1, 1, 0)


def test_wide_rows_get_more_memory_up_to_a_limit(stored, tmp_path, monkeypatch):
    monkeypatch.setattr(spilling, "MEMORY_MB", 8)
    wide = {f"c{n}": pa.repeat("x" * 500, 2500) for n in range(10)}
    old, new = (stored({"id": range(start, start + 2500), **wide}) for start in (0, 1))
    assert counts(compare(old, new, ["id"], tmp_path)) == (1, 1, 0)
    monkeypatch.setattr(spilling, "MOST_MEMORY_MB", 8)
    with pytest.raises(SetupError, match="cannot be compared in 8 MB"):
        compare(old, new, ["id"], tmp_path)
