"""Read an APK's signing certificates without loading the file. Android verifies the signature when it installs."""

import hashlib
import io
import re
import struct
from collections.abc import Iterator
from itertools import islice
from typing import IO
from zipfile import ZipFile

LARGEST_BLOCK = 16 * 2**20
_MAGIC = b"APK Sig Block 42"
# In the order in which Android prefers them: schemes v3.1, v3 and v2.
_SCHEMES = (0x1B93AD61, 0xF05368C0, 0x7109871A)
_JAR_SIGNATURE = re.compile(r"META-INF/[^/]+\.(RSA|DSA|EC)")


def signers_of(file: IO[bytes], archive: ZipFile) -> list[str]:
    """List the SHA-256 of each signer's certificate, as `apksigner` prints it. The newest Android goes by the first.

    An older one ignores the schemes that it does not know, so a forger could put a copied certificate in those.
    """
    certificates = [*_from_signing_block(file, archive.start_dir), *_from_jar_signatures(archive)]
    return list(dict.fromkeys(hashlib.sha256(each).hexdigest() for each in certificates))


def _from_signing_block(file: IO[bytes], directory_at: int) -> Iterator[bytes]:
    file.seek(directory_at - 24)
    size, magic = struct.unpack("<Q16s", file.read(24))
    if magic != _MAGIC or not 24 <= size <= LARGEST_BLOCK:
        return
    file.seek(directory_at - size)
    pairs, blocks = io.BytesIO(file.read(size - 24)), dict[int, bytes]()
    while header := pairs.read(12):
        length, scheme = struct.unpack("<QI", header)
        blocks.setdefault(scheme, pairs.read(length - 4))
    for block in (blocks[scheme] for scheme in _SCHEMES if scheme in blocks):
        for signer in _fields(next(_fields(block))):
            _digests, certificates = islice(_fields(next(_fields(signer))), 2)
            yield next(_fields(certificates))


def _fields(data: bytes) -> Iterator[bytes]:
    """Split a run of length-prefixed fields."""
    stream = io.BytesIO(data)
    while header := stream.read(4):
        yield stream.read(struct.unpack("<I", header)[0])


def _from_jar_signatures(archive: ZipFile) -> Iterator[bytes]:
    from asn1crypto import cms

    names = set(archive.namelist())
    # Android passes over one with no .SF file, as a bundled library may leave behind.
    for name in sorted(
        each for each in names if _JAR_SIGNATURE.fullmatch(each) and f"{each.rpartition('.')[0]}.SF" in names
    ):
        with archive.open(name) as member:
            signed = cms.ContentInfo.load(member.read(LARGEST_BLOCK))["content"]
        # The list may hold a whole chain, in any order.
        for wanted in (each["sid"].chosen for each in signed["signer_infos"]):
            for certificate in (each.chosen for each in signed["certificates"]):
                if (certificate.issuer, certificate.serial_number) == (
                    wanted["issuer"],
                    wanted["serial_number"].native,
                ):
                    yield bytes(certificate.dump())
