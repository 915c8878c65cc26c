"""Whose certificate an APK carries, read without loading the file. Android verifies the signature when it installs."""

import hashlib
import io
import re
import struct
from typing import IO
from zipfile import ZipFile

from asn1crypto import cms

LARGEST_BLOCK = 16 * 2**20
_MAGIC = b"APK Sig Block 42"
# In the order in which Android prefers them: schemes v3.1, v3 and v2.
_SCHEMES = (0x1B93AD61, 0xF05368C0, 0x7109871A)
_JAR_SIGNATURE = re.compile(r"META-INF/[^/]+\.(RSA|DSA|EC)")


def signer_of(file: IO[bytes], archive: ZipFile) -> str:
    """The SHA-256 of the first signer's certificate, as `apksigner` prints it, or "" if there is none."""
    certificate = _from_signing_block(file, archive.start_dir) or _from_jar_signature(archive)
    return hashlib.sha256(certificate).hexdigest() if certificate else ""


def _from_signing_block(file: IO[bytes], directory_at: int) -> bytes:
    file.seek(directory_at - 24)
    size, magic = struct.unpack("<Q16s", file.read(24))
    if magic != _MAGIC or not 24 <= size <= LARGEST_BLOCK:
        return b""
    file.seek(directory_at - size)
    pairs, blocks = io.BytesIO(file.read(size - 24)), dict[int, bytes]()
    while header := pairs.read(12):
        length, scheme = struct.unpack("<QI", header)
        blocks.setdefault(scheme, pairs.read(length - 4))
    if not (block := next((blocks[scheme] for scheme in _SCHEMES if scheme in blocks), b"")):
        return b""
    signed_data = _field(_field(_field(block)))  # Of the first of the signers.
    digests = _field(signed_data)
    return _field(_field(signed_data[4 + len(digests) :]))


def _field(data: bytes) -> bytes:
    return data[4 : 4 + struct.unpack_from("<I", data)[0]]


def _from_jar_signature(archive: ZipFile) -> bytes:
    for name in sorted(filter(_JAR_SIGNATURE.fullmatch, archive.namelist())):
        with archive.open(name) as member:
            signed = cms.ContentInfo.load(member.read(LARGEST_BLOCK))["content"]
        # The list may hold a whole chain, in any order.
        wanted = signed["signer_infos"][0]["sid"].chosen
        for certificate in (each.chosen for each in signed["certificates"]):
            if (certificate.issuer, certificate.serial_number) == (wanted["issuer"], wanted["serial_number"].native):
                return bytes(certificate.dump())
    return b""
