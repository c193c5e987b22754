"""A source of tables, and an engine that gives one."""

from contextlib import nullcontext

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from pydantic import BaseModel

from tidemill import Reach, adapter, engine
from tidemill.tables import Column, Table


class Settings(BaseModel):
    path: str


@adapter("gauge", settings=Settings)
class Gauge:
    """A tide gauge's log, which has a station and a height on each line."""

    def __init__(self, settings, context):
        self._path, self._context = settings.path, context

    def reach(self):
        return Reach(paths=(self._path,))

    def session(self):
        options = pyarrow.csv.ReadOptions(column_names=["station", "height"])
        return nullcontext(Log(pyarrow.csv.read_csv(self._context.check_path(self._path), options)))


class Log:
    """With no `cursor`, and no `history` in its job, a table is only ever read whole."""

    def __init__(self, rows):
        self._rows = rows

    def tables(self):
        columns = tuple(Column(field.name, str(field.type)) for field in self._rows.schema)
        return [Table("heights", columns, key=("station",))]

    def count(self, table):
        return self._rows.num_rows

    def read(self, table, *, batch_rows=65_536):
        return self._rows.to_reader(batch_rows)


@engine("highest", takes="application/vnd.apache.parquet", gives="tables")
def highest(task):
    heights = pa.concat_tables(pq.read_table(each.path) for each in task.inputs)
    path = task.scratch / "highest.parquet"
    pq.write_table(heights.sort_by([("height", "descending")]).slice(0, 1), path)
    task.add_table("highest", path)
    return {"stations": heights.num_rows}
