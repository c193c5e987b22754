"""The `s3` adapter: the objects in a bucket of Amazon S3, or of a store that speaks its protocol."""

from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from tidemill import Entry, File, Reach, SetupError, SourceContext, adapter
from tidemill_workers.ingest.adapters.fields import Pattern, ServerAddress, SourceSettings, Token
from tidemill_workers.ingest.adapters.remote import fetch_file, list_entries

if TYPE_CHECKING:
    from tidemill_workers.ingest.adapters.s3_bucket import Bucket


class S3Settings(SourceSettings):
    bucket: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,254}$", description="The bucket's name.")
    prefix: str = Field(default="", max_length=1024, description="How its keys begin, such as exports/.")
    pattern: Pattern = None
    endpoint: ServerAddress | None = Field(default=None, description="The store's address, if not Amazon's.")
    region: str = Field(default="us-east-1", pattern=r"^[A-Za-z0-9_-]{1,63}$")
    anonymous: bool = Field(default=False, description="Whether the bucket is public, and needs no keys.")
    access_key_id: Token = None
    secret_access_key: Token = None
    session_token: Token = None

    @field_validator("bucket", mode="before")
    @classmethod
    def _name_alone(cls, bucket: Any) -> Any:
        if isinstance(bucket, str) and "/" in bucket:
            raise ValueError("Write the bucket's name alone, without s3://, and any folder as `prefix`.")
        return bucket

    @model_validator(mode="after")
    def _keys_or_none(self) -> Self:
        if self.anonymous and (self.access_key_id or self.secret_access_key or self.session_token):
            raise ValueError("An `anonymous` source takes no keys. Remove one or the other.")
        return self

    @property
    def address(self) -> str:
        return self.endpoint or f"https://s3.{self.region}.amazonaws.com"

    def credential_host(self) -> str | None:
        return urlsplit(self.address).hostname

    def missing_credential(self) -> str | None:
        if self.anonymous or (self.access_key_id and self.secret_access_key):
            return None
        return (
            f"The bucket {self.bucket} needs an `access_key_id` and a `secret_access_key`. "
            "If it is public, set `anonymous: true`."
        )


class S3Source:
    def __init__(self, settings: S3Settings, context: SourceContext) -> None:
        self._settings = settings
        self._context = context

    def reach(self) -> Reach:
        return Reach(urls=(self._settings.address,))

    async def entries(self, state: dict[str, Any], *, refresh: bool) -> AsyncIterator[Entry]:
        # An object appears only once it is whole, so there is nothing to settle.
        async for entry in list_entries(self._bucket(), self._settings.pattern):
            yield entry

    async def fetch(self, locator: dict[str, str], scratch: Callable[[], Path]) -> list[File]:
        return await fetch_file(self._bucket(), locator, scratch)

    def _bucket(self) -> "Bucket":
        from tidemill_workers.ingest.adapters.s3_bucket import Bucket

        if missing := self._settings.missing_credential():
            raise SetupError(missing)
        return Bucket(self._settings, self._context.http)


s3 = adapter("s3", settings=S3Settings)(S3Source)
