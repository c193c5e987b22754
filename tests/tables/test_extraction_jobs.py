"""Extraction jobs from end to end: generated objects, mappings, cursors and interruptions."""

import subprocess
from contextlib import closing

import pytest

from tests.support.api import mistakes, problem, running_api
from tests.support.processes import started, write_job
from tests.support.waiting import wait_until
from tests.tables.test_jobs import Shop, transform
from tests.tables.test_versions import dataset_named, refreshed

pytest_plugins = ["tests.support.databases"]

GATE = 7
# Reading `slow` waits at its last row while the test holds the lock. `quick` has been read by then.
GATED = f"""
    CREATE TABLE quick AS SELECT 1 AS id;
    CREATE TABLE held AS SELECT generate_series(1, 5000) AS id;
    CREATE VIEW slow AS
        SELECT id, CASE WHEN id = 5000 THEN pg_advisory_xact_lock_shared({GATE})::text END AS gate FROM held"""
WAITING = f"SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND objid = {GATE}"


def rows_of(api, name):
    return api.client.version_rows(api.client.versions(dataset_named(api, name))[0]["id"])


def outcomes(generated):
    return [
        (each["name"], each["dataset"], each["mapping"], each["unmapped"]) for each in generated["tables"]
    ]


def test_generated_objects_are_those_that_runs_use_and_edits_outlast_a_second_time(api):
    shop, client = Shop(api), api.client
    client.create_source({"name": "shop", "source": shop.source()})
    job = shop.job(sources="all", pipeline=transform())
    generated = client.generate_objects(job)
    assert outcomes(generated) == [("shop.orders", "created", "created", [])]
    orders = generated["tables"][0]["dataset_id"]
    columns = [{"name": name, "source": name} for name in ("id", "name", "changed")]
    assert client.mapping(orders) == {"columns": columns, "key": ["id"]}
    shop.run(job)
    assert client.versions(generated["dataset_id"])[0]["tables"][0]["dataset_id"] == orders

    client.set_mapping(orders, {"columns": ["id", {"name": "loud", "sql": "upper(name)"}]})
    assert [shop.run(job)["counts"]["admitted"] for _ in range(2)] == [1, 0]
    assert rows_of(api, "job/clean/shop.orders")[0] == {"id": 1, "loud": "A"}

    shop.sql("CREATE TABLE tags (tag text)")
    client.create_source({"name": "drop", "source": api.folder_job(files={"leads.csv": "id\n1\n"})["source"]})
    again = client.generate_objects(job)
    assert outcomes(again) == [
        ("shop.orders", "left", "left", ["name", "changed"]),
        ("shop.tags", "created", "created", []),
    ]
    assert ["'drop' gives files" in note for note in again["notes"]] == [True]
    client.delete_mapping(orders)
    problem(api.http.get(f"/v1/datasets/{orders}/mapping"), 404)
    shop.run(job)
    assert rows_of(api, "job/clean/shop.orders")[0] == {"id": 1, "name": "a", "changed": 1}
    assert outcomes(client.generate_objects(job))[0] == ("drop.leads", "left", "created", [])


def test_a_files_table_is_processed_again_after_each_edit_of_its_mapping(api):
    shop = Shop(api)
    job = api.client.create_job(
        api.folder_job(files={"t.csv": "a,b\n1,2\n"}, snapshot=True, pipeline=transform())
    )["id"]
    shop.run(job)
    [table] = api.client.generate_objects(job)["tables"]
    assert table["name"] == "t"
    api.client.set_mapping(table["dataset_id"], {"columns": ["missing"]})
    shop.run(job, "failed")
    for column, value in (("a", 1), ("b", 2)):
        api.client.set_mapping(table["dataset_id"], {"columns": [column]})
        assert [shop.run(job)["counts"]["admitted"] for _ in range(2)] == [1, 0]
        assert rows_of(api, "t.csv/clean/t") == [{column: value}]


def test_bad_mappings_and_jobs_with_nothing_to_generate_are_refused(api):
    shop, path = Shop(api), f"/v1/datasets/{api.client.create_dataset('d', '/')['id']}/mapping"
    for column, place, words in [
        ({"name": "a", "type": "MONEYS"}, "columns", "not a type"),
        ({"name": "a", "sql": "(SELECT 1 FROM other)"}, "columns", "one expression"),
        ({"name": "a", "sorce": "b"}, "columns.0.sorce", "'source'"),
    ]:
        assert words in mistakes(api.http.put(path, json={"columns": [column]}))[place]
    for document, words in [
        (api.folder_job(), "no snapshots"),
        (shop.document(source=shop.source(table="order")), "orders"),
    ]:
        job = api.client.create_job(document)["id"]
        assert words in problem(api.http.post(f"/v1/jobs/{job}/objects"), 409)["detail"]
    assert len(api.client.datasets()) == 1


