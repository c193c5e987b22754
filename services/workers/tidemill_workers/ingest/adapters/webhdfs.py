"""The three calls of WebHDFS that listing and reading take."""

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

import aiohttp
import orjson

from tidemill import SetupError, TidemillError
from tidemill_workers.ingest.adapters.fields import revealed
from tidemill_workers.ingest.adapters.remote import Missing, RemoteFile, holding_still, walk
from tidemill_workers.ingest.adapters.spool import Spool
from tidemill_workers.ingest.adapters.transfer import Web, start_of

if TYPE_CHECKING:
    from tidemill_workers.ingest.adapters.hdfs import HdfsSettings

_API = "/webhdfs/v1"
_SIGN_IN = "the server wants a valid `token`, or a `username` and `password` if it is a gateway"
# The server's own messages are not shown: some quote the token.
_REFUSALS: dict[str, tuple[type[TidemillError], str]] = {
    "AccessControlException": (SetupError, "permission is denied. Check `username`"),
    "FileNotFoundException": (Missing, "there is no such file or folder"),
    "InvalidToken": (SetupError, "the delegation `token` has expired or is not valid"),
    "RetriableException": (TidemillError, "the name node is not ready"),
    "SecurityException": (SetupError, _SIGN_IN),
    "StandbyException": (TidemillError, "this name node is on standby. Set `url` to the active one"),
}
_EXCEPTION = re.compile(r'"exception"\s*:\s*"(\w{1,100})"')


class WebHdfs:
    def __init__(self, settings: "HdfsSettings", http: aiohttp.ClientSession) -> None:
        self._server = settings.url.removesuffix(_API)
        self._root = "/" + settings.path.strip("/")
        self._settle = settings.settle
        self._login = {}
        if settings.token:
            self._login = {"delegation": revealed(settings.token)}
        elif settings.username and not settings.password:
            self._login = {"user.name": settings.username}
        authorization = settings.authorization() if settings.password else ""
        self._web = Web(http, self._server, middlewares=(self._explain,), authorization=authorization)

    def files(self, errors: list[SetupError]) -> AsyncIterator[tuple[str, RemoteFile]]:
        return walk(self, self._root, errors)

    async def status(self, path: str) -> RemoteFile:
        answer = await self._web.document(self._address(path, "GETFILESTATUS"))
        with self._expecting_webhdfs():
            return _described(path, orjson.loads(answer)["FileStatus"])

    async def children(self, folder: str) -> AsyncIterator[RemoteFile]:
        after: dict[str, str] = {}
        while True:
            answer = await self._web.document(self._address(folder, "LISTSTATUS_BATCH", **after))
            with self._expecting_webhdfs():
                listing = orjson.loads(answer)["DirectoryListing"]
                statuses = listing["partialListing"]["FileStatuses"]["FileStatus"]
                children = [
                    _described(f"{folder.rstrip('/')}/{status['pathSuffix']}", status)
                    for status in statuses
                    if status["type"] != "SYMLINK"
                ]
                following = listing["remainingEntries"] and {"startAfter": statuses[-1]["pathSuffix"]}
            if following == after:
                raise SetupError(f"Cannot list all of {folder}: {self._server} repeats a page.")
            for child in children:
                yield child
            if not following:
                return
            after = following

    async def read(self, path: str, version: str, spool: Spool) -> str:
        async with holding_still(self, path, version, self._settle, spool):
            # The name node redirects to a data node.
            await self._web.get(self._address(path, "OPEN"), spool)
        return ""

    def _address(self, path: str, operation: str, **parameters: str) -> str:
        query = urlencode({"op": operation, **parameters, **self._login}, quote_via=quote)
        return f"{self._server}{_API}{quote(path)}?{query}"

    @contextmanager
    def _expecting_webhdfs(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, TypeError):
            raise TidemillError(f"{self._server} did not answer as WebHDFS does. Check `url`.") from None

    async def _explain(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        response = await send(request)
        if response.status not in (400, 401, 403, 404):
            return response
        if found := _EXCEPTION.search(await start_of(response)):
            # Hadoop answers 403 for any IOException, passing ones too.
            kind = TidemillError if response.status == 403 else SetupError
            kind, cause = _REFUSALS.get(found[1], (kind, f"the server answered {found[1]}"))
        elif response.status in (401, 403):
            kind, cause = SetupError, _SIGN_IN
        else:
            kind, cause = SetupError, f"the server answered {response.status}, and not as WebHDFS does"
        raise kind(f"Cannot read {request.url.path.partition(_API)[2]} at {self._server}: {cause}.")


def _described(path: str, status: dict[str, Any]) -> RemoteFile:
    return RemoteFile(
        path,
        int(status["length"]),
        status["modificationTime"] / 1000,
        is_folder=status["type"] == "DIRECTORY",
    )
