"""Whether a column of text holds numbers, and the type that keeps every one of them exact."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tidemill_common.tables.reading import ColumnType
from tidemill_workers.tables.files.cells import Values, all_match, any_holds, matching

DIGITS = 38
# Prices of 1.50 and 2.00 are saved again as 1.5 and 2, and tomorrow one is 1.25.
LEAST_SCALE = 2

_SMALL_INTEGER = r"0|-?[1-9]\d{0,17}"
_PLAIN_DECIMAL = r"-?(?:0|[1-9]\d*)(?:\.\d+)?"
_SPACES = " '’\xa0\u202f\u2009"
_INFINITY = "(?i:inf|infinity)"
# Postal codes and the like, which would lose their zeros or become powers of ten.
_CODE = r"^[-+−(]?0\d|^\d\d+[eE]\d"
# These count as numbers only beside plainer ones: footnotes, phone numbers, codes and IP addresses look the same.
_DOUBTFUL = r"\(\d+\)|\d+-|\d+(?: \d+)+|\d+[eE]\d+|\d+(?:\.\d+){3}|" + _INFINITY
_CURRENCIES = "$€£¥₹"
_WIDE = dict(zip("０１２３４５６７８９．，－−", "0123456789.,--", strict=True))


def _grammar(mark: str) -> str:
    group = "," if mark == "." else "."
    whole = rf"\d+|[1-9]\d{{0,2}}(?:(?:[{group}]\d{{3}})+|(?:[{_SPACES}]\d{{3}})+|(?:[{group}]\d\d)+,\d{{3}})"
    size = rf"(?:(?:{whole})(?:[{mark}]\d+)?|[{mark}]\d+)"
    return rf"[-+]?(?:{size}|\d+(?:[{mark}]\d+)?[eE][-+]?\d{{1,3}}|{_INFINITY})|\({size}\)|{size}-"


@dataclass
class _Extent:
    """The most digits that the numbers need."""

    whole: int = 0
    scale: int = 0
    beyond_int64: bool = False
    beyond_decimal: bool = False
    beyond_float: bool = False

    def add(self, plain: Values) -> None:
        plain = finite = plain.drop_null()
        exponent: Any = 0
        if any_holds(plain, "[eEiI]"):
            finite = plain.filter(pc.invert(matching(plain, f"-?{_INFINITY}")))
            self.beyond_decimal |= len(finite) < len(plain)
            parts: Any = pc.extract_regex(finite, r"(?P<digits>[^eE]*)[eE]?\+?(?P<exponent>.*)")
            plain = parts.field("digits")
            exponent = pc.utf8_lpad(parts.field("exponent"), 1, "0").cast(pa.int32()).to_numpy()
        if not len(plain):
            return
        length, mark = _lengths(plain), np.asarray(pc.find_substring(plain, "."))
        mark = np.where(mark < 0, length, mark)
        # The places of the first and last digits that are not zero, counted from the decimal mark.
        first = length - _lengths(pc.ascii_ltrim(plain, "-0."))
        last = _lengths(pc.ascii_rtrim(plain, "0."))
        zero = first == length
        whole = np.where(zero, 0, mark - first + (first > mark) + exponent)
        scale = np.where(zero, 0, last - mark - (last > mark) - exponent)
        self.whole, self.scale = max(self.whole, int(whole.max())), max(self.scale, int(scale.max()))
        written = np.maximum(
            length - first - ((first < mark) & (mark < length)), length - mark - 1 - exponent
        )
        self.beyond_decimal |= bool((written > DIGITS).any() or np.any(np.abs(exponent) > DIGITS))
        # A float keeps 15 digits of any number, and the 17 of a fraction that was printed from one.
        kept = np.where((scale > 0) | (exponent != 0), 17, 15)
        self.beyond_float |= bool(((whole + scale > kept) | (np.abs(whole) > 307)).any())
        if self.whole == 19 and not self.beyond_int64:
            longest: Any = finite.filter(whole == 19).to_pylist()
            self.beyond_int64 = any(not -(2**63) <= Decimal(text) < 2**63 for text in longest)

    def type(self, wanted: ColumnType | None) -> pa.DataType | None:
        if wanted == "float":
            return pa.float64()
        if self.beyond_decimal or self.whole + self.scale > DIGITS:
            return None if wanted or self.beyond_float else pa.float64()
        if self.scale or wanted == "decimal":
            scale = max(self.scale, min(LEAST_SCALE, DIGITS - self.whole))
            return None if wanted == "integer" else pa.decimal128(DIGITS, scale)
        return pa.decimal128(DIGITS, 0) if self.whole > 19 or self.beyond_int64 else pa.int64()


@dataclass
class Numbers:
    """The decimal marks by which every value so far is a number."""

    wanted: ColumnType | None
    readings: dict[str, _Extent] = field(default_factory=lambda: {".": _Extent(), ",": _Extent()})
    # Whether any value has a point or a comma, so that the mark matters.
    marked: bool = False
    _currencies: set[str] = field(default_factory=set)
    _certain: bool = False
    _plus: bool = False
    _quantity: bool = False

    def take(self, values: Values) -> bool:
        if all_match(values, _SMALL_INTEGER):
            self._certain = True
            self._quantity = self._quantity or bool(pc.any(pc.starts_with(values, "-")).as_py())
            digits = pc.max(pc.binary_length(pc.ascii_ltrim(values, "-0"))).as_py() or 0
            for extent in self.readings.values():
                extent.whole = max(extent.whole, digits)
        elif list(self.readings) == ["."] and all_match(values, _PLAIN_DECIMAL):
            self._certain = True
            self._note_marks(values)
            self.readings["."].add(values)
        else:
            self._take_spelled(values)
        self.readings = {mark: extent for mark, extent in self.readings.items() if extent.type(self.wanted)}
        return bool(self.readings)

    def doubtful(self, values: Values) -> Values:
        return pc.match_substring_regex(values, "[.,]")

    def type(self, mark: str) -> pa.DataType | None:
        # Whole numbers with a plus, and none with a minus, are phone numbers.
        if not self.wanted and (not self._certain or (self._plus and not self._quantity)):
            return None
        return self.readings[mark].type(self.wanted)

    def convert(self, values: Values, mark: str, kind: pa.DataType) -> Values:
        if kind == pa.int64() and all_match(values, _SMALL_INTEGER):
            return values.cast(kind)
        if mark == "," or not all_match(values, _PLAIN_DECIMAL):
            values = _plain(_bare(values), mark)
        return (values.cast(pa.decimal128(DIGITS, 0)) if kind == pa.int64() else values).cast(kind)

    def _take_spelled(self, values: Values) -> None:
        if any_holds(values, f"[{_CURRENCIES}]"):
            self._currencies.update(sign for sign in _CURRENCIES if any_holds(values, f"[{sign}]"))
        values = _bare(values)
        if len(self._currencies) > 1 or (not self.wanted and any_holds(values, _CODE)):
            self.readings = {}
        self.readings = {
            mark: seen for mark, seen in self.readings.items() if all_match(values, _grammar(mark))
        }
        if self.readings:
            self._certain = self._certain or not all_match(values, _DOUBTFUL)
            self._plus = self._plus or any_holds(values, r"^\+")
            self._note_marks(values)
        for mark, extent in self.readings.items():
            extent.add(_plain(values, mark))

    def _note_marks(self, values: Values) -> None:
        self.marked = self.marked or any_holds(values, "[.,]")
        self._quantity = self._quantity or self.marked or any_holds(values, "^-")


def _bare(values: Values) -> Values:
    """In ASCII digits, and without the currency sign that a spreadsheet adds when it saves CSV."""
    if any_holds(values, sign := f"[{_CURRENCIES}]"):
        values = pc.replace_substring_regex(values, rf"^([-−(]?){sign} *(.+)$|^(.+?) *{sign}$", r"\1\2\3")
    if any_holds(values, f"[{''.join(_WIDE)}]"):
        for wide, narrow in _WIDE.items():
            values = pc.replace_substring(values, wide, narrow)
    return values


def _plain(values: Values, mark: str) -> Values:
    """The numbers as Arrow reads them."""
    if any_holds(values, ignored := rf"[+){_SPACES}{',' if mark == '.' else '.'}]"):
        values = pc.replace_substring_regex(values, ignored, "")
    if any_holds(values, r"^\(|-$"):
        values = pc.replace_substring_regex(values, r"^\((.*)$|^(.*)-$", r"-\1\2")
    return pc.replace_substring(values, ",", ".") if mark == "," else values


def _lengths(values: Values) -> Any:
    return np.asarray(pc.binary_length(values))
