"""Timestamps as they stand in files' names and in metadata."""

import re
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from tidemill_common.schedules.clock import parse_datetime, to_instant
from tidemill_common.validation import shown

_PER_SECOND = {"epoch": 1, "epoch_ms": 1000}
_YEAR_FIRST = re.compile(
    r"""(?<!\d)(?P<year>(?:19|2\d)\d\d)(?P<dash>[-_./:]?)(?P<month>0[1-9]|1[0-2])(?P=dash)(?P<day>0[1-9]|[12]\d|3[01])
        (?:(?:,?\ at\ |\ -\ |[T_\ .,/-]{0,2})
           # An hour of one digit could be a serial number, unless it is plainly a clock's.
           (?P<hour>[01]\d|2[0-3]|(?<=[\ T])\d(?=:|[-.]\d\d[-.]\d\d|\.\d\d\s?[ap]m))
           (?P<colon>[-_:.h]?)(?P<minute>[0-5]\d)
           (?:(?:(?P=colon)|m)(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d{1,9})|[-_]?(?P<ticks>\d{6}|\d{3}))?)?
           (?:[\s\u202f\xa0_]?(?P<half>[ap])\.?m(?![a-z\d]))?
           (?:\ ?(?P<utc>Z(?![a-z])|UTC|GMT))?
           # Whole hours alone could be a serial number too, before a name's extension.
           (?:\ ?(?P<sign>[+-])(?P<hours>[01]\d|(?<=[CT].)\d)(?:[:_]?(?P<minutes>[03]0|45)|$|(?<=\+..)|(?(utc)|(?!))))?
        )?(?!\d)""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


def check_format(written: str) -> str:
    if written in _PER_SECOND:
        return written
    try:
        has_year = datetime.strptime(datetime(2027, 1, 4, tzinfo=UTC).strftime(written), written).year == 2027
    except (ValueError, re.error):
        has_year = False
    if not has_year:
        raise ValueError("Use strptime's codes, with a year, as in %d-%m-%Y_%H%M, or `epoch` or `epoch_ms`.")
    return written


def read_time(value: object, written_as: str | None, zone: ZoneInfo, *, needs_clock: bool) -> datetime:
    """Raises ValueError with the cause. A date alone has no zone: it is that day everywhere."""
    try:
        if written_as in _PER_SECOND or (written_as is None and isinstance(value, int | float)):
            return _since_epoch(float(value) / _PER_SECOND[written_as or "epoch"])  # type: ignore[arg-type]
        if written_as:
            moment = datetime.strptime(str(value), written_as)
            has_clock = any(code in written_as for code in ("%H", "%I", "%X", "%c"))
        else:
            moment, has_clock = _found_in(str(value))
    except (ValueError, TypeError, OverflowError, OSError):
        form = (
            f"as {written_as}"
            if written_as
            else "with the year first. Say how it is written, as `time.format`"
        )
        raise ValueError(f"{shown(value)} holds no timestamp {form}.") from None
    if needs_clock and not has_clock:
        raise ValueError(f"{shown(value)} holds a date, but no time of day.")
    return to_instant(moment, zone) if has_clock else moment


def _since_epoch(seconds: float) -> datetime:
    moment = datetime.fromtimestamp(seconds, UTC)
    # Such as 20270104, which is a date and no count of seconds.
    if not 1973 <= moment.year <= 2999:
        raise ValueError
    return moment


def _found_in(text: str) -> tuple[datetime, bool]:
    # One with a time of day, since a folder's name may give the date alone. Then the first of the last name.
    found = max(
        _YEAR_FIRST.finditer(text),
        key=lambda match: (match["hour"] is not None, text.count("/", 0, match.end())),
        default=None,
    )
    if not found:
        return parse_datetime(text), ":" in text
    year, month, day, hour, minute, second, hours, minutes = (
        int(part or 0)
        for part in found.group("year", "month", "day", "hour", "minute", "second", "hours", "minutes")
    )
    if found["half"] and hour <= 12:
        hour = hour % 12 + 12 * (found["half"] in "pP")
    zone = None
    if found["utc"] or found["sign"]:
        offset = timedelta(hours=hours, minutes=minutes)
        zone = timezone(-offset if found["sign"] == "-" else offset)
    micros = int((found["fraction"] or found["ticks"] or "")[:6].ljust(6, "0"))
    return datetime(year, month, day, hour, minute, second, micros, zone), found["hour"] is not None
