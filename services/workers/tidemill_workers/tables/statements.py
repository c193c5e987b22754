"""What users' SQL may say, judged by DuckDB's own parser. These functions raise ValueError with the fix."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from tidemill_common.tables.mappings import folded

if TYPE_CHECKING:
    import duckdb

MAX_SQL = 100_000

# Allowed by name, since others read files, run SQL from text, or change settings though they are locked.
_TABLE_FUNCTIONS = ("generate_series", "json_each", "json_tree", "range", "unnest")
_REFUSED_FUNCTIONS = ("current_setting", "getenv", "json_serialize_", "pg_", "sleep_ms", "write_log")
_QUERY_NODES = ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE")
_ONE_SELECT = "Write one SELECT statement. A PIVOT must list its values, as in ON year IN (2025, 2026)."
_TOO_DEEP = "This SQL is nested too deeply. Split it into steps with WITH."


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def listed(names: Iterable[str]) -> str:
    shown = list(names)
    return ", ".join(shown[:30]) + (", ..." if shown[30:] else "") or "none"


def tables_read(sql: str) -> list[str]:
    """The tables that one harmless SELECT statement reads, as it spells them."""
    try:
        return list(dict.fromkeys(_tables_below(_parse(sql), frozenset())))
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None


def check_select(sql: str, tables: Iterable[str]) -> list[str]:
    """Those of the tables that the statement reads. It may read no others."""
    known = {folded(name): name for name in tables}
    read = tables_read(sql)
    if unknown := [name for name in read if folded(name) not in known]:
        raise ValueError(f"There is no table {unknown[0]!r}. The tables are: {listed(known.values())}.")
    return list(dict.fromkeys(known[folded(name)] for name in read))


def without_semicolons(sql: str) -> str:
    """One statement, fit to be put inside another."""
    import duckdb

    text = bytearray(sql.encode())
    for start, _ in duckdb.tokenize(sql):
        if text[start : start + 1] == b";":
            text[start : start + 1] = b" "
    return text.decode()


def check_expression(sql: str) -> None:
    # What parses both bare and in brackets cannot reach outside the brackets that it is later put in.
    if len(_parse(f"SELECT {sql}").get("select_list", ())) != 1 or tables_read(f"SELECT ({sql}\n)"):
        raise ValueError("Write one expression over the record's own columns. To read a table, use a rule.")


def type_named(name: str) -> "duckdb.sqltypes.DuckDBPyType":
    import duckdb

    try:
        with _parser().cursor() as cursor:
            return cursor.sqltype(name)
    except duckdb.Error:
        raise ValueError(
            f"{name!r} is not a type. Use one such as TEXT, BIGINT, DECIMAL(12, 2), DATE or TIMESTAMPTZ."
        ) from None


@cache
def _parser() -> "duckdb.DuckDBPyConnection":
    import duckdb

    return duckdb.connect(
        config={"threads": 1, "enable_external_access": False, "autoload_known_extensions": False}
    )


def _parse(sql: str) -> dict[str, Any]:
    if "\0" in sql or sql.encode(errors="replace").decode() != sql:
        raise ValueError("This SQL holds a NUL or a broken character. Remove it.")
    with _parser().cursor() as cursor:
        [(text,)] = cursor.execute("SELECT json_serialize_sql(?, skip_null := true)", [sql]).fetchall()
    try:
        parsed = json.loads(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if parsed.get("error_type") == "parser":
        line = sql.encode()[: int(parsed.get("position", 0))].count(b"\n") + 1
        where = f" on line {line}" if "position" in parsed else ""
        raise ValueError(f"This SQL is not valid{where}: {parsed['error_message']}.")
    if parsed["error"] or len(parsed["statements"]) != 1:
        raise ValueError(_ONE_SELECT)
    node: dict[str, Any] = parsed["statements"][0]["node"]
    return node


def _tables_below(node: Any, defined: frozenset[bytes]) -> Iterator[str]:
    """`defined` holds the names that WITH has given at this place."""
    if isinstance(node, list):
        for inner in node:
            yield from _tables_below(inner, defined)
    elif isinstance(node, dict):
        _check_node(node)
        for entry in node.get("cte_map", {}).get("map", ()):
            yield from _tables_below(entry["value"], defined)
            defined |= {folded(entry["key"])}
        if node.get("type") == "BASE_TABLE":
            path = node["qualified_name"]["path"]
            if len(path) > 1:
                dotted = ".".join(path)
                raise ValueError(
                    f"Tables have no schema. If {dotted} is a table's name, write {quoted(dotted)}."
                )
            if folded(path[0]) not in defined:
                yield path[0]
        for field, inner in node.items():
            if field == "right" and node.get("type") == "RECURSIVE_CTE_NODE":
                yield from _tables_below(inner, defined | {folded(node["cte_name"])})
            elif field != "cte_map":
                yield from _tables_below(inner, defined)


def _check_node(node: dict[str, Any]) -> None:
    kind = node.get("type")
    if ("cte_map" in node and kind not in _QUERY_NODES) or (kind == "SHOW_REF" and "query" not in node):
        raise ValueError(_ONE_SELECT)
    if kind == "TABLE_FUNCTION":
        name = node["function"].get("function_name", "")
        if name.lower() not in _TABLE_FUNCTIONS:
            raise ValueError(
                f"{name}() is not allowed. Read the named tables, or {listed(_TABLE_FUNCTIONS)}."
            )
    if (name := node.get("function_name", "")).lower().startswith(_REFUSED_FUNCTIONS):
        raise ValueError(f"{name}() is not allowed. Use only the named tables and their values.")
