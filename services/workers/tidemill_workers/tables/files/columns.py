"""Gives a column its type, from all of its values. What fits no type is text, as it was written."""

import copy
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import get_args

import pyarrow as pa
import pyarrow.compute as pc

from tidemill import BadInput
from tidemill_common.tables.reading import ColumnType, DecimalMark, Reading
from tidemill_common.validation import shown
from tidemill_workers.tables.files.cells import (
    NULL_WORDS,
    PADDING,
    Lines,
    Values,
    all_match,
    matching,
    without,
)
from tidemill_workers.tables.files.limits import setting
from tidemill_workers.tables.files.moments import Clocks, Moments
from tidemill_workers.tables.files.numbers import Numbers

# Most columns show at once that they are not of most kinds.
GLANCE_ROWS = 32

_DATE_NAME = re.compile(r"(?i:(?:^|[ _])(?:date|datum|timestamp)(?:$|[ _])|^day$|_at$)|[a-z]Date$")
# The days from 1982 to 2050, as a spreadsheet counts them.
_RECENT_SERIAL = r"(?:[34]\d|5[0-4])\d{3}(?:[.,]\d+)?"


class Booleans:
    def __init__(self, wanted: ColumnType | None) -> None:
        self._words = "(?i:true|false|yes|no|[tfyn01])" if wanted else "(?i:true|false)"

    def take(self, values: Values) -> bool:
        return all_match(values, self._words)

    def type(self, reading: str) -> pa.DataType:
        return pa.bool_()

    def convert(self, values: Values, reading: str, kind: pa.DataType) -> Values:
        return matching(values, "[tTyY1].*")


Kind = Booleans | Numbers | Moments | Clocks
_KINDS: dict[ColumnType, Callable[[ColumnType | None], Kind]] = {
    **dict.fromkeys(("integer", "decimal", "float"), Numbers),
    **dict.fromkeys(("date", "timestamp"), Moments),
    "boolean": Booleans,
    "time": Clocks,
}


@dataclass(frozen=True)
class Conversion:
    type: pa.DataType
    convert: Callable[[Values], Values]


class Column:
    def __init__(self, name: str, wanted: ColumnType | None, options: Reading) -> None:
        self.name = name
        self.is_empty = True
        self._wanted = wanted
        self._options = options
        self._native_numbers = False
        # The first value that can be read in two ways, with its line.
        self._doubt: tuple[str, int] | None = None
        self._may_be_serials = wanted is None and bool(_DATE_NAME.search(name))
        self._first: tuple[str, int] | None = None
        makers = [make for name, make in _KINDS.items() if wanted in (None, name)]
        self._kinds = [make(wanted) for make in dict.fromkeys(makers)]
        for kind in self._kinds:
            if isinstance(kind, Moments) and options.date_order:
                kind.readings = [options.date_order]

    def take(self, values: Values, lines: Lines, *, numbers: bool, strings: bool) -> None:
        """Rules out the kinds that these values are not. The flags tell what the format says they are."""
        self.is_empty = self.is_empty and values.null_count == len(values)
        if not self._kinds:
            return
        values = self._present(values)
        if values.null_count == len(values):
            return
        self._first = self._first or _first_where(values.is_valid(), values, lines)
        self._may_be_serials = self._may_be_serials and all_match(values, _RECENT_SERIAL)
        self._native_numbers |= numbers
        self._heed_format(strings)
        if self._wanted:
            self._insist(values, lines)
        else:
            glance = values.drop_null()[:GLANCE_ROWS]
            self._kinds = [kind for kind in self._kinds if kind.take(glance) and kind.take(values)]
        for kind in self._kinds:
            if isinstance(kind, Numbers | Moments) and len(kind.readings) > 1 and kind.marked:
                self._doubt = self._doubt or _first_where(kind.doubtful(values), values, lines)

    def habit(self) -> str | None:
        """The decimal mark or the order of dates that this column shows the file's writer to use."""
        kind = self._kind()
        if isinstance(kind, Numbers | Moments) and kind.marked and not self._native_numbers:
            first, *others = kind.readings
            return first if not others and kind.type(first) else None
        return None

    def settle(self, habits: Iterable[str | None], usual_mark: DecimalMark | None) -> Conversion:
        if self._may_be_serials and self._first and self._kinds:
            value, line = self._first
            raise BadInput(
                f"Line {line} has {shown(value)} in column {shown(self.name)}, which may be a date as a spreadsheet "
                f"counts days. Give the column the type date, timestamp or decimal in {setting('types: ...')}."
            )
        if kind := self._kind():
            readings = list(kind.readings) if isinstance(kind, Numbers | Moments) else [""]
            if kind.type(readings[0]):
                reading = self._choose(kind, readings, set(habits), usual_mark)
                if target := kind.type(reading):
                    return Conversion(
                        target, lambda values: kind.convert(self._present(values), reading, target)
                    )
        return Conversion(pa.string(), lambda values: without(values, self._options.nulls or ()))

    def _kind(self) -> Kind | None:
        return self._kinds[0] if self._kinds and (self._first or self._wanted) else None

    def _present(self, values: Values) -> Values:
        if self._options.exact_text:
            values = pc.utf8_trim(values, PADDING)
        return without(values, NULL_WORDS if self._options.nulls is None else ["", *self._options.nulls])

    def _heed_format(self, strings: bool) -> None:
        if strings and not self._wanted:
            # JSON has no dates, so only those are looked for in its strings.
            self._kinds = [kind for kind in self._kinds if isinstance(kind, Moments | Clocks)]
        if mark := "." if self._native_numbers else self._options.decimal:
            for kind in self._kinds:
                if isinstance(kind, Numbers):
                    kind.readings = {known: seen for known, seen in kind.readings.items() if known == mark}

    def _insist(self, values: Values, lines: Lines) -> None:
        before = copy.deepcopy(self._kinds[0])
        if self._kinds[0].take(values):
            return
        first = pc.index(values.is_valid(), True).as_py()
        index = bisect_left(
            range(len(values)), True, first, key=lambda end: not copy.deepcopy(before).take(values[: end + 1])
        )
        raise BadInput(
            f"Line {lines[index]} has {shown(values[index].as_py())} in column {shown(self.name)}, which does not "
            f"fit the type {self._wanted}. Correct it, or change `types` or `nulls` in {setting('...')}."
        )

    def _choose(
        self, kind: Kind, readings: list[str], habits: set[str | None], usual_mark: str | None
    ) -> str:
        if len(readings) == 1 or self._doubt is None:
            return readings[0]
        value, line = self._doubt
        shown_elsewhere = [reading for reading in readings if reading in habits]
        if len(shown_elsewhere) == 1:
            return shown_elsewhere[0]
        if isinstance(kind, Moments):
            if kind.dotted:
                return "dmy"
            doubt = (
                f"whose order of day, month and year no other date shows. Set {setting('date_order: dmy')}"
            )
            doubt += f" ({' or '.join(readings)})"
        elif usual_mark and usual_mark in value and not habits.issuperset(get_args(DecimalMark)):
            return usual_mark
        else:
            doubt = "whose mark may stand before decimals or between thousands. Give the decimal mark, as in "
            doubt += setting('decimal: ","') + ' or `decimal: "."`'
        raise BadInput(
            f"Line {line} has {shown(value)} in column {shown(self.name)}, {doubt}, or make the column text in `types`."
        )


def _first_where(mask: Values, values: Values, lines: Lines) -> tuple[str, int] | None:
    index = pc.index(mask, True).as_py()
    return (values[index].as_py(), int(lines[index])) if index >= 0 else None
