"""Timestamps as they stand in files' names and in metadata."""

import re
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from tidemill_common.schedules.clock import parse_datetime, to_instant
from tidemill_common.validation import shown

_PER_SECOND = {"epoch": 1, "epoch_ms": 1000}
_YEAR_FIRST = re.compile(
    r"""(?<!\d)((?:19|2\d)\d\d)([-_./:]?)(0[1-9]|1[0-2])\2(0[1-9]|[12]\d|3[01])
        (?:[T_\ .-]{0,2}([01]\d|2[0-3])([-_:.h]?)([0-5]\d)(?:(?:\6|m)([0-5]\d)(?:[.,](\d{1,9})|[-_]?(\d{3}))?)?
           (?:\ ?(Z(?![a-z])|UTC)|\ ?([+-])([01]\d):?([03]0|45))?)?(?!\d)""",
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
    # The last that has a time of day: a folder's name may give the date alone.
    found = sorted(_YEAR_FIRST.finditer(text), key=lambda match: match[5] is not None)
    if not found or text.rstrip(". ").upper().endswith(("AM", "PM")):
        return parse_datetime(text), ":" in text
    year, _, month, day, hour, _, minute, second, fraction, millis, utc, sign, hours, minutes = found[
        -1
    ].groups()
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    zone = timezone(-offset if sign == "-" else offset) if utc or sign else None
    micros = (fraction or millis or "")[:6].ljust(6, "0")
    numbers = [int(part or 0) for part in (year, month, day, hour, minute, second, micros)]
    return datetime(*numbers, tzinfo=zone), hour is not None  # type: ignore[arg-type,misc]
