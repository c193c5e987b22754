"""Reads bytes as a user's tabular file."""

from tidemill_common.tables.reading import Reading
from tidemill_workers.tables.files.opening import open_table


class Reader:
    def __init__(self, folder):
        self.path = folder / "blob"
        self.lines = None

    def __call__(self, content, name="data.csv", **options):
        self.path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_table(self.path, name, Reading(**options)) as file:
            table = file.batches.read_all()
            self.lines = file.lines()
        table.validate(full=True)
        return table


def line_of_each_row(breakpoints, count):
    return [
        next(line + row - start for start, line in reversed(breakpoints) if start <= row)
        for row in range(count)
    ]
