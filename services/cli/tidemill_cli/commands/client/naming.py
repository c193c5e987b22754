"""Finding the dataset and the version that a command names."""

from typing import TYPE_CHECKING, Annotated

import typer

from tidemill import TidemillError
from tidemill_cli.commands.client.common import Json

if TYPE_CHECKING:
    from tidemill import Client

DatasetName = Annotated[
    str, typer.Argument(metavar="DATASET", help="Its id, its name, or its path, as in /shop/orders.")
]

HOW_VERSIONS_COME = (
    "A job on a database or a query makes them. One on a URL, folder or bucket stores files as they are, "
    "unless it has `snapshot: true`."
)


def dataset_id(client: "Client", named: str) -> str:
    if named.isascii() and named.isdigit():
        return named
    if named.startswith("/"):
        # A name may itself hold slashes.
        ends = [place for place, letter in enumerate(named[:-1]) if letter == "/"]
        found = [
            each for end in ends for each in client.datasets(folder=named[:end] or "/", name=named[end + 1 :])
        ]
    else:
        found = client.datasets(name=named, limit=10)
    if not found:
        raise TidemillError(f"There is no dataset {named!r}. `tidemill datasets list` lists them.")
    if len(found) > 1:
        choices = ", ".join(f"{each['id']} (in {each['folder']})" for each in found)
        raise TidemillError(f"Several datasets are named {named!r}. Give the id of one: {choices}.")
    return str(found[0]["id"])


def version_of(client: "Client", dataset: str, number: int | None) -> Json:
    """The newest, without a number."""
    if found := client.versions(dataset_id(client, dataset), number=number, limit=1):
        return found[0]
    if number:
        raise TidemillError(
            f"Dataset {dataset} has no version {number}. `tidemill versions list` lists them."
        )
    raise TidemillError(f"Dataset {dataset} has no versions. {HOW_VERSIONS_COME}")
