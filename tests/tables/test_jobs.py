"""Jobs that make versions, through the API and a real worker."""

import io
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pyarrow.parquet as pq
import pytest

from tests.support.api import mistakes, problem, running_api

WRITER = {"engine": "output-writer", "after": ["clean"]}
TOTALS = {"name": "totals", "table": "totals", "sql": "SELECT count(*) AS n, max(name) AS last FROM orders"}
SHOP = """CREATE TABLE orders (id integer PRIMARY KEY, name text, changed integer);
          INSERT INTO orders VALUES (1, 'a', 1), (2, 'b', 1), (3, 'c', 1)"""


def transform(**options):
    return {"nodes": {"clean": {"engine": "transform", "with": options}, "save": WRITER}}


class Shop:
    def __init__(self, api):
        self.api = api
        self.client = api.client
        self.sql(SHOP)

    def sql(self, script, database="shop"):
        with closing(sqlite3.connect(self.api.inbox / f"{database}.db")) as connection:
            connection.executescript(script)

    def source(self, database="shop", **settings):
        return {"adapter": "sql", "url": f"sqlite:///{self.api.inbox}/{database}.db", **settings}

    def document(self, name="job", **fields):
        return (
            {"name": name} | ({} if "sources" in fields else {"source": self.source(table="orders")}) | fields
        )

    def job(self, name="job", **fields):
        return self.client.create_job(self.document(name, **fields))["id"]

    def run(self, job, status="succeeded"):
        run = self.client.wait(self.client.run_job(job)["id"], timeout=60)
        assert run["status"] == status, run["error"]
        return run

    def versions(self):
        """By dataset name, oldest first: each version's rows added, removed and changed."""
        found = {}
        for name, changes in self.api.sql(
            "SELECT d.name, changes FROM versions v JOIN datasets d ON d.id = dataset_id ORDER BY v.id"
        ):
            found.setdefault(name, []).append(
                tuple(json.loads(changes)[kind] for kind in ("added", "removed", "changed"))
            )
        return found

    def rows(self, name):
        [dataset] = self.client.datasets(name=name)
        [file] = [each for each in self.client.files(dataset["id"]) if each["name"].endswith(".parquet")]
        return pq.read_table(io.BytesIO(self.client.file_content(file["id"]))).to_pylist()


@pytest.fixture
def shop(database_url, tmp_path):
    limits = {"max_jobs_per_user": 4, "max_jobs_per_dataset": 2, "max_snapshots_per_job": 5}
    with running_api(database_url, tmp_path / "inbox", **limits) as api:
        api.start_worker()
        yield Shop(api)


@pytest.mark.parametrize("cursor", [{}, {"cursor": "changed"}])
def test_a_refresh_makes_a_version_only_when_the_data_has_changed(shop, cursor):
    job = shop.job(source=shop.source(table="orders", **cursor), pipeline=transform(rules=[TOTALS]))
    first, same = shop.run(job), shop.run(job)
    assert shop.client.datasets(run=first["id"])[0]["name"] == "orders"
    assert (same["note"], same["counts"]["admitted"]) == (
        "The data has not changed, so no version was made.",
        0,
    )
    shop.sql("""DELETE FROM orders WHERE id = 1; UPDATE orders SET name = 'z', changed = 2 WHERE id = 2;
                INSERT INTO orders VALUES (4, 'd', 0), (5, 'e', 2)""")
    assert "2 added, 1 removed, 1 changed" in shop.run(job)["note"]
    assert shop.versions()["orders"] == [(3, 0, 0), (2, 1, 1)]
    assert shop.rows("orders/clean/totals") == [{"n": 4, "last": "z"}]
    assert len(shop.versions()["orders/clean"]) == 2


def test_tables_are_published_together_or_not_at_all(shop):
    shop.sql("CREATE TABLE tags (tag text); INSERT INTO tags VALUES ('x')")
    job = shop.job(source=shop.source(tables=["orders", {"name": "tags", "key": "tag"}]))
    shop.run(job)
    shop.sql("DELETE FROM orders; INSERT INTO tags VALUES ('x')")
    assert "tags" in shop.run(job, "failed")["error"]
    assert shop.versions() == {"orders": [(3, 0, 0)], "tags": [(1, 0, 0)], "job": [(4, 0, 0)]}
    shop.sql("DELETE FROM tags WHERE rowid = 2")
    assert "1 of 2 tables changed" in shop.run(job)["note"]
    assert shop.versions() == {
        "orders": [(3, 0, 0), (0, 3, 0)],
        "tags": [(1, 0, 0)],
        "job": [(4, 0, 0), (0, 3, 0)],
    }


