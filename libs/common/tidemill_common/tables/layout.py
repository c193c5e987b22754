"""Which dataset each of a job's tables goes to."""

from collections.abc import Sequence
from dataclasses import dataclass

from tidemill_common.database.connections import Connection
from tidemill_common.jobs.intake import Intake
from tidemill_common.tables.versions import Target
from tidemill_common.tasks.admission import hash_mark

_WHOLE = hash_mark("all tables")
# The one table of a source that is a query.
_QUERY = "query"


def table_name(file_name: str) -> str:
    folder, slash, name = file_name.removesuffix(".gz").rpartition("/")
    return folder + slash + (name.rpartition(".")[0] or name)


@dataclass
class Layout:
    job_name: str
    # Its `snapshot.dataset`.
    named: str | None
    # It publishes data versions. Once it has, it goes on, though its source may come to have one table.
    has_several: bool

    @classmethod
    async def of_job(cls, connection: Connection, job_id: int, intake: Intake) -> "Layout":
        row = await connection.fetchrow(
            """SELECT name, EXISTS (SELECT FROM versions WHERE job_id = $1 AND counted AND file_id IS NULL)
               FROM jobs WHERE id = $1""",
            job_id,
        )
        assert row
        named = intake.refreshing.snapshot.dataset
        return cls(row[0], named, row[1] or intake.sources is not None)

    @property
    def whole(self) -> Target | None:
        """The dataset of the job's data versions."""
        if not self.has_several:
            return None
        return Target(self.named) if self.named else Target(self.job_name, _WHOLE)

    def place(self, source: str, tables: Sequence[str]) -> list[tuple[str, Target]]:
        """For each of a source's tables, its name in the job and its dataset."""
        self.has_several |= len(tables) > 1
        if self.named and not self.has_several:
            return [(self.named if table == _QUERY else table, Target(self.named)) for table in tables]
        names = [
            (source or self.job_name) if table == _QUERY else f"{source}.{table}" if source else table
            for table in tables
        ]
        return [
            (name, Target.of_table(name, source, table)) for name, table in zip(names, tables, strict=True)
        ]
