"""Test connection, and signing in to real servers with stored credentials."""

import pytest

from tests.support.api import mistakes, problem
from tests.support.databases import PASSWORD, USER
from tests.support.live import Icecast
from tests.support.openssh import openssh
from tests.support.signing_in import LOGIN, behind, loopback_api
from tests.support.web import WebServer
from tidemill_api.sources import connecting

pytest_plugins = ["tests.support.databases"]


@pytest.fixture
def api(database_url, tmp_path):
    with loopback_api(database_url, tmp_path) as api:
        yield api


def test_a_database_is_tested_and_extracted_with_its_credential(working_api, postgresql):
    api, client = working_api, working_api.client
    postgresql.execute("CREATE TABLE orders (id int PRIMARY KEY)", "INSERT INTO orders VALUES (1)")
    login = client.create_credential({"name": "reader", "values": {"username": USER, "password": "hunter2"}})
    settings = {"adapter": "sql", "url": postgresql.url_with(), "credential": "reader"}
    source = client.create_source({"name": "shop", "source": settings})
    refused = client.test_source(source["id"])
    assert (refused["ok"], "password" in refused["message"], USER in refused["message"]) == (
        False,
        True,
        False,
    )
    client.rotate_credential(login["id"], {"password": PASSWORD})
    assert client.test_source(source["id"])["seen"] == ["orders"]
    assert api.run({"name": "one", "source": "shop"})["status"] == "succeeded"
    run = api.run({"name": "all", "sources": "all"})
    assert run["status"] == "succeeded"
    client.create_source({"name": "gone", "source": {"adapter": "folder", "path": str(api.inbox / "gone")}})
    several = client.test_job_source(run["job_id"])
    assert (several["ok"], several["seen"]) == (False, ["shop/orders"])
    assert several["message"].startswith("Source 'gone': ")


def test_a_listing_gives_its_first_item_or_the_cause_and_nothing_is_stored(api, monkeypatch):
    client = api.client
    assert client.test_source({"source": api.folder_job(files={"a.txt": "a"})["source"]})["seen"] == ["a.txt"]
    empty = client.test_source({"source": api.folder_job("empty", {})["source"]})
    assert (empty["ok"], empty["seen"]) == (True, [])
    with WebServer() as web:
        web.serve({"/a.txt": behind(LOGIN), "/slow": {"body": "slow", "stall": 0}})
        page = {"adapter": "url", "url": web.url("/a.txt")}
        assert "401" in client.test_source({"source": page})["message"]
        brought = {"source": page | {"credential": "new"}, "credentials": [{"name": "new", "values": LOGIN}]}
        assert client.test_source(brought)["ok"]
        monkeypatch.setattr(connecting, "TEST_SECONDS", 0.2)
        assert "no answer in" in client.test_source({"source": page | {"url": web.url("/slow")}})["message"]
    assert client.credentials() == client.sources() == client.datasets() == []
    outside = {"adapter": "folder", "path": str(api.inbox.parent)}
    assert "source.path" in mistakes(api.http.post("/v1/sources/test", json={"source": outside}))
    rule = client.create_job({"name": "rule", "when": {"event": "file.added"}})
    problem(api.http.post(f"/v1/jobs/{rule['id']}/test"), 409)


def test_a_stream_must_send_media(api):
    with Icecast("mp3", seconds=10, burst=3) as station, WebServer() as web:
        assert api.client.test_source({"source": {"adapter": "stream", "url": station.url}})["ok"]
        silent = api.client.test_source({"source": {"adapter": "stream", "url": web.url("/none")}})
    assert (silent["ok"], "404" in silent["message"]) == (False, True)


def test_a_stream_signs_in_at_its_own_server_alone(api):
    api.client.create_credential({"name": "listener", "values": LOGIN})
    with WebServer() as web, WebServer() as relay, Icecast("mp3", seconds=10, burst=3) as station:
        web.serve({"/live.m3u": behind(LOGIN, f"#EXTM3U\n{relay.url('/live')}\n")})
        relay.serve({"/live": {"redirect": station.url}})
        source = {"adapter": "stream", "url": web.url("/live.m3u"), "credential": "listener"}
        assert api.client.test_source({"source": source})["ok"]
        assert {request.headers["Authorization"] for request in relay.requests} == {None}


def test_a_url_is_tested_without_reading_it_to_its_end(api):
    with WebServer() as web:
        web.serve({"/large.bin": {"body": bytes(1000), "stall": 10}})
        source = {"adapter": "url", "url": web.url("/large.bin")}
        assert api.client.test_source({"source": source})["seen"] == ["large.bin"]


def test_a_mysql_url_without_a_database_is_told_so(api, mariadb):
    source = {"adapter": "sql", "url": mariadb.url.removesuffix(mariadb.name)}
    assert "names no database" in api.client.test_source({"source": source})["message"]
    assert api.client.test_source({"source": source | {"schema": mariadb.name}})["ok"]


def test_an_unknown_sftp_host_key_is_trusted_only_by_a_job_that_remembers_it(working_api, tmp_path):
    api, client, folder = working_api, working_api.client, tmp_path / "served"
    (tmp_path / "sshd").mkdir()
    with openssh(tmp_path / "sshd") as sshd:
        settings = sshd.settings
        values = {name: settings.pop(name) for name in ("username", "private_key")}
        client.create_credential({"name": "key", "values": values})
        source = {"adapter": "sftp", **settings, "path": str(folder), "settle": "PT0S", "credential": "key"}
        client.create_source({"name": "outbox", "source": source})
        refused = client.test_source({"source": source})["message"]
        offered = refused.split('"')[1]
        assert offered.split()[1] in sshd.text("ed25519.pub") + sshd.text("ecdsa.pub")
        assert offered in api.run({"name": "tables", "sources": "all"})["error"]
        assert offered in client.preview_job({"name": "files", "source": source})["items"]["error"]
        assert sshd.sign_ins() == 0
        # The folder is missing, so this listing fails, and yet the key is kept.
        run = api.run({"name": "files", "source": source})
        assert run["status"] == "failed"
        folder.mkdir()
        assert client.test_job_source(run["job_id"])["ok"]
        assert client.test_source({"source": source | {"host_key": offered}})["ok"]
