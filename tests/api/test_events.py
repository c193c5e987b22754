import json
import socket
from contextlib import closing
from itertools import islice
from urllib.parse import urlsplit

import pytest

from tests.support.api import LINES, mistakes
from tests.support.waiting import wait_until
from tidemill import ApiError, Client, TidemillError
from tidemill.calls import events as event_calls
from tidemill_api.events import following
from tidemill_api.server import run_api
from tidemill_common.database.signals import CHANNEL, EVENTS_TAKEN
from tidemill_common.events import reading
from tidemill_rulechecker.service import run_rulechecker

STREAM = {"Accept": "text/event-stream"}
# What the rulechecker does, at a moment that the test chooses.
TAKE = f"""WITH taken AS (
               UPDATE events e SET position = n + coalesce((SELECT max(position) FROM events), 0)
               FROM (SELECT id, row_number() OVER (ORDER BY id) n FROM events WHERE position IS NULL) new
               WHERE e.id = new.id)
           SELECT pg_notify('{CHANNEL}', '{EVENTS_TAKEN}')"""


def kinds(events):
    return [event["type"] for event in events]


def messages(response):
    fields = {}
    for line in response.iter_lines():
        if line:
            fields |= dict([line.split(": ", 1)])
        else:
            yield fields
            fields = {}


def test_events_are_listed_by_type_folder_dataset_and_owner(api):
    client, other = api.client, api.client_as(api.add_user("other"))
    inside, outside = (client.create_dataset("d", path)["id"] for path in ("/lab/x", "/lab2"))
    file = client.upload(inside, b"x", "a.txt", metadata={"id": 7})
    client.move_dataset(inside, folder="/lab2")
    client.delete_dataset(outside)
    other.create_dataset("theirs", "/lab/x")
    assert client.events() == []
    api.sql(TAKE)
    assert [event["position"] for event in client.events()] == list(range(1, 11))
    assert kinds(other.events()) == ["folder.added", "dataset.added"]
    assert other.events(dataset=inside) == []
    [added] = client.events(type="file.added")
    assert (added["file"]["id"], added["dataset"]) == (
        file["id"],
        {"id": inside, "name": "d", "folder": "/lab/x"},
    )
    assert client.events(type="metadata.*")[0]["metadata"] == {"id": 7}
    assert kinds(client.events(dataset=outside)) == ["dataset.added", "dataset.removed"]
    assert kinds(client.events(folder="/lab", type=["folder.*", "dataset.moved"])) == [
        "folder.added",
        "dataset.moved",
        "folder.added",
    ]
    assert [event["position"] for event in client.events(after=6, limit=2)] == [7, 8]
    assert "file.*" in mistakes(api.http.get("/v1/events?type=file"))["type"]


def test_pages_that_are_cut_short_by_size_or_span_miss_nothing(api, monkeypatch):
    dataset = api.client.create_dataset("d")["id"]
    for n in range(6):
        api.client.add_metadata({"text": "x" * 300 * n}, dataset=dataset)
    api.sql(TAKE)
    whole, timeline = api.client.events(), api.client.timeline(dataset)
    monkeypatch.setattr(reading, "PAGE_BYTES", 500)
    monkeypatch.setattr("tidemill_api.events.timeline.PAGE_BYTES", 500)
    assert len(api.http.get("/v1/events").json()["items"]) < len(whole) == 8
    assert (api.client.events(), api.client.timeline(dataset)) == (whole, timeline)
    monkeypatch.setattr(reading, "SPAN", 2)
    assert api.http.get("/v1/events?type=metadata.added").json() == {"items": [], "next": "2"}
    assert api.client.events(type="metadata.added") == whole[2:]


def test_a_stream_begins_now_resumes_by_last_event_id_and_shows_only_ones_own(api):
    token = api.add_user("reader")
    reader, http = api.client_as(token), api.http_as(token)
    dataset = reader.create_dataset("d")["id"]
    api.sql(TAKE)
    with http.stream("GET", "/v1/events", headers=STREAM) as response:
        coming = messages(response)
        assert next(coming)["id"] == "2"
        api.client.create_dataset("the admin's")
        for n in range(2):
            reader.add_metadata({"n": n, "text": "a\u2028b\n"}, dataset=dataset)
        api.sql(TAKE)
        first = next(coming)
        assert (first["id"], first["event"]) == ("5", "metadata.added")
        pool = api.backend.database.pool
        wait_until(lambda: pool.get_idle_size() == pool.get_size())
    with http.stream("GET", "/v1/events?after=0", headers=STREAM | {"Last-Event-ID": "5"}) as response:
        _, second = islice(messages(response), 2)
    assert [json.loads(each["data"]) for each in (first, second)] == reader.events(after=2)
    wait_until(lambda: EVENTS_TAKEN not in api.backend.signals._callbacks)


