"""An extractor's status messages."""

from typing import NamedTuple

import orjson

# pyclowder has called them by their names, and by their values.
_KINDS = {
    **{kind: kind for kind in ("start", "processing", "skip", "retry", "done", "error")},
    "started": "start",
    "skipped": "skip",
    "resubmitted": "retry",
    "succeeded": "done",
}


class Reply(NamedTuple):
    job_id: str | None
    kind: str
    text: str


def read_reply(body: bytes, correlation_id: str | None) -> Reply | None:
    try:
        sent = orjson.loads(body)
    except orjson.JSONDecodeError:
        return None
    if not isinstance(sent, dict):
        return None
    # Before `message_type`, there was only `status`.
    word, _, text = str(sent.get("status", "")).partition(": ")
    word = str(sent.get("message_type") or word).removeprefix("StatusMessage.").lower()
    job_id = str(sent["job_id"]) if sent.get("job_id") else correlation_id
    return Reply(job_id, _KINDS.get(word, "processing"), str(sent.get("message") or text))
