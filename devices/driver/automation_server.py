"""Start and stop uiautomator2's server on a phone, and keep it closed to the network and out of logcat.

Left alone, the server listens on every interface, runs shell commands for anybody, and logs what it types.
loopback.dex, whose source is in loopback/, goes ahead of it on the class path and replaces two of its classes.
"""

import functools
import hashlib
import io
import ipaddress
import re
import struct
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import resources

from core.phrases import Phrase, phrase
from core.worker import timeouts
from devices.driver import rpc, transcript
from devices.driver.adb_device import CALL_SECONDS, AdbDevice
from devices.driver.commands import Command, Line, batch, split_batch
from devices.driver.errors import ServerExposed, Unreadable
from devices.driver.transport import SLICE_SECONDS, Broken, Rejected, Stream

PORT = 9008
JAR_PATH = "/data/local/tmp/u2.jar"
DEX_PATH = "/data/local/tmp/autocontrol.dex"
WITH_DEX = {"classpath": f"{DEX_PATH}:{JAR_PATH}", "main": "com.wetest.uia2.MainOnLoopback"}
JAR_ALONE = {"classpath": JAR_PATH, "main": "com.wetest.uia2.Main"}
# The tags under which the jar logs typed text, keys, selectors, the clipboard or elements' texts. Most are UI
# Automator's own, which calls Android's log directly, so no dex can stand in between. Android drops what is logged
# under a tag that is set to S, until the phone restarts. The last is read back: it is the one for typed text.
LOG_TAGS = (
    *("UIAutomatorStub", "uidumper", "AccessibilityNodeInfoDumper", "ByMatcher", "QueryController"),
    *("UiDevice", "UiObject2", "UiObject"),
)
START_SECONDS = 30.0
STOP_SECONDS = 5.0
PUSH_SECONDS = 120.0
START_POLL_SECONDS = 0.05
MAX_STARTING = 32
MAX_TURN_SECONDS = 5.0

_READ_LOG_LEVEL = Command.PROPERTY(name=f"log.tag.{LOG_TAGS[-1]}")
_starting = threading.BoundedSemaphore(MAX_STARTING)


