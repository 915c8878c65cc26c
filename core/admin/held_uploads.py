"""Keep an upload, encrypted in a temporary file, from its preview until it is confirmed."""

from contextlib import suppress

from django.core import signing
from django.http import HttpRequest
from import_export.tmp_storages import TempFolderStorage

from core.phrases import UserError, phrase
from core.secrets import sealing


def hold(request: HttpRequest, content: bytes) -> str:
    """Store the content, and return the token by which this user can fetch it on this page."""
    storage = TempFolderStorage()
    storage.save(sealing.seal(content, _salt(request)))
    return signing.dumps(storage.name, salt=_salt(request))


def fetch(request: HttpRequest, token: str) -> bytes:
    try:
        return sealing.unseal(_storage(request, token).read(), _salt(request))
    except (signing.BadSignature, FileNotFoundError):
        raise UserError(phrase("That upload was already imported, or is gone. Choose the file again.")) from None


def discard(request: HttpRequest, token: str) -> None:
    with suppress(FileNotFoundError):  # The button was pressed twice.
        _storage(request, token).remove()


def _storage(request: HttpRequest, token: str) -> TempFolderStorage:
    name = signing.loads(token, salt=_salt(request), max_age=sealing.VALID_SECONDS)
    return TempFolderStorage(name=name, read_mode="rb")


def _salt(request: HttpRequest) -> str:
    return f"import:{request.path}:{request.user.pk}"
