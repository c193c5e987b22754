from email.utils import formatdate
from hashlib import sha256
from itertools import count

import pytest
from pydantic import ValidationError

from tests.ingest.listing import fetched, listing
from tests.support.web import WebServer
from tidemill_workers.ingest.adapters.rss import rss
from tidemill_workers.ingest.adapters.url import TRUST_SECONDS, url

LARGE = b"x" * (2 << 20)


@pytest.fixture
def state():
    return {}


@pytest.fixture
def version(open_source, web, state):
    async def version(response):
        web.serve({"/notes.txt": response})
        source = open_source(url, url=web.url("/notes.txt?key=hunter2"))
        (entry,) = [entry async for entry in source.entries(state, refresh=False)]
        assert entry.name == "notes.txt"
        assert "hunter2" not in str(entry.metadata)
        return entry.version

    return version


@pytest.mark.parametrize(
    "headers",
    [
        pytest.param(lambda number: {}, id="honest ETag"),
        pytest.param(lambda number: {"ETag": None}, id="no validators"),
        pytest.param(lambda number: {"ETag": f'"{number}"'}, id="ETag changes on every request"),
        pytest.param(lambda number: {"ETag": '"1"', "Last-Modified": formatdate(2**32)}, id="just modified"),
    ],
)
@pytest.mark.parametrize("start", [b"", LARGE], ids=["small", "large"])
async def test_the_version_changes_exactly_when_the_content_does(version, headers, start):
    numbers = count()

    def serving(end):
        return lambda _: {"body": start + end.encode(), "headers": headers(next(numbers))}

    versions = [await version(serving(end)) for end in "aabba"]
    assert [versions.index(found) for found in versions] == [0, 0, 2, 2, 4]


async def test_a_304_spares_the_download_but_is_not_believed_for_ever(version, state):
    stuck = {"ETag": '"1"'}
    first = await version({"body": "a", "headers": stuck})
    assert await version({"body": "b", "headers": stuck}) == first
    state["read_at"] -= TRUST_SECONDS
    assert await version({"body": "b", "headers": stuck}) != first


async def test_last_modified_is_sent_back(version, web):
    modified = formatdate(10**9, usegmt=True)
    first = await version({"body": "a", "headers": {"ETag": None, "Last-Modified": modified}})
    assert await version({"status": 304}) == first
    assert web.requests[1].headers["If-Modified-Since"] == modified


@pytest.mark.parametrize("body", [b"text", LARGE], ids=["small", "large"])
async def test_a_file_is_transferred_once(open_source, web, scratch, body):
    web.serve({"/a.txt": {"body": body}})
    source = open_source(url, url=web.url("/a.txt"))
    entry = (await listing(source))["a.txt"]
    assert (entry.size, await fetched(source, entry, scratch), len(web.requests)) == (len(body), body, 1)


async def test_a_new_token_in_the_address_is_the_same_file_and_another_path_is_not(open_source, web, state):
    web.serve({"/a.txt": {"body": "a"}, "/b.txt": {"body": "a"}})
    listed = []
    for path in ("/a.txt?sig=old", "/a.txt?sig=new", "/a.txt?sig=new", "/b.txt?sig=new"):
        source = open_source(url, url=web.url(path))
        listed += [(entry.key, entry.version) async for entry in source.entries(state, refresh=False)]
    assert [listed.index(each) for each in listed] == [0, 0, 0, 3]
    assert ["If-None-Match" in request.headers for request in web.requests] == [False, False, True, False]


async def test_a_state_that_holds_only_a_digest_makes_no_new_version(version, web, state):
    digest = sha256(LARGE).hexdigest()
    state.update(key=web.url("/notes.txt?key=hunter2"), digest=digest, changes=3, conditions={}, read_at=0)
    assert await version({"body": LARGE}) == f"3-{digest}"


@pytest.mark.parametrize("adapter", [url, rss], ids=["url", "rss"])
@pytest.mark.parametrize(
    ("login", "header"),
    [({"username": "ana", "password": "pw "}, "Basic YW5hOnB3IA=="), ({"token": "abc\n"}, "Bearer abc")],
)
async def test_a_login_goes_to_the_sources_own_origin_alone(
    open_source, web, scratch, adapter, login, header
):
    feed = '<rss><channel><item><title>a</title><enclosure url="{BASE}/out"/></item></channel></rss>'
    with WebServer() as other:
        web.serve(
            {
                "/rss": {"body": feed},
                "/url": {"redirect": "/out"},
                "/out": {"redirect": other.url("/media/a")},
            }
        )
        source = open_source(adapter, url=web.url(f"/{adapter.name}").replace("//", "//old:old@"), **login)
        (entry,) = (await listing(source)).values()
        await source.fetch(entry.locator, scratch)
    assert [request.headers["Authorization"] for request in web.requests] == [header, header]
    assert [request.headers["Authorization"] for request in other.requests] == [None]


@pytest.mark.parametrize("login", [{"password": "a"}, {"username": "a", "password": "a", "token": "a"}])
def test_a_login_that_is_unclear_is_refused(login):
    with pytest.raises(ValidationError, match="or else a `token`"):
        url.settings(url="https://example.org/a", **login)
