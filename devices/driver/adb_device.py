"""Open streams to one phone through adb, run shell commands on it, and copy files."""

import re
import stat
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from core.phrases import phrase
from core.secrets.scrubbing import MASK
from devices.driver import adb, transcript
from devices.driver.commands import Command, Line, batch, split_batch
from devices.driver.errors import NotSent, Refused, Unreachable, outcome_unknown, unauthorized, unreachable
from devices.driver.reasons import in_words
from devices.driver.transport import Broken, Rejected, Stream, TimedOut, never_stop, no_server, open_stream

CALL_SECONDS = 15.0
MAX_COMMAND_BYTES = 60_000
# Before Android 7 a request and its closing NUL must fit in 4096 bytes.
MAX_OLD_SCRIPT_BYTES = 4094 - len("shell:")
SYNC_CHUNK = 64 * 1024

# The plain shell service, which every Android has, reports no exit code. The marker also proves the output complete.
_EXIT_MARKER = "X4EXIT:"
_ECHO_EXIT_CODE = f"; echo {_EXIT_MARKER}$?"


class ShellResult(NamedTuple):
    output: str
    exit_code: int


class DeviceIds(NamedTuple):
    """A phone's hardware ids. `fingerprint` is `ro.serialno`, which cheap phones may share or lack."""

    fingerprint: str
    android_id: str
    model: str


