"""Versions as users get at them: listed, previewed, downloaded, compared and deleted."""

import csv
import io
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from tests.support.api import mistakes, problem, running_api
from tests.support.waiting import wait_until
from tests.support.web import WebServer
from tests.tables.test_jobs import Shop
from tidemill_api.versions import workbench

pytest_plugins = ["tests.support.databases"]

COLUMNS = ["id", "amount", "code", "seen", "day", "note"]
BIG = 9007199254740993
TYPED = """
    CREATE TABLE typed (id bigint PRIMARY KEY, amount numeric(22, 2), code text, seen timestamptz, day date, note text);
    INSERT INTO typed VALUES
        (9007199254740993, 12345678901234567890.10, '007', '2026-03-01 01:00+01', '2026-03-01', '=1+1'),
        (2, NULL, '010', NULL, NULL, NULL)"""
TYPED_CSV = """id,amount,code,seen,day,note
9007199254740993,12345678901234567890.10,007,2026-03-01T01:00:00+01:00,2026-03-01,=1+1
2,,010,,,
"""


@pytest.fixture
def shop(api):
    return Shop(api)


def dataset_named(api, name):
    [dataset] = api.client.datasets(name=name)
    return dataset["id"]


def refreshed(api, dataset):
    run = api.client.refresh_dataset(dataset, wait=True)
    assert run["status"] == "succeeded", run["error"]
    return api.client.versions(dataset)


def assert_types_survive(api, dataset, change, tmp_path):
    """`change` sets the amount's last digit to another, and the second row's code to 10."""
    [first] = api.client.versions(dataset)
    shown = [str(BIG), "12345678901234567890.10", "007", "2026-03-01T00:00:00Z", "2026-03-01", "=1+1"]
    rows = [dict(zip(COLUMNS, row, strict=True)) for row in (shown, [2, None, "010", None, None, None])]
    assert api.client.version_rows(first["id"]) == rows
    stored = pq.read_table(api.client.download_version(first["id"], tmp_path / "t.parquet")).to_pylist()
    exact = [BIG, Decimal(shown[1]), "007", datetime(2026, 3, 1, tzinfo=UTC), date(2026, 3, 1), "=1+1"]
    assert [list(row.values()) for row in stored] == [exact, list(rows[1].values())]
    text = api.client.download_version(first["id"], tmp_path / "t.csv").read_text("utf-8-sig")
    assert list(csv.reader(io.StringIO(text))) == [
        COLUMNS,
        [*shown[:-1], "'=1+1"],
        ["2", "", "010", "", "", ""],
    ]

    change()
    second, _ = refreshed(api, dataset)
    assert (second["rows"], second["changes"]) == (2, {"added": 0, "removed": 0, "changed": 2})
    after = [rows[0] | {"amount": "12345678901234567890.11"}, rows[1] | {"code": "10"}]
    assert api.client.changed_rows(second["id"], "changed") == [
        {"key": {"id": then["id"]}, "before": then, "after": now}
        for then, now in zip(rows, after, strict=True)
    ]
    assert len(refreshed(api, dataset)) == 2


def test_types_survive_from_postgresql(api, postgresql, tmp_path):
    def change():
        postgresql.execute(
            "UPDATE typed SET amount = amount + 0.01", "UPDATE typed SET code = '10' WHERE id = 2"
        )

    postgresql.execute(TYPED)
    api.run({"name": "job", "source": {"adapter": "sql", "url": postgresql.url, "table": "typed"}})
    assert_types_survive(api, dataset_named(api, "typed"), change, tmp_path)


def test_types_survive_from_a_csv_at_a_url_and_a_cut_off_body_makes_no_version(api, tmp_path):
    def change():
        web.serve({"/typed.csv": {"body": TYPED_CSV.replace(".10", ".11").replace("010", "10")}})

    with WebServer() as web:
        web.serve({"/typed.csv": {"body": TYPED_CSV}})
        source = {"adapter": "url", "url": web.url("/typed.csv")}
        [dataset] = api.client.datasets(
            run=api.run({"name": "job", "source": source, "snapshot": {"key": "id"}})["id"]
        )
        assert_types_survive(api, dataset["id"], change, tmp_path)
        assert web.requests[-1].headers["If-None-Match"]
        web.serve({"/typed.csv": {"body": TYPED_CSV + "3,,,,,\n", "cut": len(TYPED_CSV)}})
        run = api.client.refresh_dataset(dataset["id"])
        wait_until(lambda: any(task["error"] for task in api.client.tasks(run["id"])))
        assert len(api.client.versions(dataset["id"])) == 2


