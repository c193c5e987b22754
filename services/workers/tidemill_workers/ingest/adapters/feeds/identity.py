"""Gives a feed's items the keys by which a job knows them again."""

from collections import defaultdict
from hashlib import blake2b
from typing import Any

from tidemill import Entry
from tidemill_common.access.redaction import redact, redact_url
from tidemill_common.catalog.media_types import is_recording, stated_type, type_by_name
from tidemill_workers.ingest.adapters.addresses import name_in
from tidemill_workers.ingest.adapters.feeds.items import Item, Page


def entries_of(pages: list[Page], state: dict[str, Any]) -> list[Entry]:
    """Oldest first, and undated items last. `state` remembers which GUIDs cannot be trusted."""
    items = [item for page in pages for item in page.items]
    if any(is_recording(item.enclosure.media_type) for item in items):
        # Taking an episode's artwork would make it a seen item before its recording is attached.
        items = [item for item in items if not item.enclosure.media_type.startswith("image/")]
    shared = _shared_guids(items, state)
    items.reverse()  # Feeds list the newest first, which settles ties.
    items.sort(key=lambda item: item.date.timestamp() if item.date else float("inf"))
    return [_entry(item, pages[0].title, shared) for item in items]


def _marks(item: Item) -> list[str]:
    """What identifies an item besides its GUID."""
    marks = [f"enclosure {item.enclosure.url}"]
    # A date that cannot be read still tells items apart, unless it is a mere word such as "unknown".
    date = item.date.isoformat() if item.date else item.date_text
    if item.title and any(character.isdigit() for character in date):
        marks.append(f"title {item.title}\n{date}")
    return marks


def _shared_guids(items: list[Item], state: dict[str, Any]) -> set[str]:
    """The GUIDs that the feed has ever given to different items, as short hashes."""
    shared = set(state.get("shared_guids", ()))
    holders: dict[str, set[str]] = defaultdict(set)
    for item in items:
        if item.guid:
            guid, marks = _short(item.guid), {_short(mark) for mark in _marks(item)}
            if holders[guid] and holders[guid].isdisjoint(marks):
                shared.add(guid)
            holders[guid] |= marks
    # A GUID has passed to another item if its last holder is still listed, under another GUID.
    listed = set().union(*holders.values())
    for guid, before in state.get("guid_holders", {}).items():
        if guid in holders and holders[guid].isdisjoint(before) and not listed.isdisjoint(before):
            shared.add(guid)
    state["shared_guids"] = sorted(shared)
    state["guid_holders"] = {guid: sorted(marks) for guid, marks in holders.items() if guid not in shared}
    return shared


def _short(text: str) -> str:
    return blake2b(text.encode(), digest_size=6).hexdigest()


def _entry(item: Item, feed_title: str, shared: set[str]) -> Entry:
    guid = [f"guid {item.guid}"] if item.guid and _short(item.guid) not in shared else []
    key, *aliases = guid + _marks(item)
    title, file_name = redact(item.title), name_in(item.enclosure.url)
    metadata = {
        "title": title,
        "published": item.date and item.date.isoformat().replace("+00:00", "Z"),
        "feed": redact(feed_title),
        "link": redact_url(item.link),
        "description": redact(item.description),
    }
    return Entry(
        key=key,
        name=title or file_name or "Untitled",
        locator={"url": item.enclosure.url, "type": item.enclosure.media_type},
        aliases=tuple(aliases),
        date=item.date,
        metadata={name: value for name, value in metadata.items() if value},
        media_type=stated_type(item.enclosure.media_type) or type_by_name(file_name),
    )
