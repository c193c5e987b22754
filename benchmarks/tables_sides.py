"""python -m benchmarks.tables_sides SIDE URL FOLDER: copies the table `orders` to Parquet files in FOLDER.

Each side loads its libraries and returns its work, so that only the work is timed.
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

Work = Callable[[], object]


def tidemill(url: str, folder: Path) -> Work:
    from ipaddress import ip_network

    import tidemill_workers.ingest.adapters.sql.postgres  # noqa: F401
    from tidemill_common.access.guard import Guard
    from tidemill_common.tables.snapshots import write_snapshot
    from tidemill_workers.ingest.adapters.sql.adapter import sql

    def work() -> None:
        settings = sql.settings.model_validate({"url": url, "table": "orders"})
        with sql.open(settings, Guard([ip_network("127.0.0.1")], [])).session() as session:
            (table,) = session.tables()
            write_snapshot(session.read(table), folder / "orders.parquet", key=table.key)

    return work


def dlt(url: str, folder: Path, **options: object) -> Work:
    os.environ |= {"RUNTIME__DLTHUB_TELEMETRY": "false", "DLT_DATA_DIR": str(folder / ".dlt")}
    import dlt
    import pyarrow.parquet  # noqa: F401
    from dlt.sources.sql_database import sql_table

    if options["backend"] == "connectorx":
        import connectorx  # noqa: F401

    def work() -> None:
        pipeline = dlt.pipeline("orders", destination=dlt.destinations.filesystem(str(folder)))
        table = sql_table(
            url, "orders", chunk_size=100_000, reflection_level="full_with_precision", **options
        )
        pipeline.run(table, loader_file_format="parquet")

    return work


def pandas(url: str, folder: Path) -> Work:
    import pandas
    import pyarrow.parquet  # noqa: F401
    import sqlalchemy

    engine = sqlalchemy.create_engine(url)
    return lambda: pandas.read_sql("SELECT * FROM orders", engine).to_parquet(folder / "orders.parquet")


def _connectorx(**options: object) -> Callable[[str, Path], Work]:
    return partial(dlt, backend="connectorx", backend_kwargs=options)


SIDES = {
    "Tidemill": tidemill,
    "dlt, pyarrow": partial(dlt, backend="pyarrow"),
    "dlt, connectorx": _connectorx(return_type="arrow"),
    "dlt, connectorx streaming": _connectorx(return_type="arrow_stream"),
    "dlt, connectorx in partitions": _connectorx(
        return_type="arrow_stream", partition_on="id", partition_num=os.cpu_count()
    ),
    "pandas": pandas,
}

if __name__ == "__main__":
    work = SIDES[sys.argv[1]](sys.argv[2], Path(sys.argv[3]))
    began = time.perf_counter()
    work()
    seconds = time.perf_counter() - began
    peak = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]
    print(json.dumps({"seconds": seconds, "peak": 1024 * int(peak)}))
