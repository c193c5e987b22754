"""The engines of examples/rules, which here also note all that they hear of, and wait while a file says so."""

import json
import os
import time
from dataclasses import replace
from pathlib import Path

from tidemill_common.plugins import load_plugins

EXAMPLE = load_plugins([str(Path(__file__).parents[2] / "examples/rules/engines.py")])


def _overheard(engine):
    def function(task):
        notes = Path(os.environ["OVERHEARD"])
        heard = [task.item, engine.name, [each.name for each in task.inputs], task.event["file"]["name"]]
        with notes.open("a") as file:
            file.write(json.dumps(heard) + "\n")
        while notes.with_suffix(".hold").exists():
            time.sleep(0.02)
        return engine(task)

    return replace(engine, function=function)


combine, mix, join = (
    _overheard(EXAMPLE.engines[name]) for name in ("combine-images", "mix-samples", "join-recordings")
)