class AutomationServer:
    """The automation server on one phone. It lives as long as the shell stream that started it.

    So while the stream is open, the server is ours and the phone is the one that was checked. Once it has closed,
    both have to be checked again. adb's transport id would not do: it survives adb's own reconnections.

    At each start, `may_run` is told how the server is exposed, or the empty phrase, and says whether to use it.
    After a no, none is started until the answer changes or `exposure` is emptied.
    """

    def __init__(self, adb_device: AdbDevice, check_ids: Callable[[], None]) -> None:
        self.may_run: Callable[[Phrase], bool] = lambda exposure: not exposure
        self.exposure = Phrase()
        self._adb_device, self._check_ids = adb_device, check_ids
        self._stream: Stream | None = None

    def is_running(self) -> bool:
        # Reading the output also keeps the server from blocking on a full pipe, without a thread to do it.
        if self._stream is not None and not self._stream.drain()[1]:
            self.stop()
        return self._stream is not None

    def stop(self) -> None:
        if self._stream is not None:
            self._stream.close()
            self._stream = None

    def kill_any(self) -> None:
        """Kill whatever server is there. One that we did not start, or gave up on, may still hold a tap."""
        self._check_ids()
        # A caller that has lost its right to the phone must not kill the server of the one that has it now.
        self._adb_device.checkpoint()
        _kill(self._adb_device, self._adb_device.query(Command.FIND_SERVERS()).output)
        deadline = timeouts.now() + STOP_SECONDS
        while self._port_is_open():
            if timeouts.now() > deadline:
                raise self._busy()
            self._pause()

    def start(self) -> None:
        """Start a server, after `kill_any`."""
        if self.exposure:
            self._require_consent(self.exposure)  # Not even a failed run's screenshot may open it again.
        with _turn_to_start(self._adb_device.checkpoint):
            self._install()
            output = self._launch(WITH_DEX)
            if is_rejected := output is not None and self._rejects_dex():
                self._check_ids()
                self._require_consent(
                    phrase("It rejected the file that closes the server (%(reason)s).", reason=_cause(output))
                )
                output = self._launch(JAR_ALONE)
            if output is not None:
                raise self._failed_to_start(output)
            try:
                # The connection may have dropped since the first check. From this one on, the stream would show it.
                self._check_ids()
                exposure = self._silence_and_inspect()
                if not is_rejected:
                    self._require_consent(exposure)
            except BaseException:
                self.stop()
                raise

    def _require_consent(self, exposure: Phrase) -> None:
        self.exposure = exposure
        if self.may_run(exposure):
            return
        if self.is_running():
            self.stop()
            _kill(
                self._adb_device, self._adb_device.query(Command.FIND_SERVERS()).output
            )  # In case it outlives its stream.
        raise ServerExposed(
            phrase(
                "The automation server on phone %(serial)s can't be kept private, so it was stopped. %(reason)s "
                "Decide in the inbox, or on the phone's page, whether to go on all the same.",
                serial=self._adb_device.name,
                reason=exposure,
            )
        )

    def _silence_and_inspect(self) -> Phrase:
        """Turn off the server's log tags, and return how it is still exposed, if it is."""
        sockets, level = split_batch(
            self._adb_device.query(batch([Command.FIND_LISTENERS(), _READ_LOG_LEVEL])).output, 2
        )
        if level.split()[-1:] != ["S"]:
            silence = [Command.SILENCE_LOG(name=f"log.tag.{tag}") for tag in LOG_TAGS]
            level = self._adb_device.query(batch([*silence, _READ_LOG_LEVEL])).output
        # One that has died has no socket either, and that is no reason to ask anybody.
        if not self.is_running():
            raise self._failed_to_start("")
        if not (addresses := listening_addresses(sockets)):
            return phrase("It does not show where the server listens.")
        if public := [str(address) for address in addresses if not address.is_loopback]:
            return phrase("The server listens on %(address)s, which is open to the network.", address=public[0])
        if level.split()[-1:] != ["S"]:
            return phrase("It does not let the server's log be turned off, and typed text would go there.")
        return Phrase()

    def _install(self) -> None:
        files = _files()
        listed = self._adb_device.query(Command.CHECKSUMS(paths=list(files)))
        if listed.exit_code == 127:
            listed = self._adb_device.query(Command.OLD_CHECKSUMS(paths=list(files)))
        for path, (content, digest) in files.items():
            if digest not in listed.output:
                # From Android 14, ART may refuse to load code from a file that can be written.
                self._adb_device.push(io.BytesIO(content), path, PUSH_SECONDS, 0o444 if path == DEX_PATH else 0o644)

    def _rejects_dex(self) -> bool:
        """Tell whether the jar runs only without the dex. Asked for its usage, it opens no port."""
        output = self._adb_device.query(batch([Command.SERVER_USAGE(**each) for each in (WITH_DEX, JAR_ALONE)])).output
        return ["usage:" in each for each in split_batch(output, 2)] == [False, True]

    def _launch(self, program: dict[str, str]) -> str | None:
        """Start the server and wait until it answers. If it does not, return what it printed."""
        line = Command.START_SERVER(**program, port=PORT)
        # Android can take a moment to notice that the server before ours has died.
        for _ in range(3):
            with transcript.exchange("shell", line) as recorded:
                output = self._launch_once(line)
                recorded.reply = (output or "").encode()
            if output is None or "already registered" not in output:
                return output
            self._pause(0.3)
        raise self._busy()

    def _launch_once(self, line: Line) -> str | None:
        deadline = timeouts.now() + START_SECONDS
        stream = self._adb_device.open(CALL_SECONDS, reconnect=False)
        output = b""
        try:
            stream.request(f"shell:{line}")
            while timeouts.now() < deadline:
                if self._answers_ping():
                    self._stream = stream
                    return None
                printed, running = stream.drain()
                output = output[-65536:] + printed
                if not running or b"already registered" in output:
                    break
                self._pause()
        except Broken as error:
            raise self._adb_device.explain(error, "app_process") from error
        finally:
            if self._stream is None:
                stream.close()
        return output.decode(errors="replace")

    def _answers_ping(self) -> bool:
        with self._adb_device.open(STOP_SECONDS, reconnect=False) as stream:
            try:
                stream.request(f"tcp:{PORT}")
                return rpc.ping(stream)
            except Broken:
                return False

    def _port_is_open(self) -> bool:
        with self._adb_device.open(CALL_SECONDS, reconnect=False) as stream:
            try:
                stream.request(f"tcp:{PORT}")
            except Rejected:
                return False
            except Broken as error:
                raise self._adb_device.explain(error, f"tcp:{PORT}") from error
        return True

    def _pause(self, seconds: float = START_POLL_SECONDS) -> None:
        self._adb_device.checkpoint()
        time.sleep(seconds)

    def _failed_to_start(self, output: str) -> Unreadable:
        self._adb_device.require_reachable()
        return Unreadable(
            phrase(
                "The automation server did not start on phone %(serial)s (%(reason)s). Restart the phone. "
                "If that does not help, report it with the file from “autocontrol doctor --report FILE”.",
                serial=self._adb_device.name,
                reason=_cause(output),
            )
        )

    def _busy(self) -> Unreadable:
        return Unreadable(
            phrase(
                "Another automation tool is using phone %(serial)s, and Android allows only one. "
                "Close it (Appium, Maestro, an inspector or ATX), or restart the phone.",
                serial=self._adb_device.name,
            )
        )