def test_a_category_takes_sources_that_are_added_later_and_their_files(shop):
    def add(name, source, category):
        return shop.client.create_source({"name": name, "category": category, "source": source})["id"]

    first = add("shop", shop.source(), "sales")
    add("other", shop.source(), "staff")
    job = shop.job(sources={"category": "Sales"})
    shop.run(job)
    add(
        "drop",
        shop.api.folder_job(files={"leads.csv": "id;city\n007;Oslo\n", "notes.md": "hi"})["source"],
        "sales",
    )
    shop.run(job)
    assert shop.run(job)["counts"]["admitted"] == 0
    assert shop.versions() == {
        "shop.orders": [(3, 0, 0)],
        "drop.leads": [(1, 0, 0)],
        "job": [(3, 0, 0), (1, 0, 0)],
    }
    assert shop.rows("drop.leads") == [{"id": "007", "city": "Oslo"}]
    assert "3 of 3 tables" in shop.run(shop.job("every", sources="all"))["note"]
    shop.job("listed", sources=["shop"])
    problem(shop.api.http.delete(f"/v1/sources/{first}"), 409)
    assert (
        "no stored source"
        in mistakes(shop.api.http.post("/v1/jobs", json={"name": "x", "sources": ["no"]}))["sources"]
    )


def test_extract_and_process_switch_on_separately(shop):
    def edit(sql, **switches):
        pipeline = transform(rules=[TOTALS | {"sql": sql}])
        shop.client.update_job(job, shop.document(pipeline=pipeline, **switches))
        return shop.run(job)

    job = shop.job()
    edit("SELECT 1 AS n", process=False)
    assert list(shop.versions()) == ["orders"]
    shop.sql("DELETE FROM orders")
    for sql, count in [("SELECT count(*) AS n FROM orders", 3), ("SELECT 0 AS n", 0)] * 2:
        edit(sql, extract=False)
        assert shop.rows("orders/clean/totals") == [{"n": count}]
    assert len(shop.versions()["orders"]) == 1


def test_files_become_versions_of_one_dataset_in_their_order_and_a_bad_one_fails_alone(shop):
    files = {
        "1.csv": "id,name\n1,a\n2,b\n",
        "2.csv": "Export\n\nid;name\r\n2;b\r\n1;a\r\n",
        "3.csv": 'id,name\n1,"a\n',
    }
    files["4.jsonl"] = '{"id": 1, "name": "z"}\n'
    pipeline = transform(debug="records", trace="source")
    document = shop.api.folder_job(
        files=files, snapshot={"dataset": "people", "key": "id"}, pipeline=pipeline
    )
    run = shop.api.run(document)
    assert ([each["item"] for each in run["failures"]], run["note"]) == (["3.csv"], "Made 2 versions.")
    assert shop.versions()["people"] == [(2, 0, 0), (0, 1, 1)]
    [dataset] = shop.client.datasets(name="people")
    [records] = [each for each in shop.client.files(dataset["id"]) if each["name"] == "clean/records.jsonl"]
    assert "4.jsonl" in shop.client.file_content(records["id"]).decode()


def test_files_that_were_taken_are_read_again_when_the_snapshot_options_change(shop):
    def edit(**snapshot):
        shop.client.update_job(job, document | {"snapshot": snapshot})
        return shop.client.run_job(job, wait=True)

    document = shop.api.folder_job(files={"a.csv": "day\n01/02/2024\n"})
    job = shop.api.run(document)["job_id"]
    assert "date_order" in edit()["error"]
    for order, day in [("dmy", "2024-02-01"), ("mdy", "2024-01-02"), ("dmy", "2024-02-01")]:
        assert edit(read={"date_order": order})["note"] == "Made 1 version."
        assert str(shop.rows("a.csv")[0]["day"]) == day
    assert edit(read={"date_order": "dmy"}, keep=4)["counts"]["admitted"] == 0


def test_tables_follow_an_edited_folder_and_a_dropped_one_counts_as_removed(shop):
    shop.sql("CREATE TABLE tags (tag text); INSERT INTO tags VALUES ('x')")
    job = shop.job(source=shop.source())
    shop.run(job)
    shop.client.update_job(job, shop.document(folder="/new"))
    assert "0 added, 1 removed" in shop.run(job)["note"]
    assert {each["name"] for each in shop.client.datasets(folder="/new")} == {"job", "orders"}
    assert shop.versions()["orders"] == [(3, 0, 0)]


