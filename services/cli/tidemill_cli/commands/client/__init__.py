"""The commands that talk to the API. Each imports what it needs when called, so that `--help` is quick."""

import typer

from tidemill_cli.commands.client import (
    accounts,
    catalog,
    credentials,
    events,
    extractors,
    files,
    folders,
    jobs,
    mappings,
    metadata,
    pushes,
    rules,
    runs,
    scans,
    sources,
    versions,
)

app = typer.Typer()
for module in (
    jobs,
    rules,
    sources,
    credentials,
    scans,
    runs,
    files,
    pushes,
    folders,
    catalog,
    versions,
    mappings,
    metadata,
    events,
    extractors,
    accounts,
):
    app.add_typer(module.app)
