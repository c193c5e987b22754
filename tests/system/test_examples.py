"""The job files that the examples and the manual show."""

import re
from dataclasses import replace
from pathlib import Path

import orjson
import pytest

from tests.support.processes import tidemill
from tidemill_cli.launch import load_registry
from tidemill_common.jobs.checking import check_job, check_source
from tidemill_common.jobs.job_file import read_job_file
from tidemill_common.settings import Settings

CHECKOUT = Path(__file__).parents[2]
PLUGIN = str(CHECKOUT / "examples/count_words.py")
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
JOBS = [path.read_text() for path in sorted(CHECKOUT.glob("examples/*.yaml"))] + [
    block
    for page in PAGES
    for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)
    if "\nname:" in f"\n{block}"
]


@pytest.mark.parametrize("text", JOBS, ids=lambda text: re.search(r"name: (.*)", text)[1])
def test_each_is_valid(tmp_path, text):
    (tmp_path / "job.yaml").write_text(text)
    registry = load_registry(Settings(plugins=[PLUGIN]))
    # The page on Clowder names an extractor, which would have registered itself.
    registry.engines["lab.stereo"] = replace(registry.engines["count-words"], name="lab.stereo")
    for file in read_job_file(tmp_path / "job.yaml"):
        (check_source if file.is_source else check_job)(file.document, registry)


def test_the_plugin_example_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("TIDEMILL_PLUGINS", PLUGIN)
    tidemill("run", CHECKOUT / "examples/count-words.yaml", "--out", tmp_path)
    words = len((CHECKOUT / "docs/plugins.md").read_text().split())
    assert orjson.loads((tmp_path / "plugins.md/count.json").read_bytes()) == {"words": words}
