"""python -m benchmarks.tables_sides SIDE URL FOLDER: copies the table `orders` to Parquet files in FOLDER.

Each peer loads its libraries and returns its work, so that only the work is timed.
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


def peak_bytes(pid: int) -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[0])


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
    print(json.dumps({"seconds": seconds, "peak": peak_bytes(os.getpid())}))
