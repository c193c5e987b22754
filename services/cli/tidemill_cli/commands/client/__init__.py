"""The commands that talk to the API. Each imports what it needs when called, so that `--help` is quick."""

import typer

from tidemill_cli.commands.client import (
    accounts,
    catalog,
    events,
    extractors,
    files,
    folders,
    jobs,
    metadata,
    pushes,
    rules,
    runs,
    scans,
    sources,
)

app = typer.Typer()
for module in (
    jobs,
    rules,
    sources,
    scans,
    runs,
    files,
    pushes,
    folders,
    catalog,
    metadata,
    events,
    extractors,
    accounts,
):
    app.add_typer(module.app)
