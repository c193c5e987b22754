"""What jobs' rules have gathered."""

from tidemill.transport import Calls, Json, path_of


class GroupCalls(Calls):
    def groups(
        self, job_id: str, *, status: str | None = None, overdue: bool = False, limit: int | None = None
    ) -> list[Json]:
        """`status` is `waiting`, `fired` or `expired`."""
        return list(self._api.pages(path_of("jobs", job_id, "groups"), limit, status=status, overdue=overdue))

    def group(self, group_id: str) -> Json:
        return self._api.call("GET", path_of("groups", group_id))

    def group_members(self, group_id: str, *, limit: int | None = None) -> list[Json]:
        return list(self._api.pages(path_of("groups", group_id, "members"), limit))

    def unplaced(self, job_id: str, *, limit: int | None = None) -> list[Json]:
        """What matches the job's rule but can join no group, each with its `problem`."""
        return list(self._api.pages(path_of("jobs", job_id, "unplaced"), limit))

    def dry_run(self, document: Json) -> Json:
        """What the job's rule would fire on the data that is there. `run_job` applies it to that data."""
        return self._api.call("POST", "/jobs/dry-run", document)
