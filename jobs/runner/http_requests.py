"""An HTTP request with the driver's promise: it is answered, or certainly was not sent, or may have been."""

import asyncio
import functools
import re
import time
from collections.abc import Callable
from typing import Any

import httpx

from core.phrases import phrase
from devices.driver import NotSent, OutcomeUnknown
from jobs.steps.base import StepFailed

MAX_REPLY_BYTES = 1_000_000
POLL_SECONDS = 0.1

_tls = functools.cache(httpx.create_ssl_context)


class RequestNotSent(NotSent, StepFailed):
    """The server never saw it, and the phone is fine."""


def build(method: str, url: str, headers: dict[str, str], *, json: Any, form: dict[str, str] | None) -> httpx.Request:
    for name, value in headers.items():
        if re.search(r"[\x00-\x1f\x7f]", value):
            raise RequestNotSent(phrase("The header %(name)s has a line break or a control character.", name=name))
    try:
        sent = httpx.Headers({name: value.strip() for name, value in headers.items()}, encoding="utf-8")
        sent.setdefault("User-Agent", "AutoControl")
        # A compressed reply could be of any size once it is unpacked.
        sent["Accept-Encoding"] = "identity"
        request = httpx.Request(method, url, headers=sent, json=json, data=form)
        if request.url.scheme not in {"http", "https"} or (request.url.port or 0) > 65535:
            raise ValueError
    except (httpx.InvalidURL, ValueError):
        raise RequestNotSent(phrase("The address, a header or the body is not valid for HTTP.")) from None
    return request


def send(
    request: httpx.Request, seconds: float, checkpoint: Callable[[], None], *, read_body: bool, stoppable: bool
) -> tuple[int, str]:
    """The status and the text. It uses a new connection and follows no redirect, so nothing is ever sent again."""
    begun = False

    async def note(event: str, details: dict[str, Any]) -> None:
        nonlocal begun
        if event.endswith("send_request_headers.started") and details["request"].method != b"CONNECT":
            checkpoint()
            begun = True

    def while_waiting() -> None:
        # Stopping once a commit is on its way would only hide its outcome.
        if stoppable or not begun:
            checkpoint()

    request.extensions["trace"] = note
    try:
        return asyncio.run(_watched(request, seconds, while_waiting, read_body=read_body))
    except (httpx.HTTPError, OSError, ImportError) as error:  # ImportError: a SOCKS proxy, without its library.
        cause = {"host": request.url.host, "reason": type(error).__name__}
        if not begun:
            raise RequestNotSent(phrase("%(host)s can't be reached (%(reason)s). Nothing was sent.", **cause)) from None
        raise OutcomeUnknown(
            phrase("%(host)s did not answer (%(reason)s), so the request may or may not have worked.", **cause)
        ) from None


async def _watched(
    request: httpx.Request, seconds: float, checkpoint: Callable[[], None], *, read_body: bool
) -> tuple[int, str]:
    # httpx's own timeouts are for each read, which a server that trickles its reply would never exceed.
    exchange = asyncio.create_task(_exchange(httpx.AsyncClient(verify=_tls(), timeout=None), request, read_body))
    deadline = time.monotonic() + seconds
    while not (await asyncio.wait([exchange], timeout=POLL_SECONDS))[0]:
        checkpoint()
        if time.monotonic() > deadline:
            raise TimeoutError
    return exchange.result()


async def _exchange(client: httpx.AsyncClient, request: httpx.Request, read_body: bool) -> tuple[int, str]:
    async with client:
        response = await client.send(request, stream=True)
        body = bytearray()
        if read_body:
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise StepFailed(phrase("The reply is larger than %(size)s MB.", size=MAX_REPLY_BYTES // 10**6))
        return response.status_code, body.decode(response.encoding or "utf-8", errors="replace")
