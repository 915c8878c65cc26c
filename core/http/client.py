"""Send HTTP requests under one total deadline, and tell a request that never left from one whose outcome is unknown.

httpx's own timeouts are for each read, which a server that trickles its reply would never exceed. Only its
asynchronous client can be cancelled at any point, so `Client` drives that one from ordinary blocking code.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AsyncExitStack
from functools import cache
from typing import Any, Self, TypeVar

import httpx
import socksio

from core.http import proxies

POLL_SECONDS = 0.1

T = TypeVar("T")

tls_context = cache(httpx.create_ssl_context)


class RequestFailed(Exception):
    """A request without a whole reply. The text of `error` may quote the address or a header."""

    def __init__(self, error: Exception) -> None:
        super().__init__(type(error).__name__)
        self.error = error
        self.is_past_deadline = isinstance(error, TimeoutError)  # httpx's timeouts are of other classes.


class NotSent(RequestFailed):
    """A request of which the server certainly saw nothing."""


class OutcomeUnknown(RequestFailed):
    """A request that the server may have acted on."""


class Client:
    """A context manager whose requests, with their replies, share one deadline.

    Each request has a new connection and follows no redirect, so nothing is ever sent again. `checkpoint` is called
    while waiting and just before a request's first byte, and may raise to end it.
    """

    def __init__(self, seconds: float, *, checkpoint: Callable[[], None] = lambda: None) -> None:
        self.seconds = seconds
        self.has_sent = False  # Whether the latest request has begun to leave.
        self._deadline = time.monotonic() + seconds
        self._checkpoint = checkpoint
        self._runner, self._opened = asyncio.Runner(), AsyncExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._runner:
            self._runner.run(self._opened.aclose())

    def send(self, request: httpx.Request) -> httpx.Response:
        """Send a request and return its reply, whose body `iter_body` reads. Raises a kind of `RequestFailed`."""
        return self.send_through(proxies.proxy_for(str(request.url)), request)

    def send_through(self, proxy: str | None, request: httpx.Request) -> httpx.Response:
        """Send a request as `send` does, for a caller that has already asked for its proxy."""
        self.has_sent = False
        request.headers.setdefault("User-Agent", "AutoControl")
        request.headers.setdefault("Accept", "*/*")
        request.headers["Accept-Encoding"] = "identity"  # A few kilobytes can unpack to gigabytes.
        request.extensions["trace"] = self._trace
        return self._wait_for(self._send(request, proxy))

    def iter_body(self, response: httpx.Response) -> Iterator[bytes]:
        """Yield the body as it arrives, without unpacking it. The caller limits its size."""
        chunks = response.aiter_raw()

        async def next_chunk() -> bytes | None:
            return await anext(chunks, None)

        while (chunk := self._wait_for(next_chunk())) is not None:
            yield chunk

    async def _send(self, request: httpx.Request, proxy: str | None) -> httpx.Response:
        client = httpx.AsyncClient(verify=tls_context(), timeout=None, trust_env=False, proxy=proxy)
        await self._opened.enter_async_context(client)
        response = await client.send(request, stream=True)
        self._opened.push_async_callback(response.aclose)
        return response

    async def _trace(self, event: str, details: dict[str, Any]) -> None:
        # CONNECT only asks a proxy for a tunnel.
        if event.endswith("send_request_headers.started") and details["request"].method != b"CONNECT":
            self._check()
            self.has_sent = True

    def _check(self) -> None:
        self._checkpoint()
        if time.monotonic() > self._deadline:
            raise TimeoutError

    def _wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        loop = self._runner.get_loop()
        task = loop.create_task(work)
        try:
            try:
                while not task.done():
                    self._check()
                    loop.run_until_complete(asyncio.wait([task], timeout=POLL_SECONDS))
            finally:
                # The task has ended before `has_sent` is read, so a request that is called unsent stays so.
                if task.cancel():
                    loop.run_until_complete(asyncio.gather(task, return_exceptions=True))
            return task.result()
        # ValueError: a proxy of a kind that httpx does not know.
        except (httpx.HTTPError, httpx.InvalidURL, socksio.SOCKSError, OSError, ValueError) as error:
            raise (OutcomeUnknown if self.has_sent else NotSent)(error) from None
