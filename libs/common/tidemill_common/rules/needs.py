"""Which members fill which needs, where a member may fit several. Members are counted by the needs that they fit."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from functools import cached_property


class Assignment:
    """Fills as many places as can be filled: a maximum flow from kinds of member to needs."""

    def __init__(self, counts: Mapping[int, int], wanted: Sequence[int]) -> None:
        self._wanted = wanted
        self.filled = [0] * len(wanted)
        # For each need, how many members of each kind it has.
        self.given: list[Counter[int]] = [Counter() for _ in wanted]
        for fits, count in sorted(counts.items()):
            while count and (placed := self._place(fits, count)):
                count -= placed

    @cached_property
    def room(self) -> int:
        """A bit for each need that could take one more, if others moved over."""
        room = sum(1 << need for need, wanted in enumerate(self._wanted) if self.filled[need] < wanted)
        while True:
            wider = room | sum(
                1 << need for need, given in enumerate(self.given) if any(fits & room for fits in +given)
            )
            if wider == room:
                return room
            room = wider

    def _needs(self, fits: int) -> list[int]:
        return [need for need in range(len(self._wanted)) if fits >> need & 1]

    def _place(self, fits: int, count: int) -> int:
        # For each need reached: the kind of member that moves into it, and the need that it leaves.
        reached: dict[int, tuple[int, int | None]] = dict.fromkeys(self._needs(fits), (fits, None))
        queue = deque(reached)
        while queue:
            need = queue.popleft()
            if self.filled[need] < self._wanted[need]:
                return self._shift(need, reached, min(count, self._wanted[need] - self.filled[need]))
            for kind in +self.given[need]:
                for other in self._needs(kind):
                    if other not in reached:
                        reached[other] = (kind, need)
                        queue.append(other)
        return 0

    def _shift(self, last: int, reached: dict[int, tuple[int, int | None]], count: int) -> int:
        moves = []
        need: int | None = last
        while need is not None:
            kind, left = reached[need]
            moves.append((kind, left, need))
            need = left
        count = min([count, *(self.given[left][kind] for kind, left, _ in moves if left is not None)])
        for kind, left, entered in moves:
            self.given[entered][kind] += count
            if left is not None:
                self.given[left][kind] -= count
        self.filled[last] += count
        return count
