"""Writes a local run's results as they come."""

import asyncio
import time
from pathlib import Path
from typing import Any

from tidemill_cli.exporting import write_result
from tidemill_common.catalog.file_names import export_paths
from tidemill_common.database.connections import Database
from tidemill_common.runs import watching

_READ_BATCH = 200
_SHORTEST_REST = 2


class Exporter:
    def __init__(self, database: Database, job_id: int, run_ids: list[int] | None, out: Path | None) -> None:
        self._database = database
        self._job_id = job_id
        self._run_ids = run_ids
        self._out = out
        self._written: set[int] = set()
        self._next_at = time.monotonic() + _SHORTEST_REST
        self.folders: dict[Path, None] = {}

    async def write_new_now_and_then(self) -> None:
        if (began := time.monotonic()) >= self._next_at:
            await self.write_new()
            # Each look reads every name in the folder, so a long run looks less often.
            self._next_at = time.monotonic() + max(_SHORTEST_REST, 10 * (time.monotonic() - began))

    async def write_new(self) -> None:
        if not self._out:
            return
        stored = await watching.result_ids(self._database, self._job_id, self._run_ids)
        if not (new := [result_id for result_id in stored if result_id not in self._written]):
            return
        paths = export_paths(await watching.datasets_beside(self._database, self._job_id))
        for first in range(0, len(new), _READ_BATCH):
            results = await watching.read_results(self._database, new[first : first + _READ_BATCH])
            files = [(self._out / paths[each], node, content, file) for each, node, content, file in results]
            await asyncio.to_thread(_write, files)
            self.folders.update(dict.fromkeys(folder for folder, *_ in files))
        self._written.update(new)


def _write(files: list[tuple[Path, str, dict[str, Any], str | None]]) -> None:
    for file in files:
        write_result(*file)
