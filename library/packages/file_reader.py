"""Identify a file by its content, and read its metadata: an APK, a bundle of split APKs, a picture or a video."""

import base64
import io
import re
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import IO, Any
from zipfile import ZipFile

import filetype

from core.phrases import UserError, phrase
from library.packages.signers import signers_of

MANIFEST = "AndroidManifest.xml"
# These are parsed in memory.
LARGEST_MEMBERS = {MANIFEST: 16 * 2**20, "resources.arsc": 128 * 2**20}
LARGEST_ICON = 4 * 2**20
ICON_PIXELS = 96
MOST_PARTS = 500
ASSET_PACKS = "asset-slices/"
PACKAGE = re.compile(r"[A-Za-z]\w*(\.\w+)*", re.ASCII)


class BadFile(UserError):
    """An invalid file, which no retry with the same bytes can cure."""


@dataclass
class FileInfo:
    extension: str
    package: str = ""
    label: str = ""
    icon: str = ""
    version_code: int | None = None
    version_name: str = ""
    min_sdk: int = 0
    abis: list[str] = field(default_factory=list)
    signer: str = ""
    all_signers: list[str] = field(default_factory=list)
    split: str = ""
    splits: dict[str, str] = field(default_factory=dict)
    expansions: list[str] = field(default_factory=list)


def read(file: IO[bytes], name: str, max_bytes: int) -> FileInfo:
    file.seek(0)
    head = file.read(8192)
    try:
        if head.startswith(b"PK"):
            return _app(file, name, max_bytes)
        if kind := filetype.image_match(head) or filetype.video_match(head):
            if kind.extension in ("jpg", "png", "gif", "webp"):
                _check_picture(file)
            return FileInfo(kind.extension)
    except UserError:
        raise
    except Exception as error:  # The parsers raise whatever they trip over.
        if isinstance(error, OSError) and error.errno == 28:
            raise UserError(phrase("There is no room on this computer to unpack %(name)s.", name=name)) from error
        raise BadFile(phrase("%(name)s is damaged or cut short. Download it again.", name=name)) from error
    raise _unknown(name)


def _unknown(name: str) -> BadFile:
    return BadFile(phrase("%(name)s is not an APK, an xapk or apks bundle, a picture or a video.", name=name))


def _check_picture(file: IO[bytes]) -> None:
    from PIL import Image

    file.seek(0)
    with Image.open(file) as picture:
        picture.draft(None, (64, 64))
        picture.load()


def _app(file: IO[bytes], name: str, max_bytes: int) -> FileInfo:
    with ZipFile(file) as archive:
        if MANIFEST not in archive.namelist():
            return _bundle(archive, name, max_bytes)
    info = _apk(file, name)
    if info.split:
        raise BadFile(phrase("%(name)s is one part of a split app. Add the whole xapk or apks file.", name=name))
    return info


def _bundle(archive: ZipFile, name: str, max_bytes: int) -> FileInfo:
    names = sorted(archive.namelist())
    for path in map(PureWindowsPath, names):  # It knows both kinds of slash.
        if path.anchor or ".." in path.parts:
            raise BadFile(phrase("%(name)s has a path that leads out of it: %(path)s", name=name, path=str(path)[:100]))
    apks = [each for each in names if each.lower().endswith(".apk") and not each.startswith("__MACOSX/")]
    # bundletool adds whole APKs for Android 4 beside the splits.
    if any(each.startswith("splits/") for each in apks):
        apks = [each for each in apks if each.startswith(("splits/", ASSET_PACKS))]
    if len(apks) > MOST_PARTS or sum(each.file_size for each in archive.infolist()) > 2 * max_bytes:
        raise BadFile(phrase("%(name)s unpacks to too many files, or too many bytes.", name=name))
    parts: dict[str, FileInfo] = {}
    members: dict[str, str] = {}
    for member in apks:
        with archive.open(member) as source, tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(source, copy)
            part = _apk(copy, f"{name}: {member[:100]}")
        if member.startswith(ASSET_PACKS):
            _check_asset_pack(part, name, member)
        if part.split in parts and not member.startswith("splits/"):
            raise BadFile(phrase("%(name)s holds several apps. Unpack it, and add each.", name=name))
        parts.setdefault(part.split, part)
        members.setdefault(part.split, member)
    if not (base := parts.get("")):
        raise _unknown(name)
    if len({(part.package, part.version_code, part.signer) for part in parts.values()}) > 1:
        raise BadFile(phrase("The parts of %(name)s differ in package, version or signer.", name=name))
    base.extension, base.splits = "xapk", members
    base.abis = sorted({abi for part in parts.values() for abi in part.abis})
    base.all_signers = sorted({signer for part in parts.values() for signer in part.all_signers})
    base.expansions = [each for each in names if re.search(r"(^|/)[\w.-]+\.obb$", each, re.ASCII)]
    return base


