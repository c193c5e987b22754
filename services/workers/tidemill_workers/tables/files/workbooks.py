"""Excel and OpenDocument workbooks."""

import json
import signal
import subprocess
import sys
import zipfile
from collections.abc import Generator, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tidemill import BadInput, TidemillError
from tidemill_common.tables.reading import Reading
from tidemill_common.validation import shown, suggest
from tidemill_workers.tables.files.cells import Cells, Grid, tidy
from tidemill_workers.tables.files.layout import Row, find_table, refuse_totals, sample_size
from tidemill_workers.tables.files.limits import (
    MAX_WORKBOOK_MEMORY,
    MAX_WORKBOOK_SECONDS,
    check_expansion,
    setting,
)

# Rows with their numbers, and the columns that hold fractions as numbers and not as text.
Batch = tuple[list[Row], list[int]]

_REFUSALS = {
    "password": "The workbook has a password. Save a copy without one.",
    "damage": "The file is cut off or damaged, or is an archive or document and not a workbook. Save it again.",
    "size": (
        f"The sheet takes more than {MAX_WORKBOOK_MEMORY >> 30} GB or {MAX_WORKBOOK_SECONDS // 60} minutes to "
        "read. Delete stray cells far from the table, or save it as CSV."
    ),
}


def read_workbook(batches: Iterator[Batch], options: Reading) -> Grid:
    head: list[Batch] = []
    for batch in batches:
        head.append(batch)
        if sum(len(rows) for rows, _ in head) >= sample_size(options):
            break
    sample = list(islice(chain.from_iterable(rows for rows, _ in head), sample_size(options)))
    header, data = find_table(sample, options)
    if not data:
        return Grid(iter(()), header)
    return Grid(refuse_totals(_cells(chain(head, batches), data[0].line, options), options), header, None)


def sheet_rows(path: Path, sheet: str | None) -> Generator[Batch]:
    _check_archive(path)
    request = {
        "path": str(path),
        "sheet": sheet,
        "memory": MAX_WORKBOOK_MEMORY,
        "seconds": MAX_WORKBOOK_SECONDS,
    }
    command = [sys.executable, "-P", str(Path(__file__).with_name("sheet_process.py"))]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            with process.stdin:
                process.stdin.write(json.dumps(request).encode())
            for text in process.stdout:
                if not text.endswith(b"\n"):
                    break
                message = json.loads(text)
                if "refused" in message:
                    raise BadInput(_refusal(message, sheet))
                yield [Row(*row) for row in message["rows"]], message["numbers"]
            status = process.wait()
        finally:
            process.kill()
    if status in (-signal.SIGABRT, -signal.SIGXCPU):
        raise BadInput(_REFUSALS["size"])
    if status:
        raise TidemillError(f"The process that reads workbooks ended with status {status}.")


def _check_archive(path: Path) -> None:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_expansion(path.stat().st_size, sum(member.file_size for member in archive.infolist()))
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise BadInput(_REFUSALS["damage"]) from None


def _refusal(message: dict[str, Any], sheet: str | None) -> str:
    if message["refused"] != "sheet":
        return _REFUSALS[message["refused"]]
    cause = (
        "It is not clear which sheet holds the table"
        if sheet is None
        else f"There is no sheet {shown(sheet)}"
    )
    return f"{cause}. Name one in {setting('sheet: NAME')}. {suggest(sheet, message['sheets'])}"


def _cells(batches: Iterator[Batch], first_line: int, options: Reading) -> Iterator[Cells]:
    held: list[Row] = []
    numbers: set[int] = set()
    for rows, with_fractions in batches:
        numbers.update(with_fractions)
        held += [row for row in rows if row.line >= first_line and "".join(row.cells).strip()]
        end = max(0, len(held) - (options.footer_rows or 0))
        ready, held = held[:end], held[end:]
        columns = [
            pa.array(column, pa.string()) for column in zip(*(row.cells for row in ready), strict=True)
        ]
        yield tidy(columns, np.array([row.line for row in ready], np.int64), options.exact_text, numbers)
