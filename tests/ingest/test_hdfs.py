from contextlib import aclosing
from ipaddress import ip_network

import pytest

from tests.ingest.listing import fetched, listing, write
from tests.support.webhdfs import WebHdfs
from tidemill import SetupError, TidemillError
from tidemill_common.access.guard import Guard
from tidemill_workers.ingest.adapters.hdfs import hdfs


@pytest.fixture
def source_with(open_source, cluster, served):
    write(served / "a.txt", b"0123456789")
    return lambda **more: open_source(hdfs, **{"url": cluster.name_node.base, "path": "/served"} | more)


async def test_pages_are_asked_for_as_they_are_needed(source_with, cluster, served):
    names = ["a.txt", *(write(served / f"b {number}&+.txt").name for number in range(8))]
    async with aclosing(source_with().entries({}, refresh=True)) as entries:
        first = await anext(entries)
        assert len(cluster.name_node.requests) == 2
        assert [first.name] + [entry.name async for entry in entries] == names
    assert len(cluster.name_node.requests) == 4


async def test_a_data_node_passes_the_guard_too(served, scratch):
    write(served / "a.txt")
    guard = Guard([ip_network("127.0.0.1/32")], [])
    with WebHdfs(served, data_host="127.0.0.2") as cluster:
        source = hdfs.open(hdfs.settings(url=cluster.name_node.url("/webhdfs/v1/"), path="/"), guard)
        with pytest.raises(SetupError, match=r"may not reach 127\.0\.0\.2"):
            await fetched(source, (await listing(source))["a.txt"], scratch)
    await guard.close()
    assert cluster.data_node.requests == []


@pytest.mark.parametrize(
    ("login", "query", "header"),
    [
        ({"username": "ana"}, "&user.name=ana", None),
        ({"token": "a+b"}, "&delegation=a%2Bb", None),
        ({"username": "ana", "password": "pw"}, "", "Basic YW5hOnB3"),
    ],
)
async def test_signing_in(source_with, cluster, scratch, login, query, header):
    source = source_with(**login)
    await fetched(source, (await listing(source))["a.txt"], scratch)
    first = cluster.name_node.requests[0]
    assert first.path == f"/webhdfs/v1/served?op=GETFILESTATUS{query}"
    assert (first.headers["Authorization"], cluster.data_node.requests[0].headers["Authorization"]) == (
        header,
        None,
    )


@pytest.mark.parametrize(
    "fault", [{"cut": 4}, {"cut": 4, "headers": {"Content-Length": None}}, {"body": "0123"}]
)
async def test_a_cut_off_body_is_not_taken(source_with, cluster, scratch, fault):
    source, cluster.sending = source_with(token="hunter2"), lambda response: response | fault
    with pytest.raises(TidemillError, match=r"cut off|changed while") as failure:
        await fetched(source, (await listing(source))["a.txt"], scratch)
    assert "hunter2" not in str(failure.value)


async def test_a_file_that_is_open_for_writing_is_not_taken(source_with, cluster, scratch):
    source, cluster.lengths = source_with(), {"a.txt": 0}
    assert await listing(source) == {}
    cluster.lengths = {"a.txt": 4}
    with pytest.raises(TidemillError, match="changed while"):
        await fetched(source, (await listing(source))["a.txt"], scratch)


async def test_a_closed_folder_fails_after_the_others_are_listed(source_with, cluster, served):
    for name in ("b/open.txt", "c/closed.txt"):
        write(served / name)
    cluster.refused = {"/served/c": (403, "AccessControlException")}
    entries = source_with().entries({}, refresh=True)
    assert [(await anext(entries)).name for _ in range(2)] == ["a.txt", "b/open.txt"]
    with pytest.raises(SetupError, match=r"/served/c .* permission is denied"):
        await anext(entries)


@pytest.mark.parametrize(
    ("refusal", "kind", "cause"),
    [
        ((403, "InvalidToken"), SetupError, "has expired"),
        ((401, ""), SetupError, "wants a valid `token`"),
        ((403, "StandbyException"), TidemillError, "on standby"),
        ((403, "IOException"), TidemillError, "answered IOException"),
        ((200, "Anything"), TidemillError, "did not answer as WebHDFS does"),
    ],
)
async def test_refusals_name_their_cause(source_with, cluster, refusal, kind, cause):
    cluster.refused = {"/served": refusal}
    with pytest.raises(TidemillError, match=cause) as failure:
        await listing(source_with(token="hunter2"))
    assert failure.type is kind
    assert "hunter2" not in str(failure.value)
