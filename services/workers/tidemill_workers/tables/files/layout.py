"""Finds the table among the rows of a sheet or of separated text: its header, and where its data begins."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tidemill import BadInput
from tidemill_common.tables.reading import Reading
from tidemill_common.validation import shown
from tidemill_workers.tables.files.cells import NULL_WORDS, PADDING, Cells
from tidemill_workers.tables.files.limits import setting

SAMPLE_ROWS = 60

_SHAPES = re.compile(
    r"(?P<year>(?:19|20)\d\d)|(?P<date>\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:[T ]\d.*)?)"
    r"|(?P<number>[-+−(]?[.,]?\d[\d.,'\s]*(?:e[-+]?\d+)?[-)]?)|(?P<boolean>true|false)",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe:?|gesamt:?|totale:?|totaal:?", re.IGNORECASE)
_UNIT = re.compile(r"\(.*\)|\[.*\]|-")


@dataclass
class Row:
    line: int
    cells: Sequence[str]

    @cached_property
    def filled(self) -> dict[int, str]:
        return {place: text for place, cell in enumerate(self.cells) if (text := cell.strip(PADDING))}

    @cached_property
    def shapes(self) -> dict[int, str | None]:
        """What each value looks like, with None for words."""
        return {place: _shape(text) for place, text in self.filled.items() if text not in NULL_WORDS}

    @property
    def only_words(self) -> bool:
        return set(self.shapes.values()) <= {None, "year"}


def sample_size(options: Reading) -> int:
    return SAMPLE_ROWS + max(options.header_row or 0, options.first_row or 0)


def find_table(sample: Sequence[Row], options: Reading) -> tuple[Sequence[str], list[Row]]:
    """The header, and the rows of the sample that are data."""
    rows = [row for row in sample if row.filled]
    if not rows:
        raise BadInput("The file is empty: it has no header and no rows. Export it again.")
    if options.header_row == 0:
        data = [row for row in rows if row.line >= (options.first_row or 1)]
        return [""] * len((data or rows)[0].cells), data
    if options.header_row is None:
        header = _find_header(rows)
    elif named := [row for row in rows if row.line == options.header_row]:
        header = named[0]
    else:
        raise BadInput(
            f"Line {options.header_row} has no column names. Correct {setting('header_row: ...')}."
        )
    data = [row for row in rows if row.line > header.line and row.line >= (options.first_row or 1)]
    if options.first_row is None and len(data) > 1 and _holds_units(data[0], data[1:]):
        line = data[0].line
        raise BadInput(
            f"Line {line} looks like units or a second header ({_quote(data[0])}). Leave it out with "
            f"{setting(f'first_row: {line + 1}')}, keep it as data with `first_row: {line}`, "
            f"or take the names from it with `header_row: {line}`."
        )
    return header.cells, data


def refuse_totals(batches: Iterable[Cells], options: Reading) -> Iterator[Cells]:
    """Passes the rows on. Totals kept as data would count everything twice, but may be a row like any other."""
    last, count = None, 0
    for cells in batches:
        if len(cells.lines):
            last, count = cells, count + len(cells.lines)
            yield cells
    if last is None or count < 2 or options.footer_rows is not None:
        return
    row = Row(int(last.lines[-1]), [values[-1].as_py() or "" for values in last.columns.values()])
    label, *rest = row.filled.values() or [""]
    if _TOTAL.fullmatch(label) and rest and all(any(map(str.isdigit, text)) for text in rest):
        raise BadInput(
            f"Line {row.line} looks like a row of totals ({_quote(row)}). Leave it out with "
            f"{setting('footer_rows: 1')}, or keep it as data with `footer_rows: 0`."
        )


def _find_header(rows: list[Row]) -> Row:
    width = max(len(row.filled) for row in rows)
    start = next((index for index, row in enumerate(rows) if not _may_be_title(row, width)), 0)
    first, below = rows[0], rows[1:]
    if start and _is_under_titles(rows[start], rows[:start], rows[start + 1 :]):
        return rows[start]
    if start:
        # A header with blank names is as narrow as a title, and so is one above a row that is too long.
        if len(first.filled) > 1 and (
            _stands_out(first, below) or below[0].filled.keys() == first.filled.keys()
        ):
            return first
        raise _two_headers(first, rows[start])
    if below and len(first.filled) < len(below[0].filled) and _is_second_header(below[0], below[1:]):
        raise _two_headers(first, below[0])
    if _looks_like_data(first, below):
        raise _unclear(f"on line {first.line}, which looks like data ({_quote(first)})", first)
    return first


def _is_under_titles(header: Row, above: list[Row], below: list[Row]) -> bool:
    """Whether the rows above can be left out with no risk that they are the start of the table."""
    if not header.only_words:
        return False
    set_apart = header.line > above[-1].line + 1 or _is_remark(above[-1])
    widest = max((len(row.filled) for row in above if not _is_remark(row) and not _is_label(row)), default=0)
    if 2 * sum(len(row.filled) > widest for row in below) < len(below) + bool(below):
        return False
    return set_apart or (widest < 2 and _stands_out(header, below))


def _looks_like_data(row: Row, below: list[Row]) -> bool:
    if not below:
        return not row.only_words
    return not _stands_out(row, below) and any(
        # Years also head columns of other numbers.
        _shapes_below(place, below) == {shape} if shape == "year" else shape in _shapes_below(place, below)
        for place, shape in row.shapes.items()
        if shape
    )


def _may_be_title(row: Row, width: int) -> bool:
    """Whether it is a title, or a label with its value. A table's index column often has no name."""
    if list(row.filled) == list(range(1, width)) and row.filled:
        return False
    if _is_remark(row) and len(row.filled) < width:
        return True
    return len(row.filled) <= 2 and (len(row.filled) < width or _is_label(row))


