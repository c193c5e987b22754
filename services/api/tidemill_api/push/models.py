from datetime import datetime

from tidemill_api.answers import Answer
from tidemill_api.runs.models import ItemStatus


class PushAddress(Answer):
    job_id: str
    url: str
    """Where files are sent. It ends in a slash, after which `curl -T` puts a file's name."""
    token_created_at: datetime | None
    """Null while the job has no token."""


class CreatedPushToken(PushAddress):
    token: str
    """Shown only here: the server keeps just its hash."""


class PushedFile(Answer):
    name: str
    size: int
    digest: str
    """The SHA-256 of the bytes that arrived."""
    repeated: bool
    """It had been pushed before, so nothing is done for it again."""
    item_id: str
    run_id: str
    status: ItemStatus
    """Its item's."""


class Push(Answer):
    run_id: str
    """The run that this push has started or, if all of it was repeated, the newest of its files' runs."""
    files: list[PushedFile]
