import asyncio
import os
import random
import shutil
import tracemalloc
from datetime import UTC, datetime

import orjson
import pytest
from pydantic import ValidationError

from tests.ingest.listing import listing, write
from tests.support.web import wav
from tidemill import BadInput, SetupError, TidemillError
from tidemill_common.patterns import Glob
from tidemill_workers.ingest.adapters.folder import folder


@pytest.fixture
def root(tmp_path):
    (tmp_path / "allowed/in").mkdir(parents=True)
    return tmp_path / "allowed/in"


@pytest.fixture
def source(open_source, root):
    return open_source(folder, path=str(root), settle="PT0S")


def put(path, content=b"text"):
    return write(path, content, modified=None)


async def test_files_are_listed_and_fetched_at_any_depth(source, root, scratch):
    os.utime(put(root / "a/b/Talk.WAV", wav("x")), (0, 10**9))
    entry = (await listing(source))["a/b/Talk.WAV"]
    assert (entry.key, entry.size, entry.name_is_path) == ("a/b/Talk.WAV", len(wav("x")), True)
    assert entry.date == datetime.fromtimestamp(10**9, UTC)
    (file,) = await source.fetch(entry.locator, scratch)
    assert (file.name, file.media_type, file.content) == ("Talk.WAV", "audio/wav", wav("x"))


async def test_the_version_follows_size_and_time_alone(source, root):
    versions = []
    for content, modified in [(b"a", 1), (b"a", 1), (b"b", 2), (b"bb", 2)]:
        os.utime(put(root / "a.txt", content), ns=(0, modified * 10**6))
        versions.append((await listing(source))["a.txt"].version)
    assert [versions.index(version) for version in versions] == [0, 0, 2, 3]


async def test_the_path_may_be_one_file(open_source, root, scratch):
    source = open_source(folder, path=str(put(root / "one.txt")), settle="PT0S")
    (file,) = await source.fetch((await listing(source))["one.txt"].locator, scratch)
    assert (file.name, file.content) == ("one.txt", b"text")


async def test_hidden_unfinished_and_special_files_are_left_out(source, root):
    for name in ("a.txt", ".a.txt", ".git/b", "a.mp3.part", "a.CRDOWNLOAD", "a~", "~$a.docx", "Thumbs.db"):
        put(root / name)
    os.mkfifo(root / "pipe")
    (root / "to-pipe").symlink_to("pipe")
    assert list(await listing(source)) == ["a.txt"]


@pytest.mark.parametrize(
    ("pattern", "matching", "others"),
    [
        ("*.mp3", ["a.mp3", "x/y/A.MP3"], ["a.mp3.txt", "a.mp3/b"]),
        ("**/*.mp3", ["a.mp3", "x/y/a.mp3"], ["a.wav"]),
        ("./2026/*.wav", ["2026/a.wav"], ["2026/x/a.wav", "x/2026/a.wav"]),
        ("2026/", ["2026/x/a.wav"], ["2027/a.wav"]),
        ("*.{mp3, wav}", ["a.mp3", "x/a.wav"], ["a.ogg"]),
        ("café-[0-9]?", ["Cafe\u0301-12"], ["café-a2"]),
        ("**/" * 50 + "*a" * 50 + "b", [], ["a/" * 100 + "a" * 200]),
    ],
)
def test_patterns(pattern, matching, others):
    assert list(filter(Glob(pattern).matches, matching + others)) == matching


async def test_the_pattern_chooses_files(open_source, root):
    put(root / "x/a.TXT"), put(root / "b.csv")
    assert list(await listing(open_source(folder, path=str(root), pattern="*.txt", settle=0))) == ["x/a.TXT"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"settle": "soon"}, "such as PT30S"),
        ({"settle": "-PT1S"}, "such as PT30S"),
        ({"pattern": "/data/*.mp3"}, "relative to the folder"),
        ({"pattern": "{a,b}" * 40}, "alternatives"),
        ({"glob": "*"}, "not permitted"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValidationError, match=message):
        folder.settings(path="/data", **settings)


