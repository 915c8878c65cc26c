"""The apps and files on a phone: looking at them, and putting them there."""

import re
import struct
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import IO, BinaryIO, NamedTuple, cast
from urllib.parse import quote

from core.phrases import Phrase, phrase
from core.worker import timeouts
from devices.driver.adb import Broken, Rejected
from devices.driver.adb_device import SYNC_CHUNK, _run, _shell_service
from devices.driver.commands import Command, Line
from devices.driver.errors import AppMissing, PhoneError, Refused, outcome_unknown
from devices.driver.phone import Phone
from devices.driver.read_only import ReadOnlyDevice
from devices.driver.shell import MAIN_USER, _package, failure_in
from devices.screen.dump import Element

STAGING = "/data/local/tmp/autocontrol-{}.apk"
GALLERY = "/sdcard/DCIM/AutoControl"
EXPANSIONS = "/sdcard/Android/obb"
TRANSFER_SECONDS = 3600
INSTALL_SECONDS = 300
GALLERY_SECONDS = 10
# Most installs end sooner, and looking at the screen starts a server on the phone.
PROMPT_AFTER_SECONDS = 3.0
PROMPT_EVERY_SECONDS = 1.5
MOST_PROMPTS = 5
PACKAGES_AT_ONCE = 20

_INSTALLERS = re.compile(
    r"com\.(android|google\.android|miui|oppo|coloros|oplus|vivo|bbk|huawei|hihonor|samsung\.android)"
    r"\.(packageinstaller|securitycenter|safecenter|appdetail|account|usercenter)"
)
_GO_ON = re.compile(r"((继续|繼續|重新)?安[装裝]|install|continue installing)\s*([(（].*)?", re.IGNORECASE)
# vivo's button is dead until this box is ticked.
_TICK_FIRST = re.compile("已了解.*(风险|检测)")
_ASKS_PASSWORD = re.compile("密[码碼]|验证身份|password|passwd", re.IGNORECASE)


class InstallRefused(Refused):
    """`code` is Android's, such as INSTALL_FAILED_VERSION_DOWNGRADE, or "" if it gave none."""

    def __init__(self, reason: Phrase, code: str = "") -> None:
        super().__init__(reason)
        self.code = code


class AppsUnreadable(Refused):
    """The phone answers, but its package manager does not. That passes if the phone is only starting."""


class Traits(NamedTuple):
    """What decides which build fits. `abis` has the best first. What the phone did not say is empty or 0."""

    sdk: int = 0
    abis: Sequence[str] = ()
    density: int = 0
    language: str = ""


def traits(read_only_device: ReadOnlyDevice) -> Traits:
    names = ("ro.build.version.sdk", "ro.product.cpu.abilist", "persist.sys.locale", "ro.product.locale")
    answers = read_only_device.read([*(Command.PROPERTY(name=name) for name in names), Command.SCREEN_DENSITY()])
    sdk, abis, chosen, default, density = (answer.strip().rpartition("\n")[2] for answer in answers)
    return Traits(_number(sdk), re.findall(r"[\w-]+", abis), _number(density), (chosen or default).partition("-")[0])


def versions(read_only_device: ReadOnlyDevice, packages: Collection[str], user: int = MAIN_USER) -> dict[str, int]:
    """Return the version code of each of these apps that an Android user has."""
    listing = read_only_device.read([Command.LIST_PACKAGES(user=user)])[0]
    # A phone that is starting lists nothing, which must not be taken for "nothing is installed".
    if not (listed := _packages_in(listing)):
        raise _apps_unreadable(read_only_device.serial, user, listing)
    present, found = sorted(listed & set(map(_package, packages))), dict[str, int]()
    for start in range(0, len(present), PACKAGES_AT_ONCE):
        batch = present[start : start + PACKAGES_AT_ONCE]
        answers = read_only_device.read([Command.PACKAGE_VERSION(package=name) for name in batch], seconds=60)
        for name, answer in zip(batch, answers, strict=True):
            if (code := _version_code(answer)) is None:
                raise _apps_unreadable(read_only_device.serial, user, answer)
            found[name] = code
    return found


