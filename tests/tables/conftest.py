import pytest

from tests.support.api import running_api


@pytest.fixture
def api(database_url, tmp_path):
    with running_api(database_url, tmp_path / "inbox", allow_networks="127.0.0.1/32") as api:
        api.start_worker()
        yield api
