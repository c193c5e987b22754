import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from tidemill_common.tables.scans import ScanChange, is_far_from_trend, scan_changes

NOW = datetime(2026, 6, 1, tzinfo=UTC)


def table(name, rows=10, key=("id",), **columns):
    return {
        "name": name,
        "columns": [{"name": n, "type": t} for n, t in columns.items()],
        "key": key,
        "rows": rows,
    }


def daily(counts):
    return [(NOW - timedelta(days=len(counts) - index), count) for index, count in enumerate(counts)]


def test_tables_appear_vanish_and_change():
    previous = [table("gone"), table("same", a="int", b="int"), table("orders", id="int", old="text")]
    present = [
        table("orders", 12, (), id="bigint", new="text"),
        table("same", b="int", a="int"),
        table("new"),
    ]
    retyped = [{"name": "id", "before": "int", "after": "bigint"}]
    gone, new, orders = scan_changes(json.loads(json.dumps(previous)), present)
    assert [(gone.name, gone.change), (new.name, new.change)] == [("gone", "vanished"), ("new", "appeared")]
    assert orders.details == {
        "columns": {"added": ["new"], "removed": ["old"], "retyped": retyped},
        "key": {"before": ["id"], "after": []},
        "rows": {"before": 10, "after": 12},
    }


def test_files_change_in_size_or_type():
    file = {"name": "a.csv", "size": 1, "type": "text/csv"}
    assert scan_changes([file], [file]) == []
    assert scan_changes([file], [file | {"size": 2}]) == [
        ScanChange("a.csv", "changed", {"size": {"before": 1, "after": 2}})
    ]


@pytest.mark.parametrize(
    ("counts", "count", "expected"),
    [
        ([1000, 2000, 3000], 4000, None),
        ([1000, 2000, 3000], 3000, None),
        ([1000, 2000, 3000], 400, 4000),
        ([1000, 2000, 3000], 40_000, 4000),
        ([1000] * 5, 1100, None),
        ([1000] * 5, 0, 1000),
        ([3, 3, 3, 3], 9, None),
        ([0, 0, 0], 5000, 0),
        ([], 5, None),
        ([10, 10], 10_000, None),
        ([1000, 1000, 0, 1000, 1000], 500, 1000),
        ([1000, 1000, 1000, 1000, 0], 1000, None),
        ([1000] * 9 + [5000], 5000, None),
        ([1000] * 9 + [5000] * 3, 1000, 5000),
        ([500, 1500, 700, 1300, 600, 1400], 400, None),
        ([100, 200, 400, 800, 1600, 3200], 5000, None),
    ],
)
def test_a_count_is_far_only_when_it_breaks_the_trend(counts, count, expected):
    outlier = is_far_from_trend(daily(counts), NOW, count)
    assert (outlier and outlier.expected) == expected


def test_the_trend_follows_time_and_not_the_number_of_scans():
    history = daily([1000, 2000, 3000])
    assert not is_far_from_trend(history, NOW + timedelta(days=30), 34_000)
    assert (
        str(is_far_from_trend(history[::-1], NOW, 34_000))
        == "34,000 rows, where earlier scans point to about 4,000"
    )
    assert not is_far_from_trend([(NOW, 1)] * 5, NOW, 1000)


def test_noisy_growth_raises_no_alarm_and_a_halving_does():
    chance = random.Random(1)
    for _ in range(20):
        counts = [chance.randrange(1000, 100_000)]
        step = counts[0] * chance.random() / 10
        for index in range(40):
            count = counts[-1] + round(step * chance.uniform(0, 2) * (index % 7 < 5))
            assert not is_far_from_trend(daily(counts), NOW, count)
            counts.append(count)
        assert is_far_from_trend(daily(counts), NOW, counts[-1] // 2)
