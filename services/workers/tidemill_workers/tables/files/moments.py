"""Whether a column of text holds dates, instants or times of day."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache, partial

import pyarrow as pa
import pyarrow.compute as pc

from tidemill_common.tables.reading import ColumnType
from tidemill_workers.tables.files.cells import Values, all_match, any_holds, matching

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)
}
_ISO = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[-+]\d\d(?::?\d\d)?)?)?"
# With points, parts of one digit and a short year would take in version numbers.
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d"
    r"|\d\d?[- ][A-Za-z]{3,9}\.?[- ](?:\d{4}|\d\d)|[A-Za-z]{3,9}\.? \d\d?,? \d{4}"
)
_CLOCK = r"(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?" + "(?:[ \u202f]?([AaPp])[Mm])?"
_SPELLED = rf"({_DAY})(?:(?:T|,? +){_CLOCK} ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
# A spreadsheet's count of days, from 1927 on.
_SERIAL = r"\d{5}(?:[.,]\d+)?"
_SERIAL_ZERO = datetime(1899, 12, 30)
_split_moment = re.compile(_SPELLED, re.ASCII).fullmatch
_split_clock = re.compile(_CLOCK, re.ASCII).fullmatch
_SHORT_YEAR = r"^\d\d?[/.]\d\d?[/.]\d\d(?:\D|$)"
_ZONED = r":\d\d.*(?:Z|[-+]\d\d(?::?\d\d)?)$"
_NANOSECONDS = r"\.\d{7}"


@dataclass
class Moments:
    """The orders of day, month and year in which every value so far is a date."""

    wanted: ColumnType | None
    readings: list[str] = field(default_factory=lambda: ["dmy", "mdy", "ymd"])
    # Whether any date is spelled so that the order matters, and whether only with points.
    marked: bool = False
    dotted: bool = True
    _zoned: bool | None = None
    _timed: bool = False
    _fine: bool = False
    _beyond_nanoseconds: bool = False

    def take(self, values: Values) -> bool:
        if all_match(values, _ISO):
            return self._take_iso(values)
        if not all_match(values, f"{_SPELLED}|{_SERIAL}" if self.wanted else _SPELLED):
            return False
        self.marked = self.marked or any_holds(values, r"^\d\d?[-/.]\d")
        self.dotted = self.dotted and not any_holds(values, r"^\d\d?[-/]\d|" + _SHORT_YEAR)
        self.readings = [order for order in self.readings if self._take_iso(_to_iso(values, order))]
        return bool(self.readings)

    def doubtful(self, values: Values) -> Values:
        """Which values are other dates in another order."""
        if all_match(values, _ISO):
            return matching(values, "")
        first, *others = (_to_iso(values, order) for order in self.readings)
        return pc.or_(pc.not_equal(first, others[0]), pc.not_equal(first, others[-1]))

    def type(self, order: str) -> pa.DataType:
        # A sheet does not tell a date from its midnight.
        if self._timed or self._zoned or self.wanted == "timestamp":
            return self._timestamp()
        return pa.date32()

    def convert(self, values: Values, order: str, kind: pa.DataType) -> Values:
        iso = values if all_match(values, _ISO) else _to_iso(values, order)
        return iso.cast(self._timestamp()).cast(kind)

    def _timestamp(self) -> pa.DataType:
        return pa.timestamp("ns" if self._fine else "us", "UTC" if self._zoned else None)

    def _take_iso(self, iso: Values) -> bool:
        if self._zoned is None:
            self._zoned = any_holds(iso, _ZONED)
        self._fine = self._fine or any_holds(iso, _NANOSECONDS)
        try:
            # This also refuses days that do not exist, and a mix of times with and without a zone.
            moments = iso.cast(self._timestamp())
        except pa.ArrowInvalid:
            return False
        earliest, latest = (bound.as_py() or "2000" for bound in pc.min_max(iso).values())
        self._beyond_nanoseconds |= earliest < "1678" or latest >= "2262"
        self._timed = self._timed or not moments.equals(pc.floor_temporal(moments, unit="day"))
        if self.wanted == "date" and (self._timed or self._zoned):
            return False
        return earliest >= "0001" and not (self._fine and self._beyond_nanoseconds)


class Clocks:
    """Times of day. Without seconds or AM and PM, 3:16 may be a score, a verse or a duration."""

    def __init__(self, wanted: ColumnType | None) -> None:
        self._certain = wanted is not None

    def take(self, values: Values) -> bool:
        if not all_match(values, _CLOCK):
            return False
        self._certain = self._certain or any_holds(values, ":.*:|[Mm]")
        try:
            self.convert(values, "", pa.time64("us"))
        except pa.ArrowInvalid:
            return False
        return True

    def type(self, reading: str) -> pa.DataType | None:
        return pa.time64("us") if self._certain else None

    def convert(self, values: Values, reading: str, kind: pa.DataType) -> Values:
        return _each(values, _clock_at_epoch).cast(pa.timestamp("us")).cast(kind)


def _each(values: Values, rewrite: Callable[[str], str]) -> Values:
    distinct = values.dictionary_encode()
    return pa.array(map(rewrite, distinct.dictionary.to_pylist()), pa.string()).take(distinct.indices)


def _to_iso(values: Values, order: str) -> Values:
    return _each(values, partial(_moment, order))


def _moment(order: str, text: str) -> str:
    match = _split_moment(text)
    if match is None:
        seconds = round(float(text.replace(",", ".")) * 86_400, 3)
        return (_SERIAL_ZERO + timedelta(seconds=seconds)).isoformat()
    day, *clock, zone = match.groups("")
    if not clock[0]:
        return _day(day, order)
    return f"{_day(day, order)}T{_clock(*clock)}{'Z' if zone.isalpha() else zone}"


def _clock_at_epoch(text: str) -> str:
    match = _split_clock(text)
    assert match
    return f"1970-01-01T{_clock(*match.groups(''))}"


@lru_cache(maxsize=1 << 15)
def _day(text: str, order: str) -> str:
    parts = re.findall(r"\w+", text)
    if len(parts[0]) == 4 and parts[0].isdigit():
        order = "ymd"
    elif parts[0].isalpha() or parts[1].isalpha():
        order = "mdy" if parts[0].isalpha() else "dmy"
        parts[order.index("m")] = str(_MONTHS.get(parts[order.index("m")].lower(), 0))
    year, month, day = (parts[order.index(part)] for part in "ymd")
    if len(year) == 2:
        year = ("19" if year >= "69" else "20") + year
    return f"{year}-{month:0>2}-{day:0>2}"


def _clock(hour: str, minute: str, second: str, fraction: str, half: str) -> str:
    hours = int(hour)
    if half:
        hours = hours % 12 + 12 * (half in "Pp") if hours <= 12 else 99
    return f"{hours:02}:{minute}:{second or '00'}{f'.{fraction}'.rstrip('0').rstrip('.')}"
