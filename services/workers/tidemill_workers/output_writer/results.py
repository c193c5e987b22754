"""The results that an output writer's task stores, each with where it came from."""

import orjson

from tidemill_common.access.redaction import hide_secrets
from tidemill_common.catalog.writes import NewResult
from tidemill_common.tasks.leases import Lease
from tidemill_common.tasks.progress import WHOLE


def results_to_store(lease: Lease, output: bytes) -> list[NewResult]:
    assert lease.item
    run, item = lease.run, lease.item
    files = [file.describe() for file in item.files if file.digest]
    results = []
    for name in orjson.loads(output)["stored"]:
        node, made = run.plan.by_name[name], item.outputs[name, WHOLE]
        # Whole in itself, so that pruning tasks loses none of it.
        provenance = {
            "engine": node.engine,
            **orjson.loads(made.made_by),
            "options": hide_secrets(node.options),
            "after": node.after,
            "files": files,
            "job_id": str(run.job_id),
            "run_id": str(run.id),
            "pipeline_version_id": str(run.pipeline_version_id),
        }
        if added := orjson.loads(made.additions or b"{}").get("files"):
            provenance["added_files"] = added
        results.append(NewResult(run, item, name, made, orjson.dumps(provenance)))
    return results
