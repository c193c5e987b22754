"""Arrow columns as text, as JSON and in a form that DuckDB compares, all without loss."""

import hashlib
import json
import math
from decimal import Decimal
from itertools import accumulate, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

# The stubs cannot follow an array whose type is known only at run time.
Values = Any

LARGEST_EXACT_IN_JSON = 2**53 - 1
# DuckDB cannot spill part of a vector of 2,048 values, so longer ones are compared by their SHA-256.
LONGEST_COMPARED = 1024

_PLAIN_TYPES: dict[pa.DataType, pa.DataType] = {
    pa.large_string(): pa.string(),
    pa.string_view(): pa.string(),
    pa.large_binary(): pa.binary(),
    pa.binary_view(): pa.binary(),
}


def type_name(kind: pa.DataType) -> str:
    """The same for types that differ only in how Arrow lays them out."""
    if isinstance(kind, pa.DictionaryType):
        return type_name(kind.value_type)
    if isinstance(kind, pa.LargeListType | pa.ListType):
        return f"list<{type_name(kind.value_type)}>"
    if isinstance(kind, pa.MapType):
        return f"map<{type_name(kind.key_type)}, {type_name(kind.item_type)}>"
    if isinstance(kind, pa.StructType):
        return f"struct<{', '.join(f'{field.name}: {type_name(field.type)}' for field in kind)}>"
    if isinstance(kind, pa.BaseExtensionType):
        return getattr(kind, "type_name", kind.extension_name.removeprefix("arrow."))
    return str(_PLAIN_TYPES.get(kind, kind))


def is_number(kind: pa.DataType) -> bool:
    return types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind)


def plain(values: Values) -> Values:
    """In the layout that every compute function takes."""
    kind = values.type
    if types.is_dictionary(kind):
        return plain(values.dictionary_decode())
    if isinstance(kind, pa.BaseExtensionType):
        return plain(values.storage)
    if types.is_map(kind):
        return values.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
    if types.is_float16(kind):
        return values.cast(pa.float32())
    return values.cast(_PLAIN_TYPES.get(kind, kind))


def as_text(values: Values) -> Values:
    """Times in ISO 8601, bytes in hexadecimal, nested values in JSON."""
    if values.type == pa.uuid():
        return _each(values.to_pylist(), str)
    values = plain(values)
    kind = values.type
    if types.is_nested(kind):
        return _each(as_json(values), lambda value: json.dumps(value, ensure_ascii=False))
    if types.is_binary(kind) or types.is_fixed_size_binary(kind):
        return _each(values.to_pylist(), lambda value: f"\\x{value.hex()}")
    if types.is_interval(kind):
        return _each(values.to_pylist(), lambda at: f"P{at.months}M{at.days}DT{_seconds(at.nanoseconds, 9)}S")
    if types.is_duration(kind):
        digits = {"s": 0, "ms": 3, "us": 6, "ns": 9}[kind.unit]
        return _each(values.view(pa.int64()).to_pylist(), lambda count: f"PT{_seconds(count, digits)}S")
    if types.is_timestamp(kind):
        return _timestamps(values)
    text = values.cast(pa.string())
    if types.is_time(kind):
        return without_trailing_zeros(text)
    return without_exponents(text) if types.is_decimal(kind) else text


def as_json(values: Values) -> list[Any]:
    """What a JSON number would round, or cannot say, is text."""
    if values.type == pa.uuid():
        return list(as_text(values).to_pylist())
    values = plain(values)
    kind = values.type
    if types.is_struct(kind):
        rows = zip(*(as_json(member) for member in values.flatten()), strict=True)
        nested: list[Any] = [dict(zip(kind.names, row, strict=True)) for row in rows]
    elif types.is_nested(kind):
        members = iter(as_json(values.flatten()))
        nested = [list(islice(members, length)) for length in _lengths(values)]
    elif types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind):
        # By way of text, since a 32-bit 0.1 widens to 0.10000000149.
        numbers = values.cast(pa.string()).cast(pa.float64()) if types.is_float32(kind) else values
        return [_json_number(number) for number in numbers.to_pylist()]
    else:
        return list(as_text(values).to_pylist())
    return [
        value if valid else None for value, valid in zip(nested, values.is_valid().to_pylist(), strict=True)
    ]


def comparable(values: Values) -> Values:
    """Equal in DuckDB just where the values are. It would round nanoseconds and decimals past 38 digits."""
    values = plain(values)
    kind = values.type
    if types.is_struct(kind):
        members = [comparable(member) for member in values.flatten()]
        names = [f"m{index}" for index in range(len(members))]
        return pa.StructArray.from_arrays(members, names, mask=values.is_null())
    if types.is_nested(kind):
        offsets: Values = pa.array(accumulate(_lengths(values), initial=0), pa.int32())
        return pa.ListArray.from_arrays(offsets, comparable(values.flatten()), mask=values.is_null())
    if types.is_temporal(kind):
        return values.view(pa.int64() if kind.bit_width == 64 else pa.int32())
    if types.is_null(kind) or (types.is_decimal(kind) and not types.is_decimal128(kind)):
        return values.cast(pa.string())
    return _shortened(values) if types.is_string(kind) or types.is_binary(kind) else values


def without_trailing_zeros(text: Values) -> Values:
    return pc.if_else(pc.match_substring(text, "."), pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), "."), text)


def without_exponents(numbers: Values) -> Values:
    """Arrow writes a zero with ten decimal places as 0E-10."""
    odd: Values = pc.or_(pc.match_substring(numbers, "E"), pc.match_substring(numbers, "e"))
    if not odd.true_count:
        return numbers
    found = pc.unique(numbers.filter(odd))
    written = _each(found.to_pylist(), lambda number: format(Decimal(number), "f"))
    return pc.coalesce(written.take(pc.index_in(numbers, found)), numbers)


def _shortened(values: Values) -> Values:
    """A digest is padded to a length that no value left as it is can have."""
    lengths: Values = pc.binary_length(values)
    long: Values = pc.greater(lengths.fill_null(0), pa.scalar(LONGEST_COMPARED))
    if not long.true_count:
        return values
    digests = [hashlib.sha256(value.as_buffer()).hexdigest() for value in values.filter(long)]
    padded = pa.array([digest.ljust(LONGEST_COMPARED + 1) for digest in digests], values.type)
    return pc.replace_with_mask(values, long, padded)


def _timestamps(values: Values) -> Values:
    """Those with a zone are given in UTC."""
    text = without_trailing_zeros(values.view(pa.timestamp(values.type.unit)).cast(pa.string()))
    text = pc.replace_substring(text, " ", "T", max_replacements=1)
    parts: list[Values] = [text, "Z", ""]
    return pc.binary_join_element_wise(*parts) if values.type.tz else text


def _seconds(count: int, digits: int) -> str:
    return format(Decimal(count).scaleb(-digits).normalize(), "f")


def _json_number(number: float | None) -> float | str | None:
    if isinstance(number, float):
        return number if math.isfinite(number) else json.dumps(number)
    return str(number) if number and abs(number) > LARGEST_EXACT_IN_JSON else number


def _lengths(lists: Values) -> list[int]:
    lengths: Values = pc.list_value_length(lists)
    return list(lengths.fill_null(0).to_pylist())


def _each(values: list[Any], write: Any) -> Values:
    return pa.array([None if value is None else write(value) for value in values], pa.string())