def test_a_large_version_is_paged_streamed_and_served_in_ranges(shop, api):
    shop.sql("""WITH RECURSIVE n (i) AS (SELECT 4 UNION ALL SELECT i + 1 FROM n WHERE i < 140000)
                INSERT INTO orders SELECT i, hex(i), i FROM n""")
    shop.run(shop.job())
    [version] = api.client.versions(dataset_named(api, "orders"))
    path = f"/v1/versions/{version['id']}"
    assert [row["id"] for row in api.client.version_rows(version["id"], limit=1500)] == list(range(1, 1501))
    last = api.http.get(f"{path}/rows?cursor=139998&limit=2").json()
    assert ([row["id"] for row in last["items"]], last["next"]) == ([139999, 140000], None)
    tail = api.http.get(f"{path}/content", headers={"Range": "bytes=-4"})
    assert (tail.status_code, tail.content) == (206, b"PAR1")
    assert tail.headers["Content-Range"].endswith(f"/{version['size']}")
    whole = api.http.get(f"{path}/content?format=csv")
    assert (whole.text.count("\n"), "orders.csv" in whole.headers["Content-Disposition"]) == (140001, True)
    # Each download that is abandoned gives its turn back.
    for _ in range(workbench.AT_ONCE["CSV downloads"] + 1):
        with api.http.stream("GET", f"{path}/content?format=csv") as abandoned:
            assert abandoned.status_code == 200


def test_work_that_gets_no_turn_is_refused_and_holds_up_no_other(database_url, tmp_path, monkeypatch):
    monkeypatch.setitem(workbench.AT_ONCE, "comparisons", 0)
    monkeypatch.setattr(workbench, "QUEUE_SECONDS", 0.05)
    with running_api(database_url, tmp_path / "inbox") as api:
        api.start_worker()
        shop = Shop(api)
        shop.run(shop.job())
        assert "busy" in problem(api.http.get("/v1/versions/1/changes"), 503)["detail"]
        assert len(api.client.version_rows("1")) == 3


def test_any_two_versions_are_compared_across_a_new_column_and_any_one_is_deleted(shop, api):
    shop.run(shop.job(source=shop.source(table="orders", cursor="changed")))
    dataset, client = dataset_named(api, "orders"), api.client
    shop.sql("ALTER TABLE orders ADD city text; UPDATE orders SET city = 'Oslo' WHERE id = 1")
    second, first = refreshed(api, dataset)
    assert (second["column_changes"]["added"], second["changes"]["changed"]) == (["city"], 0)
    assert [row["city"] for row in client.version_rows(second["id"])] == ["Oslo", None, None]
    shop.sql("""DELETE FROM orders WHERE id = 1; UPDATE orders SET name = 'z', changed = 2 WHERE id = 2;
                INSERT INTO orders VALUES (4, 'd', 2, 'Bonn'), (5, 'e', 2, 'Gent')""")
    third = refreshed(api, dataset)[0]

    def compared(after, before):
        found = client.compare_versions(after["id"], against=before and before["id"])
        return found["added"], found["removed"], found["changed"], found["columns"]["added"]

    assert (compared(third, first), compared(first, third)) == ((2, 1, 1, ["city"]), (1, 2, 1, []))
    assert (compared(third, None), compared(third, third)) == ((2, 1, 1, []), (0, 0, 0, []))
    assert compared(first, None) == (3, 0, 0, ["id", "name", "changed"])
    path = f"/v1/versions/{third['id']}/changes/rows?kind=added&limit=1&against={first['id']}"
    pages = [api.http.get(path + cursor).json() for cursor in ("", "&cursor=1")]
    assert [(page["items"][0]["id"], page["next"]) for page in pages] == [(4, "1"), (5, None)]
    shop.run(shop.job("other"))
    assert "against" in mistakes(api.http.get(f"/v1/versions/4/changes?against={first['id']}"))

    client.delete_version(third["id"])
    assert [each["number"] for each in client.versions(dataset)] == [2, 1]
    assert [file["id"] for file in client.files(dataset)] == [second["file_id"]]
    again = refreshed(api, dataset)[0]
    assert (again["number"], again["changes"]) == (4, third["changes"])
    client.delete_version(second["id"])
    assert compared(client.versions(dataset)[0], None) == (2, 1, 1, ["city"])


