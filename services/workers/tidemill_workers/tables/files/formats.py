"""Which files are tables. This is light to import."""

from pathlib import PurePosixPath
from typing import Literal

Format = Literal["separated", "json_lines", "workbook", "parquet"]

_SUFFIXES: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv"), "separated"),
    **dict.fromkeys((".jsonl", ".ndjson"), "json_lines"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
}
_MEDIA_TYPES = {
    "text/csv",
    "application/csv",
    "text/tab-separated-values",
    "application/jsonl",
    "application/jsonlines",
    "application/x-jsonlines",
    "application/ndjson",
    "application/x-ndjson",
    "application/vnd.ms-excel",
    "application/vnd.ms-excel.sheet.macroenabled.12",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "application/vnd.oasis.opendocument.spreadsheet",
    "application/vnd.apache.parquet",
    "application/x-parquet",
}


def named_format(name: str) -> Format | None:
    named = _SUFFIXES.get(PurePosixPath(name.lower().removesuffix(".gz")).suffix)
    return None if name.lower().endswith(".gz") and named in ("workbook", "parquet") else named


def is_tabular(name: str, media_type: str | None) -> bool:
    return (
        named_format(name) is not None or (media_type or "").partition(";")[0].strip().lower() in _MEDIA_TYPES
    )
