"""Writes what became of each record, as JSON Lines. It only reads what the stages wrote."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import duckdb
import orjson

from tidemill import SetupError
from tidemill_common.tables.spilling import spilling_database
from tidemill_workers.tables.sandbox import MEMORY_MB
from tidemill_workers.transform.ledger import Ledger
from tidemill_workers.transform.options import TransformOptions
from tidemill_workers.transform.states import Origin, State


class Debugger:
    def __init__(self, options: TransformOptions, ledger: Ledger, folder: Path) -> None:
        self._trace = options.trace
        self._ledger = ledger
        self._mappings: dict[Origin, orjson.Fragment] = {}
        names = ["records.jsonl", "rules.jsonl"] if options.debug == "rules" else ["records.jsonl"]
        self.files = {name: folder / name for name in names}
        for path in self.files.values():
            path.touch()

    def after_stage(self, stage: str, states: Iterable[State]) -> None:
        with self.files["records.jsonl"].open("ab") as file:
            for state in states:
                for record, values in self._ledger.records(state):
                    line = {"stage": stage, "table": state.table, "record": record}
                    self._write(file, line, state.origin, values=values)

    def after_rule(self, before: State | None, after: State, replaced: State | None) -> dict[str, int]:
        """Says how many records the rule added, changed and dropped, if rules are debugged."""
        self._ledger.follow(before, after)
        counts: Counter[str] = Counter()
        if "rules.jsonl" in self.files:
            counts.update(added=0, changed=0, dropped=0)
            with self.files["rules.jsonl"].open("ab") as file:
                for record, old, new in self._ledger.changes(before, after):
                    change = "added" if old is None else "dropped" if new is None else "changed"
                    counts[change] += 1
                    line = {"rule": after.rule, "table": after.table, "record": record, "change": change}
                    self._write(file, line, after.origin, before=old, after=new)
        if replaced:
            self._ledger.forget(replaced)
        return dict(counts)

    def _write(self, file: BinaryIO, line: dict[str, Any], origin: Origin | None, **rows: str | None) -> None:
        for name, row in rows.items():
            line[name] = orjson.Fragment(row or "null")
        if self._trace:
            line[self._trace] = self._traced(origin, line["record"])
        file.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))

    def _traced(self, origin: Origin | None, record: int) -> object:
        if origin is None or record > origin.rows:
            return None  # A rule made it.
        if self._trace == "source":
            return origin.source_of(record)
        if origin not in self._mappings:
            columns = origin.mapping and [c.model_dump(exclude_none=True) for c in origin.mapping.columns]
            self._mappings[origin] = orjson.Fragment(
                orjson.dumps({"table": origin.table, "columns": columns})
            )
        return self._mappings[origin]


@contextmanager
def open_debugger(options: TransformOptions, folder: Path) -> Iterator[Debugger | None]:
    if options.debug == "none":
        yield None
    else:
        with spilling_database(folder) as database:
            database.execute(f"SET memory_limit = '{MEMORY_MB}MiB'")
            try:
                yield Debugger(options, Ledger(database), folder)
            except duckdb.OutOfMemoryException:
                raise SetupError(
                    "These tables are too large to debug. Debug an extraction of fewer records, or turn `debug` off."
                ) from None
