"""Items going through whole pipelines."""

import os

import orjson
import pytest

from tests.support.mill import chain, open_mill, texts, using
from tests.support.waiting import eventually


async def test_each_node_gets_the_result_before_it_and_only_the_writer_stores(mill, calls):
    async with mill.working():
        run = await mill.run(await mill.job(texts("x", "y"), chain("step", "child-step")))
    assert (run["status"], run["done"], run["error"]) == ("succeeded", 2, None)
    assert run["started_at"] <= run["finished_at"]
    results = await mill.results("b")
    assert results["x"]["saw"]["a"]["saw"] == {"x.txt": "x"}
    assert results["x"]["saw"]["a"]["pid"] == os.getpid() != results["x"]["pid"]
    assert await mill.results("a") == {}
    assert sorted(calls()) == ["a x", "a y", "b x", "b y"]


async def test_a_job_with_no_pipeline_only_ingests(mill):
    async with mill.working():
        run = await mill.run(await mill.job(texts("x")))
    assert (run["status"], await mill.count("files")) == ("succeeded", 1)


async def test_an_item_with_several_inputs_gives_each_node_those_that_it_takes(mill):
    source = {"adapter": "texts", "items": {"set": {"b.txt": "B", "a.txt": "A", "c.png": "C"}}}
    nodes = {
        "all": {"engine": "step"},
        "text": {"engine": "text-step"},
        "save": {"engine": "output-writer", "after": ["all", "text"]},
    }
    async with mill.working():
        await mill.run(await mill.job(source, nodes))
    assert list((await mill.results("all"))["set"]["saw"]) == ["b.txt", "a.txt", "c.png"]
    assert (await mill.results("text"))["set"]["saw"] == {"b.txt": "B", "a.txt": "A"}


async def test_a_skipped_branch_counts_as_ended(mill):
    source = {"adapter": "texts", "items": {"words": {"a.txt": "A"}, "picture": {"b.png": "B"}}}
    nodes = {
        "text": {"engine": "text-step"},
        "image": {"engine": "image-step"},
        "later": {"engine": "step", "after": ["image"]},
        "join": {"engine": "step", "after": ["text", "later"]},
        "save": {"engine": "output-writer", "after": ["join"]},
    }
    async with mill.working():
        run = await mill.run(await mill.job(source, nodes))
    assert run["status"] == "succeeded"
    joined = await mill.results("join")
    assert {name: list(result["saw"]) for name, result in joined.items()} == {
        "words": ["text"],
        "picture": ["later"],
    }


@pytest.mark.parametrize("repeat", [1, 100_000], ids=["in rows", "in the store"])
async def test_chunk_results_merge_on_the_items_timeline(mill, repeat):
    source = {"adapter": "texts", "items": {"talk": {"talk.txt": "a b c"}}}
    async with mill.working():
        await mill.run(await mill.job(source, chain(using("cut-words", repeat=repeat), "hear")))
    size = min(repeat, 20)
    assert (await mill.results("b"))["talk"] == {
        "language": "en",
        "duration": 30,
        "segments": [
            {"start": 1, "end": 2.5, "text": "a" * size},
            {"start": 11, "end": 12.5, "text": "b" * size},
            {"start": 21, "end": 22.5, "text": "c" * size},
        ],
    }


@pytest.mark.parametrize("count", [0, 1, 1500])
async def test_fan_out_and_in_keeps_every_chunk_in_order(mill, count):
    async with mill.working():
        await mill.run(
            await mill.job(texts("x"), chain(using("cut-numbers", count=count), "double", "double", "step"))
        )
    chunks = (await mill.results("d"))["x"]["saw"]["c"]["chunks"]
    assert [chunk["data"]["number"] for chunk in chunks] == [4 * number for number in range(count)]


async def test_chunks_flow_on_in_mid_cut_but_the_join_waits_for_the_seal(mill, calls, gate):
    source = {"adapter": "texts", "items": {"talk": {"talk.txt": "a b c d"}}}
    async with mill.working():
        run_id = await mill.start(
            await mill.job(source, chain(using("cut-words", at=2, gate=str(gate)), "hear"))
        )

        async def two_heard():
            return [task["status"] for task in await mill.tasks("b")] == ["done", "done"]

        await eventually(two_heard)
        assert await mill.tasks("save") == []
        gate.touch()
        await mill.ended(run_id)
    assert len((await mill.results("b"))["talk"]["segments"]) == 4


async def test_a_chunker_that_dies_in_mid_cut_emits_nothing_twice(mill, calls):
    source = {"adapter": "texts", "items": {"talk": {"talk.txt": "a b c d"}}}
    async with mill.working():
        run = await mill.run(
            await mill.job(source, chain(using("cut-words", at=2, do="crash", times=1), "hear"))
        )
    assert run["status"] == "succeeded"
    assert (len(calls("a")), len(calls("b"))) == (2, 4)
    assert [segment["text"] for segment in (await mill.results("b"))["talk"]["segments"]] == list("abcd")


async def test_children_stay_warm(mill):
    async with mill.working():
        await mill.run(await mill.job(texts(*"abcdefghij"), chain("child-step")))
    assert len({result["pid"] for result in (await mill.results("a")).values()}) <= 2