def test_following_outlasts_a_restart_and_ends_when_the_token_is_revoked(api, monkeypatch):
    monkeypatch.setattr(event_calls, "_RETRY_SECONDS", 0.02)
    monkeypatch.setattr(following, "HEARTBEAT_SECONDS", 0.2)
    token = api.client.create_token("follower")
    api.client.create_folder("/a")
    api.sql(TAKE)
    with closing(api.client_as(token["token"]).follow_events(after=0)) as coming:
        assert next(coming)["folder"]["path"] == "/a"
        api.client.create_folder("/b")
        api.stop()
        api.sql(TAKE)
        with (
            socket.create_server(("127.0.0.1", urlsplit(api.url).port)) as listener,
            api.enter(run_api(api.backend, listener)),
        ):
            assert next(coming)["folder"]["path"] == "/b"
            api.client.revoke_token(token["id"])
            with pytest.raises(ApiError, match="revoked"):
                next(coming)
    with Client(api.url, api.token) as client, pytest.raises(TidemillError, match="Cannot reach"):
        next(client.follow_events())


def test_a_timeline_names_the_run_that_made_each_event_before_any_has_a_position(working_api):
    api = working_api
    run = api.run(api.folder_job())
    [dataset] = api.client.datasets()
    api.client.add_metadata({"checked": True}, dataset=dataset["id"])
    *by_run, by_hand = timeline = api.client.timeline(dataset["id"])
    assert {"dataset.added", "file.added", "result.added"} <= set(kinds(by_run))
    makers = {(each["made_by"]["id"], each["made_by"]["job"], each["made_by"]["status"]) for each in by_run}
    assert makers == {(run["id"], "notes", "succeeded")}
    assert (by_hand["made_by"], by_hand["position"], by_hand["runs"]) == (None, None, [])
    assert api.client.timeline(dataset["id"], newest_first=True) == timeline[::-1]


def test_the_runs_of_rules_are_on_the_timeline_and_find_their_datasets_and_results(working_api):
    api, client = working_api, working_api.client_as(working_api.add_user("owner"))
    when = {"event": "file.added", "folder": "/in"}
    pairs = when | {"key": ["dataset"], "need": {"both": {"name": "*.txt", "count": 2}}}
    sizes = {"nodes": {"size": {"engine": "size"}, "save": {"engine": "output-writer", "after": ["size"]}}}
    each = client.create_job({"name": "each", "when": when, "pipeline": LINES})["id"]
    both = client.create_job({"name": "both", "when": pairs, "pipeline": sizes})["id"]
    api.client.create_job({"name": "the admin's", "when": when, "pipeline": sizes})
    dataset = client.create_dataset("d", "/in")["id"]
    with api.enter(run_rulechecker(api.backend)):
        client.upload_files(dataset, {"../a.txt": b"a", "b.txt": b"b"})
        wait_until(lambda: [run["status"] for run in api.client.runs()] == ["succeeded"] * 5)
    uploads = [event for event in client.timeline(dataset) if event["type"] == "file.added"]
    caused = [sorted((run["job"], run["status"]) for run in event["runs"]) for event in uploads]
    assert caused == [[("both", "succeeded"), ("each", "succeeded")]] * 2
    assert "admin" not in str(client.timeline(dataset))
    for scope in ({"job": each}, {"run": client.runs(job=each)[0]["id"]}):
        assert [found["id"] for found in client.datasets(**scope)] == [dataset]
    assert [result["node"] for result in client.results(job=each)] == ["lines"] * 2
    for scope in ({"job": both}, {"run": client.runs(job=both)[0]["id"]}):
        assert [found["folder"] for found in client.datasets(**scope)] == ["/both"]
        assert [result["folder"] for result in client.results(**scope)] == ["/both"]
