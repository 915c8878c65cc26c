"""Hold a phone's battery, storage, files, packages and properties, as plain values that a test may set."""

import hashlib
import itertools
import posixpath
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal
from weakref import WeakValueDictionary

BOOT_ID = "/proc/sys/kernel/random/boot_id"


@dataclass
class Battery:
    level: int = 87
    charging: bool = False
    temperature: float = 28.5


@dataclass
class Storage:
    total: int = 64 * 2**30
    free: int = 40 * 2**30


@dataclass
class Package:
    activity: str | None = ".MainActivity"
    version_name: str = "1.0"
    version_code: int = 1
    system: bool = False
    permissions: dict[str, bool] = field(default_factory=dict)
    # An app that came with the phone has none, and takes an update from any signer.
    signer: str = ""
    apks: list[str] = field(default_factory=lambda: ["base.apk"])
    # The Android users that have it. They share its code and version.
    users: set[int] = field(default_factory=lambda: {0})
    # The launcher activity of a second icon.
    second_activity: str | None = None
    # What other users have granted. `permissions` is the main user's.
    other_permissions: dict[int, dict[str, bool]] = field(default_factory=dict)

    def permissions_of(self, user: int) -> dict[str, bool]:
        if not user:
            return self.permissions
        return self.other_permissions.setdefault(user, dict.fromkeys(self.permissions, False))


@dataclass(frozen=True)
class Content:
    data: bytes
    md5: str


@dataclass(frozen=True)
class File:
    content: Content
    mode: int
    mtime: int


@dataclass
class InstallSession:
    users: set[int]
    contents: list[Content] = field(default_factory=list)


@dataclass
class Installer:
    prompt: Literal["confirm", "password", "refuse"] | None = None
    sessions: dict[str, InstallSession] = field(default_factory=dict)
    numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1_234_567_001))


class Files:
    # Every phone is sent the same 3.7 MB jar, so equal contents are held once.
    _contents: WeakValueDictionary[str, Content] = WeakValueDictionary()
    WRITABLE = ("/data/local/tmp", "/sdcard", "/storage/emulated/0")

    def __init__(self) -> None:
        self._files: dict[str, File] = {}
        self._folders = set(self.WRITABLE)
        self.boot()

    def boot(self) -> None:
        self.place(BOOT_ID, self.shared(f"{uuid.uuid4()}\n".encode()))

    def get(self, path: str) -> File | None:
        return self._files.get(absolute(path))

    def read(self, path: str) -> bytes:
        if file := self.get(path):
            return file.content.data
        raise FileNotFoundError(2, "No such file or directory", path)

    def write(self, path: str, data: bytes, mode: int = 0o644) -> None:
        if not absolute(path).startswith(tuple(f"{folder}/" for folder in self.WRITABLE)):
            raise OSError(30, "Read-only file system", path)
        self.place(path, self.shared(data), mode)

    def shared(self, data: bytes) -> Content:
        md5 = hashlib.md5(data, usedforsecurity=False).hexdigest()
        return self._contents.setdefault(md5, Content(data, md5))

    def place(self, path: str, content: Content, mode: int = 0o644) -> None:
        """Write a file as the system would, with no check of permissions."""
        self._files[absolute(path)] = File(content, mode, int(time.time()))

    def remove(self, path: str) -> None:
        self.read(path)
        del self._files[absolute(path)]

    def names_in(self, folder: str) -> list[str]:
        prefix = absolute(folder).rstrip("/") + "/"
        inside = (path for path in (*self._files, *self._folders) if path.startswith(prefix))
        return sorted({path.removeprefix(prefix).partition("/")[0] for path in inside})

    def is_folder(self, path: str) -> bool:
        return absolute(path) in self._folders or bool(self.names_in(path))

    def make_folder(self, path: str) -> None:
        self._folders.add(absolute(path))


def absolute(path: str) -> str:
    return posixpath.normpath(posixpath.join("/", path))


def default_properties(fingerprint: str, model: str) -> dict[str, str]:
    return {
        "ro.product.cpu.abi": "arm64-v8a",
        "ro.product.cpu.abilist": "arm64-v8a,armeabi-v7a,armeabi",
        "ro.product.locale": "zh-CN",
        "ro.product.device": "simulated",
        "ro.product.model": model,
        "ro.product.name": "simulated",
        "ro.serialno": fingerprint,
        "sys.boot_completed": "1",
    }
