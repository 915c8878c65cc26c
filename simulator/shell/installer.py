"""Simulate `pm install` and its sessions, with the checks that Android's package manager makes."""

from __future__ import annotations

import asyncio
import io
import zipfile
from dataclasses import dataclass
from typing import TYPE_CHECKING

from simulator.costs import spend
from simulator.faults import JavaError
from simulator.hardware import Content, InstallSession, Package
from simulator.screen.demo_app import PACKAGE
from simulator.screen.system_ui import Popup
from simulator.shell.process import Failed, Process

if TYPE_CHECKING:
    from simulator.phone import Phone

VENDOR_INSTALLER = "com.miui.securitycenter"


@dataclass(frozen=True)
class Apk:
    package: str
    version_code: int
    version_name: str
    split: str
    min_sdk: int
    abis: frozenset[str]
    signer: str


_read: dict[str, Apk] = {}


async def run(process: Process) -> None:
    phone, sessions = process.phone, process.phone.installer.sessions
    verb, *operands = [word for word in process.operands if word != process.option("-S")]
    if verb == "install":
        await _commit(process, InstallSession(_users(process), [await _receive(process, operands)]))
    elif verb == "install-create":
        sessions[number := str(next(phone.installer.numbers))] = InstallSession(_users(process))
        process.print(f"Success: created install session [{number}]")
    elif operands[0] not in sessions:
        raise JavaError("java.lang.SecurityException", f"Caller has no access to session {operands[0]}")
    elif verb == "install-write":
        sessions[operands[0]].contents.append(content := await _receive(process, operands[2:]))
        process.print(f"Success: streamed {len(content.data)} bytes")
    elif verb == "install-commit":
        await _commit(process, sessions.pop(operands[0]))
    else:
        del sessions[operands[0]]
        process.print("Success")


def add_users(phone: Phone, name: str, users: set[int]) -> None:
    """Give each of these users a copy of an installed app. A new copy of the demo app has no accounts."""
    phone.packages[name].users |= users
    for user in users - set(phone.display.copies) if name == PACKAGE else ():
        phone.display.add_copy(user, ())


def _users(process: Process) -> set[int]:
    users = process.users(all_by_default=True)
    if missing := users - set(process.phone.users):
        raise Failed(f"Failure [user {min(missing)} doesn't exist]")
    return users


async def _receive(process: Process, paths: list[str]) -> Content:
    files = process.phone.files
    if not paths:
        return files.shared(process.stdin)
    if not (file := files.get(paths[0])):
        raise Failed(f"Error: Unable to open file: {paths[0]}", 255)
    return file.content


async def _commit(process: Process, session: InstallSession) -> None:
    phone, contents = process.phone, session.contents
    await spend(phone.costs.install)
    apks = [_parse(content) for content in contents]
    if not (base := next((apk for apk in apks if not apk.split), None)):
        raise _failure("FAILED_INVALID_APK: Full install must include a base package")
    if len({(apk.package, apk.version_code, apk.signer) for apk in apks}) > 1:
        raise _failure("FAILED_INVALID_APK: Inconsistent splits")
    if base.min_sdk > phone.sdk:
        raise _failure(f"FAILED_OLDER_SDK: Requires newer sdk version #{base.min_sdk}")
    abis = frozenset().union(*(apk.abis for apk in apks))
    if abis and abis.isdisjoint(phone.properties["ro.product.cpu.abilist"].split(",")):
        raise _failure("FAILED_NO_MATCHING_ABIS: Failed to extract native libraries, res=-113")
    if 2 * sum(len(content.data) for content in contents) > phone.storage.free:
        raise _failure("FAILED_INSUFFICIENT_STORAGE")
    old = phone.packages.get(base.package)
    if old and old.version_code > base.version_code:
        raise _failure("FAILED_VERSION_DOWNGRADE")
    if old and old.signer not in ("", base.signer):
        why = f"Existing package {base.package} signatures do not match newer version; ignoring!"
        raise _failure(f"FAILED_UPDATE_INCOMPATIBLE: {why}")
    await _ask_the_owner(process)
    package = phone.packages[base.package] = old or Package(users=set())
    add_users(phone, base.package, session.users)
    package.version_code, package.version_name, package.signer = base.version_code, base.version_name, base.signer
    package.apks = [f"split_{apk.split}.apk" if apk.split else "base.apk" for apk in apks]
    for name, content in zip(package.apks, contents, strict=True):
        phone.files.place(f"/data/app/{base.package}-1/{name}", content)
    phone.record("install", base.package, str(base.version_code))
    process.print("Success")


async def _ask_the_owner(process: Process) -> None:
    phone, refusal = process.phone, _failure("FAILED_USER_RESTRICTED: Install canceled by user")
    if not (prompt := phone.installer.prompt):
        return
    if prompt == "refuse":
        raise refusal
    text, buttons = ("请输入账号密码", ["取消"]) if prompt == "password" else ("USB安装提示", ["继续安装", "拒绝"])
    popup, seen = Popup(text, buttons, VENDOR_INSTALLER, True, True), len(phone.events)
    phone.display.popups.append(popup)
    try:
        while popup in phone.display.popups:
            await asyncio.sleep(0.02)
    finally:
        if popup in phone.display.popups:
            phone.display.popups.remove(popup)
    if prompt == "password" or not any(event.name.endswith("button1") for event in list(phone.events)[seen:]):
        raise refusal


def _parse(content: Content) -> Apk:
    from pyaxmlparser import APK

    if content.md5 not in _read:
        try:
            apk = APK(io.BytesIO(content.data))
            apk.get_raw = lambda: content.data
            manifest = apk.get_android_manifest_xml()
        except zipfile.BadZipFile:
            manifest = None
        if manifest is None:
            raise _failure("PARSE_FAILED_NOT_APK: Failed to parse base.apk")
        if not (signers := apk.get_certificates_v3() or apk.get_certificates_v2() or apk.get_certificates_v1()):
            raise _failure("PARSE_FAILED_NO_CERTIFICATES: Failed to collect certificates from base.apk")
        _read[content.md5] = Apk(
            apk.package,
            int(apk.version_code or 0),
            apk.version_name or "",
            manifest.get("split", ""),
            int(apk.get_min_sdk_version() or 1),
            frozenset(name.split("/")[1] for name in apk.get_files() if name.startswith("lib/")),
            signers[0].sha256.hex(),
        )
    return _read[content.md5]


def _failure(reason: str) -> Failed:
    return Failed(f"Failure [INSTALL_{reason}]")
