import sqlite3
from contextlib import closing

import pytest

from tests.support.api import running_api

SHOP = """CREATE TABLE orders (id integer PRIMARY KEY, name text NOT NULL, note text);
          CREATE TABLE old (x real);
          INSERT INTO orders VALUES (1, 'a', ''), (2, 'b', '')"""


class Scanning:
    """A server, and sources that it may read."""

    def __init__(self, api):
        self.api = api
        self.client = api.client

    def database(self, script=SHOP, name="shop"):
        with closing(sqlite3.connect(self.api.inbox / f"{name}.db")) as connection:
            connection.executescript(script)
        return {"adapter": "sql", "url": f"sqlite:///{self.api.inbox}/{name}.db"}

    def folder(self, files, name="notes"):
        return self.api.folder_job(name, files)["source"]

    def store(self, source, name="shop"):
        return self.client.create_source({"name": name, "source": source})["id"]

    def job(self, name="job", **fields):
        return self.client.create_job({"name": name, "scan": True, **fields})["id"]

    def run(self, job, status="succeeded"):
        run = self.client.wait(self.client.run_job(job)["id"], timeout=60)
        assert run["status"] == status, run["error"]
        return run

    def changes(self, run):
        [scan] = self.client.scans(run=run["id"])
        return {
            each["name"]: (each["change"], each["details"]) for each in self.client.scan_changes(scan["id"])
        }

    def events(self):
        rows = self.api.sql("SELECT type FROM events WHERE type LIKE 'scan.%' ORDER BY id")
        return [row["type"] for row in rows]

    def count(self, table):
        return self.api.sql(f"SELECT count(*) FROM {table}")[0][0]


@pytest.fixture
def scanning(database_url, tmp_path):
    with running_api(database_url, tmp_path / "inbox") as api:
        api.start_worker()
        yield Scanning(api)
