"""One rulechecker: events per second, large groups, the time to an engine's start, and data that is already there."""

import random
import time
from collections import defaultdict
from statistics import median, quantiles

from benchmarks.report import row, spread, verdict
from benchmarks.rules_stack import Bench, bench
from benchmarks.stack import EACH_KIND, Servers

ROUNDS = 3
EVENTS = 20_000
OPEN_GROUPS = 1_000_000
LARGE_GROUP = 10_000
LONE_EVENTS = 300
UPLOADS = 100
FILES_THERE = 100_000
# Runs of one and the same code differ by about this much.
NOISE = 1.1

PAIR, TRIO = ({need: {} for need in needs} for needs in ("ab", "abc"))


def measure(on: Servers) -> bool:
    return all([measure_rates(on), measure_large_groups(on), measure_latency(on), measure_existing(on)])


def measure_rates(on: Servers) -> bool:
    print("One rulechecker, with all rules on one folder, events per second")
    few = _update_rates(on, 100, ROUNDS * EVENTS)
    met = verdict("each updates a group, 100 rules, at least 5,000", spread(few), median(few) >= 5000)
    many = _update_rates(on, 1000, OPEN_GROUPS)
    met &= verdict(
        f"the same, 1,000 rules, {OPEN_GROUPS:,} groups, at least 2,500", spread(many), median(many) >= 2500
    )
    row("every second one fires a run, 100 rules", spread(_firing_rates(on)))
    ratio = median(many) / median(few)
    return verdict("1,000 rules / 100 rules, at least 0.5", f"{ratio:.2f}", ratio >= 0.5) and met


def _keys(running: Bench, rules: int, need: dict[str, dict[str, int]], groups: int) -> list[str]:
    for number in range(rules):
        running.client.create_job(running.job(f"cam{number}", need))
    return [f"cam{number % rules}-{number}" for number in range(groups)]


def _update_rates(on: Servers, rules: int, groups: int) -> list[float]:
    """Each event is the second member of a stored group, chosen at random."""
    with bench(on) as running:
        keys = _keys(running, rules, TRIO, groups)
        opening = running.seconds_to_check([f"{key}_a.dat" for key in keys])
        row(f"each opens a group, {rules:,} rules, up to {groups:,} groups", f"{groups / opening:,.0f}")
        names = [f"{key}_b.dat" for key in random.Random(1).sample(keys, ROUNDS * EVENTS)]
        rates = [EVENTS / running.seconds_to_check(names[start::ROUNDS]) for start in range(ROUNDS)]
        found = running.groups()
        assert (found.pop(("waiting", 2)), found.pop(("waiting", 1), 0), found) == (
            len(names),
            groups - len(names),
            {},
        )
    return rates


