"""Makes secrets portable. The tables keep them as stored, and a second copy is locked with the passphrase."""

import base64
import json
import os
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from django.views.decorators.debug import sensitive_variables

from core.phrases import UserError, phrase
from core.secrets import keyring

SALT_BYTES = 16
SHORTEST = 8


@sensitive_variables()
def lock(tokens: Iterable[str], passphrase: str) -> bytes:
    texts = {}
    for token in tokens:
        with suppress(UserError):  # Its key is lost already, which is no reason to have no backup.
            texts[token] = keyring.decrypt(token)
    salt = os.urandom(SALT_BYTES)
    return salt + _cipher(passphrase, salt).encrypt(json.dumps(texts).encode())


@sensitive_variables()
def unlock(locked: bytes, passphrase: str) -> dict[str, str]:
    """Each secret's text, by its stored form."""
    try:
        return json.loads(_cipher(passphrase, locked[:SALT_BYTES]).decrypt(locked[SALT_BYTES:]))
    except InvalidToken:
        raise UserError(phrase("The passphrase is wrong.")) from None


def check(passphrase: str) -> None:
    if 0 < len(passphrase) < SHORTEST:
        raise UserError(phrase("A passphrase has at least %(count)s characters.", count=SHORTEST))


@sensitive_variables()
def _cipher(passphrase: str, salt: bytes) -> Fernet:
    key = Scrypt(salt, length=32, n=2**16, r=8, p=2).derive(unicodedata.normalize("NFC", passphrase).encode())
    return Fernet(base64.urlsafe_b64encode(key))
