"""Names are resolved by a table here, and only this file's own loopback servers are ever connected to."""

import os
import socket
import socketserver
import threading
from ipaddress import ip_address

import httpx
import pytest

from assistant.agent.endpoint import Endpoint
from core.http import proxies
from core.http.client import Client, NotSent
from core.http.fetching import Refused, fetch
from notify.senders import SENDERS
from notify.senders.base import Destination, OutgoingMessage
from tests.notify.stand_ins import AppriseTarget
from tests.support.web import web_server

PROXY = "http://127.0.0.1:7890"
NAMES = {
    "public.test": "93.184.216.34",
    "office.test": "10.1.2.3",
    "fake.test": "198.18.0.7",
    "blocked.test": "0.0.0.0",
}


@pytest.fixture(autouse=True)
def _own_names_and_variables(monkeypatch):
    def look_up(host, port, family=0, type=0, proto=0, flags=0):
        return resolve(NAMES.get(host, host), port, family, type, proto, socket.AI_NUMERICHOST)

    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def proxy(monkeypatch):
    with web_server() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        yield proxy


def get(url):
    with Client(30) as client:
        return b"".join(client.iter_body(client.send(httpx.Request("GET", url))))


def download(url):
    with fetch(url, max_bytes=100, seconds=30) as download:
        return download.read()


@pytest.mark.parametrize(
    "host",
    "127.0.0.1:11434 localhost [::1]:80 192.168.1.9 100.64.0.1 2130706433 0.0.0.0 198.18.0.7 nas nas.local "  # noqa: SIM905
    "office.test u:p@office.test:8000 listed.example a.listed.example".split(),
)
def test_loopback_the_local_network_and_no_proxy_go_direct(monkeypatch, host):
    monkeypatch.setenv("all_proxy", PROXY)
    monkeypatch.setenv("no_proxy", "[::1], ::1, 10.0.0.0/8, .listed.example")

    assert proxies.proxy_for(f"https://{host}/") is None


@pytest.mark.parametrize(
    "host", ["public.test", "93.184.216.34", "[2600::1]", "fake.test", "unknown.test", "blocked.test"]
)
@pytest.mark.parametrize(
    ("typed", "used"), [(PROXY, PROXY), ("127.0.0.1:7890", PROXY), ("socks://127.0.0.1:1", "socks5://127.0.0.1:1")]
)
def test_the_rest_goes_through_the_proxy(monkeypatch, host, typed, used):
    monkeypatch.setenv("https_proxy", typed)

    assert proxies.proxy_for(f"https://{host}/") == used


def test_requests_and_downloads_use_the_proxy_for_a_public_name_only(db, proxy):
    proxy.pages["http://public.test/file"] = (200, {}, b"by proxy")
    with web_server() as local:
        local.pages["/file"] = (200, {}, b"direct")

        assert get(f"{local.url}/file") == b"direct"
    assert get("http://public.test/file") == download("http://public.test/file") == b"by proxy"
    assert len(proxy.requests) == 2


@pytest.mark.parametrize("host", ["office.test", "127.0.0.1", "blocked.test", "198.18.0.7"])
def test_a_proxy_is_no_way_for_a_download_to_reach_a_private_address(db, proxy, host):
    proxy.pages["http://public.test/file"] = (302, {"Location": f"http://{host}/"}, b"")

    with pytest.raises(Refused, match="Private addresses that downloads may come from"):
        download("http://public.test/file")
    assert len(proxy.requests) == 1


def test_a_name_may_resolve_to_a_fake_address_but_a_number_is_none():
    fake = ip_address("198.18.0.7")

    assert proxies.is_fake_ip("fake.test", fake)
    assert not any(proxies.is_fake_ip(host, fake) for host in ("198.18.0.7", "3323068423", "0xc6120007", "198.18.7."))


def test_a_socks_proxy_is_given_the_name(monkeypatch):
    asked = []

    class Socks5(socketserver.StreamRequestHandler):
        def handle(self):
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\5\0")
            asked.append(self.rfile.read(self.rfile.read(5)[4] + 2)[:-2])
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nsocks")

    with socketserver.TCPServer(("127.0.0.1", 0), Socks5) as server:
        monkeypatch.setenv("all_proxy", f"socks5://127.0.0.1:{server.server_address[1]}")
        threading.Thread(target=server.handle_request, daemon=True).start()

        assert (get("http://unknown.test/"), asked) == (b"socks", [b"unknown.test"])


def test_a_proxy_of_an_unknown_kind_is_not_sent(monkeypatch):
    monkeypatch.setenv("http_proxy", "gopher://127.0.0.1:1")

    with pytest.raises(NotSent):
        get("http://public.test/file")


@pytest.mark.slow
def test_a_local_model_and_a_local_apprise_target_get_their_requests_directly(proxy, monkeypatch):
    monkeypatch.setenv("no_proxy", "[::1]")
    target = AppriseTarget()
    target.script.append((200, {"choices": [{"message": {"content": "hello"}}]}))
    try:
        model = Endpoint(f"http://127.0.0.1:{target.server.server_port}/v1", "m", "", 30, 10)
        assert model.ask([], []).text == "hello"
        SENDERS["apprise"].send(Destination(target.url), OutgoingMessage("1", "Subject\nText"))
    finally:
        target.close()

    assert (target.requests, proxy.requests) == (2, [])
    assert os.environ["no_proxy"].startswith("[::1],")
