"""`tidemill generate` and `mappings`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from tidemill import TidemillError
from tidemill_cli.commands.client.common import AsJson, JobName, api, group, job_id
from tidemill_cli.commands.client.naming import DatasetName, dataset_id
from tidemill_cli.commands.client.output import Columns, print_json, print_list
from tidemill_cli.terminal import say

app = typer.Typer()
mappings = group(app, "mappings", "Show, replace and delete a dataset's column mapping.")


@app.command()
def generate(job: JobName, as_json: AsJson = False) -> None:
    """Create a dataset and a column mapping for each table of a job's sources. It overwrites nothing."""
    with api() as client:
        generated = client.generate_objects(job_id(client, job))
    if as_json:
        print_json(generated)
        return
    columns: Columns = {
        "TABLE": "name",
        "DATASET": lambda table: f"{table['dataset_id']} {table['dataset']}",
        "MAPPING": "mapping",
        "COLUMNS NOT MAPPED": lambda table: ", ".join(table["unmapped"]),
    }
    print_list(generated["tables"], columns, False, "No table was found.")
    for note in generated["notes"]:
        say(note, error=True)


@mappings.command("show")
def show_mapping(dataset: DatasetName, as_json: AsJson = False) -> None:
    """Print a mapping as YAML, to edit and `set`."""
    with api() as client:
        mapping = client.mapping(dataset_id(client, dataset))
    if as_json:
        print_json(mapping)
        return
    say(f"key: {json.dumps(mapping['key'], ensure_ascii=False)}\ncolumns:")
    for column in mapping["columns"]:
        fields = (f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in column.items())
        say(f"  - {{{', '.join(fields)}}}")


@mappings.command("set")
def set_mapping(
    dataset: DatasetName, path: Annotated[Path, typer.Argument(metavar="FILE", exists=True)]
) -> None:
    """Replace a mapping with the one in a YAML or JSON file."""
    from tidemill import ApiError
    from tidemill_common.errors import Mistake
    from tidemill_common.jobs.job_file import read_job_file

    file, *more = read_job_file(path)
    if more:
        raise TidemillError(f"{path} holds several documents. Give it one mapping.")
    with api() as client:
        found = dataset_id(client, dataset)
        try:
            client.set_mapping(found, file.document)
        except ApiError as error:
            if not (errors := error.problem.get("errors")):
                raise
            raise file.located(Mistake(tuple(each["path"]), each["message"]) for each in errors) from None
    say("Saved. The job's next run processes the table with it.")


@mappings.command("delete")
def delete_mapping(dataset: DatasetName) -> None:
    """Delete a mapping, so that a transform keeps all of the table's columns."""
    with api() as client:
        client.delete_mapping(dataset_id(client, dataset))
    say("Deleted the mapping.")