def _firing_rates(on: Servers) -> list[float]:
    """Each run is stored with its dataset, item and first task. No worker takes them."""
    with bench(on) as running:
        keys, rates = _keys(running, 100, PAIR, ROUNDS * EVENTS // 2), []
        for start in range(ROUNDS):
            names = [f"{key}_{need}.dat" for key in keys[start::ROUNDS] for need in PAIR]
            random.Random(start).shuffle(names)
            rates.append(EVENTS / running.seconds_to_check(names))
        assert running.groups() == {("fired", 2): len(keys)}
        assert running.value("SELECT count(DISTINCT run_id) FROM tasks WHERE status = 'queued'") == len(keys)
    return rates


def measure_large_groups(on: Servers) -> bool:
    print(f"A group of {LARGE_GROUP:,} beside groups of two, microseconds per event")
    with bench(on) as running:
        for name, need in [("whole", {"a": {"count": LARGE_GROUP}}), ("pairs", {"a": {"count": 2}})]:
            running.client.create_job(running.job(name, need))
        lives = defaultdict(list)
        for turn in range(ROUNDS):
            for name, size in [("whole", LARGE_GROUP), ("pairs", 2)]:
                names = [f"{name}-{turn}.{number // size}_a{number}.dat" for number in range(LARGE_GROUP)]
                lives[name].append(1e6 * running.seconds_to_check(names) / LARGE_GROUP)
        assert running.groups() == {("fired", LARGE_GROUP): ROUNDS, ("fired", 2): ROUNDS * LARGE_GROUP // 2}
        row("from first member to run: the large group", spread(lives["whole"]))
        row("from first member to run: groups of two", spread(lives["pairs"]))
        large, small = _lone_events(running)
    row(f"one event at a time: a member after the {LARGE_GROUP:,}th", f"{large:,.0f}")
    row("one event at a time: a group's second member", f"{small:,.0f}")
    ratios = [median(lives["whole"]) / median(lives["pairs"]), large / small]
    shown = " and ".join(f"{ratio:.2f}" for ratio in ratios)
    return verdict(f"large / small, each at most {NOISE}", shown, max(ratios) <= NOISE)


def _lone_events(running: Bench) -> list[float]:
    """No batch shares the cost of reading and writing the group. From the upload's answer to the commit."""
    job_id = int(running.client.create_job(running.job("lone", {"a": {"count": 2 * LARGE_GROUP}}))["id"])
    running.add(f"lone-large_a{number}.dat" for number in range(LARGE_GROUP))
    running.add(f"lone-{number}_a.dat" for number in range(LONE_EVENTS))
    running.catch_up()
    sides: list[list[float]] = [[], []]
    for number in range(LONE_EVENTS):
        for side, key in zip(sides, ("large", number), strict=True):
            file = running.client.upload(running.datasets[0], b"reading", f"lone-{key}_a-{number}.dat")
            began, joined = (
                time.perf_counter(),
                "SELECT count(*) FROM members WHERE subject = %s AND job_id = %s",
            )
            while not running.value(joined, f"file {file['id']}", job_id):
                time.sleep(0.0001)
            side.append(1e6 * (time.perf_counter() - began))
            time.sleep(0.01)
    found = running.groups()
    assert (found["waiting", LARGE_GROUP + LONE_EVENTS], found["waiting", 2]) == (1, LONE_EVENTS)
    return [median(side) for side in sides]


def measure_latency(on: Servers) -> bool:
    print(f"From the last upload's answer to the engine's start, {UPLOADS} pairs, among 100 rules")
    with bench(on, EACH_KIND) as running:
        _keys(running, 98, PAIR, 0)
        return all([_latency(running, "clock"), _latency(running, "async-clock")])


def _latency(running: Bench, engine: str) -> bool:
    client, answered = running.client, {}
    job_id = client.create_job(running.job(engine, PAIR, engine))["id"]
    for number in range(UPLOADS):
        for need in PAIR:
            time.sleep(0.1)
            client.upload(running.datasets[0], f"{number}{need}".encode(), f"{engine}-{number}_{need}.dat")
        answered[f"/field/{engine}-{number}"] = time.time()
    running.catch_up()
    assert [client.wait(run["id"])["status"] for run in client.runs(job=job_id)] == ["succeeded"] * UPLOADS
    results = [result["content"] for result in client.iter_results(job=job_id)]
    waits = [1000 * (each["started"] - answered.pop(each["key"])) for each in results if each["inputs"] == 2]
    assert not answered
    kind = "an `async def`" if engine.startswith("async") else "a `def`"
    figure = f"{median(waits):.1f} ms (p90 {quantiles(waits, n=10)[8]:.1f})"
    return verdict(f"{kind} engine, p50, under 30 ms", figure, median(waits) < 30)


def measure_existing(on: Servers) -> bool:
    """It has no target, but a dry run must get through them."""
    print(f"A rule for pairs meets {FILES_THERE:,} files that are there already, seconds")
    with bench(on, [["--kind", "ingest"]]) as running:
        pairs = FILES_THERE // 2
        running.add(f"old-{number}_{need}.dat" for number in range(pairs) for need in PAIR)
        running.catch_up()
        document, began = running.job("old", PAIR, engine=None), time.perf_counter()
        tried = running.client.dry_run(document)
        met = verdict("a dry run, to the end", f"{time.perf_counter() - began:.1f}", tried["whole"])
        assert tried["fires"] == pairs or not met
        job_id = running.client.create_job(document)["id"]
        for label, done in [(f"applying it: {pairs:,} items, no pipeline", pairs), ("applying it again", 0)]:
            began = time.perf_counter()
            run = running.client.run_job(job_id, wait=True)
            row(label, f"{time.perf_counter() - began:.1f}")
            assert (run["status"], run["counts"]["done"]) == ("succeeded", done), run
        assert running.groups() == {("fired", 2): pairs}
    return met