class AdbDevice:
    def __init__(
        self, serial: str, adb_port: int | None, checkpoint: Callable[[], None], name: str | None = None
    ) -> None:
        self.serial = serial
        self.name = name or serial  # What errors call the phone.
        self.checkpoint = checkpoint
        self._adb_port = adb_port

    def open(self, seconds: float, *, reconnect: bool = True) -> Stream:
        """Open a stream to the phone, ready for the name of a service. Nothing has reached the phone yet."""
        stream = open_stream(self._adb_port, min(seconds, CALL_SECONDS), self.checkpoint)
        try:
            stream.request(f"host:transport:{self.serial}")
        except Rejected as error:
            stream.close()
            reason = str(error).partition("\n")[0]
        except Broken as error:
            stream.close()
            raise no_server(self._adb_port) from error
        except BaseException:
            stream.close()
            raise
        else:
            stream.set_deadline(seconds)
            return stream
        if "unauthorized" in reason:
            raise unauthorized(self.name)
        if "permissions" in reason:
            raise Unreachable(
                phrase(
                    "This user may not open phone %(serial)s. Install Android's udev rules, "
                    "join the plugdev group and plug the phone in again.",
                    serial=self.name,
                )
            )
        if "more than one" in reason:
            raise Unreachable(
                phrase(
                    "Several phones have the USB serial %(serial)s, so adb can't tell them apart. "
                    "Connect them over Wi-Fi, or to different computers.",
                    serial=self.serial,
                )
            )
        if not (reconnect and adb.is_address(self.serial)):
            raise unreachable(self.name, reason)
        adb.connect(self.serial, self._adb_port, min(seconds, adb.HOST_SECONDS), self.checkpoint, name=self.name)
        return self.open(seconds, reconnect=False)

    def require_reachable(self) -> None:
        """Raise the error that says so, if adb has lost the phone."""
        self.open(CALL_SECONDS, reconnect=False).close()

    def explain(self, error: Broken, program: str) -> NotSent:
        """Return the error for a read that broke off. The connection gets the blame only if it is down."""
        self.require_reachable()
        if isinstance(error, TimedOut):
            return Unreachable(
                phrase(
                    "adb lists phone %(serial)s, but “%(program)s” timed out. The phone may be overloaded or frozen, "
                    "or its Wi-Fi weak. If this goes on, restart it.",
                    serial=self.name,
                    program=program,
                )
            )
        return NotSent(
            phrase(
                "Phone %(serial)s is connected, but “%(program)s” gave no complete answer (%(reason)s). "
                "If this goes on, report it with the file from “autocontrol doctor --report FILE”.",
                serial=self.name,
                program=program,
                reason=in_words(str(error)),
            )
        )

    def query(self, line: Line, seconds: float = CALL_SECONDS) -> ShellResult:
        """Run a command that is harmless to repeat, and repeat it once if the connection breaks."""
        try:
            return self.query_once(line, seconds)
        except TimedOut as error:
            raise self.explain(error, program_of(line)) from error
        except Broken:
            pass
        try:
            return self.query_once(line, seconds)
        except Broken as error:
            raise self.explain(error, program_of(line)) from error

    def query_once(self, line: Line, seconds: float, *, reconnect: bool = True) -> ShellResult:
        """Run a command that is harmless to repeat, and leave a `Broken` stream to the caller."""
        script = _with_exit_marker(line)
        with self._adbutils_device(seconds, reconnect=reconnect) as device:
            self._check_fits(script)
            with transcript.exchange("shell", script) as recorded:
                recorded.reply = device.shell(script, timeout=None, encoding=None)
        return _parse_output(recorded.reply)

    @contextmanager
    def _adbutils_device(self, seconds: float, *, reconnect: bool = True) -> Iterator[Any]:
        with self.open(seconds, reconnect=reconnect) as stream, adb.client_on(stream) as client:
            yield client.selected_device(self.serial)

    def _check_fits(self, script: str) -> None:
        """Refuse a command that is too long for the phone: the adb server would abort, and drop every phone."""
        is_long = len(script.encode()) > MAX_OLD_SCRIPT_BYTES
        if is_long and "shell_v2" not in adb.features(self.serial, self._adb_port):
            raise _unsendable(MAX_OLD_SCRIPT_BYTES - len(_ECHO_EXIT_CODE))

    def run_once(
        self,
        line: Line,
        seconds: float,
        before_sending: Callable[[], None],
        *,
        private: bool = False,
        while_waiting: Callable[[], None] = never_stop,
    ) -> ShellResult:
        """Run a command that has an effect, at most once. A `private` one is kept out of logcat and transcripts."""
        script, stdin = _with_exit_marker(line), b""
        with self.open(seconds) as stream:
            self._check_fits(script)
            # Recent versions of adbd log each service's name. Those before shell_v2 do not, and echo their input.
            if private and "shell_v2" in adb.features(self.serial, self._adb_port):
                stdin = line.encode(errors="replace")
                script = _with_exit_marker(Command.RUN_INPUT(size=len(stdin)))
            before_sending()
            # From here on, stopping would only hide the outcome.
            stream.checkpoint = while_waiting
            stream.set_deadline(seconds)
            try:
                with transcript.exchange("shell", f"{program_of(line)} {MASK}" if private else script) as recorded:
                    stream.request(f"shell:{script}")
                    stream.send(stdin)
                    recorded.reply = stream.read_until_close()
                return _parse_output(recorded.reply)
            except Broken as error:
                # Even FAIL proves nothing: adb also says it when the connection drops after the command has left.
                raise outcome_unknown(self.name, str(error)) from error

    def fingerprint(self) -> str:
        return _last_line(self.query(Command.PROPERTY(name="ro.serialno")).output)

    def identify(self) -> DeviceIds:
        lines = [Command.PROPERTY(name="ro.serialno"), Command.ANDROID_ID(), Command.PROPERTY(name="ro.product.model")]
        fingerprint, android_id, model = map(_last_line, split_batch(self.query(batch(lines)).output, len(lines)))
        # While the phone boots, `settings` prints an error instead.
        return DeviceIds(fingerprint, android_id if re.fullmatch(r"[0-9a-fA-F]+", android_id) else "", model)

    def screencap(self) -> bytes:
        with self.open(CALL_SECONDS) as stream, transcript.exchange("shell", Command.SCREENSHOT()):
            try:
                stream.request(f"exec:{Command.SCREENSHOT()}")
                return stream.read_until_close()
            except Broken as error:
                raise self.explain(error, "screencap") from error

    def pull(self, path: str, target: IO[bytes], seconds: float, max_bytes: int) -> int:
        """Copy a file from the phone, and return its size."""
        size = 0
        try:
            with self._adbutils_device(seconds) as device:
                for chunk in device.sync.iter_content(path):
                    self.checkpoint()
                    size += target.write(chunk)
                    if size > max_bytes:
                        raise Refused(phrase("%(name)s is over %(limit)s MB.", name=path, limit=max_bytes // 2**20))
        except Rejected as error:
            raise Refused(phrase("The phone did not give %(path)s: %(why)s", path=path, why=error)) from error
        except Broken as error:
            raise self.explain(error, "adb pull") from error
        return size

    def push(self, source: IO[bytes], path: str, seconds: float, mode: int = 0o644) -> None:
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
                status, length = struct.unpack("<4sI", stream.read_exactly(8))
                if status != b"OKAY":
                    raise Rejected(stream.read_exactly(min(length, 1024)).decode(errors="replace"))
            except Rejected as error:
                raise Refused(
                    phrase(
                        "Phone %(serial)s did not store %(path)s (%(reason)s). Check its free space.",
                        serial=self.name,
                        path=path,
                        reason=str(error),
                    )
                ) from error
            except TimedOut as error:
                raise self.explain(error, "adb push") from error
            except Broken as error:
                raise unreachable(self.name, str(error)) from error


def _sync_frames(source: IO[bytes], target: bytes) -> Iterator[bytes]:
    yield struct.pack("<4sI", b"SEND", len(target)) + target
    while chunk := source.read(SYNC_CHUNK):
        yield struct.pack("<4sI", b"DATA", len(chunk)) + chunk
    yield struct.pack("<4sI", b"DONE", int(time.time()))


def _last_line(output: str) -> str:
    # Some phones' linkers print warnings before any command's output.
    return output.removesuffix("\n").rpartition("\n")[2].strip()


def program_of(line: Line) -> str:
    return line.partition(" ")[0][:40]


def _with_exit_marker(line: Line) -> str:
    encoded = line.encode(errors="replace")  # adbutils would raise at a lone surrogate.
    if not line or "\0" in line or len(encoded) > MAX_COMMAND_BYTES:
        raise _unsendable(MAX_COMMAND_BYTES)
    return encoded.decode() + _ECHO_EXIT_CODE


def _unsendable(limit: int) -> NotSent:
    return NotSent(phrase("A shell command must have 1 to %(limit)s bytes and no NUL character.", limit=limit))


def _parse_output(received: bytes) -> ShellResult:
    # Before Android 7 the shell is a terminal, which adds carriage returns.
    output, marker, code = received.decode(errors="replace").replace("\r\n", "\n").rpartition(_EXIT_MARKER)
    if not (marker and code.strip().isdecimal()):
        raise Broken("the shell ended early")
    return ShellResult(output, int(code))
