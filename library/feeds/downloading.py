"""Download a release into the library. A partial download is kept outside it, to be resumed."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path

from django.conf import settings

from core.http import fetch_errors
from core.phrases import UserError, phrase
from library import notifications
from library.feeds import access
from library.models import Asset, Release
from library.packages import assets
from library.packages.file_reader import BadFile

SECONDS = 3600
ABANDONED_AFTER_SECONDS = 7 * 24 * 3600


def download(release: Release, checkpoint: Callable[[], None]) -> None:
    feed, row = release.feed, Release.objects.filter(pk=release.pk)
    partial = _folder() / hashlib.sha256(f"{release.feed_id} {release.key}".encode()).hexdigest()
    try:
        _fetch(release, partial, checkpoint)
        with partial.open("rb") as file:
            if release.sha256 and assets.digest_of(file) != release.sha256:
                raise BadFile(phrase("%(name)s does not have the SHA-256 that the feed gives.", name=release.name))
            origin = phrase("The feed %(feed)s", feed=feed)
            asset, is_new = assets.add(file, release.name, origin, feed=feed, media_set=feed.media_set, plan=False)
    except (BadFile, fetch_errors.Refused) as problem:
        row.update(state=Release.State.REFUSED, problem=problem.phrase)
    except OSError as error:
        raise UserError(
            phrase("%(name)s could not be stored: %(why)s", name=release.name, why=error.strerror)
        ) from error
    else:
        row.update(state=Release.State.STORED, asset=asset, problem="")
        _announce(asset, is_new)
    partial.unlink(missing_ok=True)


def _announce(asset: Asset, is_new: bool) -> None:
    if is_new and asset.app and not asset.held:
        text = phrase("%(file)s is in the library.", file=asset)
        notifications.NEW_RELEASE_EVENT.emit(asset.sha256, text, asset.app.get_absolute_url())


def _fetch(release: Release, partial: Path, checkpoint: Callable[[], None]) -> None:
    # Without a validator or a hash, nothing would show that the two halves are of different files.
    have = partial.stat().st_size if partial.exists() and (release.validator or release.sha256) else 0
    headers, limit = {"Accept": "application/octet-stream, */*"}, assets.largest_bytes()
    if "/releases/assets/" in release.address:
        headers["Accept"] = "application/octet-stream"  # With anything else, GitHub describes the file.
    if have:
        headers |= {"Range": f"bytes={have}-"} | ({"If-Range": release.validator} if release.validator else {})
    try:
        with access.get(release.feed, release.address, max_bytes=limit, seconds=SECONDS, headers=headers) as answer:
            resumes = answer.status == 206
            if resumes and not answer.headers.get("Content-Range", "").startswith(f"bytes {have}-"):
                raise fetch_errors.BadStatus(release.feed.name, 416)
            tag = answer.headers.get("ETag", "W/")
            validator = answer.headers.get("Last-Modified", "") if tag.startswith("W/") else tag
            with partial.open("ab" if resumes and have else "wb") as file:
                if not resumes:
                    Release.objects.filter(pk=release.pk).update(validator=validator[:200])
                for chunk in answer.chunks():
                    checkpoint()
                    file.write(chunk)
                    if file.tell() > limit:
                        raise BadFile(phrase("%(name)s is over %(limit)s MB.", name=release.name, limit=limit // 2**20))
    except fetch_errors.BadStatus as error:
        if error.status in (404, 410):
            raise fetch_errors.Refused(error.phrase) from error
        if error.status != 416 or not have:
            raise
        partial.unlink()
        _fetch(release, partial, checkpoint)


def purge() -> None:
    for partial in _folder().iterdir():
        if time.time() - partial.stat().st_mtime > ABANDONED_AFTER_SECONDS:
            partial.unlink(missing_ok=True)


def _folder() -> Path:
    folder = Path(settings.DATA_DIR) / "downloads"
    folder.mkdir(exist_ok=True)
    return folder
