"""Writes a local run's results as they come."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from anyio import from_thread, to_thread

from tidemill_cli.exporting import AddedFile, write_result
from tidemill_common.backend import Backend
from tidemill_common.catalog.file_names import export_paths
from tidemill_common.runs import watching

_READ_BATCH = 200
_SHORTEST_REST = 2


class Exporter:
    def __init__(self, backend: Backend, job_id: int, run_ids: list[int] | None, out: Path | None) -> None:
        self._database = backend.database
        self._blobs = backend.blobs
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
            files = [(self._out / paths[result[0]], *result[1:]) for result in results]
            await to_thread.run_sync(self._write, files)
            self.folders.update(dict.fromkeys(folder for folder, *_ in files))
        self._written.update(new)

    def _write(self, files: list[tuple[Path, str, dict[str, Any], str | None, list[AddedFile]]]) -> None:
        for file in files:
            write_result(*file, self._blocks_of)

    def _blocks_of(self, file: AddedFile) -> Iterator[bytes]:
        blocks = self._blobs.read(file["digest"], 0, file["size"])

        async def next_block() -> bytes:
            return await anext(blocks, b"")

        return iter(lambda: from_thread.run(next_block), b"")
