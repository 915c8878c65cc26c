"""Add files to the library, hold back suspicious ones, and prune old versions."""

import hashlib
import os
from contextlib import suppress
from datetime import timedelta
from pathlib import PureWindowsPath
from typing import IO

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import IntegrityError, transaction

from core import clock
from core.access import audit
from core.phrases import NotFound, Phrase, UserError, phrase
from library import notifications, preferences
from library.models import App, Asset, Feed, Hold, Install, Inventory, MediaSet, Slot, Subscription
from library.packages import file_reader, releases
from library.packages.file_reader import BadFile, FileInfo
from library.rollouts import desired_state, planning

FOLDER = "library"
_COPIED = (
    "extension",
    "version_code",
    "version_name",
    "min_sdk",
    "abis",
    "signer",
    "all_signers",
    "splits",
    "expansions",
)


def largest_bytes() -> int:
    return preferences.LARGEST_MB.get() * 2**20


def digest_of(file: IO[bytes]) -> str:
    file.seek(0)
    digest = hashlib.sha256()
    while chunk := file.read(2**20):
        digest.update(chunk)
    return digest.hexdigest()


def add(
    file: IO[bytes],
    name: str,
    origin: Phrase,
    *,
    feed: Feed | None = None,
    media_set: MediaSet | None = None,
    plan: bool = True,
) -> tuple[Asset, bool]:
    """Store a file, and return its asset and whether it is new. The same bytes again restore a missing file.

    With `plan=False` the caller refreshes the plans, once all the files of a release or a batch are there.
    """
    name = "".join(filter(str.isprintable, PureWindowsPath(name).name))[-200:] or "file"
    if (size := file.seek(0, os.SEEK_END)) > largest_bytes():
        raise BadFile(phrase("%(name)s is over %(limit)s MB.", name=name, limit=preferences.LARGEST_MB.get()))
    found, sha256 = file_reader.read(file, name, largest_bytes()), digest_of(file)
    if found.package and media_set:
        raise BadFile(phrase("%(name)s is an app, and a media set holds pictures and videos.", name=name))
    if feed and not (found.package or media_set):
        raise BadFile(phrase("%(name)s is not an app.", name=name))
    asset, is_new = Asset.objects.filter(sha256=sha256).first(), False
    if not (asset and is_stored(asset)):
        fields = {field: getattr(found, field) for field in _COPIED}
        draft = Asset(sha256=sha256, name=name, size=size, origin=origin, added_at=clock.now(), **fields)
        draft.stored_as = _store(file, draft)
        try:
            is_new = _register(draft, found, feed)
        finally:
            if not Asset.objects.filter(stored_as=draft.stored_as).exists():
                default_storage.delete(draft.stored_as)
    elif asset.splits != found.splits:  # It was stored without its asset packs.
        Asset.objects.filter(pk=asset.pk).update(splits=found.splits)
    asset = Asset.objects.get(sha256=sha256)
    if media_set:
        if media_set.pk is None:  # A new one is kept only if its first file is.
            media_set.save()
        media_set.assets.add(asset)
    if feed and asset.app and not asset.held:
        Feed.objects.filter(pk=feed.pk, app=None).update(app=asset.app)
    Inventory.objects.update(due_at=None)
    if plan:
        planning.refresh()
    return asset, is_new


def is_stored(asset: Asset) -> bool:
    return default_storage.exists(asset.stored_as) and default_storage.size(asset.stored_as) == asset.size


def open_file(asset: Asset) -> IO[bytes]:
    try:
        return default_storage.open(asset.stored_as)
    except FileNotFoundError:
        raise NotFound(phrase("The file %(name)s is gone from storage. Add it again.", name=asset.name)) from None


def _store(file: IO[bytes], draft: Asset) -> str:
    # A name that is taken gets a suffix, so two who add the same file at once do not write into each other's.
    name = default_storage.get_available_name(f"{FOLDER}/{draft.sha256}.{draft.extension}")
    try:
        return default_storage.save(name, File(file))
    except OSError as error:
        default_storage.delete(name)
        raise UserError(phrase("%(name)s could not be stored: %(why)s", name=draft.name, why=error.strerror)) from error


