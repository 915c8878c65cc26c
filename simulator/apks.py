"""Build APKs for simulated phones: a real binary manifest and certificate, but no code. No real phone takes them."""

import io
import random
import struct
import zipfile
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import pkcs7

from simulator.screen.demo_app import PACKAGE

ANDROID = "http://schemas.android.com/apk/res/android"
ATTRIBUTE_IDS = {"versionCode": 0x101021B, "versionName": 0x101021C, "minSdkVersion": 0x101020C, "label": 0x1010001}
NONE = 0xFFFFFFFF

Attributes = Mapping[str, str | int]


def build(
    version: int = 2,
    package: str = PACKAGE,
    *,
    version_name: str = "",
    label: str = "Demo",
    signer: str = "demo",
    min_sdk: int = 21,
    abis: Sequence[str] = (),
    split: str = "",
    padding: int = 0,
) -> bytes:
    """Build an APK, unsigned if there is no `signer`. Within one process, equal arguments give equal bytes."""
    name = version_name or f"{version}.0"
    top: dict[str, str | int] = {"versionCode": version, "versionName": name, "package": package}
    children: dict[str, Attributes] = {"uses-sdk": {"minSdkVersion": min_sdk}, "application": {"label": label}}
    members = {"AndroidManifest.xml": _manifest(top | ({"split": split} if split else {}), children)}
    members |= {f"lib/{abi}/libdemo.so": b"" for abi in abis}
    members |= {"assets/padding": random.Random(0).randbytes(padding)} if padding else {}
    members |= {"META-INF/CERT.SF": b"", "META-INF/CERT.EC": _signature(signer)} if signer else {}
    return zipped(members)


def zipped(members: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


@cache
def _signature(signer: str) -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, signer)])
    since, until = datetime(2020, 1, 1, tzinfo=UTC), datetime(2049, 1, 1, tzinfo=UTC)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, since, until).sign(key, hashes.SHA256())
    signing = pkcs7.PKCS7SignatureBuilder(b"").add_signer(certificate, key, hashes.SHA256())
    return signing.sign(serialization.Encoding.DER, [])


def _manifest(top: Attributes, children: Mapping[str, Attributes]) -> bytes:
    strings = list(ATTRIBUTE_IDS)  # First, because the table of ids goes by position.

    def index(text: str) -> int:
        if text not in strings:
            strings.append(text)
        return strings.index(text)

    def node(kind: int, body: bytes) -> bytes:
        return _chunk(kind, struct.pack("<II", 1, NONE), body)

    def element(name: str, attributes: Attributes, inner: bytes = b"") -> bytes:
        body = struct.pack("<II6H", NONE, index(name), 20, 20, len(attributes), 0, 0, 0)
        for key, value in attributes.items():
            raw, kind, data = (NONE, 0x10, value) if isinstance(value, int) else (index(value), 3, index(value))
            space = index(ANDROID) if key in ATTRIBUTE_IDS else NONE
            body += struct.pack("<IIIHBBI", space, index(key), raw, 8, 0, kind, data)
        return node(0x102, body) + inner + node(0x103, struct.pack("<II", NONE, index(name)))

    space = struct.pack("<II", index("android"), index(ANDROID))
    tree = element("manifest", top, b"".join(element(*child) for child in children.items()))
    offsets, texts = b"", b""
    for encoded in (text.encode("utf-16-le") for text in strings):
        offsets += struct.pack("<I", len(texts))
        texts += struct.pack("<H", len(encoded) // 2) + encoded + bytes(2)
    pool = _chunk(
        1, struct.pack("<5I", len(strings), 0, 0, 28 + len(offsets), 0), offsets + texts + bytes(len(texts) % 4)
    )
    ids = _chunk(0x180, b"", struct.pack(f"<{len(ATTRIBUTE_IDS)}I", *ATTRIBUTE_IDS.values()))
    return _chunk(3, b"", pool + ids + node(0x100, space) + tree + node(0x101, space))


def _chunk(kind: int, header: bytes, body: bytes) -> bytes:
    return struct.pack("<HHI", kind, 8 + len(header), 8 + len(header) + len(body)) + header + body
