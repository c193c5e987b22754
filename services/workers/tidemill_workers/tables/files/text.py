"""Reads a text file, gzipped or not, as blocks of whole lines in UTF-8 that end in line feeds."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Generator, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from tidemill import BadInput
from tidemill_workers.tables.files.limits import MAX_ROW_BYTES, check_expansion, setting

BLOCK_BYTES = 2 << 20

# UTF-32's little-endian mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_LETTERS = "àáâãäåæçèéêëíîïñóôõöøùúûüßÀÁÂÃÄÅÇÉÍÑÓÖØÚÜ"
# Any bytes decode as Windows-1252. This is what other code pages, and UTF-8, look like when they do.
_NOT_WESTERN = re.compile(
    f"[^\x00-\x7f{_LETTERS}€£°µ§©®«»ºª–—‘’“”…•™\xa0]|[{_LETTERS}]{{3}}|(?<![A-Za-z])[{_LETTERS}]{{2}}(?![A-Za-z])"
    r"|[ÂÃ][^\x00-\x7fÇ]|ø[áí]|[áí]ø|[iI]æ\b|è[aeiouáí]|[aeo]è|ñ(?![aeiouáéíóú])|£[a-zó]|[a-z]º[a-z]|ª[a-z]"
)


class Block(NamedTuple):
    line: int
    data: bytes


def read_blocks(path: Path, encoding: str | None) -> Generator[Block]:
    line, rest = 1, b""
    try:
        for text in _decode(_unpack(path), encoding):
            data = rest + text.encode()
            if (data.find(b"\n") + 1 or len(data)) > MAX_ROW_BYTES:
                raise BadInput(
                    f"Line {line} is longer than {MAX_ROW_BYTES >> 20} MB. Put each row on its own line."
                )
            end = data.rfind(b"\n") + 1
            data, rest = data[:end], data[end:]
            if data:
                yield Block(line, data)
                line += data.count(b"\n")
    except _Undecodable as error:
        line += len(re.findall("\r\n?|\n", error.before))
        raise BadInput(
            f"Line {line} is not {error.encoding} text. If the file is whole, save it as UTF-8 or name its "
            f"encoding, as in {setting('encoding: windows-1252')} (windows-1250 for Central European, "
            "windows-1251 for Cyrillic, shift_jis, gbk, utf-16-le)."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise BadInput(
            f"The gzip file is cut off or damaged, at or after line {line}. Copy it again."
        ) from None
    # DOS programs end a file with Ctrl-Z.
    if rest := rest.removesuffix(b"\x1a"):
        yield Block(line, rest + b"\n")


class _Undecodable(Exception):
    def __init__(self, encoding: str, before: str) -> None:
        self.encoding = encoding
        self.before = before


def _unpack(path: Path) -> Iterator[bytes]:
    packed, unpacked = path.stat().st_size, 0
    with path.open("rb") as file:
        source = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        while chunk := source.read(BLOCK_BYTES):
            unpacked += len(chunk)
            check_expansion(packed, unpacked)
            yield chunk


def _decode(chunks: Iterator[bytes], encoding: str | None) -> Iterator[str]:
    first = next(chunks, b"")
    mark = next((mark for mark in _MARKS if first.startswith(mark)), b"")
    encoding = _MARKS.get(mark, encoding)
    if encoding is None and b"\0" in first[:200].partition(b"\n")[0]:
        raise _Undecodable("UTF-8", "")
    decoder = codecs.getincrementaldecoder(encoding or "utf-8")()
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    undecided, western = encoding is None, False
    for chunk in chain(filter(None, [first.removeprefix(mark)]), chunks, [b""]):
        try:
            text = "" if western else decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            before = getattr(error, "object", b"")[: getattr(error, "start", 0)]
            # A last character that lacks its end was cut off, and is no sign of another encoding.
            if not (undecided and chunk and before.isascii()):
                raise _Undecodable(
                    encoding or "UTF-8", before.decode(encoding or "utf-8", "replace")
                ) from None
            western, chunk = True, decoder.getstate()[0] + chunk
        if western:
            text = chunk.decode("windows-1252", "replace")
            if odd := _NOT_WESTERN.search(text):
                raise _Undecodable("UTF-8 or plainly Western European", text[: odd.start()])
        undecided = undecided and text.isascii()
        yield line_ends.decode(text, final=not chunk)
