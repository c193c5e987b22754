"""Real pyclowder, in environments of its own, and extractors that run in them."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
import uuid
from functools import cache
from pathlib import Path

from tests.support.waiting import wait_until

CHECKOUT = Path(__file__).parents[2]
PROBE = Path(__file__).with_name("probe.py")
CONSTRAINTS = Path(__file__).with_name("constraints.txt")
# The release of pyclowder, and the API that it is told to use.
OLD, NEW_ON_V1, NEW = ("2.6.0", "1"), ("3.0.8", "1"), ("3.0.8", "2")
EARLY_V2 = ("3.0.7", "2")


@cache
def python_with_pyclowder(release):
    pins = hashlib.sha256(CONSTRAINTS.read_bytes() + sys.version.encode()).hexdigest()[:12]
    home = CHECKOUT / ".pyclowder_cache" / f"{release}-{pins}"
    home.parent.mkdir(exist_ok=True)
    python, built = home / "bin" / "python", home / "built"
    with (home.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (built.exists() and python.exists()):
            _uv("venv", "--clear", "--no-project", "--python", sys.executable, home)
            _uv(
                "pip",
                "install",
                "--python",
                python,
                "--compile-bytecode",
                "-c",
                CONSTRAINTS,
                f"pyclowder=={release}",
            )
            built.touch()
    return python


def _uv(*arguments):
    tools = CHECKOUT / ".venv" / "uv" / "bin"
    environment = os.environ | {"UV_SYSTEM_CERTS": "1", "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
    # uv ignores a mirror that is set up for pip.
    mirror = os.environ.get("PIP_INDEX_URL")
    if not mirror and (tools / "pip").exists():
        asked = subprocess.run(
            [tools / "pip", "config", "get", "global.index-url"], capture_output=True, text=True
        )
        mirror = asked.stdout.strip()
    if mirror and not environment.keys() & {"UV_DEFAULT_INDEX", "UV_INDEX_URL"}:
        environment["UV_DEFAULT_INDEX"] = mirror
    subprocess.run(["uv", "--quiet", *map(str, arguments)], env=environment, check=True)


class Extractor:
    """By default the probe. Its name is new, since queues outlive a test."""

    def __init__(self, folder, broker_url, flavour=NEW, process=None, script=PROBE, info=None, **variables):
        self.name = f"test.probe.{uuid.uuid4().hex[:8]}"
        self.folder = folder / self.name
        self.folder.mkdir()
        self._command = [python_with_pyclowder(flavour[0]), script]
        self._variables = {
            "RABBITMQ_URI": broker_url,
            "CLOWDER_VERSION": flavour[1],
            "TMPDIR": str(self.folder),
        }
        self._variables |= variables
        self.processes = {}
        self.declare({"file": ["text/*"]} if process is None else process)
        if info:
            shutil.copy(info, self.folder)

    def declare(self, process):
        info = {
            "name": self.name,
            "version": "1.2",
            "description": "Probes.",
            "contexts": [],
            "process": process,
        }
        (self.folder / "extractor_info.json").write_text(json.dumps(info))

    def start(self):
        process = subprocess.Popen(self._command, cwd=self.folder, env=self._variables)
        self.processes[process.pid] = process
        return self

    def kill(self, pid=None):
        for each in [pid] if pid else list(self.processes):
            process = self.processes.pop(each)
            process.kill()
            process.wait()

    def jobs(self):
        path = self.folder / "jobs"
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    def waiting_job(self):
        wait_until((self.folder / "waiting").exists)
        return self.jobs()[-1]

    def let_go(self):
        (self.folder / "go").touch()

    def pipeline(self, do="nothing", node=None, **options):
        extract = {"engine": self.name, "with": {"do": do, **options}, **(node or {})}
        return {"nodes": {"extract": extract, "save": {"engine": "output-writer", "after": ["extract"]}}}


def listed(client, extractor):
    return next((each for each in client.extractors() if each["name"] == extractor.name), {})


def running(client, extractor, instances=1):
    wait_until(lambda: listed(client, extractor).get("instances") == instances)
    return extractor


def start_run(api, pipeline, client=None, **job):
    client = client or api.client
    return client.run_job(client.create_job(api.folder_job(pipeline=pipeline, **job))["id"])["id"]


def ended(api, run_id, status="succeeded"):
    run = api.client.wait(run_id, timeout=60)
    assert run["status"] == status, run
    return run


def contents(api, dataset=None, file=None):
    return [record["content"] for record in api.client.metadata(dataset, file=file)]


def input_of(api, run_id):
    """The ids of the run's first dataset, and of the first file that was put in it."""
    dataset_id = api.client.items(run_id)[0]["dataset_id"]
    return dataset_id, str(api.sql("SELECT min(id) FROM files WHERE dataset_id = $1", int(dataset_id))[0][0])


def task_of(api, run_id):
    return next((task for task in api.client.tasks(run_id) if task["node"] == "extract"), {})