def kill_if_exposed(adb_device: AdbDevice, before_killing: Callable[[], None]) -> bool:
    """Kill a server that is open to the network, whoever started it. Return whether there was one."""
    # In this order, a closed server that takes its place meanwhile is not among the processes.
    found, sockets = split_batch(adb_device.query(batch([Command.FIND_SERVERS(), Command.FIND_LISTENERS()])).output, 2)
    if all(address.is_loopback for address in listening_addresses(sockets)):
        return False
    before_killing()
    return _kill(adb_device, found)


def listening_addresses(table: str) -> list[ipaddress.IPv4Address | ipaddress.IPv6Address]:
    """Return the addresses on which the server's port is open, from rows of /proc/net/tcp and tcp6."""
    # 0: 0000000000000000FFFF00000100007F:2330 00000000000000000000000000000000:0000 0A 00000000:00000000 00:…
    addresses = []
    for digits in re.findall(rf": ([0-9A-F]{{8}}|[0-9A-F]{{32}}):{PORT:04X} 0+:0000 0A ", table):
        # Each 32 bits are printed as a number, and Android is little-endian. Java opens IPv6 sockets for IPv4 too.
        words = struct.iter_unpack(">I", bytes.fromhex(digits))
        address = ipaddress.ip_address(b"".join(struct.pack("<I", *word) for word in words))
        addresses.append(getattr(address, "ipv4_mapped", None) or address)
    return addresses


def _kill(adb_device: AdbDevice, found: str) -> bool:
    if pids := re.findall(r"^/proc/(\d+)/cmdline$", found, re.MULTILINE):
        adb_device.query(Command.KILL(pids=pids))
    return bool(pids)


def _cause(output: str | None) -> str | Phrase:
    """Pick the line that says why the server ended. Its INFO lines may quote the clipboard."""
    lines = [line.strip() for line in (output or "").splitlines() if line.strip() and "[server] INFO" not in line]
    errors = [line for line in lines if re.search(r"\w(Error|Exception)\b", line) and not line.startswith("at ")]
    return (errors or lines)[-1][:200] if lines else phrase("it gave no reason")


@functools.cache
def _files() -> dict[str, tuple[bytes, str]]:
    """Return the content and the checksum of each file that the server needs, by its path on the phone."""
    contents = {
        JAR_PATH: resources.files("uiautomator2").joinpath("assets/u2.jar").read_bytes(),
        DEX_PATH: resources.files("devices.driver").joinpath("loopback.dex").read_bytes(),
    }
    return {path: (data, hashlib.md5(data, usedforsecurity=False).hexdigest()) for path, data in contents.items()}


@contextmanager
def _turn_to_start(checkpoint: Callable[[], None]) -> Iterator[None]:
    """Spread out a fleet's start-ups, which share one Wi-Fi or USB hub. Stuck phones cannot block the rest."""
    deadline = timeouts.now() + MAX_TURN_SECONDS
    while not (admitted := _starting.acquire(timeout=SLICE_SECONDS)) and timeouts.now() < deadline:
        checkpoint()
    try:
        yield
    finally:
        if admitted:
            _starting.release()
