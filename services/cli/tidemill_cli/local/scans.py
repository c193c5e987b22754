"""What a local run's scans found."""

import orjson

from tidemill_cli.commands.client.output import Columns, print_table
from tidemill_cli.scan_changes import describe_change
from tidemill_cli.terminal import say
from tidemill_common.database.connections import Database
from tidemill_common.scans.findings import changes_of_run

_SHOWN = 50


async def print_scan_changes(database: Database, run_ids: list[int]) -> None:
    for run_id in run_ids:
        async with database.connection() as connection:
            rows = await changes_of_run(connection, run_id, _SHOWN + 1)
        changes = [{**row, "details": orjson.loads(row["details"])} for row in rows[:_SHOWN]]
        columns: Columns = {"CHANGE": "change", "NAME": "name", "DETAILS": describe_change}
        if changes:
            print_table(changes, {"SOURCE": "source", **columns} if changes[0]["source"] else columns)
        if len(rows) > _SHOWN:
            say(f"And more: see `tidemill scans list --run {run_id}`, then `tidemill scans show ID`.")
