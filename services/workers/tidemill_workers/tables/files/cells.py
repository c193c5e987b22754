"""Rows as text, before their columns have types. Every format but Parquet is read into these."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tidemill_common.tables.reading import DecimalMark

# An Arrow array. The stubs of Arrow's functions cannot follow its type from one call to the next.
Values: TypeAlias = Any
Lines: TypeAlias = NDArray[np.int64]

PADDING = " \t\xa0\u202f\u3000\ufeff"
# How programs write a missing value. In a column of text, these are text: NA is also Namibia.
NULL_WORDS = ("", "NA", "NULL", "null", "NaN", "nan", "\\N", "#N/A")
NULL = pa.scalar(None, pa.string())


@dataclass(frozen=True)
class Cells:
    # By position, or by key in JSON.
    columns: Mapping[int | str, Values]
    lines: Lines
    # The columns in which the format itself says that there are numbers, or strings.
    numbers: Collection[int | str] = ()
    strings: Collection[int | str] = ()


@dataclass(frozen=True)
class Grid:
    cells: Iterator[Cells]
    header: Sequence[str] = ()
    # What 1.234 means if nothing else in the file tells.
    usual_mark: DecimalMark | None = "."


def matching(values: Values, pattern: str) -> Values:
    return pc.match_substring_regex(values, f"^(?:{pattern})$")


def all_match(values: Values, pattern: str) -> bool:
    return pc.all(matching(values, pattern)).as_py() is not False


def any_holds(values: Values, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(values, pattern)).as_py())


def without(values: Values, words: Sequence[str]) -> Values:
    """The values, with nulls in place of these words."""
    found: Values = pc.is_in(values, pa.array(words, pa.string()))
    return pc.if_else(found, NULL, values) if found.true_count else values


def tidy(columns: Sequence[Values], lines: Lines, exact: bool, numbers: Collection[int] = ()) -> Cells:
    """The cells of a sheet or of separated text: an empty one is null, and an empty row is no row."""
    filled = np.zeros(len(lines), bool)
    tidied = []
    for values in columns:
        trimmed = without(pc.utf8_trim(values, PADDING), [""])
        filled |= trimmed.is_valid().to_numpy(zero_copy_only=False)
        tidied.append(without(values, [""]) if exact else _normalized(trimmed))
    if not filled.all():
        tidied = [values.filter(pa.array(filled)) for values in tidied]
    return Cells(dict(enumerate(tidied)), lines[filled], numbers)


def column_names(headings: Iterable[str]) -> list[str]:
    """Names that are not blank, and differ by more than letter case, which SQL ignores."""
    wanted = [
        unicodedata.normalize("NFC", re.sub(r"[\s\0\ufeff]+", " ", heading).strip()) for heading in headings
    ]
    written = {name.lower() for name in wanted}
    last_suffix: dict[str, int] = {}
    names: dict[str, str] = {}
    for position, heading in enumerate(wanted, 1):
        name = stem = heading or f"column_{position}"
        while name.lower() in names or (name != heading and name.lower() in written):
            last_suffix[stem] = last_suffix.get(stem, 1) + 1
            name = f"{stem}_{last_suffix[stem]}"
        names[name.lower()] = name
    return list(names.values())


def _normalized(values: Values) -> Values:
    """Makes no-break spaces plain, and joins accents to their letters where macOS stored them apart."""
    if pc.all(pc.string_is_ascii(values)).as_py() is not False:
        return values
    values = pc.replace_substring(values, "\xa0", " ")
    apart: Values = pc.match_substring_regex(values, r"[\x{300}-\x{36f}\x{1160}-\x{11ff}\x{3099}\x{309a}]")
    joined = [unicodedata.normalize("NFC", value) for value in values.filter(apart).to_pylist()]
    return pc.replace_with_mask(values, apart, pa.array(joined, pa.string())) if joined else values
