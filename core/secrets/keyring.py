"""Keep the keys that encrypt secrets. The first one encrypts, and all of them decrypt.

Each key is a file of its own, so adding one can't damage another, and two processes that both make the first key
lose nothing. cryptography takes megabytes, so it is imported where it is used.
"""

import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings

from core.phrases import UserError, phrase

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet

VARIABLE = "AUTOCONTROL_ENCRYPTION_KEYS"


def encrypt(text: str) -> str:
    return _cipher(_keys() or [add_key()]).encrypt(text.encode()).decode()


def decrypt(token: str) -> str:
    from cryptography.fernet import InvalidToken

    try:
        if keys := _keys():
            return _cipher(keys).decrypt(token).decode()
    except InvalidToken:
        pass
    raise UserError(
        phrase(
            "A secret was encrypted with a key that is not in %(place)s. Put the key back, or enter the secret again.",
            place=place(),
        )
    )


def in_environment() -> bool:
    return bool(os.environ.get(VARIABLE))


def place() -> str:
    return VARIABLE if in_environment() else str(_folder())


def can_decrypt(token: str) -> bool:
    try:
        decrypt(token)
    except UserError:
        return False
    return True


def fingerprint() -> int:
    """Return a number that changes when the keys do."""
    return hash(tuple(_keys()))


def generate_key() -> str:
    from cryptography.fernet import Fernet

    return Fernet.generate_key().decode()


def add_key() -> str:
    """Make the key that encrypts from now on. It is on the disk before anything can use it."""
    key, files = generate_key(), _files()
    number = int(files[0].name.partition("-")[0]) + 1 if files else 1
    _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = _folder() / f"{number:06d}-{uuid.uuid4().hex[:8]}.draft"
    draft.touch(mode=0o600)
    with draft.open("w", encoding="ascii") as file:
        file.write(key)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(draft.with_suffix(".key"))
    return key


def drop_old_keys() -> None:
    for file in _files()[1:]:
        file.unlink()


def _folder() -> Path:
    return Path(settings.DATA_DIR) / "keys"


def _files() -> list[Path]:
    return sorted(_folder().glob("[0-9]*-*.key"), reverse=True)


def _keys() -> list[str]:
    if in_environment():
        return os.environ[VARIABLE].replace(",", " ").split()
    keys = []
    for file in _files():
        with suppress(FileNotFoundError, PermissionError):  # A key that can't be read is reported as lost.
            keys.append(file.read_text(encoding="ascii", errors="replace"))
    return keys


def _cipher(keys: list[str]) -> "MultiFernet":
    from cryptography.fernet import Fernet, MultiFernet

    try:
        return MultiFernet([Fernet(key) for key in keys])
    except ValueError:
        raise UserError(phrase("%(place)s holds something that is not an encryption key.", place=place())) from None
