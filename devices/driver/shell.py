"""Operate a phone through its shell: apps, the lock screen, commands and files."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from typing import IO, Self

from core.phrases import Phrase, phrase
from devices.driver.adb_device import CALL_SECONDS, AdbDevice, DeviceIds, ShellResult
from devices.driver.commands import Command, Line, batch, chain, split_batch
from devices.driver.errors import (
    AppMissing,
    NotSent,
    OutcomeUnknown,
    Refused,
    input_refused,
    outcome_unknown,
    unreadable,
)
from devices.driver.read_only import ReadOnlyDevice
from devices.driver.session import Session
from devices.driver.transport import never_stop

MAIN_USER = 0
# `am start -W` waits for the app's first screen.
START_SECONDS = 45.0
# `input` waits until the app has handled each key.
KEY_SECONDS = 0.1
TRANSFER_SECONDS = 3600

_VENDOR_RESTRICTION = re.compile("CLEAR_APP_USER_DATA|GRANT_RUNTIME_PERMISSIONS|clearing user data is forbidden")
_ERROR = re.compile(r"^(Error(?! type)|Failed|Failure|[\w.]+Exception:).*", re.MULTILINE)
_LOCKED = re.compile(r"\b(mShowingLockscreen|mDreamingLockscreen|isStatusBarKeyguard|mIsShowing|showing)=true")


class ShellCommands:
    """The shell-based operations of a phone. `Phone` adds those that go through the automation server."""

    def __init__(self, serial: str, adb_port: int | None = None, name: str | None = None) -> None:
        self.serial = serial
        self.adb_device = AdbDevice(serial, adb_port, never_stop, name)
        self.session = Session(self.adb_device)
        self.server = self.session.server
        self._activities: dict[tuple[str, int], str] = {}
        self._users: list[str] = []

    @property
    def name(self) -> str:
        return self.adb_device.name

    @property
    def checkpoint(self) -> Callable[[], None]:
        return self.adb_device.checkpoint

    @checkpoint.setter
    def checkpoint(self, checkpoint: Callable[[], None]) -> None:
        self.adb_device.checkpoint = checkpoint

    def close(self) -> None:
        self.session.close()
        self._activities.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Which phone it is. The answer becomes the phone that later calls insist on.

    def identify(self) -> DeviceIds:
        ids = self.adb_device.identify()
        self.session.expect(ids)
        return ids

    def fingerprint(self) -> str:
        if known := self.session.confirmed_ids:
            return known.fingerprint
        fingerprint = self.adb_device.fingerprint()
        self.session.expect(DeviceIds(fingerprint, "", ""))
        return fingerprint

    # Apps

    def open_app(self, package: str, restart: bool = False, user: int = MAIN_USER) -> None:
        """Start an app as its icon would. On a phone with one user it returns without waiting for the first screen."""
        key = checked_package(package), user
        # A remembered activity may have gone with an update, so a miss is looked up afresh.
        if remembered := self._activities.pop(key, None):
            with suppress(Refused):
                self._start_activity(key, remembered, restart)
                return
        lookup = Command.LAUNCHER_ACTIVITIES(user=user, package=package)
        listing, users = split_batch(self.read(batch([lookup, Command.LIST_USERS()])).output, 2)
        self._users = re.findall(r"UserInfo\{(\d+):", users)
        # An app with two icons opens as Android would open it: by the first.
        if found := re.search(rf"^\s*({re.escape(package)}/\S+)", listing, re.MULTILINE):
            self._start_activity(key, found[1], restart)
        elif "No activities found" in listing:
            raise self._app_missing(package, user)
        elif user == MAIN_USER and "not found" in listing:
            self._start_by_monkey(package, restart)
        else:
            raise self._refusal(lookup, failure_in(listing) or phrase("no output"))

    def _start_activity(self, key: tuple[str, int], activity: str, restart: bool) -> None:
        options = ["-S"] * restart + self._wait_option(key[1])
        self._run_checked(Command.START_ACTIVITY(options=options, user=key[1], activity=activity), START_SECONDS)
        self._activities[key] = activity

    def _wait_option(self, user: int) -> list[str]:
        # Two copies of an app look alike. The next step must not take the one that is leaving for the one that comes.
        return ["-W"] if user != MAIN_USER or len(self._users) > 1 else []

    def _start_by_monkey(self, package: str, restart: bool) -> None:
        """Start an app on Android 6 or older, which has no `cmd` to name its activity."""
        if restart:
            self.stop_app(package)
        if "Events injected: 1" not in self.session.command(Command.START_BY_MONKEY(package=package)).output:
            raise self._app_missing(package, MAIN_USER)

    def _app_missing(self, package: str, user: int) -> AppMissing:
        if user == MAIN_USER:
            return AppMissing(
                phrase(
                    "Phone %(serial)s has no app %(package)s that can be opened. Install it, or check the name.",
                    serial=self.name,
                    package=package,
                )
            )
        return AppMissing(
            phrase(
                "Phone %(serial)s has no copy of %(package)s for Android user %(user)s. Its users are: %(users)s. "
                "Make the second copy in the phone's settings, or check the number.",
                serial=self.name,
                package=package,
                user=user,
                users=", ".join(self._users) or "?",
            )
        )

    def stop_app(self, package: str, user: int = MAIN_USER) -> None:
        self._run_checked(Command.STOP_APP(user=user, package=checked_package(package)))

    def open_link(self, url: str, package: str = "", user: int = MAIN_USER, *, private: bool = False) -> None:
        """Open a link, in `package` if one is given. A `private` one is kept out of adbd's log."""
        only_in = ["-p", checked_package(package)] if package else []
        line = Command.OPEN_LINK(options=self._wait_option(user), user=user, url=url, only_in=only_in)
        self._run_checked(line, START_SECONDS, private=private)

    def clear_app_data(self, package: str, user: int = MAIN_USER) -> None:
        self._run_checked(Command.CLEAR_APP(user=user, package=checked_package(package)))

    def grant_permission(self, package: str, permission: str, user: int = MAIN_USER) -> None:
        """Grant a runtime permission. `CAMERA` is short for `android.permission.CAMERA`."""
        name = permission if "." in permission else f"android.permission.{permission.upper()}"
        self._run_checked(Command.GRANT_PERMISSION(user=user, package=checked_package(package), permission=name))

    # Display, keyboard and lock

    def natural_size(self) -> tuple[int, int]:
        """Return the screen's width and height when it is not turned."""
        # An override, if there is one, is printed after the physical size.
        if not (sizes := re.findall(r"size: (\d+)x(\d+)", self.read(Command.SCREEN_SIZE()).output)):
            raise unreadable(self.name, "wm size")
        return int(sizes[-1][0]), int(sizes[-1][1])

    def is_keyboard_shown(self) -> bool:
        return "mInputShown=true" in self.read(Command.KEYBOARD_STATE()).output

    def is_locked(self) -> bool:
        answer = self.read(Command.KEYGUARD_STATE())
        if answer.exit_code or not answer.output.strip():
            raise unreadable(self.name, "dumpsys window")
        # `showing` is only a copy of this one. It starts as true, and is not always brought up to date.
        if live := re.search(r"KeyguardStateMonitor\s+mIsShowing=(true|false)", answer.output):
            return live[1] == "true"
        return _LOCKED.search(answer.output) is not None

    def _dismiss_keyguard(self) -> bool:
        return not _failure(self.session.command(Command.DISMISS_KEYGUARD()))

    def collapse_shade(self) -> None:
        """Close the notification shade and quick settings. Android 6 has no such command, and nothing happens."""
        self.read(Command.COLLAPSE_SHADE())

    def type_keys(self, text: str) -> None:
        """Type printable ASCII into whatever has the focus, as key presses. The text stays out of logcat."""
        if not (text.isascii() and text.isprintable()):
            raise NotSent(phrase("Only English letters, digits, punctuation and spaces can be typed as keys."))
        # `input` turns %s into a space and has no escape for it, so a real %s is typed in two parts.
        parts = [part.replace(" ", "%s") for part in re.split(r"(?<=%)(?=s)", text) if part]
        if not parts:
            return
        typed = self.session.command(
            chain([Command.TYPE_KEYS(text=part) for part in parts]),
            CALL_SECONDS + len(text) * KEY_SECONDS,
            private=True,
        )
        if "INJECT_EVENTS" in typed.output:
            raise input_refused(self.name)
        if reason := _failure(typed):
            raise outcome_unknown(self.name, reason)

    def reboot(self) -> None:
        """Restart the phone, without waiting for it to come back."""
        # A phone that is going down does not answer.
        with suppress(OutcomeUnknown):
            self._run_checked(Command.REBOOT())
        self.session.server.stop()

    # Shell and files. These leave a server that another process started alone, so a health check can use them.

    def run(self, line: Line, timeout: float = CALL_SECONDS) -> ShellResult:
        """Run one of the product's commands at most once."""
        return self.session.command(line, timeout, changes_screen=False)

    def read(self, line: Line, timeout: float = CALL_SECONDS) -> ShellResult:
        """Run one of the product's commands that only reads, so that a failure is `NotSent`."""
        return self.session.query(line, timeout)

    def shell(self, args: list[str], timeout: float = CALL_SECONDS, *, private: bool = False) -> ShellResult:
        """Run a user's own command at most once. Each argument reaches it as text.

        A `private` one is kept out of adbd's log.
        """
        return self.session.command(Command.USERS_COMMAND(words=args), timeout, changes_screen=False, private=private)

    def push(self, source: IO[bytes], path: str) -> None:
        """Copy a file to the phone. After a failure it is safe to copy it again."""
        self.session.confirm_phone()
        self.adb_device.push(source, path, TRANSFER_SECONDS)

    def pull(self, path: str, target: IO[bytes], max_bytes: int) -> int:
        """Copy a file from the phone, and return its size."""
        self.session.confirm_phone()
        return self.adb_device.pull(path, target, TRANSFER_SECONDS, max_bytes)

    def read_only(self) -> ReadOnlyDevice:
        return ReadOnlyDevice(self.serial, self.checkpoint, self.name)

    def _run_checked(self, line: Line, seconds: float = CALL_SECONDS, *, private: bool = False) -> None:
        if reason := _failure(self.session.command(line, seconds, private=private)):
            raise self._refusal(line, reason)

    def _refusal(self, line: Line, reason: str | Phrase) -> Refused:
        # The options say nothing to an operator, and the reason names the app or the link.
        command = " ".join(takewhile(lambda word: not word.startswith("-"), line.split()))
        why = phrase(
            "Phone %(serial)s refused “%(command)s”: %(reason)s", serial=self.name, command=command, reason=reason
        )
        if isinstance(reason, str) and _VENDOR_RESTRICTION.search(reason):
            why = phrase(
                "%(reason)s In its developer options, turn on “USB debugging (Security settings)” on Xiaomi, "
                "or “Disable permission monitoring” on OPPO, realme and OnePlus.",
                reason=why,
            )
        return Refused(why)


def failure_in(output: str) -> str:
    """Return the line of a failed command's output that says why, or else its beginning."""
    return (found[0] if (found := _ERROR.search(output)) else output.strip())[:300]


def _failure(result: ShellResult) -> str:
    """Return why a command failed, or "". `am` and `pm` often exit with 0 all the same."""
    if result.exit_code or _ERROR.search(result.output):
        return failure_in(result.output) or f"exit {result.exit_code}"
    return ""


def checked_package(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z]\w*(\.\w+)*", name, re.ASCII):
        raise AppMissing(phrase("“%(name)s” is not a package name such as com.example.demo.", name=name))
    return name
