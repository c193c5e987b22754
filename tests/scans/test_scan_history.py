"""What scans find, through the API and a real worker."""

import os
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import orjson
import pytest

from tests.api.test_events import TAKE
from tests.support.api import problem
from tidemill import ApiError
from tidemill_common.scans import events, listing, storing
from tidemill_workers.ingest.adapters.feeds.identity import entries_of
from tidemill_workers.ingest.adapters.feeds.items import read_page

GROW = """WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {})
          INSERT INTO orders (name) SELECT 'x' FROM n"""


def test_a_database_is_cataloged_and_later_scans_say_what_changed(scanning):
    client, job = scanning.client, scanning.job(source=scanning.database())
    assert scanning.run(job)["note"] == "Found 2 tables (2 rows): 2 appeared."
    old, orders = client.job_catalog(job)
    assert (old["name"], old["key"], old["rows"], orders["key"], orders["rows"]) == ("old", [], 0, ["id"], 2)
    assert [(each["name"], each["type"].lower(), each["nullable"]) for each in orders["columns"][1:]] == [
        ("name", "text", False),
        ("note", "text", True),
    ]
    assert scanning.run(job)["note"] == "Found 2 tables (2 rows): nothing has changed."

    scanning.database(
        """DROP TABLE old; DROP TABLE orders; CREATE TABLE new (y text);
           CREATE TABLE orders (id text, name text, total real); INSERT INTO orders VALUES (1, 'a', 1)"""
    )
    run = scanning.run(job)
    changes = scanning.changes(run)
    assert [change for change, _ in changes.values()] == ["appeared", "vanished", "changed"]
    assert changes["old"][1]["columns"] == old["columns"]
    details = changes["orders"][1]
    assert (details["columns"]["added"], details["columns"]["removed"]) == (["total"], ["note"])
    assert [each["name"] for each in details["columns"]["retyped"]] == ["id"]
    assert (details["key"], details["rows"]) == ({"before": ["id"], "after": []}, {"before": 2, "after": 1})
    assert details["nullable"]["name"] is True
    fields = ("entries", "rows", "appeared", "vanished", "changed")
    scans = client.scans(job=job)
    assert [tuple(map(scan.get, fields)) for scan in scans] == [
        (2, 1, 1, 1, 1),
        (2, 2, 0, 0, 0),
        (2, 2, 2, 0, 0),
    ]
    assert [each["name"] for each in client.scan_changes(scans[0]["id"], change="vanished")] == ["old"]
    assert [each["name"] for each in client.job_catalog(job)] == ["orders", "new"]
    assert not client.datasets()
    assert not scanning.count("blobs")

    scanning.api.sql(TAKE)
    [vanished] = client.events(type="scan.entry_vanished")
    assert (vanished["run_id"], vanished["scan"]["id"]) == (run["id"], scans[0]["id"])
    assert vanished["entry"]["name"] == "old"


def test_a_row_count_far_from_its_trend_is_flagged_once(scanning):
    scanning.database()
    job = scanning.job(source=scanning.database(GROW.format(998)))
    for _ in range(3):
        scanning.run(job)
    scanning.database(GROW.format(5))
    assert "trend" not in scanning.run(job)["note"]
    scanning.database("DELETE FROM orders WHERE id > 10")
    run = scanning.run(job)
    assert "Far from its trend: 'orders' has 10 rows, where earlier scans point to about 1,0" in run["note"]
    [scan] = scanning.client.scans(run=run["id"])
    [flagged] = scanning.client.scan_changes(scan["id"], flagged=True)
    assert (scan["flagged"], flagged["name"]) == (1, "orders")
    scanning.database(GROW.format(1))
    assert "trend" not in scanning.run(job)["note"]
    assert scanning.events().count("scan.entry_flagged") == 1


