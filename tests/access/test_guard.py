"""Connections go only to this file's own loopback servers. Other addresses are classified, never dialled."""

import socket
from contextlib import aclosing
from ipaddress import ip_network

import pytest

from tests.support.web import WebServer
from tidemill import Reach, SetupError
from tidemill_common.access.guard import Guard, is_allowed, literal_address


class ClosingGuard(Guard):
    aclose = Guard.close


def guarding(*networks, **granted):
    return aclosing(ClosingGuard(map(ip_network, networks), [], Reach(**granted)))


async def status(guard, url, **options):
    async with guard.http.get(url, **options) as response:
        return response.status


@pytest.fixture
def web():
    with WebServer() as server:
        yield server


PRIVATE = """
    10.1.2.3 172.16.0.1 192.168.1.1 127.9.9.9 169.254.1.1 224.0.0.1 0.0.0.0 100.64.0.1 255.255.255.255
    198.18.0.1 192.0.0.192 2130706433 0x7f000001 0177.0.0.1 127.1 0xa.1 0 :: ::1 fe80::1%eth0 fd00::1 fec0::1
    ff0e::1 ::ffff:10.0.0.1 ::ffff:100.64.0.1 ::10.0.0.1 64:ff9b::a00:1
    64:ff9b:1::808:808 2002:a00:1:: 2001::1
"""


@pytest.mark.parametrize("host", PRIVATE.split())
def test_addresses_that_are_not_public(host):
    assert not is_allowed(literal_address(host))


@pytest.mark.parametrize(
    "host", ["8.8.8.8", "172.32.0.1", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808", "2002:808:808::"]
)
def test_public_addresses(host):
    assert is_allowed(literal_address(host))


def test_an_allowed_network_covers_every_spelling_and_no_more():
    hosts = ["10.0.0.1", "::ffff:10.0.0.1", "0xa000001", "10.0.1.1", "::1"]
    allowed = [is_allowed(literal_address(host), [ip_network("10.0.0.0/24")]) for host in hosts]
    assert allowed == [True, True, True, False, False]


def test_a_name_with_mixed_addresses_keeps_its_public_ones():
    private, public = literal_address("10.0.0.1"), literal_address("8.8.8.8")
    assert Guard([], []).permitted("mixed.test", [private, public]) == [public]


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "0177.0.0.1", "[::ffff:7f00:1]"]
)
async def test_loopback_is_refused_when_saving_and_when_connecting(web, host):
    url = f"http://me:hunter2@{host}:{web.port}/media/a"
    async with guarding() as guard:
        for attempt in (guard.check(Reach(urls=(url,))), status(guard, url)):
            with pytest.raises(
                SetupError, match=r"add 127\.0\.0\.1/32.* to TIDEMILL_ALLOW_NETWORKS"
            ) as refusal:
                await attempt
            assert "hunter2" not in str(refusal.value)
    assert web.requests == []


@pytest.mark.parametrize("way_in", ["allowed", "granted"])
async def test_a_redirect_cannot_lead_further(web, way_in):
    opened = guarding("127.0.0.1/32") if way_in == "allowed" else guarding(urls=("http://127.0.0.1:1/feed",))
    with WebServer("127.0.0.2") as other:
        web.serve({"/out": {"redirect": other.url("/media/a")}, "/in": {"redirect": "/media/a"}})
        async with opened as guard:
            assert await status(guard, web.url("/in")) == 200
            with pytest.raises(SetupError, match=r"127\.0\.0\.2"):
                await status(guard, web.url("/out"))
    assert other.requests == []


async def test_a_granted_name_grants_no_other_host(web):
    async with guarding(urls=("http://LOCALHOST/feed",)) as guard:
        assert await status(guard, f"http://localhost:{web.port}/media/a") == 200
        with pytest.raises(SetupError):
            await status(guard, web.url("/media/a"))


async def test_a_name_that_resolves_only_later_is_checked_then(web, monkeypatch):
    def unknown(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "unknown")

    url = f"http://localhost:{web.port}/"
    async with guarding() as guard:
        with monkeypatch.context() as patch:
            patch.setattr(socket, "getaddrinfo", unknown)
            await guard.check(Reach(urls=(url,)))
        with pytest.raises(SetupError, match="localhost"):
            await status(guard, url)


@pytest.mark.parametrize("scheme", ["ftp", "file", "ws"])
async def test_only_http_and_https(web, scheme):
    url = f"{scheme}://127.0.0.1:{web.port}/media/a"
    web.serve({"/": {"redirect": url}})
    async with guarding("127.0.0.1/32") as guard:
        for attempt in (guard.check(Reach(urls=(url,))), status(guard, url), status(guard, web.url("/"))):
            with pytest.raises(SetupError, match="Only http and https"):
                await attempt


async def test_no_proxies_no_cookies_and_no_credentials_for_others(web, monkeypatch):
    with WebServer() as other:
        monkeypatch.setenv("http_proxy", other.base)
        monkeypatch.setenv("no_proxy", "")
        away = f"http://localhost:{other.port}/media/a"
        web.serve({"/": {"redirect": away, "headers": {"Set-Cookie": "id=1"}}})
        async with guarding("127.0.0.1/32") as guard:
            assert await status(guard, f"http://me:pw@localhost:{web.port}/") == 200
            with pytest.raises(SetupError, match="proxy"):
                await status(guard, web.url("/"), proxy=other.base)
    (first,), (second,) = web.requests, other.requests
    assert "Authorization" in first.headers
    assert (second.path, second.headers["Authorization"], second.headers["Cookie"]) == (
        "/media/a",
        None,
        None,
    )


@pytest.mark.parametrize("granted", [False, True])
async def test_paths(tmp_path, granted):
    (tmp_path / "data").mkdir()
    (tmp_path / "link").symlink_to("data")
    (tmp_path / "data/out").symlink_to(tmp_path / "data-private")
    named = (str(tmp_path / "link"),)
    guard = Guard([], [], Reach(paths=named)) if granted else Guard([], named)
    assert guard.check_path(tmp_path / "link/a.txt") == tmp_path / "data/a.txt"
    for path in ("data-private", "data/../data-private", "data/out"):
        with pytest.raises(SetupError, match=f"add {tmp_path}/data-private to TIDEMILL_ALLOW_PATHS"):
            await guard.check(Reach(paths=(f"{tmp_path}/{path}",)))
    with pytest.raises(SetupError, match="not a valid path"):
        guard.check_path(f"{tmp_path}/data/\0")


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "2130706433"])
def test_other_protocols_get_an_address_only_if_it_is_allowed_or_granted(host):
    assert Guard([ip_network("127.0.0.1/32")], []).address_of(host) == "127.0.0.1"
    assert Guard([], [], Reach(hosts=(host,))).address_of(host) == "127.0.0.1"
    with pytest.raises(SetupError, match="TIDEMILL_ALLOW_NETWORKS"):
        Guard([], [], Reach(hosts=("other.test",))).address_of(host)
