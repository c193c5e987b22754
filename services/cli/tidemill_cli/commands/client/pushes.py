"""`tidemill push` and `push-token`."""

from pathlib import Path
from typing import Annotated

import typer

from tidemill_cli.commands.client.catalog_options import json_object
from tidemill_cli.commands.client.common import AsJson, JobName, Wait, api, group, job_id
from tidemill_cli.commands.client.output import instant, print_fields, print_json
from tidemill_cli.terminal import say

app = typer.Typer()
push_token = group(app, "push-token", "Create, show and revoke the token of a push job.")


@app.command()
def push(
    job: Annotated[str, typer.Argument(metavar="JOB", help="Its name, its id or its upload address.")],
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", exists=True, help="Files or directories.")
    ],
    metadata: Annotated[
        str | None, typer.Option("--metadata", metavar="JSON", help="A record for each file's dataset.")
    ] = None,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Send files to a push job. With its upload address, TIDEMILL_TOKEN may be the job's own token."""
    from tidemill_cli.commands.client.pushing import push_paths

    if not push_paths(job, paths, json_object(metadata), wait=wait, as_json=as_json):
        raise typer.Exit(1)


@push_token.command()
def create(job: JobName, as_json: AsJson = False) -> None:
    """Create the job's token in place of the one before, and print it this once."""
    with api() as client:
        created = client.create_push_token(job_id(client, job))
    if as_json:
        print_json(created)
    else:
        say(f"This token can push to {created['url']}. Keep it now: it cannot be shown again.", error=True)
        say(created["token"])


@push_token.command()
def show(job: JobName, as_json: AsJson = False) -> None:
    """Show the job's upload address, and when its token was created."""
    with api() as client:
        address = client.push_address(job_id(client, job))
    if as_json:
        print_json(address)
    else:
        created = address["token_created_at"]
        print_fields(
            {"Address": address["url"], "Token": f"created {instant(created)}" if created else "none"}
        )


@push_token.command()
def revoke(job: JobName) -> None:
    """Revoke the job's token."""
    with api() as client:
        client.revoke_push_token(job_id(client, job))
    say("The job has no token now.")
