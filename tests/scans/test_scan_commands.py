from pathlib import Path

from tests.cli import test_client_commands
from tests.scans.conftest import Scanning

api, tidemill = test_client_commands.api, test_client_commands.tidemill


def test_a_stored_source_is_scanned_and_its_history_shown(api, tidemill):
    scanning = Scanning(api)
    scanning.store(scanning.database())
    api.start_worker()
    assert "2 rows; key (id); id integer" in tidemill("sources", "scan", "shop", "--wait").out.lower()
    scanning.database("DROP TABLE old; ALTER TABLE orders ADD total real; DELETE FROM orders")
    assert "orders  rows 2 to 0; column total added" in tidemill("sources", "scan", "shop", "--wait").out
    _, newest, _ = tidemill("scans", "list", "shop").out.splitlines()
    assert newest.split()[4:] == ["1", "table,", "0", "rows", "0", "1", "1", "0"]
    shown = tidemill("scans", "show", newest.split()[0], "--change", "vanished").out
    assert ("old" in shown, "orders" in shown) == (True, False)
    assert "orders" in tidemill("scans", "catalog", "shop").out
    assert "--job" in tidemill("scans", "catalog", status=2).err


def test_a_local_run_prints_what_it_found(tidemill, database_url, monkeypatch):
    monkeypatch.setenv("TIDEMILL_DATABASE_URL", database_url)
    Path("in").mkdir()
    Path("in/a.csv").write_text("a\n1\n")
    Path("job.yaml").write_text("{name: look, scan: true, source: {adapter: folder, path: in, settle: PT0S}}")
    first = tidemill("run", "job.yaml").out
    assert "appeared  a.csv  4 bytes, text/csv\nFound 1 file (4 bytes): 1 appeared.\n" in first
    Path("in/a.csv").write_text("a\n1\n2\n")
    assert "changed  a.csv  size 4 to 6\n" in tidemill("run", "job.yaml").out
