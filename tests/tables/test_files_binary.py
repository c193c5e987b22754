"""Workbooks and Parquet."""

import io
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.tables.reading_files import Reader
from tidemill import BadInput

TABLE = [["id", "name"], [1, "Ann"], [2, "Bob"]]


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)


def xlsx(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def archive(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, content in members.items():
            zipped.writestr(name, content)
    return file.getvalue()


def parquet(table, **options):
    pq.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


def test_a_sheet_gives_the_table_that_its_csv_gives(read):
    rows = [
        [],
        [None, "Sales"],
        [],
        [None, "id", "zip", "price", "day", "at", "ok", "opens", "took"],
        [
            None,
            1,
            "00123",
            1.125,
            date(2024, 1, 31),
            datetime(2024, 1, 31, 10),
            True,
            time(9),
            timedelta(hours=30),
        ],
        [],
        [None, "2", 10115, 0.1 + 0.2, "2024-02-01", datetime(2024, 2, 1), False, "#N/A", "#DIV/0!"],
    ]
    table = read(xlsx(Notes=[["Read me"], ["Prices in euros"]], Data=rows), name="misnamed.csv")
    assert read.lines == [(0, 5), (1, 7)]
    assert table.equals(
        read(
            "id,zip,price,day,at,ok,opens,took\n1,00123,1.125,2024-01-31,2024-01-31 10:00,true,09:00:00,30:00:00\n"
            "2,10115,0.3,2024-02-01,2024-02-01 00:00,false,,#DIV/0!\n"
        )
    )


def test_a_decimal_comma_does_not_apply_to_cells_that_are_numbers(read):
    table = read(xlsx(Data=[["stored", "typed"], [1.234, "1.234"]]), decimal=",")
    assert table.to_pylist() == [{"stored": Decimal("1.234"), "typed": 1234}]


def test_one_of_several_tables_must_be_named(read):
    content = xlsx(North=TABLE, South=TABLE[:2])
    with pytest.raises(BadInput, match=r"sheet: NAME.*North, South"):
        read(content)
    with pytest.raises(BadInput, match=r"no sheet 'Sout'.*Did you mean 'South'"):
        read(content, sheet="Sout")
    assert read(content, sheet="south").to_pylist() == [{"id": 1, "name": "Ann"}]


def test_totals_under_a_sheet_are_not_taken_for_data(read):
    content = xlsx(Data=[*TABLE, [], ["Total", 2]])
    with pytest.raises(BadInput, match="Line 5 looks like a row of totals"):
        read(content)
    assert read(content, footer_rows=1)["id"].to_pylist() == [1, 2]


def test_opendocument_is_read(read):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in TABLE)
    content = archive(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f'<office:spreadsheet><table:table table:name="A">{rows}</table:table></office:spreadsheet>',
        }
    )
    assert read(content, name="a.ods").to_pydict() == {"id": [1, 2], "name": ["Ann", "Bob"]}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: xlsx(Data=TABLE)[:-200], "cut off or damaged"),
        (lambda: archive({"a.csv": "a,b"}), "not a workbook"),
        (lambda: xlsx(Data=[]), "empty"),
        (lambda: archive({"xl/sharedStrings.xml": bytes(65 << 20)}), "unpacks to more than"),
        (lambda: xlsx(Data=[["a"], *[[]] * 100_000, {"XFD": 1}]), "Delete stray cells"),
        (lambda: xlsx(Data=[["a"], *[[]] * 100_000, {"ZZ": 1}]), "Delete stray cells"),
    ],
    ids=["cut off", "other archive", "empty", "zip bomb", "too many cells", "out of memory"],
)
def test_a_bad_workbook_is_refused_and_the_worker_lives(read, make, message):
    with pytest.raises(BadInput, match=message):
        read(make(), name="a.xlsx")


def test_parquet_keeps_its_own_types(read):
    table = pa.table(
        {
            "digits": ["123", None],
            "price": pa.array([Decimal("1.500"), None], pa.decimal128(9, 3)),
            "big": pa.array([2**64 - 1, 0], pa.uint64()),
            "at": pa.array([1, None], pa.timestamp("ns", "Asia/Tokyo")),
            "nested": [{"a": [1]}, None],
        }
    )
    assert read(parquet(table), name="download").equals(table)
    assert read.lines == []


def test_parquet_text_has_one_type_whoever_wrote_it(read):
    table = pa.table({"a": pa.array(["x"]).dictionary_encode(), "b": pa.array(["x"], pa.large_string())})
    assert read(parquet(table)).schema.types == [pa.string(), pa.string()]


def test_damaged_parquet_is_refused(read):
    content = parquet(pa.table({"a": range(5000)}), write_page_checksum=True, compression="none")
    for damaged in (content[:-20], content[:9000] + b"\xff" + content[9001:]):
        with pytest.raises(BadInput, match="cut off or damaged"):
            read(damaged, name="a.parquet")
