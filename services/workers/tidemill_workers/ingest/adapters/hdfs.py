"""The `hdfs` adapter: the files below a folder of Hadoop's file system, over WebHDFS."""

from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field, field_validator

from tidemill import Entry, File, Reach, SourceContext, adapter
from tidemill_workers.ingest.adapters.addresses import WebSettings
from tidemill_workers.ingest.adapters.fields import Pattern, ServerAddress, Token
from tidemill_workers.ingest.adapters.remote import fetch_file, list_entries
from tidemill_workers.ingest.adapters.settling import DEFAULT_SETTLE, Settle

if TYPE_CHECKING:
    from tidemill_workers.ingest.adapters.webhdfs import WebHdfs


class HdfsSettings(WebSettings):
    url: ServerAddress = Field(description="The name node's web address, such as http://namenode:9870.")
    token: Token = Field(default=None, description="A delegation token.")
    path: str = Field(min_length=1, max_length=4096, description="A folder, or one file.")
    pattern: Pattern = None
    settle: Settle = DEFAULT_SETTLE

    @field_validator("url", mode="before")
    @classmethod
    def _over_http(cls, url: Any) -> Any:
        if isinstance(url, str) and url.strip().lower().startswith(("hdfs:", "webhdfs:", "swebhdfs:")):
            raise ValueError(
                "Give the name node's web address, such as http://namenode:9870, and the folder as `path`."
            )
        return url


class HdfsSource:
    def __init__(self, settings: HdfsSettings, context: SourceContext) -> None:
        self._settings = settings
        self._context = context

    def reach(self) -> Reach:
        return Reach(urls=(self._settings.url,))

    async def entries(self, state: dict[str, Any], *, refresh: bool) -> AsyncIterator[Entry]:
        async for entry in list_entries(self._server(), self._settings.pattern, self._settings.settle):
            # A file that is open for writing is listed as empty until its first block is full.
            if entry.size:
                yield entry

    async def fetch(self, locator: dict[str, str], scratch: Callable[[], Path]) -> list[File]:
        return await fetch_file(self._server(), locator, scratch)

    def _server(self) -> "WebHdfs":
        from tidemill_workers.ingest.adapters.webhdfs import WebHdfs

        return WebHdfs(self._settings, self._context.http)


hdfs = adapter("hdfs", settings=HdfsSettings)(HdfsSource)
