"""Define the senders' base class and errors, and make HTTP requests whose errors give no credential away."""

import json
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from core.phrases import Phrase, UserError, phrase

TIMEOUT_SECONDS = 10
LONGEST_REPLY = 64 * 1024
LONGEST_REASON = 300
PUBLIC_URL_PARTS = {"webhook", "access_token", "open-apis", "cgi-bin"}

# These log the URL of each request, and a webhook's URL is its password.
for library in ("httpx", "httpcore", "urllib3"):
    logging.getLogger(library).setLevel(logging.ERROR)
# Apprise's warnings are read from its result instead, and concealed.
logging.getLogger("apprise").setLevel(logging.WARNING)
logging.getLogger("apprise").propagate = False


class NotSent(UserError):
    """A message that the service did not confirm."""


class Busy(NotSent):
    """A temporary failure. It may work later, but not sooner than `wait` seconds."""

    def __init__(self, reason: Phrase, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


class Unwelcome(NotSent):
    """A refusal of this text only. The service may take another."""


class Refused(NotSent):
    """A permanent failure. Nothing will get through until a person changes something."""


@dataclass(frozen=True)
class Destination:
    url: str = field(repr=False)
    secret: str = field(default="", repr=False)

    def conceal(self, detail: object) -> str:
        """Return an error's text without any part of the credentials that it may have quoted."""
        parts = {part for part in re.split(r"[/?&=:@#,]", self.url.partition("://")[2]) if len(part) >= 6}
        passwords = re.findall(r"//[^/:@]*:([^/@]+)@", self.url)
        hidden = {self.url, self.secret, *passwords, *(parts - PUBLIC_URL_PARTS)} - {""}
        spellings = {spelling for part in hidden for spelling in (part, unquote(part), quote(part, safe=""))}
        text = re.sub(r"\bsign=[^&\s]+", "sign=***", str(detail))  # A signature is good for an hour.
        for spelling in sorted(spellings, key=len, reverse=True):
            text = text.replace(spelling, "***")
        return text[:LONGEST_REASON].encode(errors="replace").decode()


@dataclass(frozen=True)
class OutgoingMessage:
    """A rendered alert. `id` is the same on every attempt. `events` repeats the text as data, for programs."""

    id: str
    text: str
    severity: str = "info"
    events: Sequence[Mapping[str, Any]] = ()


class Sender:
    signs = True
    wants_events = False
    largest_digest = 2000

    def check(self, url: str) -> None:
        """Raise a `UserError` if this can't be an address of the service."""
        check_web_address(url)

    def capacity(self, to: Destination) -> int:
        """Return how much text one message holds, in bytes of UTF-8 once escaped for JSON."""
        raise NotImplementedError

    def send(self, to: Destination, message: OutgoingMessage) -> None:
        """Send the message, and raise a kind of `NotSent` unless the service confirms it."""
        raise NotImplementedError


def check_web_address(url: str) -> None:
    try:
        parts = urlsplit(url)
        sound = parts.scheme in {"http", "https"} and bool((parts.hostname or "").encode("idna")) and parts.port != 0
    except ValueError:
        sound = False
    if not sound or " " in url or not url.isprintable():
        raise UserError(phrase("Enter the whole address, starting with https:// or http://, with no spaces."))


def encode(body: Mapping[str, Any]) -> bytes:
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()


def request(
    to: Destination,
    body: bytes | None = None,
    *,
    query: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
) -> tuple[int, Mapping[str, str], bytes]:
    """POST JSON, or GET when there is no body. Return the status, the headers and the start of the reply."""
    import httpx

    from core.http import client

    method, kind = ("GET", {}) if body is None else ("POST", {"Content-Type": "application/json; charset=utf-8"})
    reply, content = None, b""
    try:
        url = httpx.URL(to.url).copy_merge_params(query) if query else to.url
        timeouts = {"timeout": httpx.Timeout(TIMEOUT_SECONDS).as_dict()}
        sent = httpx.Request(method, url, content=body, headers={**kind, **(headers or {})}, extensions=timeouts)
        with client.Client(2 * TIMEOUT_SECONDS) as http:
            reply = http.send(sent)
            for chunk in http.iter_body(reply):
                content += chunk
                if len(content) > LONGEST_REPLY:
                    break
    except httpx.InvalidURL as error:
        raise _no_answer(to, error) from None
    except client.RequestFailed as failure:
        # A status that has come still counts when the rest of the reply is only slow.
        if reply is None or not failure.is_past_deadline:
            raise _no_answer(to, failure.error) from None
    return reply.status_code, reply.headers, content


def _no_answer(to: Destination, error: Exception) -> Busy:
    detail = to.conceal(f"{type(error).__name__}: {error}".removesuffix(": "))
    return Busy(phrase("The service did not answer: %(detail)s", detail=detail))


def check_status(status: int, headers: Mapping[str, str]) -> None:
    if 200 <= status < 300:
        return
    if 300 <= status < 400:
        raise Refused(phrase("The address redirects (HTTP %(status)s). Enter the final address.", status=status))
    reason = phrase("The service answered HTTP %(status)s.", status=status)
    if status in {408, 425, 429} or status >= 500:
        wait = headers.get("retry-after") or headers.get("x-ogw-ratelimit-reset") or ""
        raise Busy(reason, wait=min(int(wait[:9]), 3600) if wait.isdecimal() else 0)
    raise Unwelcome(reason) if status == 413 else Refused(reason)
