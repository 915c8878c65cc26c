"""Only this file's own loopback servers are ever connected to. Other addresses are judged without a socket."""

import socket
import ssl
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address, ip_network

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from core.http import client
from core.http.fetching import BadStatus, NotFetched, Refused, fetch, is_allowed
from core.phrases import UserError
from core.preferences import PRIVATE_NETWORKS
from tests.support.web import web_server


@pytest.fixture
def server(db):
    PRIVATE_NETWORKS.set(["127.0.0.1"])
    with web_server() as server:
        server.pages["/file"] = (200, {}, b"content")
        yield server


def get(url, **options):
    with fetch(url, **{"max_bytes": 100, "seconds": 30, **options}) as download:
        return download.read()


@pytest.mark.parametrize(
    "address",
    "127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 255.255.255.255 :: ::1 "  # noqa: SIM905
    "fe80::1 fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::".split(),
)
def test_an_address_that_is_not_public_is_not_allowed(address):
    assert not is_allowed(ip_address(address))


def test_public_addresses_and_listed_networks_are_allowed():
    assert all(is_allowed(ip_address(address)) for address in ["93.184.216.34", "2600::1", "::ffff:93.184.216.34"])
    assert is_allowed(ip_address("10.0.0.7"), [ip_network("10.0.0.0/24")])
    assert not is_allowed(ip_address("10.0.1.7"), [ip_network("10.0.0.0/24")])


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"])
def test_loopback_is_refused_by_default_before_any_request(server, host):
    PRIVATE_NETWORKS.reset()

    with pytest.raises(Refused, match="Private addresses that downloads may come from"):
        get(f"http://{host}:{server.server_port}/file")
    assert server.requests == []


def test_a_redirect_is_checked_like_the_first_address(server):
    with ExitStack() as stack:
        try:
            other = stack.enter_context(web_server("127.0.0.2"))
        except OSError:
            pytest.skip("This system has only one loopback address.")
        server.pages["/away"] = (302, {"Location": f"{other.url}/file"}, b"")

        with pytest.raises(Refused, match=r"127\.0\.0\.2"):
            get(f"{server.url}/away")
        assert other.requests == []


def test_a_name_is_looked_up_once_and_still_sent_as_the_host(server, monkeypatch):
    asked, resolve = [], socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *a, **k: asked.append(host) or resolve("127.0.0.1", *a, **k)
    )

    assert get(f"http://files.test:{server.server_port}/file") == b"content"
    assert asked == ["files.test"]
    assert server.requests[0][1]["Host"] == f"files.test:{server.server_port}"


def test_a_certificate_must_be_for_the_name_that_was_asked_for(server, tmp_path, monkeypatch):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    certificate = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    pem, file = serialization.Encoding.PEM, tmp_path / "server.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(private + certificate.sign(key, hashes.SHA256()).public_bytes(pem))
    tls, trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.load_cert_chain(file)
    trusting.load_verify_locations(file)
    monkeypatch.setattr(client, "tls_context", lambda: trusting)

    with web_server(tls=tls) as secure:
        secure.pages = server.pages
        assert get(f"https://localhost:{secure.server_port}/file") == b"content"
        with pytest.raises(NotFetched, match="CERTIFICATE_VERIFY_FAILED"):
            get(f"https://127.0.0.1:{secure.server_port}/file")


def test_credentials_stay_with_their_origin_while_other_headers_follow(server):
    with web_server() as other:
        other.pages["/file"] = (206, {}, b"tent")
        server.pages["/a"] = (302, {"Location": "/b"}, b"")
        server.pages["/b"] = (307, {"Location": f"{other.url}/file"}, b"")
        url = server.url.replace("//", "//me:word@") + "/a"

        assert get(url, headers={"Range": "bytes=3-"}, credentials={"X-Token": "secret"}) == b"tent"

    sent = [(h["Authorization"], h["X-Token"], h["Range"]) for _, h in server.requests + other.requests]
    assert sent == [("Basic bWU6d29yZA==", "secret", "bytes=3-")] * 2 + [(None, None, "bytes=3-")]


def test_not_modified_is_an_answer_and_not_found_is_an_error(server):
    server.pages["/same"] = (304, {"ETag": "1", "Content-Length": 5000}, b"")

    with fetch(f"{server.url}/same", max_bytes=10, seconds=30, headers={"If-None-Match": "1"}) as download:
        assert (download.status, download.headers["etag"], download.read()) == (304, "1", b"")
    with pytest.raises(BadStatus) as error:
        get(f"{server.url}/nothing?token=secret")
    assert error.value.status == 404
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((200, {}, b"x" * 101), "over 100 bytes"),
        ((200, {"Content-Length": None}, b"x" * 101), "over 100 bytes"),
        ((200, {"Content-Length": 50}, b"cut"), "Could not download"),
        ((200, {"Content-Encoding": "gzip"}, b"x"), "compressed"),
        ((302, {"Location": "/bad"}, b""), "redirects more than 5 times"),
        ((302, {"Location": "file:///nothing"}, b""), "http or https"),
    ],
)
def test_a_bad_answer_is_refused_with_its_cause(server, page, cause):
    server.pages["/bad"] = page

    with pytest.raises(NotFetched, match=cause):
        get(f"{server.url}/bad")


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nSlow: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_a_server_that_drips_is_cut_off(server, start):
    def drip(handler):
        handler.wfile.write(start)
        while True:
            handler.wfile.write(b"x")
            time.sleep(0.02)

    server.pages["/slow"] = drip

    with pytest.raises(NotFetched, match=r"more than 0\.2 s"):
        get(f"{server.url}/slow", seconds=0.2, max_bytes=10**6)


@pytest.mark.parametrize("url", ["", "/file", "data:image/png,x", "http://", "http://[", "http://127.0.0.1:99999/"])
def test_what_is_no_web_address_is_refused(url):
    with pytest.raises(Refused, match="http or https"):
        get(url)


def test_the_setting_takes_only_addresses_and_networks(db):
    with pytest.raises(UserError, match="no IP address"):
        PRIVATE_NETWORKS.set(["my-nas"])