async def test_links_are_followed_only_inside_the_allowed_paths(source, root, tmp_path, scratch):
    put(root / "real/a.txt"), put(root.parent / "beside/b.txt"), put(tmp_path / "outside/secret.txt")
    links = {
        "alias": "real",
        "real/up": "../..",
        "real/loop": "..",
        "self": "self",
        "dangling": "nothing",
        "near": "../beside",
        "out": tmp_path / "outside",
        "out.txt": tmp_path / "outside/secret.txt",
        "same.txt": "real/a.txt",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    entries = await listing(source)
    assert sorted(entries) == ["near/b.txt", "real/a.txt", "same.txt"]
    for entry in entries.values():
        assert (await source.fetch(entry.locator, scratch))[0].content == b"text"


@pytest.mark.parametrize("swapped", ["x", "x/a.txt"])
async def test_a_link_put_in_after_the_listing_is_refused(source, root, tmp_path, scratch, swapped):
    put(root / "x/a.txt"), put(tmp_path / "outside/x/a.txt")
    entry = (await listing(source))["x/a.txt"]
    (root / swapped).rename(root / "old")
    (root / swapped).symlink_to(tmp_path / "outside" / swapped)
    with pytest.raises(SetupError, match="TIDEMILL_ALLOW_PATHS"):
        await source.fetch(entry.locator, scratch)


async def test_undecodable_names_stay_distinct_and_storable(source, root, scratch):
    for byte in (b"\xe9", b"\xe8"):
        put(root / os.fsdecode(b"caf" + byte + b".txt"), byte)
    entry = (await listing(source))["caf\\xe9.txt"]
    (file,) = await source.fetch(orjson.loads(orjson.dumps(entry))["locator"], scratch)
    assert (file.name, file.content) == ("caf\\xe9.txt", b"\xe9")


async def test_a_missing_or_forbidden_folder_is_named(open_source, root, tmp_path):
    with pytest.raises(SetupError, match="typo: No such file"):
        await listing(open_source(folder, path=str(root / "typo")))
    with pytest.raises(SetupError, match="TIDEMILL_ALLOW_PATHS"):
        await listing(open_source(folder, path=str(tmp_path)))


async def test_an_unreadable_subfolder_fails_the_listing_after_the_rest(source, root, monkeypatch):
    put(root / "closed/a.txt"), put(root / "b.txt")
    scandir = os.scandir

    def refusing(path):  # Root may read any folder, whatever its mode.
        if path.endswith("closed"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    entries = source.entries({}, refresh=False)
    assert (await anext(entries)).name == "b.txt"
    with pytest.raises(SetupError, match="closed: Permission denied"):
        await anext(entries)


async def test_a_new_file_is_waited_for_and_a_growing_one_is_left(open_source, root):
    put(root / "new.txt")
    source = open_source(folder, path=str(root), settle="PT0.5S")
    os.utime(put(root / "growing.txt"), (0, 0))
    task = asyncio.create_task(listing(source))
    while not task.done():
        with (root / "growing.txt").open("ab") as file:
            file.write(b"more")
        os.utime(root / "growing.txt", (0, 0))
        await asyncio.wait([task], timeout=0.02)
    assert {name: entry.settled for name, entry in task.result().items()} == {
        "growing.txt": False,
        "new.txt": True,
    }
    assert [entry.settled for entry in (await listing(source)).values()] == [True, True]


async def test_a_long_settle_is_not_waited_out(open_source, root):
    os.utime(put(root / "a.txt"), (0, 0))
    assert not (await listing(open_source(folder, path=str(root), settle="PT1H")))["a.txt"].settled


async def test_a_file_that_changes_after_the_listing_is_not_taken_half_written(
    source, open_source, root, scratch, monkeypatch
):
    path = put(root / "a.bin", bytes(10**6))
    entry = (await listing(source))["a.bin"]
    copy = shutil.copyfileobj
    monkeypatch.setattr(shutil, "copyfileobj", lambda *args: (copy(*args), put(path, b"rewritten")))
    with pytest.raises(TidemillError, match="changed while it was read"):
        await source.fetch(entry.locator, scratch)
    with pytest.raises(TidemillError, match="still being written"):
        await open_source(folder, path=str(root), settle="PT1H").fetch(entry.locator, scratch)


@pytest.mark.parametrize(("content", "cause"), [(b"", "is empty"), (b"<html>Oops", "a web page")])
async def test_a_bad_file_fails_its_item(source, root, scratch, content, cause):
    put(root / "a.mp3", content)
    with pytest.raises(BadInput, match=cause):
        await source.fetch((await listing(source))["a.mp3"].locator, scratch)


async def test_a_large_file_is_copied_in_flat_memory(source, root, scratch):
    path = put(root / "a.wav", wav("x") * 3000)
    entry = (await listing(source))["a.wav"]
    tracemalloc.start()
    try:
        (file,) = await source.fetch(entry.locator, scratch)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert file.content.parent == scratch()
    assert file.content.read_bytes() == path.read_bytes()
    assert peak < entry.size / 5


async def test_a_poll_lists_little_and_misses_no_change(source, root):
    chance, state = random.Random(1), {}
    paths = [write(root / f"{number % 3}/{number}.txt") for number in range(400)]
    seen = {(name, entry.version) for name, entry in (await listing(source, state)).items()}
    for step in range(40):
        assert await listing(source, state) == {}
        path = paths.pop(chance.randrange(len(paths)))
        if (change := step % 4) == 0:
            write(path, b"txet", modified=step + 1)
        elif change == 1:
            write(path, b"longer")
        elif change == 2:
            path.rename(root / f"moved-{step}.txt")
        else:
            path.unlink()
        polled = await listing(source, state)
        assert len(polled) < 20
        seen |= {(name, entry.version) for name, entry in polled.items()}
        assert {(name, entry.version) for name, entry in (await listing(source)).items()} <= seen
    assert len([entry async for entry in source.entries(state, refresh=True)]) == 390


async def test_a_file_that_had_not_settled_is_listed_again(open_source, source, root):
    state = {}
    put(root / "a.txt")
    assert not (await listing(open_source(folder, path=str(root), settle="PT1H"), state))["a.txt"].settled
    assert (await listing(source, state))["a.txt"].settled