@pytest.mark.parametrize("last", ["2026-01-09", "infinity"])
def test_a_limited_run_loses_no_change_whether_or_not_the_cursor_holds_infinity(api, postgresql, last):
    def run(**extract):
        api.client.update_job(job, document | {"extract": extract | tuning})
        refreshed(api, dataset)
        return {row["id"]: row["name"] for row in rows_of(api, "orders") if row["name"] != "old"}

    postgresql.execute(
        "CREATE TABLE orders (id int PRIMARY KEY, name text, changed timestamptz)",
        "INSERT INTO orders SELECT i, 'old', '2026-01-01' FROM generate_series(1, 20) i",
        f"INSERT INTO orders VALUES (21, 'old', '2026-01-09'), (22, 'old', '{last}')",
    )
    source = {"adapter": "sql", "url": postgresql.url, "table": "orders", "cursor": "changed"}
    document, tuning = {"name": "job", "source": source}, {"ids_per_request": 1, "parallel_requests": 2}
    job, dataset = api.run(document)["job_id"], dataset_named(api, "orders")
    postgresql.execute(
        "UPDATE orders SET name = 'tie' WHERE id IN (21, 22)",
        "UPDATE orders SET name = 'february', changed = '2026-02-01' WHERE id = 1",
        "UPDATE orders SET name = 'march', changed = '2026-03-01' WHERE id = 2",
        "INSERT INTO orders VALUES (23, 'late', '2025-12-01')",
        "DELETE FROM orders WHERE id = 3",
    )
    limited = {2: "march", 21: "tie", 22: "tie"}
    assert run(changed_from="2026-02-15") == limited
    assert run() == limited | {1: "february", 23: "late"}
    postgresql.execute("UPDATE orders SET name = 'unseen' WHERE id = 4")
    assert 4 not in run()
    assert run(go_back_weeks=5000)[4] == "unseen"
    assert api.client.versions(dataset)[0]["rows"] == 22


@pytest.fixture
def gated(postgresql):
    """A job's document, and a connection with which to hold its refresh half way."""
    postgresql.execute(GATED)
    source = {"adapter": "sql", "url": postgresql.url, "tables": ["quick", "slow"]}
    with closing(postgresql.connect()) as holder:
        holder.execute(f"SELECT pg_advisory_lock({GATE})")
        yield {"name": "job", "source": source}, holder


def test_a_cancelled_refresh_publishes_nothing_and_the_next_is_whole(api, postgresql, gated):
    (document, holder), shop = gated, Shop(api)
    job = api.client.create_job(document)["id"]
    run = api.client.run_job(job)
    wait_until(lambda: postgresql.execute(WAITING))
    api.client.cancel_run(run["id"])
    wait_until(lambda: not postgresql.execute(WAITING), 20)
    holder.close()
    postgresql.execute("INSERT INTO quick VALUES (2)")
    after = shop.run(job)
    assert shop.versions() == {"quick": [(2, 0, 0)], "slow": [(5000, 0, 0)], "job": [(5002, 0, 0)]}
    assert {row["run_id"] for row in api.sql("SELECT run_id FROM versions")} == {int(after["id"])}


def test_a_killed_refresh_publishes_nothing_and_the_next_is_whole(
    database_url, postgresql, gated, tmp_path, monkeypatch
):
    document, holder = gated
    monkeypatch.setenv("TIDEMILL_DATABASE_URL", database_url)
    monkeypatch.setenv("TIDEMILL_LEASE_SECONDS", "1")
    file = write_job(tmp_path / "job.yaml", **document)
    with started("run", file, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: postgresql.execute(WAITING))
        process.kill()
    holder.close()
    with running_api(database_url, tmp_path / "inbox") as api:
        shop = Shop(api)
        assert (shop.versions(), api.client.find_files()) == ({}, [])
        with started("run", file, stdout=subprocess.DEVNULL) as process:
            assert process.wait(60) == 0
        assert shop.versions() == {"quick": [(1, 0, 0)], "slow": [(5000, 0, 0)], "job": [(5001, 0, 0)]}
