"""Scan phones and storage for what they hold. Each phone and file has its own due time, so a scan resumes."""

import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, Q, QuerySet

from core import clock
from core.access import audit
from core.db import executor
from core.models import Worker
from core.phrases import UserError, phrase
from core.worker.lookout import Watch
from core.worker.services import WorkerContext
from devices import connections
from devices.driver import gallery
from devices.driver.package_manager import Traits, installed_versions, read_traits
from devices.models import Device
from devices.models.device import FAILING
from library import notifications, preferences
from library.models import App, Asset, Install, Inventory, Slot
from library.packages import assets
from library.rollouts import delivery, planning

POLL_SECONDS = 2
AT_ONCE = 8
BATCH = 64
# How long "may be missing" lasts before a second look decides, and how soon a phone that did not answer is tried.
SECOND_LOOK = timedelta(minutes=1)
STORAGE_EVERY = timedelta(days=1)

logger = logging.getLogger(__name__)


@transaction.atomic
def start(*, read_only: bool) -> None:
    """Make everything due for a scan. After a read-only scan, nothing is planned until one that is not."""
    preferences.READ_ONLY.set(read_only)
    Inventory.objects.update(due_at=None)
    Asset.objects.update(checked_at=None)
    audit.record(phrase("Started a scan of the library"), "", after={"read_only": read_only})
    planning.refresh()


def serve(worker_context: WorkerContext) -> None:
    def scan(device: Device) -> None:
        try:
            read_only_device = connections.open_read_only(device, worker_context.raise_if_ending)
            began, packages, media = executor.call(_items)
            found: dict[str, int | None] = {**installed_versions(read_only_device, packages)}
            names = gallery.file_names(read_only_device) if media else set()
            found |= {str(asset.pk): None for asset in media if delivery.name_in_gallery(asset, names)}
            asked = {*packages, *(str(asset.pk) for asset in media)}
            executor.call(record, device, began, asked, found, read_traits(read_only_device))
        except UserError as problem:  # A phone that does not answer has told us nothing.
            logger.debug("Could not scan %s: %s", device, problem)

    def pending_work(until: datetime) -> list[QuerySet[Any]]:
        phones = _phones_due(worker_context.worker, until).filter(Exists(Asset.objects.all()))
        return [phones, _assets_due(until), notifications.FILE_MISSING.open_items()]

    watch = Watch(pending_work, POLL_SECONDS)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        while not worker_context.lookout.wait(watch):
            phones = executor.call(_take_due, worker_context.worker)
            list(pool.map(scan, phones))
            if executor.call(check_storage) or phones:
                executor.call(planning.refresh)


def _phones_due(worker: Worker, moment: datetime) -> QuerySet[Device]:
    phones = Device.objects.in_pool().on_host(worker.host).exclude(state__in=FAILING)
    return phones.filter(Q(inventory__due_at=None) | Q(inventory__due_at__lte=moment))


def _assets_due(moment: datetime) -> QuerySet[Asset]:
    suspected = Q(presence=Asset.Presence.SUSPECTED, checked_at__lte=moment - SECOND_LOOK)
    return Asset.objects.filter(Q(checked_at=None) | Q(checked_at__lt=moment - STORAGE_EVERY) | suspected)


def _take_due(worker: Worker) -> list[Device]:
    if not Asset.objects.exists():
        return []
    phones = _phones_due(worker, clock.now())
    installing = Install.objects.filter(state=Install.State.WORKING).values("device")
    due = list(phones.exclude(pk__in=installing).order_by(F("inventory__due_at").asc())[:BATCH])
    if due:
        Inventory.objects.bulk_create([Inventory(device=device) for device in due], ignore_conflicts=True)
        Inventory.objects.filter(device__in=due).update(due_at=clock.now() + SECOND_LOOK)
    return due


def _items() -> tuple[datetime, list[str], list[Asset]]:
    return clock.now(), list(App.objects.values_list("package", flat=True)), list(Asset.objects.filter(app=None))


@transaction.atomic
def record(device: Device, began: datetime, asked: set[str], found: dict[str, int | None], traits: Traits) -> None:
    Slot.objects.bulk_create([Slot(device=device, item=item) for item in found], ignore_conflicts=True)
    # An install that has ended since the scan began knows better.
    slots = Slot.objects.filter(device=device).exclude(seen_at__gt=began)
    for slot in slots.all():
        if slot.item not in asked:
            continue
        if slot.item in found:
            seen, code = Slot.Seen.PRESENT, found[slot.item]
        elif slot.seen == Slot.Seen.PRESENT:
            seen, code = Slot.Seen.SUSPECTED, slot.version_code
        elif slot.seen == Slot.Seen.SUSPECTED and slot.seen_at and began - slot.seen_at < SECOND_LOOK:
            continue
        else:
            seen, code = Slot.Seen.ABSENT, None
        if (seen, code) != (slot.seen, slot.version_code):
            slots.filter(pk=slot.pk).update(seen=seen, version_code=code, seen_at=began)
    unsure = Slot.objects.filter(device=device, seen=Slot.Seen.SUSPECTED).exists()
    due_at = clock.now() + (SECOND_LOOK if unsure else timedelta(minutes=preferences.SCAN_MINUTES.get()))
    inventory = Inventory.objects.filter(device=device)
    inventory.update(traits=traits._asdict(), scanned_at=began)
    inventory.exclude(due_at=None).update(due_at=due_at)  # None: another scan was asked for meanwhile.


def check_storage() -> bool:
    """Check that the files which are due are still in storage, and return whether anything changed."""
    now, changed = clock.now(), False
    for asset in _assets_due(now)[:BATCH]:
        if assets.is_stored(asset):
            presence = Asset.Presence.PRESENT
        else:
            presence = Asset.Presence.SUSPECTED if asset.presence == Asset.Presence.PRESENT else Asset.Presence.MISSING
        Asset.objects.filter(pk=asset.pk).update(presence=presence, checked_at=now)
        changed |= presence != asset.presence
        if presence == Asset.Presence.MISSING:
            text = phrase("The file %(name)s is gone from storage. Add it again.", name=asset.name)
            notifications.FILE_MISSING.open(str(asset.pk), text)
    missing = Asset.objects.filter(presence=Asset.Presence.MISSING).values_list("pk", flat=True)
    notifications.FILE_MISSING.close_all_but(map(str, missing))
    return changed
