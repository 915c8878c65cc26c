"""Encrypt a copy of the secrets with a passphrase, for another machine. The tables keep them as stored."""

import base64
import json
import os
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from django.views.decorators.debug import sensitive_variables

from core.phrases import UserError, phrase
from core.secrets import keyring

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

SALT_BYTES = 16
MIN_LENGTH = 8


@sensitive_variables()
def encrypt_secrets(tokens: Iterable[str], passphrase: str) -> bytes:
    texts = {}
    for token in tokens:
        with suppress(UserError):  # Its key is lost already, which is no reason to have no backup.
            texts[token] = keyring.decrypt(token)
    salt = os.urandom(SALT_BYTES)
    return salt + _cipher(passphrase, salt).encrypt(json.dumps(texts).encode())


@sensitive_variables()
def decrypt_secrets(encrypted: bytes, passphrase: str) -> dict[str, str]:
    """Decrypt the copy, and map each secret's stored form to its text."""
    from cryptography.fernet import InvalidToken

    try:
        return json.loads(_cipher(passphrase, encrypted[:SALT_BYTES]).decrypt(encrypted[SALT_BYTES:]))
    except InvalidToken:
        raise UserError(phrase("The passphrase is wrong.")) from None


def check(passphrase: str) -> None:
    if 0 < len(passphrase) < MIN_LENGTH:
        raise UserError(phrase("A passphrase has at least %(count)s characters.", count=MIN_LENGTH))


@sensitive_variables()
def _cipher(passphrase: str, salt: bytes) -> "Fernet":
    from cryptography.fernet import Fernet
    from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

    key = Scrypt(salt, length=32, n=2**16, r=8, p=2).derive(unicodedata.normalize("NFC", passphrase).encode())
    return Fernet(base64.urlsafe_b64encode(key))
