"""What a `when` may not say."""

import re

import pytest

from tidemill_common.errors import Invalid
from tidemill_common.rules.rule import Rule
from tidemill_common.rules.spec import When
from tidemill_common.validation import validate

PAIR = {"need": {"a": {}, "b": {}}}


def need(**fields):
    return {"need": {"a": fields}}


def when(fields):
    return validate(When, {"event": "file.added"} | fields)


@pytest.mark.parametrize(
    ("fields", "path", "fix"),
    [
        ({"event": "file.add"}, "event", "file.added"),
        ({"needs": {}}, "needs", "'need'"),
        ({"type": "png"}, "type", "image/png"),
        ({"type": []}, "type", "at least"),
        ({"name": []}, "name", "at least"),
        ({"name": ""}, "name", "empty"),
        ({"name": "/in/*.png"}, "name", "relative"),
        ({"name": "{a,b}" * 7}, "name", "100 alternatives"),
        ({"name": "*a" * 501}, "name", "1,?000"),
        ({"name": ["*.png"] * 101}, "name", "100"),
        ({"on": "file"}, "on", "for metadata events"),
        ({"key": "datset"} | PAIR, "key", "'dataset'"),
        ({"key": "metadata."} | PAIR, "key", "metadata.site"),
        ({"key": {"pattern": "(?=a)"}} | PAIR, "key", "RE2"),
        ({"key": {"pattern": "a", "day": "UTC"}} | PAIR, "key", "either"),
        ({"key": {"day": "Madrid"}} | PAIR, "key", "Europe/Madrid"),
        ({"key": ["folder"] * 17} | PAIR, "key", "16"),
        ({"time": {"from": "metadata.at"}} | PAIR, "time", "`within`"),
        (need(time={"from": "metadata.at"}), "need.a.time", "`within`"),
        ({"need": {}}, "need", "at least"),
        ({"need": {f"n{number}": {} for number in range(33)}}, "need", "32"),
        (need(count=0), "need.a.count", "1"),
        (need(count=True), "need.a.count", "number"),
        (need(count=1_000_001), "need.a.count", "1,?000,?000"),
        (need(count=2, at_least=2), "need.a.count", "exact"),
        (need(share=0.5), "need.a.share", "expected: 240"),
        (need(expected=10, share=98), "need.a.share", "98%"),
        (need(expected=10, share="98"), "need.a.share", "98%"),
        (need(expected=10, share="most%"), "need.a.share", "98%"),
        (need(expected="count"), "need.a.expected", "metadata.site"),
        (need(expected=0), "need.a.expected", "1"),
        (need(covers={"area": [0, 0, 0, 1]}), "need.a.covers.area", "no area"),
        (need(covers={"area": [0, 5, 1, 0]}), "need.a.covers.area", "west, south"),
        (need(covers={"area": {"type": "Blob"}}), "need.a.covers.area", "GeoJSON"),
        ({"key": "day", "time": {"format": "%d-%m"}} | PAIR, "time.format", "with a year"),
        ({"key": "day", "time": {"from": "taken"}} | PAIR, "time.from", "metadata.site"),
        ({"within": "PT0S"} | PAIR, "within", "above zero"),
        ({"within": "PT1S"}, "within", "exact counts"),
        ({"within": "PT1S", "key": "day"} | PAIR, "within", "no `day`"),
        ({"within": "PT1S"} | need(at_least=2), "within", "exact counts"),
        ({"quiet": "PT1S"} | PAIR, "quiet", "at_least"),
        ({"deadline": "PT1H"}, "deadline", "`need`"),
        ({"on_deadline": "fire"} | PAIR, "on_deadline", "Add a `deadline`"),
        ({"rule": "mine"} | PAIR, "need", "Remove `need` or `rule`"),
        ({"with": {"a": 1}}, "with", "`rule`"),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_its_fix(fields, path, fix):
    with pytest.raises(Invalid) as refusal:
        when(fields)
    [mistake] = refusal.value.mistakes
    assert ".".join(step for step in mistake.path if isinstance(step, str)).startswith(path)
    assert re.search(fix, mistake.message), mistake.message


@pytest.mark.parametrize(
    "fields",
    [
        {"event": " File.Added", "type": "Image/*", "key": "Folder", "need": {"a": {"name": "*.png"}}},
        {"key": [], "within": "PT0.25S", "time": {"from": "metadata.at", "timezone": "asia/tokyo"}} | PAIR,
        {"key": [{"day": "UTC"}, "metadata.a.b"], "quiet": "PT0S"} | need(expected="240", share="97,5 %"),
        {"deadline": "P2D", "on_deadline": "FIRE"} | need(covers={"area": [170, 0, -170, 1], "share": "0.5"}),
        {"rule": "mine", "with": {"a": None}, "metadata": {}, "key": "folder"},
    ],
)
def test_a_rule_comes_back_from_storage_as_it_was_written(fields):
    written = when(fields)
    stored = When.model_validate_json(written.model_dump_json(by_alias=True, exclude_defaults=True))
    assert (stored, Rule(stored).shape) == (written, Rule(written).shape)
