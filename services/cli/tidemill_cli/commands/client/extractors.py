"""`tidemill extractors`, and `tidemill runs messages`."""

from enum import StrEnum
from typing import Annotated

import typer

from tidemill import SetupError
from tidemill_cli.commands.client.common import AsJson, Limit, api, group
from tidemill_cli.commands.client.output import Columns, cell, instant, print_list
from tidemill_cli.commands.client.runs import RunId, runs
from tidemill_cli.terminal import say

app = typer.Typer()
extractors = group(app, "extractors", "List, enable and disable Clowder extractors.")

Name = Annotated[str, typer.Argument(metavar="EXTRACTOR", help="Its name.")]


class Parameters(StrEnum):
    TEXT = "text"
    OBJECT = "object"


@extractors.command("list")
def list_extractors(as_json: AsJson = False) -> None:
    """List the extractors that have registered."""
    columns: Columns = {
        "NAME": "name",
        "VERSION": "version",
        "RUNNING": "instances",
        "ENABLED IN": lambda each: each["folder"] if each["enabled"] else None,
        "PROCESS": lambda each: {kind: patterns for kind, patterns in each["process"].items() if patterns},
    }
    nothing = "No extractor has registered. Start one with RABBITMQ_URI=$(tidemill extractors broker)."
    with api() as client:
        print_list(client.extractors(), columns, as_json, nothing)


@extractors.command()
def enable(
    name: Name,
    folder: Annotated[str | None, typer.Option(metavar="PATH", help="Fire only in and below it.")] = None,
) -> None:
    """Run it on the events that it declares, and let every user's jobs use it."""
    with api() as client:
        enabled = client.enable_extractor(name, folder=folder)
    fires = f"in {cell(enabled['folder'])}" if enabled["job_ids"] else "for jobs, since it declares no events"
    say(f"{cell(name)}: enabled {fires}.")


@extractors.command()
def disable(name: Name) -> None:
    """Stop running it on events, and leave it to admins' jobs."""
    with api() as client:
        client.disable_extractor(name)
    say(f"{cell(name)}: disabled.")


@extractors.command()
def parameters(name: Name, form: Parameters) -> None:
    """Send it a node's `with` as JSON text, as Clowder v1 does, or as an object, as v2 does."""
    with api() as client:
        client.update_extractor(name, {"parameters": form})
    say(f"{cell(name)}: gets its parameters as {form}.")


@extractors.command()
def delete(name: Name) -> None:
    """Disable and forget one that is gone for good."""
    with api() as client:
        client.delete_extractor(name)
    say(f"{cell(name)}: deleted.")


@extractors.command()
def broker() -> None:
    """Print the address for RABBITMQ_URI, with its password. Run it on the server's machine."""
    from tidemill_cli.discovery import find_server
    from tidemill_common.settings import load_settings

    settings = load_settings()
    private = settings.home / "rabbitmq" / "url"
    if not settings.broker_url and not (private.exists() and find_server(settings.home)):
        raise SetupError(
            "Extractors need RabbitMQ. Run `tidemill up --rabbitmq`, or set TIDEMILL_BROKER_URL."
        )
    print(settings.broker_url or private.read_text())


@runs.command()
def messages(run_id: RunId, limit: Limit = None, as_json: AsJson = False) -> None:
    """Show what extractors have said in a run, and why it waits for one."""
    columns: Columns = {
        "TIME": lambda message: instant(message["created_at"]),
        "TASK": "task_id",
        **{key.upper(): key for key in ("attempt", "engine", "kind", "text")},
    }
    with api() as client:
        print_list(client.messages(run_id, limit=limit), columns, as_json, "This run has no messages.")