def test_a_data_version_lists_compares_and_keeps_its_tables(shop, api):
    def change():
        shop.sql("UPDATE orders SET changed = changed + 1 WHERE id = 1")
        return refreshed(api, dataset)

    shop.sql("CREATE TABLE tags (tag text); INSERT INTO tags VALUES ('x')")
    shop.run(shop.job(source=shop.source(), snapshot={"keep": 2}))
    dataset = dataset_named(api, "job")
    shop.sql("DROP TABLE tags; CREATE TABLE notes (note text); INSERT INTO notes VALUES ('a'), ('b')")
    second, first = change()
    assert second["table_changes"] == {"added": ["notes"], "removed": ["tags"], "changed": ["orders"]}
    assert [(table["name"], table["rows"]) for table in first["tables"]] == [("orders", 3), ("tags", 1)]
    back = api.client.compare_versions(first["id"], against=second["id"])
    counts = [
        (each.get("name"), each["added"], each["removed"], each["changed"])
        for each in [back, *back["tables"]]
    ]
    assert counts == [(None, 1, 2, 1), ("notes", 0, 2, 0), ("orders", 0, 0, 1), ("tags", 1, 0, 0)]
    for part in ("rows", "content", "changes/rows"):
        assert "several tables" in problem(api.http.get(f"/v1/versions/{first['id']}/{part}"), 409)["detail"]
    named = f"/v1/versions/{first['tables'][0]['version_id']}"
    assert "version 1 of job" in problem(api.http.delete(named), 409)["detail"]

    api.client.delete_version(second["id"])
    change()
    assert api.http.get(named).status_code == 200
    change()
    problem(api.http.get(named), 404)


def test_a_version_is_not_lost_through_its_file_or_its_dataset(shop, api):
    shop.sql("CREATE TABLE tags (tag text)")
    shop.run(shop.job(source=shop.source()))
    dataset = dataset_named(api, "orders")
    shop.sql("DELETE FROM orders")
    versions = refreshed(api, dataset)
    upload = api.client.upload(dataset, b"mine", "orders.parquet")["id"]
    for version in versions:
        refusal = problem(api.http.delete(f"/v1/files/{version['file_id']}"), 409)
        assert f"versions delete {dataset} {version['number']}" in refusal["detail"]
    problem(api.http.patch(f"/v1/files/{upload}", json={"name": "other"}), 409)
    api.client.delete_file(upload)
    [file] = api.client.files(dataset)
    problem(api.http.patch(f"/v1/files/{file['id']}", json={"dataset_id": dataset_named(api, "tags")}), 409)
    assert "version 2 of job" in problem(api.http.delete(f"/v1/datasets/{dataset}"), 409)["detail"]
    assert (api.client.versions(dataset), file["id"]) == (versions, versions[0]["file_id"])
    api.client.delete_dataset(dataset_named(api, "job"))
    api.client.delete_dataset(dataset)


def test_a_table_is_not_compared_with_a_data_version(shop, api):
    shop.sql("CREATE TABLE tags (tag text)")
    job = shop.job(snapshot={"dataset": "all"})
    shop.run(job)
    api.client.update_job(job, shop.document(source=shop.source(), snapshot={"dataset": "all"}))
    several, one = refreshed(api, dataset_named(api, "all"))
    for part in ("changes", "changes/rows"):
        problem(api.http.get(f"/v1/versions/{one['id']}/{part}?against={several['id']}"), 409)


def test_a_refresh_runs_the_last_job_to_make_a_version_and_is_refused_for_uploads(shop, api):
    first, second = (shop.job(name, folder="/shared", snapshot={"dataset": "all"}) for name in "ab")
    shop.run(first)
    shop.sql("DELETE FROM orders")
    shop.run(second)
    dataset = dataset_named(api, "all")
    for job in (second, first):
        assert api.client.refresh_dataset(dataset, wait=True)["job_id"] == job
        api.client.delete_job(job)
    assert "deleted" in problem(api.http.post(f"/v1/datasets/{dataset}/refresh"), 409)["detail"]
    ingested = api.run(api.folder_job())
    assert api.client.refresh_dataset(dataset_named(api, "a.txt"))["job_id"] == ingested["job_id"]
    uploads = api.client.create_dataset("mine", "/")["id"]
    api.client.upload(uploads, b"id\n1\n", "t.csv")
    detail = problem(api.http.post(f"/v1/datasets/{uploads}/refresh"), 409)["detail"]
    assert detail.startswith("Uploaded files cannot be refreshed, since")
