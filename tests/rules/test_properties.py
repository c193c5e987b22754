"""The dense parts, against brute force."""

import json
import random
from collections import Counter, defaultdict
from functools import cache
from itertools import combinations

import pytest

from tidemill_common.rules import checker
from tidemill_common.rules.index import RuleIndex
from tidemill_common.rules.needs import Assignment
from tidemill_common.rules.rule import Rule
from tidemill_common.rules.spec import When
from tidemill_common.rules.subjects import Subject


@cache
def most_filled(members, free):
    """Tries each member, given as a bit for each need that it fits, in each place and in none."""
    if not members:
        return 0
    taken = [
        1 + most_filled(members[1:], (*free[:need], left - 1, *free[need + 1 :]))
        for need, left in enumerate(free)
        if left and members[0] >> need & 1
    ]
    return max([most_filled(members[1:], free), *taken])


def test_an_assignment_fills_as_many_places_as_any_could_and_knows_its_room():
    chance = random.Random(1)
    for _ in range(1500):
        wanted = tuple(chance.randint(1, 3) for _ in range(chance.randint(1, 4)))
        kinds = range(1, 1 << len(wanted))
        members = tuple(sorted(chance.choices(kinds, k=chance.randint(0, 8))))
        assignment, best = Assignment(Counter(members), wanted), most_filled(members, wanted)
        assert sum(assignment.filled) == best
        assert sum(assignment.given, Counter()) <= Counter(members)
        for need, given in enumerate(assignment.given):
            assert given.total() == assignment.filled[need] <= wanted[need]
            assert all(fits >> need & 1 and count > 0 for fits, count in given.items() if count)
        for fits in kinds:
            assert bool(assignment.room & fits) == (most_filled((fits, *members), wanted) > best)


def test_the_index_offers_each_rule_that_matches_once():
    chance, matched, offered = random.Random(2), 0, 0
    texts = ["a", "B", "ab", ".", "/", "é", "e\u0301", "İ", "Σ", "]", "[", "+", " ", "\\", "x" * 81]
    pieces = [*texts, "*", "*", "*", "?", "**/", "./", "[ab]", "[!a]", "[]a]", "{a,b*}", "{,.}", "{", "{[,a}"]
    folders = ["/", "/a", "/a/b", "/ab"]
    types = ["image/png", "text/x-a+b", "text/csv", "image/*", "*/[cx]*", "text/???", "*"]
    values = ["a", "A", "é" * 99, "", "*", 0, -0.0, 7, 7.0, True, None, [], ["a", 7], [["a"]], {"g": 7}, {}]

    def some(choices):
        return "".join(chance.choices(choices, k=chance.randint(1, 4)))

    def metadata():
        return {
            field: chance.choice(values) for field in chance.sample(["f", "g", "f.g"], chance.randint(0, 2))
        }

    def filters():
        globs = [some(pieces).replace("..", "a").lstrip("/ ") or "a" for _ in range(chance.randint(1, 2))]
        every = {"name": globs, "type": chance.sample(types, 2), "metadata": metadata()}
        return {field: value for field, value in every.items() if chance.random() < 0.4}

    def rule():
        kind = chance.choice(["file", "file", "dataset", "metadata"])
        need = {name: filters() | chance.choice([{}, {}, {"on": "file"}]) for name in "ab"}
        written = {"event": f"{kind}.{chance.choice(['added', 'removed'])}", "folder": chance.choice(folders)}
        return When.model_validate(written | filters() | chance.choice([{}, {"need": need}]))

    for size in (3, 30, 300):
        index = RuleIndex(Rule(rule(), job_id, hears_after=0) for job_id in range(size))
        for _ in range(600):
            kind, named = chance.choice(["file", "dataset", "metadata"]), {"id": 1, "name": some(texts)}
            file = None if kind == "dataset" else named | {"media_type": chance.choice(types[:3])}
            about = (metadata(), (), chance.sample(types[:3], chance.randint(0, 2)), metadata())
            subject = Subject(kind, 1, chance.random() < 0.5, 1, chance.choice(folders), named, file, *about)
            candidates = index.candidates(subject, 1)
            matching = {each for each in index.rules.values() if each.place(subject)}
            assert matching <= set(candidates), (subject, [each.when for each in matching - set(candidates)])
            assert len(set(candidates)) == len(candidates)
            matched, offered = matched + len(matching), offered + len(candidates)
    assert 1000 < matched <= offered < 4 * matched


@pytest.mark.parametrize(
    "written",
    [
        '{"name": "cam#_*", "need": {"a": {"name": "*_left.png"}, "b": {"name": "*_right.png"}}}',
        '{"need": {"a": {"name": "cam#_*_left.png"}, "b": {"name": "cam#_*_right.png"}}}',
        '{"name": "*.png", "metadata": {"kind": "shot", "camera": {"number": #}}}',
        '{"name": "*.png", "type": "image/x-#-raw"}',
    ],
)
def test_the_index_tells_rules_apart_by_whatever_differs(written):
    whens = [When(event="file.added", **json.loads(written.replace("#", f"{n}"))) for n in range(100)]
    index = RuleIndex(Rule(when, job_id, hears_after=0) for job_id, when in enumerate(whens))
    file = {"name": "cam7_x_left.png", "media_type": "image/x-7-raw"}
    subject = Subject("file", 1, False, 1, "/", None, file, {"kind": "shot", "camera": {"number": 7}}, ())
    assert [rule.job_id for rule in index.candidates(subject, 1)] == [7]


