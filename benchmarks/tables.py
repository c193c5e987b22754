"""A PostgreSQL table to Parquet, beside dlt and pandas.

BENCH_TABLE_ROWS sets another size, BENCH_TABLE_ROUNDS another number of rounds, and BENCH_PEER_PYTHON another
interpreter for the peers.
"""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import duckdb

from benchmarks.report import row, spread, verdict
from benchmarks.stack import Servers, services, timed_run
from benchmarks.tables_sides import SIDES as PEERS
from benchmarks.tables_sides import peak_bytes
from tests.support.databases import running_postgres

SIDES = ("Tidemill", *PEERS)
TIMES_DLT = 2
TIMES_PANDAS = 5
MOST_MEGABYTES = 500

ORDERS = """
CREATE TABLE orders AS
SELECT n AS id, (n * 7919 % 100000)::integer AS customer, (n * 104729 % 10000000 / 100.0)::numeric(12, 2) AS amount,
       (ARRAY['new', 'paid', 'shipped', 'returned'])[1 + n % 4] AS status, md5(n::text) AS note, n % 3 = 0 AS gift,
       (n % 9973 * 0.37)::float8 AS weight, date '2020-01-01' + (n % 2000)::integer AS due,
       timestamptz '2020-01-01 00:00+00' + n * interval '1.000123 s' AS changed
FROM generate_series(1, {rows}::bigint) n
"""
TOTALS = "SELECT count(*), count(DISTINCT id), sum(customer), sum(length(note)) FROM "


@dataclass(frozen=True)
class Copied:
    seconds: float
    peak: int
    files: list[Path]


def by_tidemill(on: Servers, url: str, folder: Path) -> Copied:
    """From asking for the run to hearing that its version is published. The memory is the worker's."""
    with services(on, workers=[["--kind", "ingest"]]) as running:
        client, source = running.client, {"adapter": "sql", "url": url}
        # It loads the libraries, as the peers do before their clocks start.
        timed_run(client, {"name": "first", "source": source | {"query": "SELECT 1 AS n"}})
        seconds, run_id = timed_run(client, {"name": "orders", "source": source | {"table": "orders"}})
        [dataset] = client.datasets(run=run_id)
        [file] = client.files(dataset["id"])
        [worker] = [each for each in running.processes if "worker" in each.args]
        return Copied(
            seconds, peak_bytes(worker.pid), [client.download(file["id"], folder / "orders.parquet")]
        )


def _in_a_process(python: str, side: str, url: str, folder: Path) -> Copied:
    command = [python, "-m", "benchmarks.tables_sides", side, url, str(folder)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    files = [path for path in folder.rglob("*.parquet") if ".dlt" not in path.parts]
    return Copied(**json.loads(done.stdout.splitlines()[-1]), files=files)


def measure(on: Servers) -> bool:
    rows = int(os.environ.get("BENCH_TABLE_ROWS", 5_000_000))
    peer_python = os.environ.get("BENCH_PEER_PYTHON", sys.executable)
    print(f"A PostgreSQL table of {rows:,} rows and 9 columns, to Parquet")
    copies: dict[str, list[Copied]] = {side: [] for side in SIDES}
    with running_postgres(on.new_folder()) as source:
        source.execute(ORDERS.format(rows=rows), "ALTER TABLE orders ADD PRIMARY KEY (id)", "VACUUM ANALYZE")
        totals, url = source.execute("CHECKPOINT", TOTALS + "orders"), f"{source.url}?sslmode=disable"
        for _ in range(int(os.environ.get("BENCH_TABLE_ROUNDS", 3))):
            for side in SIDES:
                folder = on.new_folder()
                if side == "Tidemill":
                    copied = by_tidemill(on, url, folder)
                else:
                    copied = _in_a_process(peer_python, side, url, folder)
                got = duckdb.execute(TOTALS + "read_parquet(?)", [list(map(str, copied.files))]).fetchall()
                assert got == totals, f"{side} wrote {got}, not {totals}"
                shutil.rmtree(folder)
                copies[side].append(copied)
    seconds = {side: [each.seconds for each in done] for side, done in copies.items()}
    megabytes = {side: max(each.peak for each in done) / 1e6 for side, done in copies.items()}
    for side in SIDES:
        row(side, f"{spread(seconds[side], 1)} s, {megabytes[side]:,.0f} MB")
    ours, peak = median(seconds["Tidemill"]), megabytes["Tidemill"]
    dlt = min(median(times) for side, times in seconds.items() if side.startswith("dlt")) / ours
    pandas = median(seconds["pandas"]) / ours
    met = [
        verdict(f"times as fast as dlt's best, at least {TIMES_DLT}", f"{dlt:.1f}", dlt >= TIMES_DLT),
        verdict(f"times as fast as pandas, at least {TIMES_PANDAS}", f"{pandas:.1f}", pandas >= TIMES_PANDAS),
        verdict(f"peak memory, under {MOST_MEGABYTES} MB", f"{peak:,.0f} MB", peak < MOST_MEGABYTES),
    ]
    return all(met)
