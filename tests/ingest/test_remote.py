"""One suite for the adapters that read files from a server."""

import asyncio
import random
import tracemalloc
from dataclasses import dataclass
from typing import Any

import pytest

from tests.ingest.listing import LONG_AGO, fetched, listing, write
from tests.support.processes import free_port
from tidemill import SetupError, TidemillError
from tidemill_common.access.guard import Guard
from tidemill_workers.ingest.adapters.hdfs import hdfs
from tidemill_workers.ingest.adapters.s3 import s3
from tidemill_workers.ingest.adapters.sftp import sftp
from tidemill_workers.ingest.adapters.spool import Spool

written_in_place = pytest.mark.parametrize("remote", ["hdfs", "sftp"], indirect=True)


@dataclass
class Remote:
    adapter: Any
    settings: dict
    put: Any
    open: Any

    def source(self, **settings):
        return self.open(self.adapter, **self.settings | settings)


@pytest.fixture(params=["s3", "hdfs", "sftp"])
def remote(request, served, open_source):
    use = request.getfixturevalue

    def put(name, content=b"text", modified=LONG_AGO):
        if request.param == "s3":
            use("store").put_object(Bucket=use("bucket")["bucket"], Key=f"in/{name}", Body=content)
        else:
            write(served / name, content, modified)

    if request.param == "s3":
        return Remote(s3, use("bucket") | {"prefix": "in/"}, put, open_source)
    if request.param == "hdfs":
        return Remote(hdfs, {"url": use("cluster").name_node.base, "path": "/served/"}, put, open_source)
    return Remote(sftp, use("sshd").settings | {"path": str(served)}, put, open_source)


async def test_files_are_named_by_their_path_and_arrive_as_they_are(remote, scratch):
    names = ["a.txt", "deep/er/b.txt", "año 1+1=2 & 50%25?#;.txt", " space /[x]*.txt", "<z>\x01.txt"]
    for name in names:
        remote.put(name, name.encode())
    source = remote.source()
    entries = await listing(source)
    assert sorted(entries) == sorted(names)
    for name, entry in entries.items():
        assert (entry.key, entry.size, entry.name_is_path) == (name, len(name.encode()), True)
        assert entry.date.timestamp() >= LONG_AGO
        (file,) = await source.fetch(entry.locator, scratch)
        assert (file.name, file.media_type, file.content) == (
            name.split("/")[-1],
            "text/plain",
            name.encode(),
        )


async def test_hidden_unfinished_and_unmatched_files_are_left_out(remote):
    others = [".a.csv", ".git/a.csv", "a.csv.part", "_SUCCESS", "_temporary/0/a.csv", "a.csv._COPYING_"]
    for name in ["a.csv", "_b.txt", "2026/c.CSV", *others]:
        remote.put(name)
    assert (await listing(remote.source())).keys() == {"a.csv", "_b.txt", "2026/c.CSV"}
    assert (await listing(remote.source(pattern="2026/*.csv"))).keys() == {"2026/c.CSV"}


async def test_a_job_takes_only_new_and_changed_files(remote, mill):
    for name in ("a.txt", "b/c.txt"):
        remote.put(name, b"first")
    job = await mill.job({"adapter": remote.adapter.name, **remote.settings})
    async with mill.working("ingest"):
        runs = [await mill.run(job), await mill.run(job)]
        remote.put("a.txt", b"again", LONG_AGO + 1)
        remote.put("d.txt", modified=LONG_AGO - 1)
        runs.append(await mill.run(job))
    assert [(run["status"], run["done"]) for run in runs] == [("succeeded", done) for done in (2, 0, 2)]
    datasets = await mill.pool.fetch("SELECT name FROM datasets ORDER BY name")
    assert [name for (name,) in datasets] == ["a.txt", "b/c.txt", "d.txt"]


async def test_the_guard_is_asked(remote):
    guard = Guard([], [])
    source = remote.adapter.open(remote.adapter.settings(**remote.settings), guard)
    for attempt in (guard.check(source.reach()), listing(source)):
        with pytest.raises(SetupError, match="TIDEMILL_ALLOW_NETWORKS"):
            await attempt
    await guard.close()


async def test_a_server_that_is_down_is_named(remote):
    port = free_port()
    down = {"port": port, "url": f"http://127.0.0.1:{port}", "endpoint": f"http://127.0.0.1:{port}"}
    with pytest.raises(TidemillError, match=rf"connect.* to 127\.0\.0\.1:{port}") as failure:
        await listing(remote.source(**{name: down[name] for name in down.keys() & remote.settings}))
    assert not isinstance(failure.value, SetupError)


@written_in_place
async def test_the_path_may_be_one_file_and_must_exist(remote, scratch):
    remote.put("a.txt")
    source = remote.source(path=remote.settings["path"].rstrip("/") + "/a.txt")
    assert await fetched(source, (await listing(source))["a.txt"], scratch) == b"text"
    with pytest.raises(SetupError, match=r"/nowhere .* no such file or folder"):
        await listing(remote.source(path=remote.settings["path"] + "/nowhere"))


@written_in_place
async def test_a_file_that_keeps_growing_is_not_settled(remote):
    async def grow():
        for size in range(2, 1000):
            await asyncio.sleep(0.02)
            remote.put("growing.txt", b"x" * size, modified=None)

    for name in ("growing.txt", "young.txt"):
        remote.put(name, modified=None)
    growing = asyncio.create_task(grow())
    entries = await listing(remote.source())
    growing.cancel()
    assert {name: entry.settled for name, entry in entries.items()} == {
        "growing.txt": False,
        "young.txt": True,
    }


@written_in_place
async def test_a_file_that_is_rewritten_after_the_listing_waits(remote, scratch):
    remote.put("a.txt")
    source = remote.source(settle="PT1M")
    entry = (await listing(source))["a.txt"]
    remote.put("a.txt", b"ha", modified=None)
    with pytest.raises(TidemillError, match="still being written"):
        await fetched(source, entry, scratch)


@written_in_place
@pytest.mark.parametrize("size", [10, 3 << 20])
async def test_a_file_that_changes_while_it_is_read_is_not_taken(remote, scratch, monkeypatch, size):
    async def write_and_change(spool, data, write=Spool.write):
        monkeypatch.setattr(Spool, "write", write)
        remote.put("a.txt", b"b" * size, LONG_AGO + 1)
        await write(spool, data)

    remote.put("a.txt", b"a" * (3 << 20))
    source = remote.source()
    entry = (await listing(source))["a.txt"]
    monkeypatch.setattr(Spool, "write", write_and_change)
    with pytest.raises(TidemillError, match="changed while it was read"):
        await fetched(source, entry, scratch)


# The other two servers run in this process, and share their downloading with `url`.
@pytest.mark.parametrize("remote", ["sftp"], indirect=True)
async def test_a_large_file_stays_out_of_memory(remote, scratch):
    remote.put("a.bin", content := random.Random(1).randbytes(40_000_001))
    source = remote.source()
    entry = (await listing(source))["a.bin"]
    tracemalloc.start()
    (file,) = await source.fetch(entry.locator, scratch)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 << 20
    assert file.content.read_bytes() == content