def _is_label(row: Row) -> bool:
    """As in `Exported:`. Some headers end every name with a colon."""
    label, *rest = row.filled.values()
    return label.endswith(":") and not any(text.endswith(":") for text in rest)


def _is_remark(row: Row) -> bool:
    return next(iter(row.filled.values())).startswith(("# ", "##", "//", "```"))


def _stands_out(row: Row, below: Sequence[Row]) -> bool:
    """Whether one of its words heads a column of numbers or dates."""
    return any(shape is None and _is_typed(place, below) for place, shape in row.shapes.items())


def _is_second_header(row: Row, below: Sequence[Row]) -> bool:
    return not any(row.shapes.values()) and _stands_out(row, below)


def _holds_units(row: Row, below: Sequence[Row]) -> bool:
    return (
        len(row.cells) > 1
        and _is_second_header(row, below)
        and all(_is_typed(place, below) or _UNIT.fullmatch(row.filled[place]) for place in row.shapes)
    )


def _is_typed(place: int, rows: Sequence[Row]) -> bool:
    shapes = _shapes_below(place, rows)
    return bool(shapes) and None not in shapes


def _shapes_below(place: int, rows: Sequence[Row]) -> set[str | None]:
    # The last row may hold totals.
    return {row.shapes[place] for row in rows[: max(1, len(rows) - 1)] if place in row.shapes}


def _shape(text: str) -> str | None:
    match = _SHAPES.fullmatch(text[:100])
    return match.lastgroup if match else None


def _quote(row: Row) -> str:
    return shown(", ".join(row.filled.values()))


def _two_headers(first: Row, second: Row) -> BadInput:
    return _unclear(
        f"on line {first.line} ({_quote(first)}) or line {second.line} ({_quote(second)})", second
    )


def _unclear(where: str, likely: Row) -> BadInput:
    return BadInput(
        f"It is not clear whether the column names are {where}. Give their line, as in "
        f"{setting(f'header_row: {likely.line}')}, or `header_row: 0` if there are none."
    )