def _register(draft: Asset, found: FileInfo, feed: Feed | None) -> bool:
    if known := Asset.objects.filter(sha256=draft.sha256).first():
        if known.stored_as == draft.stored_as or not is_stored(known):
            Asset.objects.filter(pk=known.pk).update(stored_as=draft.stored_as, presence=Asset.Presence.PRESENT)
            notifications.FILE_MISSING.close(str(known.pk))
        return False
    with suppress(IntegrityError), transaction.atomic():
        reason = Phrase()
        if found.package:
            draft.app = App.objects.get_or_create(package=found.package, defaults={"label": found.label})[0]
            reason = _why_hold_back(draft, draft.app, feed)
        draft.held = bool(reason)
        draft.save()
        audit.record(phrase("Added a file to the library"), draft, after={"sha256": draft.sha256})
        if reason:
            notifications.HELD.open(str(draft.pk), reason, data={"feed": feed and feed.pk})
        elif draft.app:
            _adopt(draft, draft.app, found)
        return True
    return False


def _why_hold_back(asset: Asset, app: App, feed: Feed | None) -> Phrase:
    reason = Phrase()
    earlier = app.assets.filter(held=False, signer=app.signer).values_list("all_signers", flat=True)
    strangers = set(asset.all_signers) - {app.signer}.union(*earlier) if asset.signer == app.signer else {asset.signer}
    if app.signer and strangers:
        reason = phrase(
            "%(file)s is signed by %(new)s, not by %(old)s as before. It may be a forgery, and no phone gets it yet.",
            file=asset,
            new=min(strangers)[:16],
            old=app.signer[:16],
        )
    if feed and (expected := App.objects.filter(feed=feed).first()) and expected != app:
        return phrase(
            "The feed %(feed)s gave the package %(new)s in place of %(old)s. %(more)s",
            feed=feed,
            new=app.package,
            old=expected.package,
            more=reason,
        )
    return reason


def _adopt(asset: Asset, app: App, found: FileInfo) -> None:
    App.objects.filter(pk=app.pk).update(signer=asset.signer)
    if app.assets.usable().newest_first().first() == asset:
        App.objects.filter(pk=app.pk).update(label=found.label or app.label, icon=found.icon or app.icon)


def accept(asset_id: str, feed_id: int | None) -> None:
    """Release a file that was held back, and trust its signer or package from now on."""
    for asset in Asset.objects.filter(pk=asset_id, held=True):
        Asset.objects.filter(pk=asset.pk).update(held=False)
        App.objects.filter(assets=asset).update(signer=asset.signer)
        Feed.objects.filter(pk=feed_id or 0).update(app=asset.app)
    planning.refresh()


def reject(asset_id: str) -> None:
    for asset in Asset.objects.filter(pk=asset_id, held=True):
        asset.delete()
        App.objects.filter(pk=asset.app_id or 0, signer="", assets=None, subscription=None).delete()


def prune() -> None:
    """Drop old versions, and then the files that no record names: deleted ones, and what a crash left."""
    if preferences.READ_ONLY.get():
        return
    for app in App.objects.all():
        for asset in _unneeded(app):
            with transaction.atomic():
                audit.record(phrase("Pruned an old version"), asset)
                asset.delete()
    named, long_ago = set(Asset.objects.values_list("stored_as", flat=True)), clock.now() - timedelta(days=1)
    for name in default_storage.listdir(FOLDER)[1] if default_storage.exists(FOLDER) else ():
        if (path := f"{FOLDER}/{name}") not in named and default_storage.get_modified_time(path) < long_ago:
            default_storage.delete(path)


def _unneeded(app: App) -> list[Asset]:
    """List an app's files that are beyond the versions kept for their ABIs, and whose release is not in use."""
    builds, subscriptions = list(app.assets.usable()), list(Subscription.objects.filter(app=app))
    recent = [
        build
        for signed in (desired_state.builds_of(app), builds)
        for build in releases.newest(signed, preferences.VERSIONS_KEPT.get())
    ]
    planned = app.assets.filter(install__state__in=[Install.State.WAITING, Install.State.WORKING])
    on_phones = set(Slot.objects.filter(item=app.package).values_list("version_code", flat=True))
    aims = {
        *planned.values_list("sha256", flat=True),
        *(each.pinned.sha256 for each in subscriptions if each.pinned),
        *(desired.aim for desired in desired_state.current(subscriptions).values()),
        *Hold.objects.filter(item=app.package, cause=Hold.Cause.FAILED).values_list("aim", flat=True),
    }
    in_use = [each for each in app.assets.all() if each.keep or each.sha256 in aims or each.version_code in on_phones]
    kept = {*recent, *(file for build in in_use for file in releases.files_of(build, builds))}
    return [build for build in builds if build not in kept]
