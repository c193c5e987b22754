import pytest

from tests.clowder.harness import Extractor
from tests.support.api import running_api
from tidemill_rulechecker.service import run_rulechecker
from tidemill_scheduler.service import run_sweeper


@pytest.fixture
def api(database_url, broker_url, tmp_path, monkeypatch):
    monkeypatch.setattr("tidemill_workers.clowder.service._LOOK_SECONDS", 0.2)
    with running_api(database_url, tmp_path / "inbox", broker_url=broker_url) as api:
        api.start_worker()
        with api.enter(run_sweeper(api.backend)), api.enter(run_rulechecker(api.backend)):
            yield api


@pytest.fixture
def new_extractor(broker_url, tmp_path):
    """Starts one, which is killed when the test ends."""
    started = []

    def start(*arguments, broker=broker_url, **how):
        started.append(Extractor(tmp_path, broker, *arguments, **how))
        return started[-1].start()

    yield start
    for extractor in started:
        extractor.kill()
