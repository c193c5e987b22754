"""Transforms: mappings, rules, their failures and their debug output."""

import json
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pydantic import ValidationError

from tests.support.queries import TYPED
from tidemill import BadInput, SetupError
from tidemill_common.tables.mappings import default_mapping
from tidemill_common.tables.parquet import read_key
from tidemill_common.tables.snapshots import write_snapshot
from tidemill_workers.transform.options import TransformOptions
from tidemill_workers.transform.stages import transform

ORDERS = pa.table(
    {"No": [1, 2, 3], "who": ["ann", "bo", "cy"], "sum": ["10.10", "0", "30"], "note": ["a\nb", "", None]}
)
PEOPLE = pa.table({"name": ["ann", "bo", "cy"], "zip": ["00123", "n/a", "7"]})
COLUMNS = [{"name": "id", "source": "No"}, "who", {"name": "amount", "source": "sum", "type": "decimal(9,2)"}]
MAPPINGS = {"orders": {"columns": COLUMNS}}


def rule(name, sql, table="orders", **more):
    return {"name": name, "table": table, "sql": sql, **more}


RULES = [
    rule("paid", "FROM orders WHERE amount > 0 ORDER BY id DESC"),
    rule("shout", "SELECT * REPLACE (if(id = 3, upper(who), who) AS who) FROM orders"),
    rule("fee", "FROM orders UNION ALL SELECT 9, 'bank', 1.00", table="ORDERS"),
    rule("zips", "SELECT zip, amount FROM orders JOIN people ON who = name", table="by zip", key="zip"),
]


@pytest.fixture
def run(tmp_path):
    def run(tables=None, **options):
        paths = {}
        for name, rows in (tables or {"orders": ORDERS, "people": PEOPLE}).items():
            paths[name] = tmp_path / name
            # The first record takes two lines.
            origin = (
                {"file": "orders.csv", "lines": [[0, 2], [1, 4]]} if name == "orders" else {"table": name}
            )
            key = ["No"] if "No" in rows.schema.names else []
            write_snapshot(rows.to_reader(), paths[name], key=key, origin=origin.copy)
        return transform(paths, TransformOptions.model_validate(options), tmp_path / "scratch")

    return run


def rows_of(result, table):
    return pq.read_table(result.tables[table]).to_pylist()


def lines_of(result, name):
    return [json.loads(line) for line in result.debug_files[name].read_bytes().splitlines()]


def test_mappings_then_rules_make_and_replace_tables(run, tmp_path):
    result = run(mappings=MAPPINGS, rules=RULES)
    assert rows_of(result, "orders") == [
        {"id": 3, "who": "CY", "amount": 30},
        {"id": 1, "who": "ann", "amount": Decimal("10.10")},
        {"id": 9, "who": "bank", "amount": 1},
    ]
    assert rows_of(result, "by zip") == [{"zip": "00123", "amount": Decimal("10.10")}]
    assert read_key(result.tables["by zip"]) == ("zip",)
    assert result.tables["people"] == tmp_path / "people"
    assert result.debug_files == {}
    left = {path for path in (tmp_path / "scratch").rglob("*") if path.is_file()}
    assert left == {result.tables["orders"], result.tables["by zip"]}

    mappings, rules = json.loads(json.dumps(result.report))["stages"]
    assert mappings["steps"][0]["columns_left_out"] == ["note"]
    assert (rules["rows_in"], rules["rows_out"], rules["seconds"] > 0) == (6, 7, True)
    counts = [(step["rule"], step["rows_in"], step["rows_out"]) for step in rules["steps"]]
    assert counts == [("paid", 3, 2), ("shout", 2, 2), ("fee", 2, 3), ("zips", 6, 1)]


def test_the_default_mapping_keeps_everything_and_survives_json(run):
    mapping = json.loads(default_mapping(TYPED.column_names).model_dump_json())
    assert pq.read_table(run({"t": TYPED}, mappings={"t": mapping}).tables["t"]).equals(TYPED)
    mapping["columns"].append({"name": "twice", "sql": "big::HUGEINT * 2 -- exact"})
    assert rows_of(run({"t": TYPED}, mappings={"t": mapping}), "t")[0] == TYPED.to_pylist()[0] | {
        "twice": 2**64 - 2
    }


