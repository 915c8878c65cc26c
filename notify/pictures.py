"""An inbox item's picture, for the panel and the API."""

from pathlib import PurePosixPath

from django.core.files.storage import default_storage
from django.http import FileResponse

from core.phrases import NotFound, phrase
from notify.models import InboxItem

# Only kinds that can't hold a script.
TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".webp": "image/webp"}


def exists(item: InboxItem) -> bool:
    return _suffix(item) in TYPES and default_storage.exists(item.picture)


def response(item: InboxItem) -> FileResponse:
    if not exists(item):
        raise NotFound(phrase("This item has no picture on this host."))
    return FileResponse(default_storage.open(item.picture), content_type=TYPES[_suffix(item)])


def _suffix(item: InboxItem) -> str:
    return PurePosixPath(item.picture).suffix.lower()
