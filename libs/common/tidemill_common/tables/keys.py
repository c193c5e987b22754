"""Checks that a key tells a snapshot's rows apart."""

from collections.abc import Sequence
from pathlib import Path

from tidemill import BadInput
from tidemill_common.tables.parquet import rows_at
from tidemill_common.tables.spilling import attach, fetch_all, spilling_database
from tidemill_common.tables.values import comparable
from tidemill_common.validation import shown


def find_repeat(path: Path, key: Sequence[str], scratch: Path) -> tuple[int, int] | None:
    """The place of the first row whose key is repeated, and how many rows have that key."""
    columns = {f"k{index}": (name, comparable) for index, name in enumerate(key)}
    with spilling_database(scratch) as database:
        attach(database, "snapshot", path, columns)
        found = fetch_all(
            database,
            f"SELECT min(place), count(*) FROM snapshot GROUP BY {', '.join(columns)} "
            "HAVING count(*) > 1 ORDER BY 1 LIMIT 1",
        )
    return found[0] if found else None


def check_unique(path: Path, key: Sequence[str], scratch: Path) -> None:
    if repeat := find_repeat(path, key, scratch):
        place, count = repeat
        [row] = rows_at(path, [place])
        example = " and ".join(f"{shown(row[name])} in {shown(name)}" for name in key)
        raise BadInput(
            f"The key is not unique: {count:,} rows have {example}. "
            "Add columns to `key` until it tells all rows apart, or remove the repeated rows."
        )