def test_odd_names_stay_names(run):
    table, odd = 'public.my "t"', "a/b~\"; --'"
    rows = pa.table({"a": [1], "A": [2], "a_1": [3], odd: [4]})
    kept = rule("all", 'FROM "public.my ""t"""', table, key=odd)
    result = run(
        {table: rows}, mappings={table: default_mapping(rows.schema.names)}, rules=[kept], debug="rules"
    )
    assert rows_of(result, table) == [{"a": 1, "A_1_1": 2, "a_1": 3, odd: 4}]
    assert lines_of(result, "rules.jsonl") == []


@pytest.mark.parametrize(
    ("column", "error", "message"),
    [
        (
            {"source": "who", "type": "int"},
            BadInput,
            r"record 1 of orders \(orders.csv, line 2; No = 1\).*'ann'",
        ),
        (
            {"sql": "if(No = 3, 'x', '1')::INT"},
            BadInput,
            r"record 3 of orders \(orders.csv, line 5; No = 3\)",
        ),
        ({"source": "sum", "type": "bigint"}, BadInput, "record 1 .*10.10 would be rounded as BIGINT"),
        ({"sql": "'2026-01-01 10:00:00+02'", "type": "timestamp"}, BadInput, "would lose its offset"),
        ({"source": "whom"}, SetupError, "no column 'whom'. Did you mean 'who'"),
        ({"sql": "upper(whom)"}, SetupError, "whom"),
        ({"sql": "max(No)"}, SetupError, "one value for each record"),
        ({"sql": "unnest([1, 2])"}, SetupError, "one value for each record"),
    ],
)
def test_a_failed_mapping_names_the_column_and_the_record(run, column, error, message):
    with pytest.raises(error, match=f"^Stage mappings, table orders, column 'bad'.*{message}"):
        run(mappings={"orders": {"columns": ["who", {"name": "bad", **column}]}})


@pytest.mark.parametrize(
    ("bad", "error", "message"),
    [
        ({"sql": "SELECT zip::INT FROM people"}, BadInput, ", at record 2 of people: .*'n/a'"),
        (
            {"sql": "SELECT if(id = 1, error('no ' || zip), 1) FROM orders JOIN people ON who = name"},
            BadInput,
            r", at row 2 of orders as rule 'paid' left it \(id = 1\) with record 1 of people: no 00123",
        ),
        ({"sql": "SELECT if(count(*) = 2, error('two'), 1) FROM orders"}, BadInput, ": two"),
        ({"sql": "SELECT 1 AS n FROM people", "key": "n"}, BadInput, ": The key is not unique"),
        ({"sql": "SELECT note FROM orders"}, SetupError, ": .*note"),
        ({"sql": "FROM bad"}, SetupError, ": There is no table 'bad'. The tables are: orders, people"),
        ({"sql": "FROM orders", "follows": "order"}, SetupError, ": It follows 'order'"),
    ],
)
def test_a_failed_rule_is_named_with_its_records(run, bad, error, message):
    with pytest.raises(error, match=f"^Stage rules, rule 'bad'{message}"):
        run(mappings=MAPPINGS, rules=[RULES[0], {"name": "bad", "table": "bad", **bad}])


def test_a_mapping_for_no_table_is_refused(run):
    with pytest.raises(SetupError, match="mapping for 'order', but the tables are: orders, people"):
        run(mappings={"order": {"columns": ["who"]}})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rules": [rule("a", "DROP TABLE orders")]}, "one SELECT"),
        ({"rules": [rule("a", "FROM read_csv('other.csv')")]}, "not allowed"),
        ({"rules": [RULES[0], RULES[0]]}, "Two rules are named 'paid'"),
        ({"trace": "source"}, "Set `debug`"),
        ({"columns": ["a", "A"]}, "Two columns"),
        ({"columns": ["a"], "key": "b"}, "key names 'b'"),
        ({"columns": [{"name": "a", "source": "b", "sql": "c"}]}, "not both"),
        ({"columns": [{"name": "a", "type": "INT), (1"}]}, "Column 'a' of t: .* is not a type"),
        ({"columns": [{"name": "a", "sql": "1), (2"}]}, "not valid"),
        ({"columns": [{"name": "a", "sql": "1 FROM t"}]}, "not valid"),
        ({"columns": [{"name": "a", "sql": "(SELECT max(a) FROM t)"}]}, "use a rule"),
    ],
)
def test_wrong_options_are_refused_before_any_table_is_read(options, message):
    with pytest.raises(ValidationError, match=message):
        TransformOptions.model_validate({"mappings": {"t": options}} if "columns" in options else options)


