"""Encrypt the cells of a list's secret columns.

Each list has a key of its own, which is an ordinary stored secret. So backups and the checks for a lost key handle one
value for a list, however many accounts it has.
"""

import base64
import os

from django.views.decorators.debug import sensitive_variables

from core.encrypted import EncryptedValue
from core.phrases import UserError, phrase

_NONCE_BYTES = 12


class CellCipher:
    @sensitive_variables()
    def __init__(self, key: EncryptedValue | None = None) -> None:
        """Use a list's key or, with none, make one. Raises `UserError` if this host can't read the key."""
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        self.key = key or EncryptedValue.encrypt(os.urandom(32).hex())
        self._cipher = AESGCM(bytes.fromhex(self.key.reveal()))

    @sensitive_variables()
    def encrypt(self, text: str) -> str:
        nonce = os.urandom(_NONCE_BYTES)
        return base64.b64encode(nonce + self._cipher.encrypt(nonce, text.encode(), None)).decode()

    def decrypt(self, token: str) -> str:
        from cryptography.exceptions import InvalidTag

        sealed = base64.b64decode(token)
        try:
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None).decode()
        except InvalidTag:
            raise UserError(phrase("The key of this list's secrets has just changed. Try again.")) from None
