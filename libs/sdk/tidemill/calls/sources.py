"""Stored sources."""

from tidemill.transport import Calls, Json, path_of


class SourceCalls(Calls):
    def create_source(self, document: Json) -> Json:
        return self._api.call("POST", "/sources", document)

    def update_source(self, source_id: str, document: Json) -> Json:
        return self._api.call("PUT", path_of("sources", source_id), document)

    def preview_source(self, document: Json) -> Json:
        return self._api.call("POST", "/sources/preview", document)

    def sources(self, *, name: str | None = None, limit: int | None = None) -> list[Json]:
        return list(self._api.pages("/sources", limit, name=name))

    def source(self, source_id: str) -> Json:
        return self._api.call("GET", path_of("sources", source_id))

    def source_jobs(self, source_id: str, *, limit: int | None = None) -> list[Json]:
        return list(self._api.pages(path_of("sources", source_id, "jobs"), limit))

    def delete_source(self, source_id: str) -> None:
        self._api.call("DELETE", path_of("sources", source_id))

    def test_source(self, source: str | Json) -> Json:
        """Connect to a stored source, by its id, or to the `source` of a document. See `ok` in the answer."""
        if isinstance(source, str):
            return self._api.call("POST", path_of("sources", source, "test"))
        return self._api.call("POST", "/sources/test", source)

    def test_job_source(self, job_id: str) -> Json:
        return self._api.call("POST", path_of("jobs", job_id, "test"))