def _packages_in(listing: str) -> set[str]:
    return set(re.findall(r"^package:(\S+)", listing, re.MULTILINE))


def _version_code(dump: str) -> int | None:
    # An updated system app also lists the factory's version, second.
    return int(found[1]) if (found := re.search(r"versionCode=(\d+)", dump)) else None


def _apps_unreadable(serial: str, user: int, output: str) -> AppsUnreadable:
    return AppsUnreadable(
        phrase(
            "Phone %(serial)s did not list the apps of Android user %(user)s (%(reason)s). "
            "It may still be starting, have no such user, or keep that user from adb.",
            serial=serial,
            user=user,
            reason=failure_in(output) or phrase("no output"),
        )
    )


def gallery(read_only_device: ReadOnlyDevice) -> set[str]:
    """The names in our folder of the gallery."""
    paths = read_only_device.read([Command.LIST_FILES(prefix=f"{GALLERY}/")])[0]
    return {name.strip() for name in paths.split(f"{GALLERY}/")[1:]} - {"*"}


class Contents:
    """Changes the apps of one Android user, and the phone's files. For whoever holds the phone's lease."""

    def __init__(self, phone: Phone, user: int = MAIN_USER) -> None:
        self._phone, self._user = phone, user
        self._staged: list[str] = []
        self.read_only_device = ReadOnlyDevice(phone.serial, phone.checkpoint)

    def version_of(self, package: str) -> int | None:
        return versions(self.read_only_device, [package], self._user).get(package)

    def shared_version_of(self, package: str) -> int | None:
        """Return the app's version code if any Android user has it. All users share one version."""
        return _version_code(self._phone.read(Command.PACKAGE_VERSION(package=_package(package)), 60).output)

    def stage(self, apk: IO[bytes]) -> None:
        """Copy over one APK of the next `install`. The names repeat, so what a crash leaves does not pile up."""
        self._staged.append(STAGING.format(len(self._staged)))
        self.push(apk, self._staged[-1])

    def unstage(self) -> None:
        staged, self._staged = self._staged, []
        if staged:
            with suppress(PhoneError):
                self._phone.run(Command.REMOVE_FILES(paths=staged))

    def install(self) -> None:
        """Install what is staged, keeping the app's data. It never uninstalls, and gives no other user a copy."""
        if len(self._staged) == 1:
            self._commit(Command.INSTALL(user=self._user, path=self._staged[0]))
            return
        session = _number(_succeeded(self._phone.run(Command.CREATE_INSTALL_SESSION(user=self._user)).output))
        try:
            for number, path in enumerate(self._staged):
                write = Command.WRITE_INSTALL_SESSION(session=session, name=f"{number}.apk", path=path)
                _succeeded(self._phone.run(write, INSTALL_SECONDS).output)
            self._commit(Command.COMMIT_INSTALL_SESSION(session=session))
        except Refused:
            with suppress(PhoneError):
                self._phone.run(Command.ABANDON_INSTALL_SESSION(session=session))
            raise

    def install_existing(self, package: str) -> bool:
        """Give this user a copy of an app that another user has. False if the phone can't, as before Android 8."""
        line = Command.INSTALL_EXISTING(user=self._user, package=_package(package))
        return "installed for user" in self._phone.run(line, INSTALL_SECONDS).output

    def uninstall(self, package: str) -> None:
        """Remove this user's copy of an app, and leave the others."""
        # Told a user, `pm` would remove even a part of Android itself.
        if _package(package) in _packages_in(self._phone.read(Command.LIST_SYSTEM_PACKAGES(user=self._user)).output):
            raise InstallRefused(phrase("%(package)s is part of the phone's system, so it stays.", package=package))
        _succeeded(self._phone.run(Command.UNINSTALL(user=self._user, package=package), INSTALL_SECONDS).output)

    def uninstall_for_all_users(self, package: str) -> None:
        """Remove every copy of an app, as an older version or another signer needs."""
        _succeeded(self._phone.run(Command.UNINSTALL_FOR_ALL_USERS(package=_package(package)), INSTALL_SECONDS).output)

    def apks_of(self, package: str) -> list[str]:
        answer = self._phone.read(Command.PACKAGE_FILES(package=_package(package))).output
        if paths := re.findall(r"^package:(/.+)", answer, re.MULTILINE):
            return paths
        raise AppMissing(phrase("Phone %(serial)s has no app %(package)s.", serial=self._phone.serial, package=package))

    def push(self, source: IO[bytes], path: str) -> None:
        self._phone._session.confirm_phone()
        self._phone._link.push(cast(BinaryIO, source), path, TRANSFER_SECONDS)

    def push_expansion(self, source: IO[bytes], package: str, name: str) -> None:
        """Copy over an app's OBB file. From Android 11, a push may not be able to make its folder."""
        folder = f"{EXPANSIONS}/{_package(package)}"
        self._phone.run(Command.MAKE_FOLDER(path=folder))
        self.push(source, f"{folder}/{name}")

    def show_in_gallery(self, name: str) -> None:
        """Have Android index a file of `GALLERY`, whose name holds no quote. Doing it again does no harm."""
        self._phone.run(Command.SCAN_MEDIA(url=f"file://{quote(f'{GALLERY}/{name}')}"))
        deadline = timeouts.now() + GALLERY_SECONDS
        while "No result found" in self._phone.read(Command.FIND_MEDIA(where=f"_display_name='{name}'")).output:
            if timeouts.now() > deadline:
                raise Refused(phrase("%(name)s is on the phone, but its gallery does not list it.", name=name))
            self._phone.checkpoint()
            time.sleep(0.5)

    def pull(self, path: str, target: IO[bytes], max_bytes: int) -> int:
        self._phone._session.confirm_phone()
        size, name = 0, path.encode()
        with self._phone._link.open(TRANSFER_SECONDS) as stream:
            try:
                stream.request("sync:")
                stream.send(struct.pack("<4sI", b"RECV", len(name)) + name)
                while (header := struct.unpack("<4sI", stream.take(8)))[0] == b"DATA" and header[1] <= SYNC_CHUNK:
                    self._phone.checkpoint()
                    size += target.write(stream.take(header[1]))
                    if size > max_bytes:
                        raise Refused(phrase("%(name)s is over %(limit)s MB.", name=path, limit=max_bytes // 2**20))
                if header[0] != b"DONE":
                    raise Rejected(stream.take(min(header[1], 1024)).decode(errors="replace"))
            except Rejected as error:
                raise Refused(phrase("The phone did not give %(path)s: %(why)s", path=path, why=error)) from error
            except Broken as error:
                raise self._phone._link.explain(error, "adb pull") from error
        return size

    def _commit(self, line: Line) -> None:
        self._phone._session.confirm_phone()
        with self._phone._link.open(INSTALL_SECONDS) as stream:
            self._phone.checkpoint()
            stream.checkpoint = self._prompt_watcher()
            try:
                answer = _run(stream, _shell_service(line))
            except Broken as error:
                raise outcome_unknown(self._phone.serial, str(error)) from error
        _succeeded(answer.output)

    def _prompt_watcher(self) -> Callable[[], None]:
        """Some makers hold an install until somebody agrees on the screen. Only their installers are ever tapped."""
        next_look, taps = time.monotonic() + PROMPT_AFTER_SECONDS, 0

        def look() -> None:
            nonlocal next_look, taps
            self._phone.checkpoint()
            if time.monotonic() < next_look or taps >= MOST_PROMPTS:
                return
            shown = []
            with suppress(PhoneError):
                shown = [each for each in self._phone.screen().elements if _INSTALLERS.fullmatch(each.package)]
            if button := answer_to(shown):
                taps += 1
                with suppress(PhoneError):
                    self._phone.tap(*button.center)
            next_look = time.monotonic() + PROMPT_EVERY_SECONDS

        return look


def answer_to(prompt: Sequence[Element]) -> Element | None:
    """What to tap next. A warning whose button says to ignore a risk is left to a person."""
    if asking := next((each for each in prompt if _ASKS_PASSWORD.search(f"{each.label} {each.short_id}")), None):
        reason = phrase(
            "The phone asks for a password: “%(prompt)s”. Turn off install verification in its settings, "
            "or install by hand.",
            prompt=asking.label[:100] or asking.short_id,
        )
        raise InstallRefused(reason)
    unticked = (each for each in prompt if "checkable" in each.states and "checked" not in each.states)
    buttons = [each for each in prompt if _GO_ON.fullmatch(each.label) and "enabled" in each.states]
    # A dialog's title may have the same word as its button, and comes before it.
    last = max(buttons, key=lambda each: each.position or 0, default=None)
    return next((each for each in unticked if _TICK_FIRST.match(each.label)), last)


def refusal(output: str) -> InstallRefused:
    """What `pm` printed, such as "Failure [INSTALL_FAILED_INSUFFICIENT_STORAGE]", in plain words."""
    code = found[0] if (found := re.search(r"\b(INSTALL|DELETE)_[A-Z_]+", output)) else ""
    if "not enough space" in output:
        code = "INSTALL_FAILED_INSUFFICIENT_STORAGE"
    match code.removeprefix("INSTALL_").removeprefix("FAILED_"):
        case "INSUFFICIENT_STORAGE":
            why = phrase("The phone is full. Free some storage on it.")
        case "VERSION_DOWNGRADE":
            why = phrase("The phone has a newer version. Going back means uninstalling, which wipes the app's data.")
        case "UPDATE_INCOMPATIBLE":
            why = phrase("The app on the phone has another signer. Replacing it wipes the app's data.")
        case "ALREADY_EXISTS":
            why = phrase("The app is there already, and the phone refused to update it.")
        case "OLDER_SDK":
            why = phrase("The app needs a newer Android than this phone has.")
        case "DEPRECATED_SDK_VERSION":
            why = phrase("The app is too old for this phone's Android.")
        case "NO_MATCHING_ABIS" | "CPU_ABI_INCOMPATIBLE":
            why = phrase("The app is not built for this phone's processor.")
        case "MISSING_SPLIT":
            why = phrase("This is one part of a split app. Add the whole xapk or apks file.")
        case "USER_RESTRICTED" | "ABORTED" | "CANCELED_BY_USER":
            why = phrase("The phone refused. Unlock it, and turn on “Install via USB” in its developer options.")
        case "VERIFICATION_FAILURE" | "VERIFICATION_TIMEOUT":
            why = phrase("The phone's security check stopped the install. Look at its screen.")
        case "CONFLICTING_PROVIDER" | "DUPLICATE_PERMISSION" | "SHARED_USER_INCOMPATIBLE":
            why = phrase("It clashes with another app on the phone, often another edition of the same one.")
        case other if other == "INVALID_APK" or other.startswith("PARSE_FAILED"):
            why = phrase("Android can't read the file, or does not accept its signature.")
        case other if other.startswith("DELETE_"):
            why = phrase("The phone keeps this app. It may be part of the system, or a device administrator.")
        case _:
            return InstallRefused(phrase("The phone answered: %(answer)s", answer=output.strip()[:300]), code)
    return InstallRefused(phrase("%(why)s (%(code)s)", why=why, code=code), code)


def _succeeded(output: str) -> str:
    if found := re.search(r"^Success.*", output, re.MULTILINE):
        return found[0]
    raise refusal(output)


def _number(text: str) -> int:
    return int(found[0]) if (found := re.search(r"\d{1,10}", text)) else 0