def test_files_cost_storage_and_events_only_as_they_change(scanning, monkeypatch):
    monkeypatch.setattr(events, "MAX_EVENTS_OF_A_TYPE", 3)
    monkeypatch.setattr(storing, "_FILES_PER_BATCH", 7)
    monkeypatch.setattr(listing, "_BATCH_BYTES", 500)
    odd = os.fsdecode(b'odd\n\\.\n"\xff')
    source = scanning.folder(
        {f"many/{n:02}.csv": "x" for n in range(30)} | {"a.txt": "a", "b.png": "b", odd: ""}
    )
    job, folder = scanning.job(source=source), scanning.api.inbox / "notes"
    assert scanning.run(job)["note"] == "Found 33 files (32 bytes): 33 appeared."
    scanning.run(job)
    assert scanning.events() == ["scan.changed"]
    assert (scanning.count("scan_entries"), scanning.count("scan_changes")) == (33, 33)
    catalog = scanning.client.job_catalog(job)
    assert [(each["name"], each["size"], each["type"]) for each in catalog[:2]] == [
        ("a.txt", 1, "text/plain"),
        ("b.png", 1, "image/png"),
    ]
    first = scanning.api.http.get(f"/v1/jobs/{job}/catalog?limit=20").json()
    rest = scanning.api.http.get(f"/v1/jobs/{job}/catalog?cursor={first['next']}").json()
    assert first["items"] + rest["items"] == catalog

    shutil.rmtree(folder / "many")
    scanning.folder({"a.txt": "longer", "b.png": "B"})
    run = scanning.run(job)
    assert run["note"] == "Found 3 files (7 bytes): 30 vanished, 2 changed."
    changes = scanning.changes(run)
    assert changes["a.txt"][1]["size"] == {"before": 1, "after": 6}
    assert changes["b.png"][1].keys() == {"modified", "version"}
    assert Counter(scanning.events()) == {
        "scan.changed": 2,
        "scan.entry_vanished": 3,
        "scan.entry_changed": 2,
    }

    monkeypatch.setattr(listing, "MAX_ENTRIES", 2)
    assert "at most 2 files" in scanning.run(job, "failed")["error"]


def test_a_file_that_is_being_written_stays_as_it_was(scanning):
    settings = scanning.folder({"a.txt": "a"})
    source = scanning.store(settings)
    scanning.client.scan_source(source, wait=True)
    scanning.client.update_source(source, {"name": "shop", "source": settings | {"settle": "PT1H"}})
    scanning.folder({"a.txt": "half", "b.txt": "half"})
    assert (
        scanning.client.scan_source(source, wait=True)["note"]
        == "Found 1 file (1 byte): nothing has changed."
    )


def test_only_a_scan_with_changes_is_new_data(scanning):
    job = scanning.job(source=scanning.folder({"a.txt": "a"}), no_new_data="fail", stale_after="PT1H")
    scanning.run(job)
    scanning.api.sql("UPDATE jobs SET fresh_at = now() - interval '2 hours'")
    assert "no new data" in scanning.run(job, "failed")["error"]
    assert [each["kind"] for each in scanning.client.job(job)["warnings"]] == ["stale"]
    scanning.folder({"b.txt": "b"})
    scanning.run(job)
    assert scanning.client.job(job)["warnings"] == []


def test_a_source_that_fails_keeps_its_catalog_and_does_not_stop_the_others(scanning):
    client, inbox = scanning.client, scanning.api.inbox
    job = scanning.job(sources="all")
    assert "nothing to scan" in scanning.run(job, "failed")["error"]
    notes, shop = (
        scanning.store(scanning.folder({"a.txt": "a"}), "notes"),
        scanning.store(scanning.database()),
    )
    assert (
        scanning.run(job)["note"] == "Found 2 tables (2 rows) and 1 file (1 byte) in 2 sources: 3 appeared."
    )
    (inbox / "notes").rename(inbox / "away")
    scanning.database("DROP TABLE old")
    failed = scanning.run(job, "failed")
    assert failed["error"].startswith("Source 'notes': Cannot read")
    assert list(scanning.changes(failed)) == ["old"]
    assert [(each["source"], each["name"]) for each in client.job_catalog(job)] == [
        ("notes", "a.txt"),
        ("shop", "orders"),
    ]
    (inbox / "away").rename(inbox / "notes")
    retried = client.retry_run(failed["id"], wait=True)
    assert (retried["status"], retried["note"].endswith("nothing has changed.")) == ("succeeded", True)
    assert (len(client.source_scans(notes)), len(client.source_scans(shop))) == (2, 3)


