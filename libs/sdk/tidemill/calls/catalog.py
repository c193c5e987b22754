"""Folders, datasets, files and metadata."""

from pathlib import Path
from tempfile import TemporaryDirectory

from tidemill.transport import Calls, Json, path_of


class CatalogCalls(Calls):
    def datasets(
        self,
        *,
        job: str | None = None,
        run: str | None = None,
        folder: str | None = None,
        limit: int | None = None,
    ) -> list[Json]:
        return list(self._api.pages("/datasets", limit, job=job, run=run, folder=folder))

    def dataset(self, dataset_id: str) -> Json:
        return self._api.call("GET", path_of("datasets", dataset_id))

    def files(self, dataset_id: str, *, older: bool = False) -> list[Json]:
        """The current version of each file and, with `older`, those that it replaced."""
        return list(self._api.pages(path_of("datasets", dataset_id, "files"), older=older))

    def metadata(self, dataset_id: str) -> list[Json]:
        return list(self._api.pages(path_of("datasets", dataset_id, "metadata")))

    def file_content(self, file_id: str) -> bytes:
        with self._api.stream("GET", path_of("files", file_id, "content")) as response:
            return response.read()

    def download(self, file_id: str, target: str | Path) -> Path:
        """Stream the file to `target`, which appears only once it is whole."""
        target = Path(target)
        with TemporaryDirectory(dir=target.parent, prefix=".") as near:
            draft = Path(near, "download")
            with (
                self._api.stream("GET", path_of("files", file_id, "content")) as response,
                draft.open("wb") as file,
            ):
                file.writelines(response.iter_bytes())
            return draft.replace(target)
