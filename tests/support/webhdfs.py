"""A stand-in for Hadoop's name node and a data node, after its WebHDFS documentation. It serves a folder."""

import json
from contextlib import ExitStack
from urllib.parse import parse_qsl, unquote

from tests.support.web import WebServer

PREFIX = "/webhdfs/v1"


class _Node(WebServer):
    def __init__(self, host, handle):
        super().__init__(host)
        self._handle = handle

    def answer(self, request):
        self.requests.append(request)
        path, _, query = request.path.partition("?")
        if not path.startswith(PREFIX):
            return {"status": 404, "body": "<html>Not found</html>"}
        return self._handle(unquote(path.removeprefix(PREFIX)), dict(parse_qsl(query)), request)


class WebHdfs:
    """`refused` maps paths to a status and an exception's name. `sending` may change a data node's response.

    `lengths` has the lengths that the name node knows for files that are open for writing.
    """

    def __init__(self, root, page=1000, data_host="127.0.0.1"):
        self.root, self.page = root, page
        self.refused, self.lengths, self.sending = {}, {}, lambda response: response
        self.name_node = _Node("127.0.0.1", self._name_node)
        self.data_node = _Node(data_host, self._data_node)
        self._stack = ExitStack()

    def __enter__(self):
        self._stack.enter_context(self.name_node)
        self._stack.enter_context(self.data_node)
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _name_node(self, path, query, request):
        local = self.root / path.lstrip("/")
        if path in self.refused or not local.exists():
            status, exception = self.refused.get(path, (404, "FileNotFoundException"))
            return _json({"RemoteException": {"exception": exception, "message": str(query)}}, status)
        if query["op"] == "OPEN":
            return {"status": 307, "redirect": self.data_node.url(f"{request.path}&offset=0")}
        if query["op"] == "GETFILESTATUS":
            return _json({"FileStatus": self._status(local, "")})
        assert query["op"] == "LISTSTATUS_BATCH"
        names = sorted(child.name for child in local.iterdir() if child.name > query.get("startAfter", ""))
        statuses = [self._status(local / name, name) for name in names[: self.page]]
        listing = {"partialListing": {"FileStatuses": {"FileStatus": statuses}}}
        return _json({"DirectoryListing": listing | {"remainingEntries": len(names) - len(statuses)}})

    def _data_node(self, path, query, request):
        body = (self.root / path.lstrip("/")).read_bytes()[int(query["offset"]) :]
        return self.sending(
            {"body": body, "content_type": "application/octet-stream", "headers": {"ETag": None}}
        )

    def _status(self, local, suffix):
        return {
            "pathSuffix": suffix,
            "type": "DIRECTORY" if local.is_dir() else "FILE",
            "length": 0 if local.is_dir() else self.lengths.get(local.name, local.stat().st_size),
            "modificationTime": local.stat().st_mtime_ns // 10**6,
        }


def _json(value, status=200):
    return {"status": status, "body": json.dumps(value), "content_type": "application/json"}
