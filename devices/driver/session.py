"""Send calls to a phone, so that no action happens twice or on the wrong phone.

uiautomator2 supplies the on-phone server. Its client is not used, because it answers a failure by sending the call
again.
"""

from collections.abc import Sequence
from typing import Any

from core.phrases import phrase
from devices.driver import rpc
from devices.driver.adb_device import CALL_SECONDS, AdbDevice, DeviceIds, ShellResult
from devices.driver.automation_server import PORT, AutomationServer
from devices.driver.commands import Line
from devices.driver.errors import (
    OutcomeUnknown,
    WrongPhone,
    element_gone,
    input_refused,
    outcome_unknown,
    server_failed,
    turned_down,
    unsupported,
)
from devices.driver.read_ahead import ReadAhead
from devices.driver.rpc import RemoteError
from devices.driver.transport import Broken, Stream, TimedOut, never_stop


class Session:
    """The sender of one phone's calls, which starts or replaces its automation server as they need it."""

    def __init__(self, adb_device: AdbDevice) -> None:
        self.adb_device = adb_device
        self.server = AutomationServer(adb_device, self._check_ids)
        self.read_ahead = ReadAhead()
        self._expected: DeviceIds | None = None
        self._action_pending = False

    def close(self) -> None:
        self.server.stop()
        self._expected = None

    def expect(self, ids: DeviceIds) -> None:
        """Refuse any phone but this one from now on."""
        known = self._expected
        if known and not ids.android_id and known.fingerprint == ids.fingerprint:
            return
        self._expected = ids

    @property
    def confirmed_ids(self) -> DeviceIds | None:
        """The phone's ids, for as long as the server's stream shows that it is still the one that was checked."""
        return self._expected if self.server.is_running() else None

    def read(self, method: str, *params: Any) -> Any:
        """Call a method that is harmless to repeat. The answer is None if its selector matches nothing."""
        return self.read_all((method, params))[0]

    def read_all(self, *calls: rpc.Call, ahead: Sequence[rpc.Call] = ()) -> list[Any]:
        """Call several methods that are harmless to repeat, in one request. It also carries the reads in `ahead`."""
        self.read_ahead.drop()
        answers = self.read_aside(*calls, ahead=ahead)
        self.read_ahead.keep([*calls, *ahead], answers)
        return answers[: len(calls)]

    def read_aside(self, *calls: rpc.Call, ahead: Sequence[rpc.Call] = ()) -> list[Any]:
        """Make calls that tell nothing newer about the screen, and so leave what was read ahead in place."""
        request, seconds = rpc.encode(*calls, *ahead), CALL_SECONDS + rpc.waiting_seconds(calls)
        methods, reason = ", ".join(method for method, _ in calls), ""
        # A node that vanishes while it is being read throws, and asking again cures that. Then try a new server.
        for attempt in range(3):
            try:
                # Never a kept connection: the server writes its reply in two parts, which stalls a reused one 40 ms.
                with self._connect() as stream:
                    stream.set_deadline(seconds)
                    return _answers(rpc.exchange(stream, request, len(calls)))
            except RemoteError as error:
                reason = str(error)
                if error.never_ran:
                    raise unsupported(self.adb_device.name, methods) from error
                if attempt == 1:
                    self.server.stop()
            except Broken as error:
                self.server.stop()
                reason = str(error)
                if isinstance(error, TimedOut) and attempt:
                    break
        self.adb_device.require_reachable()
        raise server_failed(self.adb_device.name, methods, reason)

    def send_once(self, method: str, *params: Any, seconds: float = 0, ahead: Sequence[rpc.Call] = ()) -> list[Any]:
        """Call a method that has an effect, at most once. `seconds` is how long the effect itself takes.

        The same request carries the reads in `ahead`. Returns their answers, up to the first that failed.
        """
        self.read_ahead.drop()
        request = rpc.encode((method, params), *ahead)
        with self._connect(final_check=True) as stream:
            # From here on, stopping would only hide the outcome.
            stream.checkpoint = never_stop
            stream.set_deadline(CALL_SECONDS + seconds + rpc.waiting_seconds(ahead))
            try:
                result, *rest = rpc.exchange(stream, request, 1)
            except RemoteError as error:
                if error.forbidden:
                    raise input_refused(self.adb_device.name) from error
                if error.never_ran:
                    raise unsupported(self.adb_device.name, method) from error
                self._abandon()
                raise outcome_unknown(self.adb_device.name, str(error)) from error
            except Broken as error:
                self._abandon()
                raise outcome_unknown(self.adb_device.name, str(error)) from error
        if result is rpc.NOT_FOUND:
            raise element_gone(self.adb_device.name)
        if result is False:
            raise turned_down(self.adb_device.name)
        self.read_ahead.keep(ahead, answers := _answers(rest))
        return answers

    def command(
        self, line: Line, seconds: float = CALL_SECONDS, *, changes_screen: bool = True, private: bool = False
    ) -> ShellResult:
        """Run a shell command that has an effect, at most once. A `private` one is kept out of logcat."""
        self.read_ahead.drop()
        checked_by_server = self.server.is_running()
        if not checked_by_server:
            if changes_screen or self._action_pending:
                self._take_over()
            else:
                self.confirm_phone()

        def before_sending() -> None:
            self.adb_device.checkpoint()
            if checked_by_server and not self.server.is_running():
                self._check_ids()

        try:
            return self.adb_device.run_once(line, seconds, before_sending, private=private)
        except OutcomeUnknown:
            self.server.stop()
            raise

    def query(self, line: Line, seconds: float = CALL_SECONDS) -> ShellResult:
        """Run a shell command that is harmless to repeat."""
        self.read_ahead.drop()
        self.confirm_phone()
        return self.adb_device.query(line, seconds)

    def confirm_phone(self) -> None:
        if self._expected and not self.server.is_running():
            self._check_ids()

    def _abandon(self) -> None:
        # The action may be stuck in the server, to land on some later screen. It has to die with it.
        self._action_pending = True
        self.server.stop()

    def _connect(self, *, final_check: bool = False) -> Stream:
        """Open a stream to our own server, which is started or replaced if need be. Nothing has been sent on it."""
        reason = "connection closed"
        for _ in range(2):
            if not self.server.is_running():
                self._take_over()
                self.server.start()
            stream = self.adb_device.open(CALL_SECONDS)
            try:
                stream.request(f"tcp:{PORT}")
                if final_check:
                    self.adb_device.checkpoint()
                # Checked last, so that a connection that dropped and came back at any time before now is noticed.
                if self.server.is_running() and (not final_check or stream.drain()[1]):
                    return stream
            except Broken as error:
                reason = str(error)
            except BaseException:
                stream.close()
                raise
            stream.close()
            self.server.stop()
        self.adb_device.require_reachable()
        raise server_failed(self.adb_device.name, f"tcp:{PORT}", reason)

    def _check_ids(self) -> None:
        found, expected = self.adb_device.identify(), self._expected
        if expected and (
            found.fingerprint != expected.fingerprint
            or (found.android_id and expected.android_id and found.android_id != expected.android_id)
        ):
            raise WrongPhone(
                phrase(
                    "Another phone (%(found)s) now answers at %(serial)s, in place of %(expected)s. Nothing was sent "
                    "to it. Scan for the phone's new address, and give each phone a fixed one in the router.",
                    serial=self.adb_device.name,
                    found=f"{found.fingerprint} {found.android_id}".strip(),
                    expected=f"{expected.fingerprint} {expected.android_id}".strip(),
                )
            )
        self.expect(found)

    def _take_over(self) -> None:
        self.server.kill_any()
        self._action_pending = False


def _answers(results: list[Any]) -> list[Any]:
    return [None if result is rpc.NOT_FOUND else result for result in results]
