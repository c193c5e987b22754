"""Runs a transform: column mappings, then rules in order. Parquet goes in and comes out."""

import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from tidemill import SetupError
from tidemill_common.tables.parquet import read_key
from tidemill_workers.tables.sandbox import snapshot_schema
from tidemill_workers.tables.statements import check_select, listed
from tidemill_workers.transform.debugging import Debugger, open_debugger
from tidemill_workers.transform.mapping import apply_mapping, left_out
from tidemill_workers.transform.options import TransformOptions
from tidemill_workers.transform.rules import apply_rule, check_rules, spelled
from tidemill_workers.transform.states import Origin, State

Step = dict[str, Any]


@dataclass(frozen=True)
class Transformed:
    """tables: all of them. One that nothing changed keeps the path that it was given under."""

    tables: dict[str, Path]
    report: dict[str, Any]
    debug_files: dict[str, Path]


def transform(tables: dict[str, Path], options: TransformOptions, scratch: Path) -> Transformed:
    """It blocks. What it writes is below `scratch`, which the caller removes."""
    if unknown := [name for name in options.mappings if name not in tables]:
        raise SetupError(
            f"Stage mappings: there is a mapping for {unknown[0]!r}, but the tables are: {listed(tables)}."
        )
    check_rules(options.rules, tables)
    states = {}
    for name, path in tables.items():
        snapshot_schema(name, path)
        states[name] = State(name, path, read_key(path), Origin(name, path, options.mappings.get(name)))
    scratch.mkdir(parents=True, exist_ok=True)
    folder = Path(mkdtemp(prefix="transform-", dir=scratch))
    stages = []
    with open_debugger(options, folder) as debugger:
        if debugger:
            debugger.after_stage("source", states.values())
        for stage, run in (("mappings", _run_mappings), ("rules", _run_rules)):
            rows_in = sum(state.rows for state in states.values())
            steps = run(states, options, folder, debugger)
            rows_out = sum(state.rows for state in states.values())
            seconds = round(sum(step["seconds"] for step in steps), 3)
            stages.append(
                {"stage": stage, "rows_in": rows_in, "rows_out": rows_out, "seconds": seconds, "steps": steps}
            )
            if debugger:
                debugger.after_stage(stage, states.values())
    report = {"stages": stages, "tables": {name: state.rows for name, state in states.items()}}
    return Transformed(
        {name: state.path for name, state in states.items()}, report, debugger.files if debugger else {}
    )


def _run_mappings(
    states: dict[str, State], options: TransformOptions, folder: Path, _: Debugger | None
) -> list[Step]:
    steps = []
    for number, (table, mapping) in enumerate(options.mappings.items()):
        started, before = time.monotonic(), states[table]
        after = states[table] = apply_mapping(before, mapping, folder / f"mapping-{number}.parquet")
        steps.append(_step([before], after, started) | {"columns_left_out": left_out(before, mapping)})
    return steps


def _run_rules(
    states: dict[str, State], options: TransformOptions, folder: Path, debugger: Debugger | None
) -> list[Step]:
    steps = []
    for number, rule in enumerate(options.rules):
        started, table = time.monotonic(), spelled(rule.table, states)
        read = [states[name] for name in check_select(rule.sql, states)]
        replaced, before = states.get(table), states.get(spelled(rule.follows or table, states))
        after = states[table] = apply_rule(rule, read, before, table, folder / f"rule-{number}.parquet")
        steps.append({"rule": rule.name} | _step(read, after, started))
        if debugger:
            steps[-1] |= debugger.after_rule(before, after, replaced)
        if replaced and replaced.path.parent == folder:
            replaced.path.unlink()
    return steps


def _step(read: list[State], written: State, started: float) -> Step:
    return {
        "table": written.table,
        "rows_in": sum(state.rows for state in read),
        "rows_out": written.rows,
        "seconds": round(time.monotonic() - started, 3),
    }
