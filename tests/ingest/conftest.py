from ipaddress import ip_network
from uuid import uuid4

import pytest

from tests.support.openssh import openssh
from tests.support.web import WebServer
from tests.support.webhdfs import WebHdfs
from tidemill_common.access.guard import Guard


@pytest.fixture
def web():
    with WebServer() as server:
        yield server


@pytest.fixture
async def guard(tmp_path):
    guard = Guard([ip_network("127.0.0.0/8")], [tmp_path / "allowed"], home=tmp_path / "home")
    yield guard
    await guard.close()


@pytest.fixture
def open_source(guard):
    return lambda adapter, **settings: adapter.open(adapter.settings(**settings), guard)


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return lambda: tmp_path / "scratch"


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    with openssh(tmp_path_factory.mktemp("sshd")) as server:
        yield server


@pytest.fixture(scope="session")
def store():
    from tests.support.buckets import s3_server

    with s3_server() as client:
        yield client


@pytest.fixture
def bucket(store):
    """An empty bucket, as the settings of a source."""
    from tests.support.buckets import KEYS

    store.create_bucket(Bucket=(name := uuid4().hex))
    return {"bucket": name, "endpoint": store.meta.endpoint_url, **KEYS}


@pytest.fixture
def served(tmp_path):
    """The folder that the SFTP and WebHDFS servers offer."""
    (tmp_path / "served").mkdir()
    return tmp_path / "served"


@pytest.fixture
def cluster(served):
    with WebHdfs(served.parent, page=3) as cluster:
        yield cluster
