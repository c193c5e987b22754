"""Clowder extractors, their messages and their previews."""

from tidemill.transport import Calls, Json, path_of


class ExtractorCalls(Calls):
    def extractors(self) -> list[Json]:
        return list(self._api.pages("/extractors"))

    def enable_extractor(self, name: str, *, folder: str | None = None) -> Json:
        """Its `process` declaration then fires, in and below the folder."""
        return self.update_extractor(name, {"enabled": True, "folder": folder})

    def disable_extractor(self, name: str) -> Json:
        return self.update_extractor(name, {"enabled": False})

    def update_extractor(self, name: str, change: Json) -> Json:
        return self._api.call("PATCH", path_of("extractors", name), change)

    def delete_extractor(self, name: str) -> None:
        self._api.call("DELETE", path_of("extractors", name))

    def messages(self, run_id: str, *, limit: int | None = None) -> list[Json]:
        return list(self._api.pages(path_of("runs", run_id, "messages"), limit))

    def previews(
        self, *, file: str | None = None, dataset: str | None = None, folder: str | None = None
    ) -> list[Json]:
        """Name one of the three."""
        if file or dataset:
            path = (
                path_of("files", file, "previews") if file else path_of("datasets", dataset or "", "previews")
            )
            return list(self._api.pages(path))
        return list(self._api.pages("/folders/previews", path=folder))

    def preview_content(self, preview_id: str) -> bytes:
        with self._api.stream("GET", path_of("previews", preview_id, "content")) as response:
            return response.read()
