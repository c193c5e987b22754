"""The examples in examples/rules, as their README runs them, and the first also while processes are killed."""

import asyncio
import io
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import wave
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import aio_pika
import numpy as np
import psycopg
import pytest
from PIL import Image

from tests.support.processes import free_port, started, tidemill, wait_until_ready
from tests.support.waiting import wait_until
from tests.system import test_services
from tidemill import Client

serve, api_client = test_services.serve, test_services.api_client

EXAMPLES = Path(__file__).parents[2] / "examples/rules"
# By the start of a group's key: its job, its engine, and how its files' names end.
KINDS = {
    "scene": ("image-pairs", "combine-images", ["left.png", "right.png"]),
    "song": ("music-mixes", "mix-samples", ["sample_bass.wav", "sample_lead.wav"]),
    "talk": ("whole-recordings", "join-recordings", ["part1.wav", "part2.wav"]),
}
GROUPS = {
    f"{kind}{number:02}": (job, engine, [f"{kind}{number:02}_{end}" for end in ends])
    for kind, (job, engine, ends) in KINDS.items()
    for number in range(1, 16)
}


@pytest.fixture
def example(tmp_path, monkeypatch):
    """Works in a copy of the example's folder, and gives the files that its script made, by name."""
    folder = shutil.copytree(EXAMPLES, tmp_path / "rules", ignore=shutil.ignore_patterns("files", "results"))
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TIDEMILL_PLUGINS", str(folder / "engines.py"))
    subprocess.run([sys.executable, "make_files.py"], check=True)
    return {path.name: path for path in sorted(folder.glob("files/*/*/*"))}


def pixels(file):
    return np.asarray(Image.open(file).convert("RGB"))


def samples(file):
    with wave.open(file if isinstance(file, io.BytesIO) else str(file)) as sound:
        assert (sound.getnchannels(), sound.getframerate()) == (1, 8000)
        return np.frombuffer(sound.readframes(sound.getnframes()), "<i2").astype(int)


def made(client, job, **which):
    """The one file of each dataset in the job's folder, by the dataset's name."""
    datasets = {each["id"]: each["name"] for each in client.datasets(folder=f"/{job}")}
    files = client.find_files(folder=f"/{job}", **which)
    assert sorted(file["dataset_id"] for file in files) == sorted(datasets)
    return {datasets[file["dataset_id"]]: io.BytesIO(client.file_content(file["id"])) for file in files}


def check_media(client, example):
    outputs = {key: file for job, *_ in KINDS.values() for key, file in made(client, job, older=True).items()}
    assert outputs.keys() == GROUPS.keys()
    for key, (job, _, names) in GROUPS.items():
        if job == "image-pairs":
            assert np.array_equal(pixels(outputs[key]), np.hstack([pixels(example[name]) for name in names]))
            continue
        one, other = (samples(example[name]) for name in names)
        if job == "whole-recordings":
            assert np.array_equal(samples(outputs[key]), [*one, *other])
        else:
            length = max(len(one), len(other))
            both = np.pad(one, (0, length - len(one))) + np.pad(other, (0, length - len(other)))
            assert np.abs(2 * samples(outputs[key]) - both).max() <= 1


async def repeat_hints(broker_url):
    async with await aio_pika.connect(broker_url) as connection:
        exchange = (await connection.channel()).default_exchange
        for queue in ["output-writer", *(f"cognition.{engine}" for _, engine, _ in KINDS.values())] * 10:
            await exchange.publish(aio_pika.Message(b""), queue, mandatory=False)


@pytest.fixture
def overheard(example, tmp_path, monkeypatch):
    monkeypatch.setenv("TIDEMILL_PLUGINS", str(Path(__file__).with_name("rules_plugin.py")))
    monkeypatch.setenv("TIDEMILL_LEASE_SECONDS", "2")
    monkeypatch.setenv("OVERHEARD", str(notes := tmp_path / "overheard"))
    notes.touch()
    return notes


