"""The first stage: a table's columns are chosen, renamed, cast and computed, record by record."""

from dataclasses import replace
from pathlib import Path

from tidemill import BadInput, SetupError, TidemillError
from tidemill_common.tables.mappings import MappedColumn, Mapping
from tidemill_common.tables.parquet import read_schema
from tidemill_common.validation import suggest
from tidemill_workers.tables.sandbox import Sandbox, open_sandbox
from tidemill_workers.tables.statements import literal, quoted, type_named
from tidemill_workers.transform.failures import failing_as, failure_of, isolate, located, searching
from tidemill_workers.transform.states import State

_ROUNDING_TYPES = ("decimal", "tinyint", "smallint", "integer", "bigint", "hugeint")


def apply_mapping(state: State, mapping: Mapping, target: Path) -> State:
    names = read_schema(state.path).names
    renamed = {column.copies: column.name for column in reversed(mapping.columns)}
    kept_key = tuple(renamed[name] for name in state.key) if renamed.keys() >= set(state.key) else ()
    unchanged = [(name, name, None) for name in names] == [
        (c.name, c.copies, c.type) for c in mapping.columns
    ]
    if unchanged and mapping.key in ((), state.key):
        return state
    with open_sandbox({state.table: state.path}, target.parent) as sandbox:
        table = quoted(state.table)
        # By position, since DuckDB renames a column that differs from another only in case.
        sources = dict(
            zip(names, (quoted(name) for name, _ in sandbox.columns(f"FROM {table}")), strict=True)
        )
        expressions = {}
        for column in mapping.columns:
            with failing_as(_step(state, column.name)):
                expressions[column.name] = _expression(sandbox, table, column, sources)
        try:
            sandbox.write(_select(state, expressions), target, mapping.key)
        except TidemillError as error:
            raise _located(sandbox, state, expressions, error) from None
    return replace(state, path=target, key=mapping.key or kept_key)


def left_out(state: State, mapping: Mapping) -> list[str]:
    """The table's columns that the mapping does not copy."""
    copied = {column.copies for column in mapping.columns}
    return [name for name in read_schema(state.path).names if name not in copied]


def _step(state: State, column: str | None = None) -> str:
    return f"Stage mappings, table {state.table}" + (f", column {column!r}" if column else "")


def _select(state: State, expressions: dict[str, str]) -> str:
    columns = ", ".join(f"{expression} AS {quoted(name)}" for name, expression in expressions.items())
    return f"SELECT {columns} FROM {quoted(state.table)}"


def _expression(sandbox: Sandbox, table: str, column: MappedColumn, sources: dict[str, str]) -> str:
    if column.copies is None:
        value = f"({column.sql}\n)"
        _check_one_value_a_record(sandbox, table, value)
    elif column.copies in sources:
        value = sources[column.copies]
    else:
        raise SetupError(f"The table has no column {column.copies!r}. {suggest(column.copies, sources)}")
    if not column.type:
        return value
    kind = type_named(column.type)
    cast = f"CAST({value} AS {kind})"
    # DuckDB's casts round a number and drop a time's offset without a word.
    if kind.id.removeprefix("u") in _ROUNDING_TYPES:
        loses = f"TRY_CAST({value}::VARCHAR AS DOUBLE) <> {cast}::VARCHAR::DOUBLE"
        fix = f" would be rounded as {kind}. Use a wider type, or round() in `sql`."
    elif kind.id == "timestamp":
        loses = f"TRY_CAST({value} AS TIMESTAMPTZ) <> {cast}"
        fix = " would lose its offset as TIMESTAMP. Use TIMESTAMPTZ."
    else:
        return cast
    return f"CASE WHEN {loses} THEN error({value}::VARCHAR || {literal(fix)}) ELSE {cast} END"


def _check_one_value_a_record(sandbox: Sandbox, table: str, value: str) -> None:
    columns = sandbox.columns(f"SELECT {value} FROM {table}")
    try:
        # WHERE refuses what would merge, multiply or reorder records.
        sandbox.columns(f"SELECT 1 FROM {table} WHERE {value} IS NULL")
    except SetupError:
        columns = []
    if len(columns) != 1:
        raise SetupError("`sql` must give one value for each record. Aggregate, unnest or rank in a rule.")


def _located(
    sandbox: Sandbox, state: State, expressions: dict[str, str], error: TidemillError
) -> TidemillError:
    with searching(sandbox):
        if isinstance(error, BadInput) and (found := isolate(sandbox, _select(state, expressions), state)):
            for name, expression in expressions.items():
                if own_error := failure_of(sandbox, _select(state, {name: expression})):
                    return located(own_error, _step(state, name), state.describe(found[0]))
    return located(error, _step(state))
