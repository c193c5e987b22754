"""Every job's rule, shelved so that a subject meets only those that might match it."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from tidemill_common.database.connections import Connection
from tidemill_common.patterns import Glob, folded
from tidemill_common.rules.rule import Rule
from tidemill_common.rules.spec import When
from tidemill_common.rules.subjects import Subject

# Fewer rules than this are quicker asked one by one.
_CROWD = 4
_CLUE_LENGTH = 40


class RuleIndex:
    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self.rules = {rule.job_id: rule for rule in rules}
        self._last_change = 0
        self._shelve()

    async def refresh(self, connection: Connection) -> None:
        """In a turn, so that no job is being saved and none is passed over."""
        rows = await connection.fetch(
            """SELECT j.id, j.name, j.owner_id, u.admin, j.rule_from, j.paused,
                      j.policies ->> 'stale_after' IS NOT NULL AS minds_silence, j.rule_changed,
                      CASE WHEN j.deleted_at IS NULL THEN j.spec -> 'when' END AS "when",
                      ARRAY(SELECT json_object_keys(j.spec -> 'pipelines')) AS pipelines
               FROM jobs j JOIN users u ON u.id = j.owner_id
               WHERE j.rule_changed > $1""",
            self._last_change,
        )
        for row in rows:
            self.rules.pop(row["id"], None)
            if row["when"]:
                self.rules[row["id"]] = Rule(
                    When.model_validate_json(row["when"]),
                    row["id"],
                    row["name"],
                    row["owner_id"],
                    row["admin"],
                    row["rule_from"],
                    row["paused"],
                    row["pipelines"],
                    row["minds_silence"],
                )
        if rows:
            self._last_change = max(row["rule_changed"] for row in rows)
            self._shelve()

    def candidates(self, subject: Subject, event_id: int) -> list[Rule]:
        return [
            rule
            for folder in lineage(subject.folder)
            if (shelf := self._shelves.get((subject.kind, subject.removed, folder)))
            for rule in shelf.candidates(subject.name)
            if rule.hears_after is not None and event_id > rule.hears_after
        ]

    def _shelve(self) -> None:
        shelved = defaultdict(list)
        for rule in self.rules.values():
            for kind in {matcher.kind for matcher in rule.matchers}:
                shelved[kind, rule.is_about_removal, rule.when.folder].append(rule)
        self._shelves = {place: _Shelf(place[0], rules) for place, rules in shelved.items()}
        # The folders in which a change may alter what some rule makes of a subject.
        looking = [rule for rule in self.rules.values() if not rule.is_about_removal]
        self.minding_moves = {rule.when.folder for rule in looking}
        self.minding_metadata = {rule.when.folder for rule in looking if rule.reads_metadata}
        self.minding_types = {rule.when.folder for rule in looking if rule.reads_types}


class _Shelf:
    """Finds in one pass over a name which rules' globs have a piece of text in it."""

    def __init__(self, kind: str, rules: list[Rule]) -> None:
        clues = {rule: _clues(rule, kind) if len(rules) >= _CROWD else [""] for rule in rules}
        self._always = [rule for rule in rules if not all(clues[rule])]
        by_clue = defaultdict(list)
        for rule in rules:
            for clue in clues[rule] if all(clues[rule]) else ():
                by_clue[clue[:_CLUE_LENGTH]].append(rule)
        self._by_clue = list(by_clue.values())
        self._search = _search_for(list(by_clue)) if by_clue else None

    def candidates(self, name: str) -> list[Rule]:
        found = self._search and self._search.Match(folded(name))
        if not found:
            return self._always
        return [*self._always, *dict.fromkeys(rule for clue in found for rule in self._by_clue[clue])]


def _clues(rule: Rule, kind: str) -> list[str]:
    shared = rule.own.names if kind == rule.own.kind else None
    patterns = [matcher.names or shared or ("*",) for matcher in rule.matchers if matcher.kind == kind]
    return [clue for names in patterns for name in names for clue in Glob(name).clues]


def _search_for(clues: list[str]) -> Any:
    import re2

    options = re2.Options()
    options.literal, options.max_mem = True, 256 << 20
    search = re2.Set.SearchSet(options)
    for clue in clues:
        search.Add(clue)
    search.Compile()
    return search


@lru_cache(maxsize=10_000)
def lineage(folder: str) -> frozenset[str]:
    """The folder and those above it."""
    parts = folder.split("/")
    return frozenset("/".join(parts[:depth]) or "/" for depth in range(1, len(parts) + 1))
