"""`tidemill run`."""

from pathlib import Path

from tidemill_cli.launch import load_registry
from tidemill_cli.local.running import JobToRun, run_jobs
from tidemill_common.errors import Invalid, Mistake
from tidemill_common.jobs.checking import check_job, check_source
from tidemill_common.jobs.job_file import read_job_file
from tidemill_common.settings import load_settings


def run_job_file(path: Path, out: Path | None) -> int:
    settings = load_settings()
    registry = load_registry(settings)
    documents = sorted(read_job_file(path), key=lambda file: not file.is_source)
    jobs, sources, declared = [], {}, []
    for file in documents:
        try:
            if file.is_source:
                source = check_source(file.document, registry)
                sources[source.name] = source.source
                declared.append({"name": source.name, "category": source.category, "source": source.source})
            else:
                jobs.append(JobToRun(check_job(file.with_source_from(sources), registry), file, declared))
        except Invalid as error:
            raise file.located(error.mistakes) from None
    if not jobs:
        raise documents[0].located([Mistake((), "The file declares sources, but no job to run.")])
    return run_jobs(settings, registry, jobs, out).exit_status
