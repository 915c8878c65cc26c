"""List, install and uninstall the apps on a phone, through `pm`."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import IO, NamedTuple

from core.phrases import phrase
from devices.driver.commands import Command, Line
from devices.driver.errors import AppMissing, InstallRefused, PhoneError, Refused
from devices.driver.install_prompts import prompt_watcher
from devices.driver.phone import Phone
from devices.driver.read_only import ReadOnlyDevice
from devices.driver.shell import MAIN_USER, checked_package, failure_in

STAGING = "/data/local/tmp/autocontrol-{}.apk"
EXPANSIONS = "/sdcard/Android/obb"
INSTALL_SECONDS = 300
PACKAGES_AT_ONCE = 20


class AppsUnreadable(Refused):
    """A package manager that does not answer, on a phone that does. It passes if the phone is only starting."""


class Traits(NamedTuple):
    """The properties that decide which build fits a phone. `abis` has the best first. An unknown is empty or 0."""

    sdk: int = 0
    abis: Sequence[str] = ()
    density: int = 0
    language: str = ""


def read_traits(read_only_device: ReadOnlyDevice) -> Traits:
    names = ("ro.build.version.sdk", "ro.product.cpu.abilist", "persist.sys.locale", "ro.product.locale")
    answers = read_only_device.read([*(Command.PROPERTY(name=name) for name in names), Command.SCREEN_DENSITY()])
    sdk, abis, chosen, default, density = (answer.strip().rpartition("\n")[2] for answer in answers)
    return Traits(_number(sdk), re.findall(r"[\w-]+", abis), _number(density), (chosen or default).partition("-")[0])


def installed_versions(
    read_only_device: ReadOnlyDevice, packages: Collection[str], user: int = MAIN_USER
) -> dict[str, int]:
    """Return the version code of each of these apps that an Android user has."""
    listing = read_only_device.read([Command.LIST_PACKAGES(user=user)])[0]
    # A phone that is starting lists nothing, which must not be taken for "nothing is installed".
    if not (listed := _packages_in(listing)):
        raise _apps_unreadable(read_only_device.name, user, listing)
    present, found = sorted(listed & set(map(checked_package, packages))), dict[str, int]()
    for start in range(0, len(present), PACKAGES_AT_ONCE):
        batch = present[start : start + PACKAGES_AT_ONCE]
        answers = read_only_device.read([Command.PACKAGE_VERSION(package=name) for name in batch], seconds=60)
        for name, answer in zip(batch, answers, strict=True):
            if (code := _version_code(answer)) is None:
                raise _apps_unreadable(read_only_device.name, user, answer)
            found[name] = code
    return found


def list_packages(read_only_device: ReadOnlyDevice) -> tuple[list[str], list[str]]:
    """Return the main user's apps: those that somebody installed, and those that came with the phone."""
    lines = [Command.LIST_PACKAGES(user=MAIN_USER), Command.LIST_SYSTEM_PACKAGES(user=MAIN_USER)]
    listing, system = read_only_device.read(lines)
    if not (listed := _packages_in(listing)):
        raise _apps_unreadable(read_only_device.name, MAIN_USER, listing)
    return sorted(listed - _packages_in(system)), sorted(_packages_in(system))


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


class PackageManager:
    """The apps of one Android user on a leased phone."""

    def __init__(self, phone: Phone, user: int = MAIN_USER) -> None:
        self._phone, self._user = phone, user
        self._staged: list[str] = []

    def version_of(self, package: str) -> int | None:
        return installed_versions(self._phone.read_only(), [package], self._user).get(package)

    def shared_version_of(self, package: str) -> int | None:
        """Return the app's version code if any Android user has it. All users share one version."""
        return _version_code(self._phone.read(Command.PACKAGE_VERSION(package=checked_package(package)), 60).output)

    def stage(self, apk: IO[bytes]) -> None:
        """Copy over one APK of the next `install`. The names repeat, so what a crash leaves does not pile up."""
        self._staged.append(STAGING.format(len(self._staged)))
        self._phone.push(apk, self._staged[-1])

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
        line = Command.INSTALL_EXISTING(user=self._user, package=checked_package(package))
        return "installed for user" in self._phone.run(line, INSTALL_SECONDS).output

    def uninstall(self, package: str) -> None:
        """Remove this user's copy of an app, and leave the others."""
        # Told a user, `pm` would remove even a part of Android itself.
        if checked_package(package) in _packages_in(
            self._phone.read(Command.LIST_SYSTEM_PACKAGES(user=self._user)).output
        ):
            raise InstallRefused(phrase("%(package)s is part of the phone's system, so it stays.", package=package))
        _succeeded(self._phone.run(Command.UNINSTALL(user=self._user, package=package), INSTALL_SECONDS).output)

    def uninstall_for_all_users(self, package: str) -> None:
        """Remove every copy of an app, as an older version or another signer needs."""
        _succeeded(
            self._phone.run(Command.UNINSTALL_FOR_ALL_USERS(package=checked_package(package)), INSTALL_SECONDS).output
        )

    def apks_of(self, package: str) -> list[str]:
        answer = self._phone.read(Command.PACKAGE_FILES(package=checked_package(package))).output
        if paths := re.findall(r"^package:(/.+)", answer, re.MULTILINE):
            return paths
        raise AppMissing(phrase("Phone %(serial)s has no app %(package)s.", serial=self._phone.name, package=package))

    def push_expansion(self, source: IO[bytes], package: str, name: str) -> None:
        """Copy over an app's OBB file. From Android 11, a push may not be able to make its folder."""
        folder = f"{EXPANSIONS}/{checked_package(package)}"
        self._phone.run(Command.MAKE_FOLDER(path=folder))
        self._phone.push(source, f"{folder}/{name}")

    def _commit(self, line: Line) -> None:
        phone = self._phone
        phone.session.confirm_phone()
        answer = phone.adb_device.run_once(line, INSTALL_SECONDS, phone.checkpoint, while_waiting=prompt_watcher(phone))
        _succeeded(answer.output)


def install_error(output: str) -> InstallRefused:
    """Explain the output of `pm`, such as "Failure [INSTALL_FAILED_INSUFFICIENT_STORAGE]", in plain words."""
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
    raise install_error(output)


def _number(text: str) -> int:
    return int(found[0]) if (found := re.search(r"\d{1,10}", text)) else 0
