"""Reads a request's files, from a multipart stream of any size, into the blob store."""

import re
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import unquote_to_bytes

from fastapi import HTTPException, Request
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from tidemill_api.context import context_of
from tidemill_api.inputs import MAX_BODY_BYTES, blocks_of
from tidemill_common.blobs.blobs import StoredFile
from tidemill_common.blobs.incoming import incoming_files
from tidemill_common.catalog.names import file_name
from tidemill_common.errors import Invalid, Mistake

MAX_FILES = 10_000
_MAX_FIELDS = 2 * MAX_FILES
# How older releases of `requests` send a name that is not ASCII.
_ENCODED_NAME = re.compile(rb"filename\*=utf-8''([^;\s]+)", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    field: str
    filename: bytes | None
    stated_type: str


@dataclass
class Form:
    """The parts of a request, in their order."""

    names: list[str] = field(default_factory=list)
    values: dict[str, list[bytes]] = field(default_factory=dict)
    # Ready for a `Submission`. Empty while the form is being checked.
    files: list[StoredFile] = field(default_factory=list)


def has_filename(part: Part) -> bool:
    return part.filename is not None


async def receive_form(
    request: Request,
    is_file: Callable[[Part], bool] = has_filename,
    check: Callable[[Form], None] = lambda _: None,
) -> Form:
    """Both functions may raise to refuse the request. `check` sees it whole, before anything is stored."""
    form, value, value_bytes, value_count = Form(), bytearray(), 0, 0
    part, name = Part("", None, ""), None
    async with incoming_files(context_of(request).backend) as incoming:
        async for piece in _pieces(request):
            if isinstance(piece, Part):
                part, name = piece, _name_of(piece) if is_file(piece) else None
                value_count += name is None
                if value_count > _MAX_FIELDS or (name and len(form.names) == MAX_FILES):
                    raise HTTPException(413, f"One request may hold {MAX_FILES:,} files. Send several.")
            elif piece is None and name:
                await incoming.end(name, part.stated_type)
                form.names.append(name)
            elif piece is None:
                form.values.setdefault(part.field, []).append(bytes(value))
                value.clear()
            elif name:
                await incoming.write(piece)
            else:
                value += piece
                value_bytes += len(piece)
                if value_bytes > MAX_BODY_BYTES:
                    raise HTTPException(
                        413, f"The parts that are not files may hold {MAX_BODY_BYTES:,} bytes. Send less."
                    )
        check(form)
        form.files = await incoming.store()
    return form


async def _pieces(request: Request) -> AsyncIterator[Part | bytes | None]:
    """For each part: its headers, its blocks, and None."""
    kind, options = parse_options_header(request.headers.get("content-type"))
    if kind != b"multipart/form-data" or not options.get(b"boundary"):
        raise HTTPException(415, "Send multipart/form-data, as `curl -F file=@PATH` does.")
    splitter = _Splitter()
    try:
        parser = splitter.parser(options[b"boundary"])
        async for block in blocks_of(request):
            parser.write(block)
            for piece in splitter.pieces:
                yield piece
            splitter.pieces.clear()
    except FormParserError as error:
        raise HTTPException(400, f"The body is not valid multipart/form-data: {error}.") from None
    if not splitter.ended:
        raise HTTPException(400, "The body ends before its closing boundary, so nothing was stored.")


class _Splitter:
    """Collects what the parser finds in a block, since its callbacks cannot wait."""

    def __init__(self) -> None:
        self.pieces: list[Part | bytes | None] = []
        self.ended = False
        self._headers: dict[bytes, bytes] = {}
        self._header: dict[Literal["name", "value"], bytes] = {"name": b"", "value": b""}

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._extend("name", data[start:end]),
                "on_header_value": lambda data, start, end: self._extend("value", data[start:end]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_part,
                "on_part_data": lambda data, start, end: self.pieces.append(data[start:end]),
                "on_part_end": lambda: self.pieces.append(None),
                "on_end": self._end,
            },
        )

    def _extend(self, half: Literal["name", "value"], text: bytes) -> None:
        self._header[half] += text

    def _end_header(self) -> None:
        self._headers[self._header["name"].lower()] = self._header["value"]
        self._header = {"name": b"", "value": b""}

    def _begin_part(self) -> None:
        headers, self._headers = self._headers, {}
        disposition = headers.get(b"content-disposition", b"")
        # Under its own key, the parser would cut a name that looks like a Windows path to its last part.
        _, options = parse_options_header(disposition.replace(b"; filename=", b"; path=", 1))
        filename = options.get(b"path", options.get(b"filename"))
        if filename is None and (encoded := _ENCODED_NAME.search(disposition)):
            filename = unquote_to_bytes(encoded[1])
        name = options.get(b"name", b"").decode(errors="replace")
        stated_type = headers.get(b"content-type", b"").decode("latin-1")
        self.pieces.append(Part(name, filename, stated_type))

    def _end(self) -> None:
        self.ended = True


def _name_of(part: Part) -> str:
    try:
        # Browsers, curl and most libraries write a quotation mark so.
        return file_name((part.filename or b"").decode().replace("%22", '"'))
    except UnicodeDecodeError:
        raise Invalid(Mistake((part.field, "filename"), "Write the name in UTF-8.")) from None
    except ValueError as error:
        raise Invalid(Mistake((part.field, "filename"), str(error))) from None
