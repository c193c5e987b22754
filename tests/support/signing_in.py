"""A server that may reach loopback, and a web server that asks for a login."""

from base64 import b64encode
from contextlib import contextmanager
from pathlib import Path

from tests.support.api import PLUGIN, running_api

ADAPTERS = str(Path(__file__).parents[1] / "api" / "credentials_plugin.py")
LOGIN = {"username": "annabel", "password": "hunter2 p@ss/w#rd?%41&ö"}


@contextmanager
def loopback_api(database_url, tmp_path):
    settings = {"allow_networks": ["127.0.0.0/8"], "plugins": [PLUGIN, ADAPTERS]}
    with running_api(database_url, tmp_path / "inbox", **settings) as api:
        yield api


def behind(login, body="text"):
    """A response for those who send this login."""
    header = "Basic " + b64encode(f"{login['username']}:{login['password']}".encode()).decode()
    return lambda request: {"body": body} if request.headers["Authorization"] == header else {"status": 401}
