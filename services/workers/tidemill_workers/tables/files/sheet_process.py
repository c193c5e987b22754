"""Prints a workbook's sheet as JSON lines. `workbooks.py` runs this as a process, so it imports little.

Calamine holds a sheet as a full rectangle, and aborts when memory runs out: two cells in far corners are enough.
"""

import datetime
import json
import resource
import sys
from collections.abc import Iterator
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

BATCH_CELLS = 100_000


def messages(path: str, wanted: str | None) -> Iterator[dict[str, Any]]:
    with open(path, "rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        names = _tables(
            workbook, [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        )
    else:
        names = [sheet.name for sheet in sheets if sheet.name.strip().lower() == wanted.strip().lower()]
    if len(names) == 1:
        yield from _rows(_load(workbook, names[0]))
    else:
        yield {"refused": "sheet", "sheets": names or [sheet.name for sheet in sheets]}


def _tables(workbook: CalamineWorkbook, names: list[str]) -> list[str]:
    """The sheets that may be the table. One of a single column or row, beside a larger one, holds notes."""
    if len(names) == 1:
        return names
    sizes = {name: min((sheet := _load(workbook, name)).width, sheet.height, 2) for name in names}
    return [name for name, size in sizes.items() if size == max(sizes.values())]


def _load(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _rows(sheet: CalamineSheet) -> Iterator[dict[str, Any]]:
    if sheet.start is None:
        return
    rows: list[tuple[int, list[str]]] = []
    numbers: set[int] = set()
    source: Any = sheet.iter_rows(preserve_errors=True)
    for line, cells in enumerate(source, 1):
        if cells.count("") < len(cells):
            rows.append((line, [cell if isinstance(cell, str) else _spell(cell) for cell in cells]))
            numbers.update(place for place, cell in enumerate(cells) if isinstance(cell, float) and cell % 1)
        if len(rows) * len(cells) >= BATCH_CELLS:
            yield {"rows": rows, "numbers": list(numbers)}
            rows, numbers = [], set()
    yield {"rows": rows, "numbers": list(numbers)}


def _spell(cell: object) -> str:
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) <= 2**53:
            return str(int(cell))
        # Formulas leave noise past the 15 digits that a spreadsheet shows: 0.1 + 0.2 is 0.3 there.
        displayed = f"{cell:.15g}"
        return displayed if len(displayed) <= 12 else repr(cell)
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(abs(cell), datetime.timedelta(minutes=1))
        fraction = f".{seconds.microseconds:06}".rstrip(".0")
        return f"{'-' * (cell.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds.seconds:02}{fraction}"
    return cell.value if isinstance(cell, CellError) else str(cell)


def main() -> None:
    request = json.load(sys.stdin)
    limits = {
        resource.RLIMIT_AS: request["memory"],
        resource.RLIMIT_CPU: request["seconds"],
        resource.RLIMIT_CORE: 0,
    }
    for kind, limit in limits.items():
        hard = resource.getrlimit(kind)[1]
        resource.setrlimit(kind, (limit if hard == resource.RLIM_INFINITY else min(limit, hard), hard))
    try:
        for message in messages(request["path"], request["sheet"]):
            print(json.dumps(message))
    except PasswordError:
        print(json.dumps({"refused": "password"}))
    except MemoryError:
        print(json.dumps({"refused": "size"}))
    except BaseException as error:
        # A panic in Rust arrives as a BaseException that cannot be imported.
        if not isinstance(error, CalamineError | OSError) and type(error).__name__ != "PanicException":
            raise
        print(json.dumps({"refused": "size" if "Cell limit exceeded" in str(error) else "damage"}))


if __name__ == "__main__":
    main()
