"""Calls to a phone, with the rules that keep an action from happening twice or on the wrong phone.

uiautomator2 supplies the on-phone server. Its client is not used, because it answers a failure by sending the call
again.
"""

from typing import Any

from core.phrases import phrase
from devices.driver import adb, rpc
from devices.driver.adb import Broken, Stream, TimedOut
from devices.driver.adb_device import CALL_SECONDS, AdbDevice, Identity, ShellResult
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
from devices.driver.reuse import KeptStream
from devices.driver.rpc import RemoteError
from devices.driver.server import PORT, Server


class Session:
    """Sends calls to one phone, and starts or replaces its server as they need it."""

    def __init__(self, link: AdbDevice) -> None:
        self.link = link
        self.server = Server(link, self._check_identity)
        self._expected: Identity | None = None
        self._action_pending = False
        self._kept = KeptStream()

    def close(self) -> None:
        self.stop_server()
        self._expected = None

    def stop_server(self) -> None:
        self._kept.close()
        self.server.stop()

    def expect(self, identity: Identity) -> None:
        """From now on, refuse any other phone."""
        known = self._expected
        if known and not identity.android_id and known.fingerprint == identity.fingerprint:
            return
        self._expected = identity

    def read(self, method: str, *params: Any) -> Any:
        """Call a method that is harmless to repeat. The answer is None if its selector matches nothing."""
        return self.read_all((method, params))[0]

    def read_all(self, *calls: rpc.Call) -> list[Any]:
        """Like `read`, for several calls in one request."""
        request = rpc.encode(*calls)
        methods, reason = ", ".join(method for method, _ in calls), ""
        # A node that vanishes while it is being read throws, and asking again cures that. Then try a new server.
        for attempt in range(3):
            try:
                return [None if result is rpc.NOT_FOUND else result for result in self._ask(request)]
            except RemoteError as error:
                reason = str(error)
                if error.never_ran:
                    raise unsupported(self.link.serial, methods) from error
                if attempt == 1:
                    self.stop_server()
            except Broken as error:
                self.stop_server()
                reason = str(error)
                if isinstance(error, TimedOut) and attempt:
                    break
        self.link.require_reachable()
        raise server_failed(self.link.serial, methods, reason)

    def _ask(self, request: bytes) -> list[Any]:
        if (stream := self._kept.stream) and self._is_running():
            stream.checkpoint = self.link.checkpoint  # It may have been opened for the run before.
            stream.allow(CALL_SECONDS)
            try:
                return self._kept.exchange(stream, request)
            except TimedOut:
                raise
            except Broken:
                pass  # The server closes a connection that has been idle for 5 seconds.
        return self._kept.exchange(self._connect(), request)

    def act(self, method: str, *params: Any, seconds: float = 0) -> None:
        """Call a method that has an effect, at most once. `seconds` is how long the effect itself takes."""
        request = rpc.encode((method, params))
        with self._connect(final_check=True) as stream:
            # From here on, stopping would only hide the outcome.
            stream.checkpoint = adb.carry_on
            stream.allow(CALL_SECONDS + seconds)
            try:
                result = rpc.exchange(stream, request)[0]
            except RemoteError as error:
                if error.forbidden:
                    raise input_refused(self.link.serial) from error
                if error.never_ran:
                    raise unsupported(self.link.serial, method) from error
                self._abandon()
                raise outcome_unknown(self.link.serial, str(error)) from error
            except Broken as error:
                self._abandon()
                raise outcome_unknown(self.link.serial, str(error)) from error
        if result is rpc.NOT_FOUND:
            raise element_gone(self.link.serial)
        if result is False:
            raise turned_down(self.link.serial)

    def command(
        self, line: Line, seconds: float = CALL_SECONDS, *, changes_screen: bool = True, private: bool = False
    ) -> ShellResult:
        """Run a shell command that has an effect, at most once. A `private` one is kept out of logcat."""
        checked_by_server = self._is_running()
        if not checked_by_server:
            if changes_screen or self._action_pending:
                self._take_over()
            else:
                self.confirm_phone()

        def before_sending() -> None:
            self.link.checkpoint()
            if checked_by_server and not self._is_running():
                self._check_identity()

        try:
            return self.link.command(line, seconds, before_sending, private=private)
        except OutcomeUnknown:
            self.stop_server()
            raise

    def query(self, line: Line, seconds: float = CALL_SECONDS) -> ShellResult:
        """Run a shell command that is harmless to repeat."""
        self.confirm_phone()
        return self.link.query(line, seconds)

    def confirm_phone(self) -> None:
        if self._expected and not self._is_running():
            self._check_identity()

    def _abandon(self) -> None:
        # The action may be stuck in the server, to land on some later screen. It has to die with it.
        self._action_pending = True
        self.stop_server()

    def _is_running(self) -> bool:
        if not (is_running := self.server.is_running()):
            self._kept.close()
        return is_running

    def _connect(self, *, final_check: bool = False) -> Stream:
        """A stream to our own server, which is started or replaced if need be. Nothing has been sent on it."""
        reason = "connection closed"
        for _ in range(2):
            if not self._is_running():
                self._take_over()
                self.server.start()
            stream = self.link.open(CALL_SECONDS)
            try:
                stream.request(f"tcp:{PORT}")
                if final_check:
                    self.link.checkpoint()
                # Looked at last, so that a link that dropped and came back at any time before now is noticed.
                if self._is_running() and (not final_check or stream.drain()[1]):
                    return stream
            except Broken as error:
                reason = str(error)
            except BaseException:
                stream.close()
                raise
            stream.close()
            self.stop_server()
        self.link.require_reachable()
        raise server_failed(self.link.serial, f"tcp:{PORT}", reason)

    def _check_identity(self) -> None:
        found, expected = self.link.identify(), self._expected
        if expected and (
            found.fingerprint != expected.fingerprint
            or (found.android_id and expected.android_id and found.android_id != expected.android_id)
        ):
            raise WrongPhone(
                phrase(
                    "Another phone (%(found)s) now answers at %(serial)s, in place of %(expected)s. Nothing was sent "
                    "to it. Scan for the phone's new address, and give each phone a fixed one in the router.",
                    serial=self.link.serial,
                    found=f"{found.fingerprint} {found.android_id}".strip(),
                    expected=f"{expected.fingerprint} {expected.android_id}".strip(),
                )
            )
        self.expect(found)

    def _take_over(self) -> None:
        self.server.kill_any()
        self._action_pending = False