async def test_a_changed_item_is_a_new_version_in_the_same_dataset(mill, calls):
    def source(text):
        return {"adapter": "texts", "items": {"x": {"x.txt": text}, "y": {"y.txt": "same"}}}

    async with mill.working():
        runs = [await mill.run(await mill.job(source(text), chain("step"))) for text in ("old", "old", "new")]
    assert [run["done"] for run in runs] == [2, 0, 1]
    assert (await mill.count("datasets"), await mill.count("files")) == (2, 3)
    assert (await mill.results("a"))["x"]["saw"] == {"x.txt": "new"}


async def test_a_run_keeps_the_pipeline_version_that_it_began_with(mill, calls, gate):
    async with mill.working():
        run_id = await mill.start(await mill.job(texts("x"), chain(using("step", gate=str(gate)), "step")))
        await eventually(calls)
        await mill.job(texts("x"), chain("child-step"))
        gate.touch()
        await mill.ended(run_id)
    assert list(await mill.results("b")) == ["x"]


async def test_owners_events_and_provenance_are_stored(mill):
    async with mill.working():
        run = await mill.run(
            await mill.job(texts("x", metadata={"x": "hi"}), chain(using("cached-step", size=2)))
        )
    events = await mill.pool.fetch("SELECT * FROM events WHERE type <> 'folder.added' ORDER BY id")
    kinds = ["dataset.added", "file.added", "metadata.added", "result.added", "run.succeeded"]
    assert [event["type"] for event in events] == kinds
    assert {(event["owner_id"], event["run_id"]) for event in events} == {(run["owner_id"], run["id"])}
    added = orjson.loads(events[1]["data"])
    assert (added["dataset"]["folder"], added["file"]["name"]) == ("/job", "x.txt")
    assert added["file"]["id"] == await mill.pool.fetchval("SELECT id FROM files")
    assert await mill.pool.fetchval("SELECT owner_id FROM datasets") == run["owner_id"]

    await mill.pool.execute("DELETE FROM tasks")
    provenance = orjson.loads(await mill.pool.fetchval("SELECT provenance FROM results"))
    assert provenance == {
        "engine": "cached-step",
        "engine_version": "1",
        "model": {"name": "test-model", "digest": "one"},
        "options": {"size": 2},
        "after": ["ingest"],
        "files": [{key: added["file"][key] for key in ("name", "media_type", "size", "digest")}],
        "job_id": str(run["job_id"]),
        "run_id": str(run["id"]),
        "pipeline_version_id": str(run["pipeline_version_id"]),
    }


async def test_the_cache_spares_equal_work_and_no_other(mill, calls, monkeypatch):
    async def computes(name, file="x.txt", text="x", engine="cached-step", metadata=None, **options):
        before = len(calls())
        source = {"adapter": "texts", "items": {"x": {file: text}}, "metadata": metadata or {}}
        async with mill.working():
            run = await mill.run(await mill.job(source, chain(using(engine, **options)), name))
        assert run["done"] == 1
        return len(calls()) > before

    assert await computes("first")
    assert not await computes("same")
    assert await computes("bytes", text="y")
    assert await computes("name", file="y.txt")
    assert await computes("options", size=1)
    assert await computes("metadata", metadata={"x": "note"})
    assert await computes("not opted in", engine="step")
    assert await computes("still not", engine="step")
    monkeypatch.setenv("TEST_MODEL_DIGEST", "two")
    assert await computes("model")


async def test_a_cached_chunk_gets_the_times_of_its_new_place(mill, calls):
    async with mill.working():
        for name, text in {"one": "a b", "two": "b a"}.items():
            source = {"adapter": "texts", "items": {name: {"talk.txt": text}}}
            await mill.run(await mill.job(source, chain("cut-words", "hear"), name))
    assert calls("b") == ["one", "one"]
    assert [(each["start"], each["text"]) for each in (await mill.results("b"))["two"]["segments"]] == [
        (1, "b"),
        (11, "a"),
    ]


async def test_a_job_with_a_cluster_waits_for_that_clusters_workers(mill):
    async with mill.working():
        run_id = await mill.start(await mill.job(texts("x"), chain("step"), "far", cluster="gpu"))
        await mill.run(await mill.job(texts("y"), chain("step"), "near"))
        assert await mill.count("tasks WHERE queue = 'ingest@gpu' AND status = 'queued'") == 1
    async with mill.working(cluster="gpu"):
        assert (await mill.ended(run_id))["done"] == 1


@pytest.mark.parametrize("on_rabbitmq", [False, True], ids=["NOTIFY", "RabbitMQ"])
async def test_several_workers_share_one_run_and_do_each_task_once(database_url, calls, request, on_rabbitmq):
    settings = {"broker_url": request.getfixturevalue("broker_url")} if on_rabbitmq else {}
    nodes = {
        "left": {"engine": "step"},
        "right": {"engine": "one-at-a-time"},
        "join": {"engine": "step", "after": ["left", "right"]},
        "save": {"engine": "output-writer", "after": ["join", "left"]},
    }
    names = [f"item{number}" for number in range(300)]
    async with (
        open_mill(database_url, **settings) as one,
        open_mill(database_url, **settings) as two,
        open_mill(database_url, **settings) as three,
        one.working("ingest", "output-writer"),
        two.working("cognition"),
        three.working("cognition", "output-writer"),
    ):
        run = await one.run(await one.job(texts(*names), nodes))
        assert (run["status"], await one.count("results")) == ("succeeded", 600)
    assert sorted(calls()) == sorted(f"{node} {name}" for node in ("left", "right", "join") for name in names)
