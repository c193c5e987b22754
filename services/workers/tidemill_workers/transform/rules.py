"""The second stage: a SELECT over the tables makes or replaces one of them."""

from collections.abc import Collection, Iterable
from pathlib import Path

from tidemill import BadInput, SetupError, TidemillError
from tidemill_common.tables.mappings import folded
from tidemill_common.tables.parquet import read_schema
from tidemill_workers.tables.sandbox import Sandbox, open_sandbox
from tidemill_workers.tables.statements import check_select, listed
from tidemill_workers.transform.failures import isolate, located, searching
from tidemill_workers.transform.options import Rule
from tidemill_workers.transform.states import State


def check_rules(rules: Iterable[Rule], tables: Iterable[str]) -> None:
    """Refuses a rule that names a table which will not be there, before any work is done."""
    known = list(tables)
    for rule in rules:
        try:
            check_select(rule.sql, known)
            if rule.follows and spelled(rule.follows, known) not in known:
                raise ValueError(f"It follows {rule.follows!r}, but the tables are: {listed(known)}.")
        except ValueError as error:
            raise located(SetupError(str(error)), _step(rule)) from None
        if spelled(rule.table, known) not in known:
            known.append(rule.table)


def spelled(name: str, tables: Collection[str]) -> str:
    """The table's own spelling of a name, if there is such a table."""
    return next((table for table in tables if folded(table) == folded(name)), name)


def apply_rule(rule: Rule, read: list[State], before: State | None, table: str, target: Path) -> State:
    """`before` is the table whose records the rule carries on, if there is one."""
    with open_sandbox({state.table: state.path for state in read}, target.parent) as sandbox:
        try:
            sandbox.write(rule.sql, target, rule.key)
        except TidemillError as error:
            raise _located(sandbox, rule, read, error) from None
    kept_key = before.key if before and set(before.key) <= set(read_schema(target).names) else ()
    return State(table, target, rule.key or kept_key, before.origin if before else None, rule.name)


def _step(rule: Rule) -> str:
    return f"Stage rules, rule {rule.name!r}"


def _located(sandbox: Sandbox, rule: Rule, read: list[State], error: TidemillError) -> TidemillError:
    records = []
    with searching(sandbox):
        for state in read if isinstance(error, BadInput) else ():
            found = isolate(sandbox, rule.sql, state)
            # With fewer rows, a statement can fail in a way that it never did with all of them.
            if found and str(found[1]).split()[:2] == str(error).split()[:2]:
                records.append(state.describe(found[0]))
                error = found[1]
            else:
                sandbox.narrow(state.table, None)
    return located(error, _step(rule), " with ".join(records))
