"""Picks out, among many rules, the few that a subject might match. Pure.

A clue is a piece of text that a subject's name, types or metadata must hold to pass some filter. Each rule is
filed under the clues that the fewest others share, and one pass over the subject finds all that it holds.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Any

from tidemill_common.patterns import Glob, folded
from tidemill_common.rules.fields import ANY_VALUE
from tidemill_common.rules.rule import Rule
from tidemill_common.rules.spec import Filter
from tidemill_common.rules.subjects import Subject

# Fewer rules than this are quicker asked one by one.
_CROWD = 4
_CLUE_LENGTH = 80
_UNCERTAIN = re.compile(r"[\[{].*[\]}]|[*?/]", re.DOTALL)

# A subject that matches holds at least one of them. Every subject holds the empty one.
Clues = list[str]
Choose = Callable[[list[Clues]], Clues]


class Shelf:
    def __init__(self, kind: str, rules: list[Rule]) -> None:
        shared = Counter(clue for rule in rules for clue in set(_of_rule(rule, kind, _all)))

        def cost(clues: Clues) -> tuple[float, int]:
            return sum(shared[clue] if clue else math.inf for clue in clues), -min(map(len, clues))

        self._always, by_clue = list[Rule](), defaultdict[str, list[Rule]](list)
        for rule in rules:
            clues = _of_rule(rule, kind, lambda options: min(options, key=cost))
            if len(rules) < _CROWD or not all(clues):
                self._always.append(rule)
            else:
                for clue in clues:
                    by_clue[clue].append(rule)
        self._by_clue = list(by_clue.values())
        self._search = _search_for([clue[-_CLUE_LENGTH:] for clue in by_clue]) if by_clue else None
        self._fields = {clue.split("\0")[1] for clue in by_clue if "\0" in clue}

    def candidates(self, subject: Subject) -> list[Rule]:
        if not self._search:
            return self._always
        texts = [folded(subject.name), *([subject.file["media_type"]] if subject.file else subject.types)]
        if self._fields:
            metadata = subject.metadata
            texts += [
                fact for field in self._fields & metadata.keys() for fact in _facts(field, metadata[field])
            ]
        found = self._search.Match("/".join(texts).encode()) or ()
        return [*self._always, *dict.fromkeys(rule for clue in found for rule in self._by_clue[clue])]


def _all(options: list[Clues]) -> Clues:
    return list(chain(*options))


def _of_rule(rule: Rule, kind: str, choose: Choose) -> Clues:
    needs = zip(rule.needs.values(), rule.matchers, strict=True)
    of_needs = _all([_of_filter(need, choose) for need, matcher in needs if matcher.kind == kind])
    return choose([of_needs, _of_filter(rule.when, choose) if kind == rule.own.kind else [""]])


def _of_filter(written: Filter, choose: Choose) -> Clues:
    options = [[""]]
    if written.name:
        options.append(_all([choose(_of_name(glob)) for glob in written.name]))
    if written.type:
        options.append(_all([choose(_pieces(glob)) for glob in written.type]))
    for field, wanted in (written.metadata or {}).items():
        options += [[fact] for fact in _facts(field, wanted)]
    return choose(options)


@lru_cache(maxsize=10_000)
def _of_name(glob: str) -> list[Clues]:
    return [Glob(glob).clues, *_pieces(folded(glob))]


def _pieces(glob: str) -> list[Clues]:
    return [[piece.strip(".")] for piece in _UNCERTAIN.split(glob)]


def _facts(field: str, value: Any) -> Iterator[str]:
    """Each text and number in the value, however deep."""
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _facts(field, part)
    elif value is not None and value != ANY_VALUE:
        # 7 is 7.0, and -0.0 is 0.
        yield f"\0{field}\0{value if isinstance(value, str) else value + 0.0}\0"


def _search_for(clues: Clues) -> Any:
    import re2

    options = re2.Options()
    options.literal, options.max_mem = True, 256 << 20
    search = re2.Set.SearchSet(options)
    for clue in clues:
        search.Add(clue)
    search.Compile()
    return search
