"""Simulate the server's process, with its HTTP and JSON-RPC handling."""

from __future__ import annotations

import asyncio
import json
from typing import TYPE_CHECKING, Any

from simulator.automator.methods import OVERLOADS, Methods
from simulator.costs import spend
from simulator.faults import JavaError, NoReply

if TYPE_CHECKING:
    from simulator.adb.streams import Stream
    from simulator.phone import Phone

IDLE_SECONDS = 5


class Server:
    def __init__(self, phone: Phone, port: int, command_line: str, *, has_dex: bool = False) -> None:
        self.port, self.command_line, self.has_dex = port, command_line, has_dex
        self.address = "127.0.0.1" if has_dex and phone.server_flaw != "listens_everywhere" else "::"
        self.pid = next(phone.display.pids)
        self.listening = False
        self.ended = asyncio.Event()
        self._phone = phone
        self._methods = Methods(phone)
        self._streams: set[Stream] = set()

    def kill(self) -> None:
        if self.ended.is_set():
            return
        self.ended.set()
        self.listening, self._phone.server = False, None
        for stream in list(self._streams):
            stream.abort()

    async def serve(self, stream: Stream) -> None:
        """Serve one connection.

        A request that has arrived is carried out even if its sender goes away, unless the server dies.
        """
        self._streams.add(stream)
        try:
            stall = 0.0
            while self.listening and await self._exchange(stream, stall):
                stall = self._phone.costs.reused_connection
        except TimeoutError:
            pass
        finally:
            self._streams.discard(stream)

    async def _exchange(self, stream: Stream, stall: float) -> bool:
        async with asyncio.timeout(IDLE_SECONDS):
            start, *lines = (await stream.reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")
            headers = {name: value.strip() for name, _, value in (line.lower().partition(":") for line in lines)}
            body = await stream.reader.readexactly(int(headers.get("content-length", 0)))
        path = start.partition(" ")[2].partition(" ")[0]
        status, kind, content = "200 OK", "text/plain", b"pong"
        if path == "/jsonrpc/0":
            # NanoHTTPD reads a body with no declared charset as ASCII.
            text = body.decode("utf-8" if "utf-8" in headers.get("content-type", "") else "ascii", "replace")
            if not self.has_dex:
                self._log("UIAutomatorStub", f"URI: {path}, Method: POST, params, {{}}, files: {{postData={text}}}")
            reply = json.dumps(await self._answer(text), ensure_ascii=False)
            kind, content = "application/json", reply.encode(errors="replace")
        elif path != "/ping":
            status, content = "404 Not Found", b"Not Found!!!"
        await spend(stall)
        await self._phone.thawed.wait()
        keep = headers.get("connection") != "close" and start.endswith("1.1")
        head = (
            f"HTTP/1.1 {status} \r\nContent-Type: {kind}\r\nConnection: {'keep-alive' if keep else 'close'}\r\n"
            f"Content-Length: {len(content)}\r\n\r\n"
        )
        stream.write(head.encode() + content)
        return keep

    async def _answer(self, text: str) -> Any:
        try:
            message = json.loads(text)
        except ValueError:
            return _error(None, -32700, "JSON parse error")
        if isinstance(message, list):
            # As jsonrpc4j's handleArray: one after another, whatever became of the last, and one reply at the end.
            return [await self._call(call, position) for position, call in enumerate(message)]
        return await self._call(message)

    async def _call(self, call: Any, position: int = 0) -> dict[str, Any]:
        if not isinstance(call, dict) or not isinstance(call.get("method"), str):
            return _error(None, -32600, "invalid request")
        number, name, params = call.get("id"), call["method"], call.get("params") or []
        if not isinstance(params, list):
            return _error(number, -32602, "method parameters invalid")
        fault = await self._phone.receive(self._methods.describe(name, params, position))
        if name not in OVERLOADS:
            return _error(number, -32601, "method not found")
        if not (method := self._methods.bind(name, params)):
            return _error(number, -32602, "method parameters invalid")
        if not self.listening:
            raise NoReply
        self._log_call(name, params)
        try:
            try:
                result = await method() if fault.acts else False
            finally:
                if self.listening:
                    await self._phone.conclude(fault)
        except JavaError as error:
            trace = f"{error}\n\tat com.wetest.uia2.stub.AutomatorServiceImpl.{name}(AutomatorServiceImpl.java)\n"
            return _error(number, -32001, error.name, data=error.message if "NotFound" in error.name else trace)
        return {"jsonrpc": "2.0", "id": number, "result": False if fault.outcome == "false" else result}

    def _log_call(self, name: str, params: list[Any]) -> None:
        """Log what the jar and UI Automator do. The dex can't stop the latter."""
        if name == "setClipboard" and not self.has_dex:
            self._log("uidumper", f"clipboard changes to:{params[1]}")
        if params and isinstance(params[0], dict):
            self._log("UiDevice", f"Retrieving node with selector: {params[0]}.")
        if name == "setText":
            self._log("UiObject", f"Setting text to '{params[1]}'.")
        if name == "pressKeyCode":
            self._log("UiDevice", f"Pressing keycodes {params[:1]}.")

    def _log(self, tag: str, text: str) -> None:
        if self._phone.properties.get(f"log.tag.{tag}") != "S":
            self._phone.logcat.add(f"{tag}: {text}")


def _error(number: object, code: int, message: str, **more: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": number, "error": {"code": code, "message": message, **more}}
