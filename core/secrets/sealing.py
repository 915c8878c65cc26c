"""Encrypt what a form carries from one request to the next, such as a table that waits for its confirmation."""

import base64
from typing import TYPE_CHECKING

from django.utils.crypto import salted_hmac

from core.phrases import UserError, phrase

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

VALID_SECONDS = 24 * 3600


def seal(content: bytes, purpose: str) -> bytes:
    return _cipher(purpose).encrypt(content)


def unseal(sealed: bytes, purpose: str) -> bytes:
    from cryptography.fernet import InvalidToken

    try:
        return _cipher(purpose).decrypt(sealed, VALID_SECONDS)
    except InvalidToken:
        raise UserError(phrase("The preview is too old. Start again.")) from None


def _cipher(purpose: str) -> "Fernet":
    from cryptography.fernet import Fernet

    return Fernet(base64.urlsafe_b64encode(salted_hmac(__name__, purpose, algorithm="sha256").digest()))