def test_90_files_fire_45_runs_through_duplicates_and_killed_processes(
    example, overheard, serve, api_client, database_url, broker_url
):
    client, hold = api_client, overheard.with_suffix(".hold")
    serve("scheduler")
    checkers, workers = ([serve(service) for _ in range(2)] for service in ("rulechecker", "worker"))
    tidemill("apply", "media.yaml")
    paths = [path for path in example.values() if path.parents[1].name == "media"]
    random.Random(1).shuffle(paths)
    assert len(paths) == 90
    datasets = {
        name: client.create_dataset(name, "/field")["id"] for name in {path.parent.name for path in paths}
    }

    def sql(statement):
        with psycopg.connect(database_url) as connection:
            return connection.execute(statement).fetchall()

    def upload(some):
        """Eight at a time. Then every message about them comes again, and so does every event."""
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(lambda path: client.upload(datasets[path.parent.name], path), some))
        asyncio.run(repeat_hints(broker_url))
        sql(
            """WITH again AS (INSERT INTO events (type, owner_id, dataset_id, data)
                              SELECT type, owner_id, dataset_id, data FROM events
                              WHERE type = 'file.added' AND run_id IS NULL ORDER BY random())
               SELECT pg_notify('tidemill', 'events')"""
        )

    @contextmanager
    def caught_in_mid_turn():
        """At the block's end one rulechecker has inserted runs and not committed, and the other waits for it."""
        with psycopg.connect(database_url) as connection:
            connection.execute("LOCK event_runs")
            yield lambda: wait_until(
                lambda: (
                    sql("SELECT FROM pg_locks WHERE relation = 'event_runs'::regclass AND NOT granted")
                    and sql(
                        """SELECT FROM pg_stat_activity WHERE datname = current_database()
                           AND wait_event_type = 'Lock' OFFSET 1"""
                    )
                )
            )

    def kill(processes, count, service):
        for _ in range(count):
            os.killpg(processes.pop(0).pid, signal.SIGKILL)
        processes += [serve(service) for _ in range(count)]

    def heard():
        return [json.loads(line) for line in overheard.read_text().splitlines()]

    with caught_in_mid_turn() as caught:
        upload(paths[:35])
        caught()
        kill(checkers, 2, "rulechecker")
    hold.touch()
    upload(paths[35:55])
    wait_until(lambda: len(heard()) >= 3)
    kill(workers, 2, "worker")
    hold.unlink()
    with caught_in_mid_turn() as caught:
        upload(paths[55:70])
        caught()
    upload(paths[70:80])
    kill(checkers, 1, "rulechecker")
    upload(paths[80:])
    wait_until(
        lambda: (
            not sql(
                """SELECT FROM events WHERE position IS NULL
                   UNION ALL SELECT FROM runs WHERE finished_at IS NULL"""
            )
        )
    )

    runs = {run["id"]: run for run in client.runs()}
    assert [run["status"] for run in runs.values()] == ["succeeded"] * 45
    groups = [group for job in client.jobs() for group in client.groups(job["id"])]
    assert sorted((group["key"], runs.pop(group["run_id"])["job"], group["firings"]) for group in groups) == [
        (key, job, 1) for key, (job, *_) in GROUPS.items()
    ]
    assert len(heard()) > 45, "no engine was killed at work"
    for key, engine, names, named_by_event in heard():
        assert (engine, names) == GROUPS[key][1:]
        assert named_by_event in names
    assert len(client.results()) == 45
    check_media(client, example)
    events = client.events()
    assert [event["position"] for event in events] == list(range(1, len(events) + 1))
    assert sum(event["type"] == "group.fired" for event in events) == 45


def frames_by_day(example):
    """The readings come in the order of the shots, but the one after 00:49:59 was lost."""
    shots = [name for name in example if name.startswith("cam_") and name != "cam_20270104_004959.png"]
    readings = [name for name in example if name.startswith("probe_")]
    # The last shot of the 3rd has its reading on the 4th, whose midnight in Madrid is 1799017200.
    assert dict(zip(shots, readings, strict=True))["cam_20270103_235959.png"] > "probe_1799017200000"
    days = {"2027-01-03": [], "2027-01-04": []}
    for shot, reading in zip(shots, readings, strict=True):
        gauge = np.full((8, 64, 3), 255)
        gauge[:, : json.loads(example[reading].read_text())["celsius"]] = (255, 0, 0)
        days[f"2027-01-{shot[10:12]}"].append(np.vstack([pixels(example[shot]), gauge]))
    return days


def test_sensors_are_paired_across_midnight_and_each_day_is_stitched(example):
    port, days = free_port(), frames_by_day(example)
    assert [len(frames) for frames in days.values()] == [12, 11]
    with started("up", "--port", port):
        wait_until_ready(port)
        tidemill("apply", "sensors.yaml")
        tidemill("upload", "files/sensors/camera", "files/sensors/probe", "--folder", "/field")
        token = Path(os.environ["TIDEMILL_HOME"], "admin-token").read_text().strip()
        with Client(f"http://127.0.0.1:{port}", token) as client:
            wait_until(
                lambda: (
                    sorted(len(each["content"]["from"]) for each in client.iter_results(folder="/days"))
                    == [11, 12]
                )
            )
            for day, strip in made(client, "days").items():
                assert np.array_equal(pixels(strip), np.hstack(days.pop(day)))
            assert not days
            jobs = {job["name"]: job["id"] for job in client.jobs()}
            [lonely] = client.groups(jobs["frames"], status="waiting")
            assert (lonely["key"], lonely["missing"]) == ("2027-01-03T23:49:59Z", ["probe"])
            assert len(client.runs(job=jobs["frames"])) == 23


def test_both_examples_run_without_a_server(example):
    # One file of all the jobs, so that PostgreSQL starts once.
    texts = [Path(f"{name}.yaml").read_text() for name in ("ingest", "media", "sensors")]
    Path("all.yaml").write_text("---\n".join(texts))
    tidemill("run", "all.yaml", "--out", "results")

    def sources(pattern):
        return {
            path.parent.name: [Path(name).name for name in json.loads(path.read_text())["from"]]
            for path in Path("results").glob(pattern)
        }

    found = {key: names for job, *_ in KINDS.values() for key, names in sources(f"{job}/*/*.json").items()}
    assert found == {key: names for key, (*_, names) in GROUPS.items()}
    assert len(sources("frames/*/*.json")) == 23
    sides = [pixels(next(Path("files").rglob(f"scene01_{side}.png"))) for side in ("left", "right")]
    combined = Path("results/image-pairs/scene01/combine.files/combined.png")
    assert np.array_equal(pixels(combined), np.hstack(sides))
    assert {day: len(names) for day, names in sources("days/*/*.json").items()} == {
        "2027-01-03": 12,
        "2027-01-04": 11,
    }
