"""A preview or a test may bring credentials that are not stored yet, as `tidemill apply` does."""

from typing import Any

from pydantic import Field

from tidemill_common.jobs.credential_spec import CredentialSpec
from tidemill_common.validation import Document, validate

Unsaved = dict[str, dict[str, Any]]


class _Brought(Document):
    credentials: list[CredentialSpec] = Field(max_length=100)


def split_unsaved(body: object) -> tuple[object, Unsaved]:
    """The document, and by name the `credentials` that came with it."""
    if not isinstance(body, dict) or "credentials" not in body:
        return body, {}
    document = dict(body)
    brought = validate(_Brought, {"credentials": document.pop("credentials")})
    return document, {each.name: each.model_dump() for each in brought.credentials}
