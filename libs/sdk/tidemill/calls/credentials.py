"""Stored credentials. Their values can be written, and never read."""

from tidemill.transport import Calls, Json, path_of


class CredentialCalls(Calls):
    def create_credential(self, document: Json) -> Json:
        """`document` has a `name`, `values` and perhaps a `host`."""
        return self._api.call("POST", "/credentials", document)

    def update_credential(self, credential_id: str, document: Json) -> Json:
        """Replace all its values and, if the document has a `host`, move it there."""
        return self._api.call("PUT", path_of("credentials", credential_id), document)

    def rotate_credential(self, credential_id: str, values: dict[str, str]) -> Json:
        """Replace these values, and keep the others."""
        return self._api.call("POST", path_of("credentials", credential_id, "rotate"), {"values": values})

    def preview_credential(self, document: Json) -> Json:
        return self._api.call("POST", "/credentials/preview", document)

    def credentials(self, *, name: str | None = None, limit: int | None = None) -> list[Json]:
        return list(self._api.pages("/credentials", limit, name=name))

    def credential(self, credential_id: str) -> Json:
        return self._api.call("GET", path_of("credentials", credential_id))

    def credential_uses(self, credential_id: str) -> Json:
        """The `jobs` and the stored `sources` that sign in with it."""
        return self._api.call("GET", path_of("credentials", credential_id, "uses"))

    def delete_credential(self, credential_id: str) -> None:
        self._api.call("DELETE", path_of("credentials", credential_id))

    def swap_job_credential(self, job_id: str, name: str) -> Json:
        return self._api.call("PUT", path_of("jobs", job_id, "credential"), {"credential": name})

    def swap_source_credential(self, source_id: str, name: str) -> Json:
        return self._api.call("PUT", path_of("sources", source_id, "credential"), {"credential": name})