class Scene:
    """Files come, go and change at random, while two rulecheckers take batches of any size.

    A file's name has the letters of the needs that it fits, a time and a serial number.
    """

    def __init__(self, rules, monkeypatch, seed):
        self.rules, self.monkeypatch, self.chance = rules, monkeypatch, random.Random(seed)
        self.checkers = [checker.Checker(rules.api.backend) for _ in range(2)]
        # By file id: its dataset and name while it is there, and the steps at which it came and went.
        self.there, self.came, self.went = {}, {}, {}
        self.step = 0

    def play(self, steps):
        chance, client = self.chance, self.rules.client
        for _ in range(steps):
            self.step += 1
            letters = "".join(chance.sample("abcd", chance.choice([1, 1, 1, 2, 3])))
            dataset, name = (
                chance.choice("xy"),
                f"{letters}_20270104_0000{chance.randrange(30):02}_n{self.step}",
            )
            old = chance.choice(list(self.there)[-12:]) if self.there else None
            [act] = chance.choices(["add", "delete", "replace", "move"], [10, 4, 1, 2]) if old else ["add"]
            if act == "move":
                client.move_file(old, dataset=self.rules.dataset(dataset), name=name)
                self.there[old] = dataset, name
            if act == "delete":
                client.delete_file(old)
            if act in ("delete", "replace"):
                (dataset, name), self.went[old] = self.there.pop(old), self.step
            if act in ("add", "replace"):
                new = self.rules.upload(name, "", dataset)
                self.there[new], self.came[new] = (dataset, name), self.step
            if chance.random() < 0.4:
                self.monkeypatch.setattr(checker, "BATCH", chance.choice([1, 2, 5, 50, 500]))
                one = chance.choice(self.checkers)
                self.rules.api.portal.call(chance.choice([one.take_events, one.take_events, one.keep_time]))
        self.monkeypatch.setattr(checker, "BATCH", 2000)
        if chance.random() < 0.5:
            self.rules.check()

    def check(self, job, wanted, within):
        """Returns how many groups have fired."""
        fired = [
            json.loads(inputs)
            for (inputs,) in self.rules.api.sql("SELECT inputs FROM items WHERE job_id = $1", int(job))
        ]
        used = [str(each["file_id"]) for inputs in fired for each in inputs]
        assert len(used) == len(set(used)), "a member fired twice"
        for inputs in fired:
            assert Counter(each["need"] for each in inputs) == wanted
            assert all(each["need"] in each["name"] for each in inputs)
            assert len({each["dataset_id"] for each in inputs}) == 1
            assert spread([each["name"] for each in inputs]) <= (within or 60)
            ids = [str(each["file_id"]) for each in inputs]
            last_came = max(map(self.came.get, ids))
            assert all(self.went.get(each, last_came + 1) > last_came for each in ids), "one had gone"

        groups = defaultdict(list)
        for group_id, state, subject in self.rules.api.sql(
            """SELECT g.id, state, subject FROM groups g LEFT JOIN members ON group_id = g.id
               WHERE g.job_id = $1 AND status = 'waiting'""",
            int(job),
        ):
            groups[group_id, sum(json.loads(state)["counts"].values())].append(subject.removeprefix("file "))
        assert all(count == len(members) for (_, count), members in groups.items())
        left = {each for each, (_, name) in self.there.items() if set(name) & set(wanted)} - set(used)
        assert {each for members in groups.values() for each in members} == left, "a member was lost"

        places = sum(wanted.values())
        for dataset in "xy":
            names = [self.there[each][1] for each in left if self.there[each][0] == dataset]
            pools = (
                [each for each in combinations(names, places) if spread(each) <= within]
                if within
                else [names]
            )
            for pool in pools:
                fits = sorted(
                    sum(1 << bit for bit, need in enumerate(wanted) if need in name) for name in pool
                )
                assert most_filled(tuple(fits), tuple(wanted.values())) < places, (wanted, "unfired", pool)
        return len(fired)


def spread(names):
    seconds = [int(name.split("_")[2]) for name in names]
    return max(seconds) - min(seconds)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_no_complete_set_is_left_and_no_member_fires_twice_or_is_lost(rules, monkeypatch, seed):
    scene, jobs = Scene(rules, monkeypatch, seed), {}
    for number in range(10):
        needs = scene.chance.sample("abcd", scene.chance.randint(2, 4))
        wanted, within = {need: scene.chance.choice([1, 1, 2, 3]) for need in needs}, None
        if number < 2:
            wanted, within = dict.fromkeys(needs[:2], 1), 2 + number
        need = {name: {"name": f"*{name}*", "count": count} for name, count in wanted.items()}
        more = {"within": f"PT{within}S"} if within else {}
        jobs[rules.job(f"{number}", {"pipeline": None}, need=need, **more)] = wanted, within
    for _ in range(15):
        paused = scene.chance.sample(list(jobs), 3)
        for job in paused:
            rules.client.pause_job(job)
        scene.play(12)
        for job in paused:
            rules.client.resume_job(job)
        rules.check()
        fired = [scene.check(job, *rule) for job, rule in jobs.items()]
    assert min(fired) >= 3