def test_records_are_shown_after_each_stage_with_their_file_and_line(run):
    result = run(mappings=MAPPINGS, rules=RULES, debug="records", trace="source")
    assert list(result.debug_files) == ["records.jsonl"]
    lines = lines_of(result, "records.jsonl")
    third = [line for line in lines if (line["table"], line["record"]) == ("orders", 3)]
    assert [(line["stage"], line["values"]) for line in third] == [
        ("source", {"No": 3, "who": "cy", "sum": "30", "note": None}),
        ("mappings", {"id": 3, "who": "cy", "amount": "30.00"}),
        ("rules", {"id": 3, "who": "CY", "amount": "30.00"}),
    ]
    assert [line["source"] for line in third] == [{"file": "orders.csv", "line": 5}] * 3
    assert [line["source"] for line in lines if line["stage"] == "rules"] == [
        {"file": "orders.csv", "line": 5},
        {"file": "orders.csv", "line": 2},
        None,
        *[{"table": "people"}] * 3,
        None,
    ]


def test_rules_are_shown_with_the_records_that_they_changed_and_debugging_changes_nothing(run):
    rules = [*RULES, rule("big", "FROM orders WHERE amount > 5", table="big", follows="orders")]
    result = run(mappings=MAPPINGS, rules=rules, debug="rules", trace="mapping")
    lines = lines_of(result, "rules.jsonl")
    assert [(line["rule"], line["change"], line["record"]) for line in lines] == [
        ("paid", "dropped", 2),
        ("shout", "changed", 3),
        ("fee", "added", 4),
        ("zips", "added", 1),
        ("big", "dropped", 4),
    ]
    assert (lines[1]["before"]["who"], lines[1]["after"]["who"], lines[0]["after"]) == ("cy", "CY", None)
    assert lines[1]["mapping"]["columns"][0] == {"name": "id", "source": "No"}
    assert result.report["stages"][1]["steps"][0].items() >= {"added": 0, "changed": 0, "dropped": 1}.items()

    plain = run(mappings=MAPPINGS, rules=rules)
    assert {name: path.read_bytes() for name, path in plain.tables.items()} == {
        name: path.read_bytes() for name, path in result.tables.items()
    }


@pytest.mark.parametrize("seed", range(4))
def test_replaying_the_changes_on_the_source_gives_the_result(run, seed):
    chance = random.Random(seed)
    rows = [{"k": chance.choice([None, *range(9)]), "v": chance.randrange(3)} for _ in range(30)]
    statements = [
        "FROM t WHERE v <> 1 OR k > 4",
        "SELECT k, (v + k) % 3 AS v FROM t ORDER BY v",
        "FROM t UNION ALL FROM t WHERE k < 3",
        "SELECT DISTINCT v, k FROM t",
        "SELECT k, v, 1 AS extra FROM t",
    ]
    rules = [rule(sql, sql, "t") for sql in chance.sample(statements, 5)]
    if seed % 2:
        rules.insert(0, rule("keyed", "SELECT k, min(v) AS v FROM t WHERE k >= 0 GROUP BY k", "t", key="k"))
    result = run({"t": pa.Table.from_pylist(rows)}, rules=rules, debug="rules")

    records, used = dict(enumerate(rows, 1)), set(range(1, 31))
    for line in lines_of(result, "rules.jsonl"):
        assert records.pop(line["record"], None) == line["before"] != line["after"]
        assert (line["change"] == "added") == (line["record"] not in used)
        used.add(line["record"])
        if line["after"]:
            records[line["record"]] = line["after"]
    last = [line for line in lines_of(result, "records.jsonl") if line["stage"] == "rules"]
    assert {line["record"]: line["values"] for line in last} == records
    assert [line["values"] for line in last] == rows_of(result, "t")
