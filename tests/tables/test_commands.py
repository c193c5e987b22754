"""The commands for versions and mappings, on the examples, with no server running."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.cli import test_client_commands
from tests.support.processes import tidemill as in_process_of_its_own
from tests.tables.test_jobs import Shop

EXAMPLES = Path(__file__).parents[2] / "examples/tables"

tidemill = test_client_commands.tidemill


@pytest.fixture
def example(database_url, tmp_path, monkeypatch):
    monkeypatch.setenv("TIDEMILL_DATABASE_URL", database_url)
    return shutil.copytree(EXAMPLES, tmp_path / "example")


def test_a_local_run_says_how_to_get_its_table_and_that_works(example, tidemill):
    summary = in_process_of_its_own("run", example / "orders.yaml", "--out", "out").stdout
    preview, download = (command.split() for command in re.findall(r"`tidemill (.*?)`", summary))
    assert tidemill(*preview).out.splitlines()[1].split() == [
        "1001",
        "01067",
        "Dresden",
        "19.90",
        "2026-11-02",
    ]
    tidemill(*download)
    assert Path("table.csv").read_text("utf-8-sig").count("\n") == 6
    totals = json.loads(tidemill("versions", "preview", "/shop/orders/clean/totals", "--json").out)
    assert totals[-1] == {"city": "Leipzig", "orders": 2, "total": "262.50"}


def test_a_plugin_gives_a_source_of_tables_and_an_engine_adds_one(example, tidemill, monkeypatch):
    monkeypatch.setenv("TIDEMILL_PLUGINS", str(EXAMPLES / "tides.py"))
    summary = in_process_of_its_own("run", "tides.yaml", cwd=example).stdout
    assert "Table heights (dataset 1): version 1, 3 rows." in summary
    rows = json.loads(tidemill("versions", "preview", "heights/top/highest", "--json").out)
    assert rows == [{"station": "Saint-Malo", "height": 12.1}]


def test_a_table_that_was_stored_as_a_file_says_how_to_get_versions(api, tidemill, monkeypatch):
    monkeypatch.setenv("TIDEMILL_URL", api.url)
    monkeypatch.setenv("TIDEMILL_TOKEN", api.token)
    api.run(api.folder_job(files={"a.csv": "id\n1\n", "b.txt": "b"}))
    for command in (["versions", "list"], ["refresh", "--wait"]):
        said = tidemill(*command, "a.csv")
        assert "`snapshot: true`" in said.out + said.err
    assert "snapshot" not in tidemill("refresh", "b.txt").err


def test_versions_and_mappings_are_handled_by_name(api, tidemill, monkeypatch):
    monkeypatch.setenv("TIDEMILL_URL", api.url)
    monkeypatch.setenv("TIDEMILL_TOKEN", api.token)
    shop = Shop(api)
    shop.sql("CREATE TABLE tags (tag text)")
    shop.job(source=shop.source())
    assert tidemill("generate", "job").out.splitlines()[1].split() == [
        "orders",
        "1",
        "created",
        "created",
        "-",
    ]
    assert "no versions" in tidemill("versions", "show", "orders", status=1).err
    shown = tidemill("mappings", "show", "orders").out
    Path("m.yaml").write_text(shown.replace('name: "name"', 'name: "title"'))
    tidemill("mappings", "set", "orders", "m.yaml")
    assert api.client.mapping("1")["columns"][1] == {"name": "title", "source": "name"}
    Path("m.yaml").write_text(shown.replace('source: "name"', 'sorce: "name"'))
    assert "m.yaml: line 4" in tidemill("mappings", "set", "orders", "m.yaml", status=1).err
    tidemill("mappings", "delete", "orders")

    tidemill("refresh", "orders", "--wait")
    shop.sql("UPDATE orders SET name = 'z' WHERE id = 2; DELETE FROM orders WHERE id = 3")
    tidemill("refresh", "/job/orders", "--wait")
    assert tidemill("versions", "list", "orders").out.splitlines()[1].split()[:5] == ["2", "2", "0", "1", "1"]
    compared = [line.split() for line in tidemill("versions", "compare", "orders").out.splitlines()]
    assert (compared[4], compared[-1]) == (["3", "c", "1"], ["2", "name", "b", "z"])
    assert "1 added" in tidemill("versions", "compare", "job", 2, 1).out
    assert "tags" in tidemill("versions", "show", "job").out
    assert (
        tidemill("versions", "download", "job", "all", "--format", "csv").out
        == "all/orders.csv\nall/tags.csv\n"
    )
    assert "data version first" in tidemill("versions", "delete", "orders", 1, status=1).err
    tidemill("versions", "delete", "job", 1)
    tidemill("versions", "delete", "orders", 1)
    assert "no version 1" in tidemill("versions", "preview", "orders", 1, status=1).err
