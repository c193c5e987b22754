"""The type that a column of text is given."""

import random
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.tables.reading_files import Reader
from tidemill import BadInput
from tidemill_workers.tables.files import text

DAY = date(2024, 1, 31)


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)


@pytest.fixture
def column(read):
    def read_column(*values, name="value", **options):
        rows = "".join(f'{number};"{value}"\n' for number, value in enumerate(values))
        return read(f"id;{name}\n{rows}", **options)[name]

    return read_column


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        ([2**63 - 1, -(2**63), ""], pa.int64(), [2**63 - 1, -(2**63), None]),
        ([2**63, 1], pa.decimal128(38, 0), [2**63, 1]),
        (["1", "NULL", "NA", "\\N"], pa.int64(), [1, None, None, None]),
        (["+5", "−3", "4-", "(2)", "１２"], pa.int64(), [5, -3, -4, -2, 12]),
        (["1,234,567", "12,34,567", "1,000"], pa.int64(), [1234567, 1234567, 1000]),
        (["1\u202f234,5", "0,125"], pa.decimal128(38, 3), [Decimal("1234.5"), Decimal("0.125")]),
        (["1'234.5", ".5"], pa.decimal128(38, 2), [Decimal("1234.5"), Decimal("0.5")]),
        (["1,50 €", "-2 €"], pa.decimal128(38, 2), [Decimal("1.5"), -2]),
        (["1e-300", "-Infinity", "2.5"], pa.float64(), [1e-300, float("-inf"), 2.5]),
        (["TRUE", "false", ""], pa.bool_(), [True, False, None]),
        (["2024/1/31", "31 Jan 2024", "January 31, 2024", "31-JAN-24"], pa.date32(), [DAY] * 4),
        (["31/01/2024", "01/02/2024"], pa.date32(), [DAY, date(2024, 2, 1)]),
        (["2024-01-31 00:00:00", "9999-12-31"], pa.date32(), [DAY, date(9999, 12, 31)]),
        (["1/31/2024 12:05 AM"], pa.timestamp("us"), [datetime(2024, 1, 31, 0, 5)]),
        (
            ["2024-01-31T05:30:00+0530", "2024-01-31 00:00:00.0000000 UTC"],
            pa.timestamp("us", "UTC"),
            [datetime(2024, 1, 31, tzinfo=UTC)] * 2,
        ),
        (["9:05:01", "1:00 pm"], pa.time64("us"), [time(9, 5, 1), time(13)]),
    ],
)
def test_values_get_the_type_that_holds_them_exactly(column, values, kind, expected):
    found = column(*values)
    assert (found.type, found.to_pylist()) == (kind, expected)


def test_nanoseconds_survive(column):
    assert column("1970-01-01T00:00:00.000000001Z").cast(pa.int64()).to_pylist() == [1]


@pytest.mark.parametrize(
    "values",
    [
        ["123", "00123"],
        ["+4930123456", "+15551234567"],
        ["555 123 456"],
        ["192.168.100.200"],
        ["1.2.3", "1.10.12"],
        ["12", "2310009E13"],
        ["9" * 39],
        ["9007199254740993", "inf"],
        ["$5", "€5"],
        ["1.5", "1,5"],
        ["1", "n/a"],
        ["DE", "NA"],
        ["2024-01-31", "2024-02-30"],
        ["31/01/2024", "01/31/2024"],
        ["2024-01-31T10:00:00Z", "2024-01-31T10:00:00"],
        ["3:16"],
        ["10:00:00", "25:00:00"],
    ],
    ids=" ".join,
)
def test_what_a_type_would_change_stays_text(column, values):
    assert column(*values).to_pylist() == values


@pytest.mark.parametrize(
    ("late", "first", "last"),
    [("007", "1", "007"), ("0.125", 1, Decimal("0.125")), (2**70, 1, 2**70), ("none", "1", "none")],
)
def test_the_last_value_of_a_long_file_has_a_say(column, monkeypatch, late, first, last):
    monkeypatch.setattr(text, "BLOCK_BYTES", 4096)
    values = column(*range(1, 3000), late)
    assert values.num_chunks > 5
    assert (len(values), values[0].as_py(), values[-1].as_py()) == (3000, first, last)


@pytest.mark.parametrize(
    ("value", "option", "options", "expected"),
    [
        ("1.234", "decimal", {"decimal": ","}, 1234),
        ("1,234", "decimal", {"decimal": ","}, Decimal("1.234")),
        ("01/02/2024", "date_order", {"date_order": "mdy"}, date(2024, 1, 2)),
        ("24/01/31", "date_order", {"date_order": "ymd"}, DAY),
        ("45322", "types", {"types": {"date": "date"}}, DAY),
        ("45322.25", "types", {"types": {"date": "timestamp"}}, datetime(2024, 1, 31, 6)),
    ],
)
def test_a_value_with_two_meanings_is_not_guessed(column, value, option, options, expected):
    with pytest.raises(BadInput, match=f"Line 3 has '{value}' in column 'date'.*read: {{{option}"):
        column("", value, name="date")
    assert column("", value, name="date", **options).to_pylist() == [None, expected]


def test_one_column_settles_the_doubt_in_another(read):
    row = read("a;b;c;d\n1.234;0,5;01/02/2024;01/31/2024\n").to_pylist()[0]
    assert (row["a"], row["c"]) == (1234, date(2024, 1, 2))


def test_a_point_is_decimal_where_commas_separate(read):
    assert read("a,b\n1.234,x\n")["a"].to_pylist() == [Decimal("1.234")]


def test_types_and_nulls_can_be_given(column):
    assert column("1.10", "2", types={"value": "text"}).to_pylist() == ["1.10", "2"]
    assert column("007", "-", types={"value": "integer"}, nulls="-").to_pylist() == [7, None]
    assert column("Yes", "0", types={"Value": "boolean"}).to_pylist() == [True, False]
    assert column("", types={"value": "date"}).type == pa.date32()
    with pytest.raises(BadInput, match=r"Line 4 has '2\.5' in column 'value'.*integer"):
        column("", "1", "2.5", "3", types={"value": "integer"})
    with pytest.raises(BadInput, match=r"no column 'valeu'.*Did you mean 'value'"):
        column("1", types={"valeu": "text"})


@pytest.mark.parametrize("seed", range(40))
def test_numbers_in_any_spelling_come_back_exact_and_of_one_type(column, seed):
    chance = random.Random(seed)
    digits, scale = chance.randint(1, 22), chance.choice([0, 0, 1, 4, 12])
    numbers = [
        Decimal(f"{chance.randint(-(10**digits), 10**digits)}e-{chance.randint(0, scale)}") for _ in range(9)
    ]
    plain = column(*(f"{number:f}" for number in numbers), decimal=".")
    assert plain.to_pylist() == numbers
    for spelling in (",f", "e", ".14f"):
        spelled = [format(number, spelling) for number in numbers]
        assert column(*spelled, decimal=".").equals(plain)
        assert column(*(text.translate(str.maketrans(".,", ",.")) for text in spelled), decimal=",").equals(
            plain
        )
