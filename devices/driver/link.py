"""adb's services on one phone: streams, the shell and files."""

import re
import stat
import struct
import time
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

from core.phrases import phrase
from devices.driver import adb
from devices.driver.adb import Broken, Rejected, Stream, TimedOut
from devices.driver.errors import NotSent, Refused, Unreachable, outcome_unknown, unauthorized, unreachable

CALL_SECONDS = 15.0
MAX_COMMAND_BYTES = 60_000
# Before Android 7 a request and its closing NUL must fit in 4096 bytes.
MAX_OLD_SERVICE_BYTES = 4094
MAX_OUTPUT_BYTES = 32 * 2**20
SYNC_CHUNK = 64 * 1024

# The plain shell service, which every Android has, reports no exit code. The marker also proves the output complete.
_EXIT_MARKER = "X4EXIT:"
_WRAPPING = f"shell:{{}}; echo {_EXIT_MARKER}$?"


class ShellResult(NamedTuple):
    output: str
    exit_code: int


class Identity(NamedTuple):
    """`fingerprint` is `ro.serialno`. Cheap phones may share one or have none, which `android_id` tells apart."""

    fingerprint: str
    android_id: str
    model: str


class Link:
    def __init__(self, serial: str, adb_port: int | None, checkpoint: Callable[[], None]) -> None:
        self.serial = serial
        self.checkpoint = checkpoint
        self._adb_port = adb_port

    def open(self, seconds: float, *, reconnect: bool = True) -> Stream:
        """A stream to the phone, ready for the name of a service. Nothing has reached the phone yet."""
        stream = adb.open_stream(self._adb_port, min(seconds, CALL_SECONDS), self.checkpoint)
        try:
            stream.request(f"host:transport:{self.serial}")
        except Broken as error:
            stream.close()
            reason = str(error).partition("\n")[0]
        except BaseException:
            stream.close()
            raise
        else:
            stream.allow(seconds)
            return stream
        if "unauthorized" in reason:
            raise unauthorized(self.serial)
        if "permissions" in reason:
            raise Unreachable(
                phrase(
                    "This user may not open phone %(serial)s. Install Android's udev rules, "
                    "join the plugdev group and plug the phone in again.",
                    serial=self.serial,
                )
            )
        if not (reconnect and adb.is_address(self.serial)):
            raise unreachable(self.serial, reason)
        adb.connect(self.serial, self._adb_port, min(seconds, adb.HOST_SECONDS), self.checkpoint)
        return self.open(seconds, reconnect=False)

    def query(self, line: str, seconds: float = CALL_SECONDS) -> ShellResult:
        """Run a command that is harmless to repeat."""
        try:
            return self._run_once(line, seconds)
        except TimedOut as error:
            raise unreachable(self.serial, str(error)) from error
        except Broken:
            pass
        try:
            return self._run_once(line, seconds)
        except Broken as error:
            raise unreachable(self.serial, str(error)) from error

    def _run_once(self, line: str, seconds: float) -> ShellResult:
        service = _shell_service(line)
        with self.open(seconds) as stream:
            self._check_fits(service)
            return _run(stream, service)

    def _check_fits(self, service: str) -> None:
        """Asked to send a phone more than it takes, the adb server aborts, and every other phone loses its link."""
        is_long = len(service.encode(errors="replace")) > MAX_OLD_SERVICE_BYTES
        if is_long and "shell_v2" not in adb.features(self.serial, self._adb_port):
            raise _unsendable(MAX_OLD_SERVICE_BYTES - len(_WRAPPING.format("")))

    def command(self, line: str, seconds: float, before_sending: Callable[[], None]) -> ShellResult:
        """Run a command that has an effect, at most once."""
        service = _shell_service(line)
        with self.open(seconds) as stream:
            self._check_fits(service)
            before_sending()
            # From here on, stopping would only hide the outcome.
            stream.checkpoint = adb.carry_on
            stream.allow(seconds)
            try:
                return _run(stream, service)
            except Broken as error:
                # Even FAIL proves nothing: adb also says it when the link drops after the command has left.
                raise outcome_unknown(self.serial, str(error)) from error

    def fingerprint(self) -> str:
        return _last_line(self.query("getprop ro.serialno").output)

    def identify(self) -> Identity:
        line = "getprop ro.serialno; echo ==; settings get secure android_id; echo ==; getprop ro.product.model"
        parts = [*re.split(r"^==$", self.query(line).output, flags=re.MULTILINE), "", ""]
        fingerprint, android_id, model = map(_last_line, parts[:3])
        # While the phone boots, `settings` prints an error instead.
        return Identity(fingerprint, android_id if re.fullmatch(r"[0-9a-fA-F]+", android_id) else "", model)

    def screencap(self) -> bytes:
        with self.open(CALL_SECONDS) as stream:
            try:
                # adb mixes warnings into the picture, and a phone with two displays prints one.
                return _output(stream, "exec:screencap -p 2>/dev/null")
            except Broken as error:
                raise unreachable(self.serial, str(error)) from error

    def push(self, source: BinaryIO, path: str, seconds: float, mode: int = 0o644) -> None:
        target = f"{path},{stat.S_IFREG | mode}".encode()
        with self.open(seconds) as stream:
            try:
                stream.request("sync:")
                try:
                    for frame in _sync_frames(source, target):
                        self.checkpoint()
                        stream.send(frame)
                except TimedOut:
                    raise
                except Broken:
                    pass  # A phone that cannot write the file hangs up early; its reason may still be there to read.
                status, length = struct.unpack("<4sI", stream.take(8))
                if status != b"OKAY":
                    raise Rejected(stream.take(min(length, 1024)).decode(errors="replace"))
            except Rejected as error:
                raise Refused(
                    phrase(
                        "Phone %(serial)s did not store %(path)s (%(reason)s). Check its free space.",
                        serial=self.serial,
                        path=path,
                        reason=str(error),
                    )
                ) from error
            except Broken as error:
                raise unreachable(self.serial, str(error)) from error


def _sync_frames(source: BinaryIO, target: bytes) -> Iterator[bytes]:
    yield struct.pack("<4sI", b"SEND", len(target)) + target
    while chunk := source.read(SYNC_CHUNK):
        yield struct.pack("<4sI", b"DATA", len(chunk)) + chunk
    yield struct.pack("<4sI", b"DONE", int(time.time()))


def _last_line(output: str) -> str:
    # Some phones' linkers print warnings before any command's output.
    return output.removesuffix("\n").rpartition("\n")[2].strip()


def _shell_service(line: str) -> str:
    if not line or "\0" in line or len(line.encode(errors="replace")) > MAX_COMMAND_BYTES:
        raise _unsendable(MAX_COMMAND_BYTES)
    return _WRAPPING.format(line)


def _unsendable(limit: int) -> NotSent:
    return NotSent(phrase("A shell command must have 1 to %(limit)s bytes and no NUL character.", limit=limit))


def _output(stream: Stream, service: str) -> bytes:
    stream.request(service)
    received = bytearray()
    while chunk := stream.read(65536):
        received += chunk
        if len(received) > MAX_OUTPUT_BYTES:
            raise Broken(f"more than {MAX_OUTPUT_BYTES // 2**20} MiB of output")
    return bytes(received)


def _run(stream: Stream, service: str) -> ShellResult:
    received = _output(stream, service)
    # Before Android 7 the shell is a terminal, which adds carriage returns.
    output, marker, code = received.decode(errors="replace").replace("\r\n", "\n").rpartition(_EXIT_MARKER)
    if not (marker and code.strip().isdecimal()):
        raise Broken("connection closed")
    return ShellResult(output, int(code))
