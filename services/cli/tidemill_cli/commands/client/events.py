"""`tidemill events`."""

import json
from contextlib import closing
from itertools import islice
from typing import Annotated

import typer

from tidemill_cli.commands.client.common import AsJson, Json, Limit, api, group
from tidemill_cli.commands.client.output import Columns, cell, instant, print_list
from tidemill_cli.terminal import say

app = typer.Typer()
events = group(app, "events", "List and follow events.")

Types = Annotated[
    list[str] | None,
    typer.Option("--type", metavar="TYPE", help="Such as file.added or 'file.*'. Repeatable."),
]
Under = Annotated[str | None, typer.Option("--folder", metavar="PATH", help="Only in or below this folder.")]
OfDataset = Annotated[str | None, typer.Option("--dataset", metavar="ID", help="Only this dataset's.")]
After = Annotated[int | None, typer.Option(min=0, metavar="POSITION", help="Begin after this one.")]


def subject(event: Json) -> str:
    """What the event is about, in a few words."""
    parts = []
    if dataset := event.get("dataset"):
        parts.append(f"{dataset['folder'].rstrip('/')}/{dataset['name']}")
    for kind, label in (
        ("folder", "path"),
        ("file", "name"),
        ("result", "node"),
        ("job", "name"),
        ("group", "key"),
        ("source", "name"),
        ("entry", "name"),
    ):
        if isinstance(event.get(kind), dict) and event[kind].get(label) is not None:
            parts.append(str(event[kind][label]))
    if "metadata_id" in event:
        parts.append(f"record {event['metadata_id']}")
    return ": ".join(parts) or (f"run {event['run_id']}" if event["run_id"] else "")


@events.command("list")
def list_events(
    type: Types = None,
    folder: Under = None,
    dataset: OfDataset = None,
    after: After = None,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List events, oldest first."""
    with api() as client:
        found = client.events(type=type, folder=folder, dataset=dataset, after=after, limit=limit)
    columns: Columns = {
        "POSITION": "position",
        "TIME": lambda event: instant(event["created_at"]),
        "TYPE": "type",
        "SUBJECT": subject,
    }
    print_list(found, columns, as_json, "There are no such events.")


@events.command("follow")
def follow_events(
    type: Types = None,
    folder: Under = None,
    dataset: OfDataset = None,
    after: After = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after this many.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each as one line of JSON.")] = False,
) -> None:
    """Print events as they come, until Ctrl-C."""
    with (
        api() as client,
        closing(client.follow_events(type=type, folder=folder, dataset=dataset, after=after)) as coming,
    ):
        for event in islice(coming, limit):
            fields = (event["position"], instant(event["created_at"]), event["type"], subject(event))
            say(json.dumps(event) if as_json else "  ".join(map(cell, fields)))
