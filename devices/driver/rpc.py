"""Encode JSON-RPC calls to the automation server, and exchange them over an open stream."""

import json
import re
from collections.abc import Sequence
from typing import Any

import httptools

from devices.driver import transcript
from devices.driver.transport import Broken, Stream

Call = tuple[str, tuple[Any, ...]]

# Each method that the driver calls, with its number of parameters. The self-test makes every one of these calls, and
# tests/devices/test_rpc_calls.py checks what it sends against the jar.
CALLS = {
    *[("dumpWindowHierarchy", 2), ("dumpWindowHierarchy", 3), ("takeScreenshot", 2), ("isScreenOn", 0)],
    *[("objInfo", 1), ("exist", 1), ("waitForExists", 2), ("count", 1), ("getLastToast", 0), ("clearLastToast", 0)],
    *[("click", 3), ("swipe", 5), ("drag", 5), ("gesture", 6), ("pressKeyCode", 1), ("pressKeyCode", 2)],
    *[("injectInputEvent", 4), ("setText", 2), ("getClipboard", 0), ("setClipboard", 2)],
    *[("wakeUp", 0), ("sleep", 0), ("setOrientation", 1), ("freezeRotation", 1)],
}

NOT_FOUND = object()
# JSON-RPC's codes for a request that was turned down before any method ran.
_NEVER_RAN = (-32700, -32600, -32601, -32602)


class RemoteError(Exception):
    """An error reply from the server. Its text is the Java class alone: the rest may quote what was typed."""

    def __init__(self, error: dict[str, Any]) -> None:
        super().__init__(re.split(r"[:\n]", str(error.get("message")))[0][:100])
        self.never_ran = error.get("code") in _NEVER_RAN
        self.not_found = "UiObjectNotFoundException" in str(self)
        self.forbidden = "SecurityException" in str(self) and "INJECT_EVENTS" in str(error).upper()


def encode(*calls: Call) -> bytes:
    """Encode calls as one HTTP request.

    The server makes them in order and goes on after a failure, so only the first may be an action.
    """
    if unlisted := {(method, len(params)) for method, params in calls} - CALLS:
        raise ValueError(f"{unlisted} is not in CALLS.")
    batch = [
        {"jsonrpc": "2.0", "id": n, "method": method, "params": params} for n, (method, params) in enumerate(calls, 1)
    ]
    # Escaped to ASCII, which is how the server reads a body. No gzip is asked for: the server's leaks memory.
    body = json.dumps(batch if len(batch) > 1 else batch[0]).encode()
    head = b"POST /jsonrpc/0 HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d"
    return head % len(body) + b"\r\n\r\n" + body


def exchange(stream: Stream, request: bytes, needed: int) -> list[Any]:
    """Send a request, and return each call's result: `NOT_FOUND` where its selector matched nothing.

    An error is raised if it is among the first `needed` calls. A later one only ends the list.
    """
    with transcript.exchange("rpc", request) as recorded:
        body = recorded.reply = _http(stream, request)
    results = []
    try:
        reply = json.loads(body.decode(errors="replace"))
        for each in sorted(reply, key=lambda each: each["id"]) if isinstance(reply, list) else [reply]:
            results.append(_result(each))
    except RemoteError:
        if len(results) < needed:
            raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Broken("garbled reply") from error
    if len(results) < needed:
        raise Broken("garbled reply")
    return results


def _result(reply: dict[str, Any]) -> Any:
    if "error" not in reply:
        return reply["result"]
    if (error := RemoteError(reply["error"])).not_found:
        return NOT_FOUND
    raise error


def waiting_seconds(calls: Sequence[Call]) -> float:
    """Return how long the phone may spend waiting for elements in these calls."""
    return sum(params[1] for method, params in calls if method == "waitForExists") / 1000


def ping(stream: Stream) -> bool:
    return _http(stream, b"GET /ping HTTP/1.1\r\nHost: localhost\r\n\r\n") == b"pong"


def _http(stream: Stream, request: bytes) -> bytes:
    stream.send(request)
    reply = _Reply()
    parser = httptools.HttpResponseParser(reply)
    try:
        while not reply.is_complete:
            if not (chunk := stream.read(65536)):
                raise Broken("connection closed")
            parser.feed_data(chunk)
    except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
        raise Broken("garbled reply") from error
    if (status := parser.get_status_code()) != 200:
        raise Broken(f"HTTP {status}")
    return b"".join(reply.parts)


class _Reply:
    def __init__(self) -> None:
        self.parts: list[bytes] = []
        self.on_body = self.parts.append
        self.is_complete = False

    def on_message_complete(self) -> None:
        self.is_complete = True
