"""Finds the items in one page of an RSS 2.0, RSS 1.0 or Atom feed."""

import html
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from tidemill_common.catalog.media_types import is_recording, stated_type, type_by_name
from tidemill_workers.ingest.adapters.addresses import name_in, resolve
from tidemill_workers.ingest.adapters.feeds.dates import parse_date
from tidemill_workers.ingest.adapters.feeds.markup import Element, parse

MAX_TITLE = 500
MAX_DESCRIPTION = 10_000

# Extensions reuse names such as `title` and `content`, so a name counts only with its namespace.
_PREFIXES = {
    "": "",
    "purl.org/rss/1.0": "",
    "backend.userland.com/rss2": "",
    "www.w3.org/2005/atom": "atom:",
    "purl.org/atom/ns": "atom:",
    "purl.org/dc/elements/1.1": "dc:",
    "purl.org/dc/terms": "dc:",
    "purl.org/rss/1.0/modules/content": "content:",
    "purl.oclc.org/net/rss_2.0/enc": "",
    "search.yahoo.com/mrss": "media:",
    "www.itunes.com/dtds/podcast-1.0.dtd": "itunes:",
}
_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"
_TITLES = ("title", "atom:title", "dc:title", "itunes:title", "media:title")
_DATES = (
    "pubdate",
    "published",
    "atom:published",
    "dc:date",
    "issued",
    "dc:issued",
    "updated",
    "atom:updated",
)
_DESCRIPTIONS = ("description", "summary", "itunes:summary", "content:encoded", "content")
_ENTITY = re.compile(r"&#?\w{1,31};")
_BLOCK_TAG = re.compile(r"</?(?:p|br|div|li|tr|h\d)\b[^<>]*>", re.IGNORECASE)
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
# Feeds labelled Latin-1 are written in Windows-1252, which has punctuation in place of these controls.
_CONTROLS = {code: bytes([code]).decode("cp1252", "ignore") for code in range(0x80, 0xA0)}

Fields = dict[str, list[Element]]


@dataclass(frozen=True, slots=True)
class Enclosure:
    url: str
    media_type: str


@dataclass(frozen=True, slots=True)
class Item:
    guid: str
    title: str
    date: datetime | None
    date_text: str
    enclosure: Enclosure
    link: str
    description: str


@dataclass(frozen=True)
class Page:
    """`items` are those with an enclosure. `fingerprint` is equal for pages that list the same things."""

    title: str
    items: list[Item]
    next: str | None
    fingerprint: tuple[str, ...]


def read_page(body: bytes, charset: str | None, url: str) -> Page:
    root = parse(body, charset, url)
    reader = _Reader(root, url)
    top = reader.fields(root)
    channel = reader.fields(top["channel"][0]) if top["channel"] else top
    # At any depth, since an element that is left open swallows those after it.
    elements = [e for e in root.iter("{*}item", "{*}entry") if reader.name(e) in ("item", "entry")]
    return Page(
        title=_title(channel),
        items=[item for element in elements if (item := reader.item(element))],
        next=next((reader.address(link, "href") for link in _links(channel, "next")), None),
        fingerprint=tuple(reader.fingerprint(element) for element in elements),
    )