def test_scan_now_shares_a_history_with_jobs_and_leaves_the_source_free_to_delete(scanning):
    client, settings = scanning.client, scanning.database()
    source = scanning.store(settings)
    namesake = scanning.job("scan of shop", source="shop")
    with ThreadPoolExecutor(4) as threads:
        runs = list(
            threads.map(lambda _: client.scan_source(source, wait=True, idempotency_key="k"), range(4))
        )
    assert {(run["id"], run["job"], run["status"]) for run in runs} == {
        (runs[0]["id"], "scan of shop (2)", "succeeded")
    }
    assert scanning.changes(scanning.run(namesake)) == {}
    client.update_source(source, {"name": "store", "source": settings})
    scanning.database("DROP TABLE old")
    renamed = client.scan_source(source, wait=True)
    assert (renamed["job_id"], renamed["job"]) == (runs[0]["job_id"], "scan of store")
    assert [(scan["source"], scan["entries"]) for scan in client.source_scans(source)] == [
        ("store", 1),
        ("store", 2),
        ("store", 2),
    ]
    assert [each["name"] for each in client.source_catalog(source)] == ["orders"]
    client.delete_job(namesake)
    client.delete_source(source)
    assert client.jobs() == []
    assert [scanning.count(table) for table in ("scans", "scan_entries", "scan_changes")] == [0, 0, 0]
    assert client.run(renamed["id"])["note"] == "Found 1 table (2 rows): 1 vanished."


def test_scans_belong_to_the_owner_of_the_source_whoever_makes_them(scanning):
    api = scanning.api
    owner, stranger = api.client_as(api.add_user("owner")), api.client_as(api.add_user("stranger"))
    source = owner.create_source({"name": "shop", "source": scanning.database()})["id"]
    scanning.run(scanning.job(sources=["shop"]))
    run = api.client.scan_source(source, wait=True)
    assert owner.run(run["id"])["status"] == "succeeded"
    assert len(owner.scans()) == len(api.client.scans()) == 2
    api.sql(TAKE)
    assert len(owner.events(type="scan.*")) == 1
    assert stranger.scans() == stranger.events(type="scan.*") == []
    with pytest.raises(ApiError, match="There is no run"):
        stranger.scans(run=run["id"])


def test_a_push_or_a_stream_cannot_be_scanned(scanning):
    source = scanning.store({"adapter": "push"})
    assert "scan" in problem(scanning.api.http.post(f"/v1/sources/{source}/scans"), 409)["detail"]
    scanning.api.sql("""UPDATE sources SET source = '{"adapter": "stream"}', records = true""")
    assert "stream" in problem(scanning.api.http.post(f"/v1/sources/{source}/scans"), 409)["detail"]


def test_a_push_is_not_among_several_sources(scanning):
    scanning.store({"adapter": "push"}, "inlet")
    scanning.store(scanning.database())
    assert [
        scan["source"] for scan in scanning.client.scans(run=scanning.run(scanning.job(sources="all"))["id"])
    ] == ["shop"]
    with pytest.raises(ApiError, match="is pushed to"):
        scanning.job("listed", sources=["inlet"])


def test_jobs_that_list_a_source_follow_its_new_name(scanning):
    client, source = scanning.client, scanning.store(scanning.database())
    lister, own = scanning.job(sources=["shop"]), client.wait(client.scan_source(source)["id"])["job_id"]
    client.update_source(source, {"name": "store", "source": scanning.database("")})
    scanning.store(scanning.folder({"a.txt": "a"}), "shop")
    assert (client.job(lister)["document"]["sources"], client.job(own)["document"]["source"]) == (
        ["store"],
        "store",
    )
    for job in (lister, own):
        assert scanning.run(job)["note"] == "Found 2 tables (2 rows): nothing has changed."


def test_an_admins_scan_of_a_users_source_shows_that_user_nothing_more(scanning):
    api = scanning.api
    api.run({"name": "private", "source": scanning.database() | {"table": "orders"}})
    query = {"adapter": "query", "tables": {"o": "/private/orders"}, "query": "SELECT * FROM o"}
    scanning.run(scanning.job("own", source=query))
    ann = api.client_as(api.add_user("ann"))
    source = ann.create_source({"name": "peek", "source": query})["id"]
    assert "no dataset /private/orders" in scanning.run(scanning.job(sources=["peek"]), "failed")["error"]
    assert ann.source_catalog(source) == []


def test_a_feeds_items_have_their_enclosures_types_whatever_their_titles(tmp_path):
    feed = b"""<rss><channel><item><title>On Node.js</title><enclosure url="/b.mp3"/></item>
               <item><title>One</title><enclosure url="/a" type="audio/ogg"/></item></channel></rss>"""
    found = listing.Listing(tmp_path / "listing", "files", None)
    found.add_files(entries_of([read_page(feed, None, "https://example.org/")], {}))
    [batch] = found.batches()
    assert [orjson.loads(facts)["type"] for _, _, facts in batch] == ["audio/ogg", "audio/mpeg"]