def test_a_cursor_that_is_added_to_a_job_builds_on_the_unchanged_version(shop):
    shop.sql("UPDATE orders SET changed = id")
    job = shop.job()
    shop.run(job)
    shop.client.update_job(job, shop.document(source=shop.source(table="orders", cursor="changed")))
    shop.run(job)
    # Only a read of the whole table would see this.
    shop.sql("UPDATE orders SET name = 'z' WHERE id = 1")
    assert "not changed" in shop.run(job)["note"]


def test_a_record_from_a_database_is_traced_to_its_table(shop):
    shop.run(shop.job(pipeline=transform(debug="records", trace="source")))
    [records] = shop.client.find_files(name="clean/records.jsonl")
    first = json.loads(shop.client.file_content(records["id"]).splitlines()[0])
    assert first["source"] == {"table": "orders"}


def test_jobs_that_share_a_dataset_and_run_at_once_make_one_version(shop):
    jobs = [shop.job(name, folder="/shared", snapshot={"dataset": "all"}) for name in "ab"]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(shop.run, jobs))
    assert shop.versions() == {"all": [(3, 0, 0)]}
    query = {"adapter": "query", "tables": {"o": "/shared/all"}, "query": "SELECT sum(id) AS total FROM o"}
    shop.run(shop.job("total", source=query))
    assert shop.rows("total") == [{"total": 6}]
    stranger = shop.api.client_as(shop.api.add_user("stranger"))
    assert "no dataset /shared/all" in shop.api.run({"name": "peek", "source": query}, stranger)["error"]


def test_the_limits_on_jobs_hold_for_concurrent_requests_and_resuming(shop):
    def create(name, **fields):
        return shop.api.http.post("/v1/jobs", json=shop.document(name, **fields))

    with ThreadPoolExecutor(8) as pool:
        shared = list(pool.map(lambda n: create(f"s{n}", folder="/f", snapshot={"dataset": "d"}), range(8)))
        own = list(pool.map(create, "abcdefgh"))
    assert [[each.status_code for each in answers].count(201) for answers in (shared, own)] == [2, 2]
    assert "TIDEMILL_MAX_JOBS_PER_USER" in problem(create("more"), 409)["detail"]
    shop.client.create_job(shop.api.folder_job())
    paused = next(each.json()["id"] for each in own if each.status_code == 201)
    shop.client.pause_job(paused)
    assert create("more").status_code == 201
    problem(shop.api.http.post(f"/v1/jobs/{paused}/resume"), 409)
    assert shop.client.job(paused)["paused"]


def test_a_job_is_warned_and_then_disabled_at_its_limit_unless_it_keeps_the_last_few(shop):
    def refresh(status="succeeded"):
        shop.sql("UPDATE orders SET changed = changed + 1")
        shop.run(job, status)
        return [warning["kind"] for warning in shop.client.job(job)["warnings"]]

    job = shop.job(schedule={"repeat": {"kind": "yearly"}, "start": "2099-01-01"})
    assert [refresh() for _ in range(5)] == [[], [], [], ["near_limit"], ["disabled"]]
    assert [event["type"] for event in shop.client.job_events(job)] == ["job.disabled", "job.near_limit"]
    assert (shop.client.job(job)["paused"], shop.client.job(job)["next_fire_at"]) == (True, None)
    refresh("failed")
    problem(shop.api.http.post(f"/v1/jobs/{job}/resume"), 409)
    shop.client.update_job(job, shop.document(snapshot={"keep": 4}))
    shop.client.resume_job(job)
    assert [refresh() for _ in range(2)] == [[], []]
    assert len(shop.versions()["orders"]) == len(shop.api.sql("SELECT FROM files")) == 4


@pytest.mark.parametrize(
    ("fields", "place"),
    [
        ({"snapshot": {"keep": 5}}, "snapshot.keep"),
        ({"snapshot": {"key": "id"}}, "snapshot.key"),
        ({"extract": False, "process": False}, "process"),
        ({"scan": True, "snapshot": True}, "snapshot"),
        ({"since": "2027-01-01"}, "since"),
    ],
)
def test_options_that_do_not_apply_are_refused(shop, fields, place):
    assert list(mistakes(shop.api.http.post("/v1/jobs", json=shop.document(**fields)))) == [place]
