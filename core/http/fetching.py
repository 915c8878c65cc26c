"""Download from an address that came from a feed, a file or a phone, refusing private networks (SSRF).

A name is resolved once, and the connection goes to the very address that was checked: a second look-up could give
another. Only a name that is not on the local network goes to a proxy, which looks it up for itself.
"""

import ipaddress
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import httpx

from core.http import proxies
from core.http.client import Client, NotSent, RequestFailed
from core.http.fetch_errors import BadStatus, NotFetched, Refused
from core.phrases import phrase
from core.preferences import PRIVATE_NETWORKS

MOST_REDIRECTS = 5
MOST_ADDRESSES = 4
CONNECT_SECONDS = 10
SILENCE_SECONDS = 60

Network = ipaddress.IPv4Network | ipaddress.IPv6Network


class Download:
    """A response whose body has not been read yet. `url` is where the redirects ended."""

    def __init__(self, response: httpx.Response, url: httpx.URL, max_bytes: int, client: Client) -> None:
        self.status, self.headers, self.url = response.status_code, response.headers, str(url)
        self._response, self._host, self._max_bytes, self._client = response, url.host, max_bytes, client
        if self.status != 304:
            self._check_size(int(self.headers.get("Content-Length", 0)))
            if self.headers.get("Content-Encoding", "identity").lower() != "identity":
                raise Refused(phrase("%(host)s compressed its answer, though asked not to.", host=url.host))

    def chunks(self) -> Iterator[bytes]:
        size = 0
        with _explaining_failures(self._host, self._client.seconds):
            for chunk in self._client.iter_body(self._response):
                size += len(chunk)
                self._check_size(size)
                yield chunk

    def read(self) -> bytes:
        return b"".join(self.chunks())

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            reason = phrase("The file at %(host)s is over %(limit)s bytes.", host=self._host, limit=self._max_bytes)
            raise Refused(reason)


@contextmanager
def fetch(
    url: str,
    *,
    max_bytes: int,
    seconds: float,
    headers: Mapping[str, str] | None = None,
    credentials: Mapping[str, str] | None = None,
) -> Iterator[Download]:
    """GET `url`, all within `seconds`. The status is 2xx or 304; anything else raises `NotFetched`.

    `headers`, such as Range or If-None-Match, follow redirects. `credentials` are headers too, but like a password in
    `url` they go only to the scheme, host and port of `url`.
    """
    first = target = _parse_url(url)
    allowed = [ipaddress.ip_network(line, strict=False) for line in PRIVATE_NETWORKS.get()]
    with Client(seconds) as client:
        for _hop in range(MOST_REDIRECTS + 1):
            with _explaining_failures(target.host, seconds):
                sent = httpx.Headers(headers)
                if _origin(target) == _origin(first):
                    sent.update(_password_header(first) | dict(credentials or {}))
                response = _get(client, target, sent, allowed)
            if not response.has_redirect_location:
                break
            target = _parse_url(response.headers["Location"], base=target)
        else:
            raise Refused(phrase("%(host)s redirects more than %(most)s times.", host=first.host, most=MOST_REDIRECTS))
        if not response.is_success and response.status_code != 304:
            raise BadStatus(target.host, response.status_code, response.headers)
        yield Download(response, target, max_bytes, client)


def is_allowed(address: proxies.Address, allowed: Sequence[Network] = ()) -> bool:
    return proxies.is_public(address) or any(proxies.unwrap(address) in network for network in allowed)


def _parse_url(url: str, base: httpx.URL | None = None) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        parsed = base.join(url) if base else httpx.URL(url.strip())
        names_a_host = parsed.host and "%" not in parsed.host
        if parsed.scheme in ("http", "https") and names_a_host and 0 < _origin(parsed)[2] < 2**16:
            return parsed
    raise Refused(phrase("Only a complete http or https address can be downloaded."))


def _origin(url: httpx.URL) -> tuple[str, str, int]:
    return url.scheme, url.host, url.port or (443 if url.scheme == "https" else 80)


def _password_header(url: httpx.URL) -> dict[str, str]:
    if not url.userinfo:
        return {}
    request = next(httpx.BasicAuth(url.username, url.password).auth_flow(httpx.Request("GET", url)))
    return {"Authorization": request.headers["Authorization"]}


def _get(client: Client, url: httpx.URL, headers: httpx.Headers, allowed: Sequence[Network]) -> httpx.Response:
    name, url = url.raw_host.decode(), url.copy_with(userinfo=b"")
    timeout = {"timeout": httpx.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS).as_dict()}
    if proxy := proxies.proxy_for(str(url)):
        return client.send_through(proxy, httpx.Request("GET", url, headers=headers, extensions=timeout))
    addresses = proxies.resolve(name)
    usable = [str(each) for each in addresses if is_allowed(each, allowed) or proxies.is_fake_ip(name, each)]
    if not usable:
        raise Refused(
            phrase(
                "%(host)s is at the private address %(address)s. To allow it, add it under Settings, to "
                "“Private addresses that downloads may come from”.",
                host=url.host,
                address=addresses[0],
            )
        )
    headers["Host"] = url.netloc.decode()

    def ask(address: str) -> httpx.Response:
        pinned, extensions = url.copy_with(host=address), {"sni_hostname": name, **timeout}
        return client.send_through(None, httpx.Request("GET", pinned, headers=headers, extensions=extensions))

    *others, last = usable[:MOST_ADDRESSES]
    for address in others:
        with suppress(NotSent):
            return ask(address)
    return ask(last)


@contextmanager
def _explaining_failures(host: str, seconds: float) -> Iterator[None]:
    try:
        yield
    except (RequestFailed, httpx.InvalidURL, OSError, UnicodeError) as failure:
        error = failure.error if isinstance(failure, RequestFailed) else failure
        if isinstance(error, TimeoutError):
            reason = phrase("%(host)s took more than %(seconds)s s.", host=host, seconds=f"{seconds:g}")
            raise NotFetched(reason) from None
        # The text of these would quote a header, which may be a credential.
        quotes = isinstance(error, httpx.LocalProtocolError | UnicodeError)
        why = type(error).__name__ if quotes else str(error)[:200] or type(error).__name__
        raise NotFetched(phrase("Could not download from %(host)s: %(why)s", host=host, why=why)) from None