def _check_asset_pack(part: FileInfo, name: str, member: str) -> None:
    """Refuse an asset pack that can't be installed with the app.

    bundletool gives a version code only to install-time packs. We can choose a slice by language, but not by
    texture format, device tier or country.
    """
    option = part.split.partition("config.")[2]
    if not part.version_code or len(option) not in (0, 2):
        raise BadFile(
            phrase(
                "%(name)s has an asset pack that only Google Play can deliver: %(pack)s. Add a universal APK instead.",
                name=name,
                pack=member[:100],
            )
        )


def _apk(file: IO[bytes], name: str) -> FileInfo:
    from pyaxmlparser import APK

    with ZipFile(file) as archive:
        if any(each.file_size > LARGEST_MEMBERS.get(each.filename, each.file_size) for each in archive.infolist()):
            raise BadFile(phrase("%(name)s unpacks to too many files, or too many bytes.", name=name))
        apk = APK(file)
        if not apk.is_valid_APK() or not PACKAGE.fullmatch(apk.package or "") or len(apk.package) > 255:
            raise _unknown(name)
        if not (signers := signers_of(file, archive)):
            raise BadFile(phrase("%(name)s is not signed, so no phone would install it.", name=name))
        libraries = (re.fullmatch(r"lib/([\w-]{1,20})/[^/]+", each) for each in archive.namelist())
        return FileInfo(
            "apk",
            package=apk.package,
            label=_resolved(apk, apk.get_attribute_value("application", "label"))[:200],
            icon=_icon(apk, archive),
            version_code=_number(_resolved(apk, apk.version_code), 0),
            version_name=_resolved(apk, apk.version_name)[:100],
            min_sdk=_number(_resolved(apk, apk.get_min_sdk_version()), 1),
            abis=sorted({library[1] for library in libraries if library}),
            signer=signers[0],
            all_signers=signers,
            split=apk.get_android_manifest_xml().get("split", ""),
        )


def _resolved(apk: Any, value: str | None) -> str:
    """Resolve a manifest value that may point into the resources, by the one for no particular language."""
    if not re.fullmatch(r"@[0-9A-Fa-f]{8}", value or ""):
        return value or ""
    with suppress(Exception):  # Resources that are scrambled on purpose still install.
        found = apk.get_android_resources().get_resolved_res_configs(int(str(value)[1:], 16))
        return str(min(found, key=lambda each: each[0].locale)[1])
    return ""


def _number(text: str, default: int) -> int:
    return int(text, 0) % 2**31 if re.fullmatch(r"[1-9]\d*|0x[0-9A-Fa-f]+", text) else default


def _icon(apk: Any, archive: ZipFile) -> str:
    from PIL import Image

    if not apk.get_attribute_value("application", "icon"):
        return ""
    with suppress(Exception), archive.open(apk.get_app_icon()) as member:  # An icon may be only a vector drawing.
        picture, png = Image.open(io.BytesIO(member.read(LARGEST_ICON)), formats=["PNG", "WEBP", "JPEG"]), io.BytesIO()
        picture.thumbnail((ICON_PIXELS, ICON_PIXELS))
        picture.convert("RGBA").save(png, "PNG")
        return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return ""