class _Reader:
    def __init__(self, root: Element, url: str) -> None:
        self._url = url
        self._names: dict[str, str] = {}
        self._prefixes = _PREFIXES | {_namespace(str(root.tag)): ""}

    def name(self, element: Element) -> str:
        """In lower case, with the usual prefix. The feed's own vocabulary has none."""
        tag = str(element.tag)
        if tag not in self._names:
            self._names[tag] = self._prefixes.get(_namespace(tag), "other:") + tag.rpartition("}")[2].lower()
        return self._names[tag]

    def fields(self, parent: Element) -> Fields:
        fields: Fields = defaultdict(list)
        for child in parent:
            fields[self.name(child)].append(child)
        return fields

    def address(self, element: Element, *attributes: str) -> str:
        reference = next(filter(None, (element.get(name, "").strip() for name in attributes)), "")
        return self._resolve(element, reference)

    def fingerprint(self, element: Element) -> str:
        return str(hash(tuple((part.text, *part.values()) for part in element.iter())))

    def item(self, element: Element) -> Item | None:
        fields = self.fields(element)
        enclosure = min(self._enclosures(fields), key=_preference, default=None)
        if enclosure is None:
            return None
        dates = [text for name in _DATES if (text := _text(fields, name))]
        links = [self.address(link, "href") for link in _links(fields, "alternate")]
        return Item(
            guid=_text(fields, "guid", "id", "atom:id") or element.get(f"{_RDF}about", "").strip(),
            title=_title(fields),
            date=next(filter(None, map(parse_date, dates)), None),
            date_text=next(iter(dates), ""),
            enclosure=enclosure,
            link=self._resolve(element, _text(fields, "link")) or next(iter(links), ""),
            description=_clean(_without_markup(_text(fields, *_DESCRIPTIONS)))[:MAX_DESCRIPTION],
        )

    def _enclosures(self, fields: Fields) -> list[Enclosure]:
        attached = [self._enclosure(e) for e in (*fields["enclosure"], *_links(fields, "enclosure"))]
        media = fields["media:content"] + fields["content"]
        for group in fields["media:group"]:
            media += self.fields(group)["media:content"]
        # These hold artwork and players too, which are not the item's file.
        recordings = [found for found in map(self._enclosure, media) if is_recording(found.media_type)]
        return [enclosure for enclosure in attached + recordings if enclosure.url]

    def _enclosure(self, element: Element) -> Enclosure:
        url = self.address(element, "url", "href", "src", f"{_RDF}resource")
        stated = next((value for name, value in element.items() if name.rpartition("}")[2] == "type"), "")
        by_medium = {"audio": "audio/mpeg", "video": "video/mp4"}.get(element.get("medium", ""), "")
        return Enclosure(url, stated_type(stated) or type_by_name(name_in(url)) or by_medium)

    def _resolve(self, element: Element, reference: str) -> str:
        base = self._url
        for holder in reversed([element, *element.iterancestors()]):
            if nested := holder.get(_XML_BASE):
                base = resolve(base, nested)
        return reference and resolve(base, reference)


def _namespace(tag: str) -> str:
    return tag.rpartition("}")[0].partition("://")[2].rstrip("/#").lower()


def _links(fields: Fields, relation: str) -> list[Element]:
    return [
        link
        for link in fields["link"] + fields["atom:link"]
        if link.get("href") and link.get("rel", "alternate").strip().lower().rpartition("/")[2] == relation
    ]


def _preference(enclosure: Enclosure) -> int:
    # Publishers' tools put one type on every enclosure, artwork included.
    by_name = type_by_name(name_in(enclosure.url))
    kind = (by_name if by_name.startswith(("audio/", "image/")) else enclosure.media_type).partition("/")[0]
    return {"audio": 0, "video": 1, "": 2, "image": 4}.get(kind, 3)


def _text(fields: Fields, *names: str) -> str:
    texts = ("".join(element.itertext()).strip() for name in names for element in fields[name])
    return next(filter(None, texts), "")


def _title(fields: Fields) -> str:
    title = _text(fields, *_TITLES)
    kind = fields["title"][0].get("type") if fields["title"] else None
    if kind in ("html", "text/html"):
        title = _without_markup(title)
    elif kind is None:
        title = _unescape(title)  # Escaped twice, or inside CDATA.
    return _clean(title)[:MAX_TITLE]


def _without_markup(text: str) -> str:
    return _unescape(_TAG.sub("", _BLOCK_TAG.sub(" ", text)))


def _unescape(text: str) -> str:
    # Whole entities alone: html.unescape would also find one in "&copy=1".
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _clean(text: str) -> str:
    return unicodedata.normalize(
        "NFC", " ".join((text if text.isascii() else text.translate(_CONTROLS)).split())
    )
