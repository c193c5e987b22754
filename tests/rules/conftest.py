import json
from pathlib import Path

import pytest

from tests.support.api import running_api
from tests.support.waiting import wait_until
from tidemill_common.rules.checker import Checker
from tidemill_rulechecker.service import run_rulechecker

PLUGIN = str(Path(__file__).with_name("plugin.py"))


def pipeline(engine="tell", **options):
    return {
        "nodes": {
            "out": {"engine": engine, "with": options},
            "save": {"engine": "output-writer", "after": "out"},
        }
    }


class Rules:
    """Events are checked when the test says so, unless it starts a rulechecker."""

    pipeline = staticmethod(pipeline)

    def __init__(self, api):
        self.api = api
        self.client = api.client
        self._checker = Checker(api.backend)
        self._datasets = {}
        api.start_worker()

    def start_rulechecker(self):
        self.api._stack.enter_context(self.api.enter(run_rulechecker(self.api.backend)))

    def document(self, called="job", /, job=None, **when):
        when = {"event": "file.added", "folder": "/in"} | when
        return {"name": called, "when": when, "pipeline": pipeline()} | (job or {})

    def job(self, called="job", /, job=None, **when):
        return self.client.create_job(self.document(called, job, **when))["id"]

    def dataset(self, name="a", folder="/in"):
        if (folder, name) not in self._datasets:
            self._datasets[folder, name] = self.client.create_dataset(name, folder)["id"]
        return self._datasets[folder, name]

    def upload(self, name, text=None, dataset="a", folder="/in", **metadata):
        content = (name if text is None else text).encode()
        return self.client.upload(self.dataset(dataset, folder), content, name, metadata=metadata or None)[
            "id"
        ]

    def check(self):
        self.api.portal.call(self._checker.catch_up)

    def told(self, job_id):
        """Once all that is due has run: what the engine of each item was given, oldest first."""
        self.check()
        wait_until(lambda: not self.api.sql("SELECT FROM runs WHERE finished_at IS NULL"))
        rows = self.api.sql(
            "SELECT content FROM results r JOIN runs ON runs.id = run_id WHERE job_id = $1 ORDER BY item_id",
            int(job_id),
        )
        return [json.loads(content) for (content,) in rows]

    def fired(self, job_id):
        return [
            [f"{each['need']}={each['name']}" if each["need"] else each["name"] for each in told["inputs"]]
            for told in self.told(job_id)
        ]

    def groups(self, job_id, status=None):
        self.check()
        return [
            (each["key"], each["status"], each["missing"])
            for each in self.client.groups(job_id, status=status)
        ]

    def warnings(self, job_id):
        return [warning["kind"] for warning in self.client.job(job_id)["warnings"]]

    def pass_time(self, seconds):
        """As if all that has happened had happened this much earlier."""
        for table, fields in {
            "events": ["created_at"],
            "members": ["joined_at"],
            "groups": ["opened_at", "changed_at", "due_at", "call_at"],
        }.items():
            changes = ", ".join(f"{field} = {field} - make_interval(secs => $1)" for field in fields)
            self.api.sql(f"UPDATE {table} SET {changes}", seconds)


@pytest.fixture
def rules(database_url, tmp_path):
    with running_api(database_url, tmp_path / "inbox", plugins=[PLUGIN]) as api:
        yield Rules(api)
        assert not api.sql("SELECT data FROM events WHERE type = 'event.skipped'")
