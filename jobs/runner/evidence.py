"""The screenshot and the hierarchy of a failure."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from core.secrets import scrub
from devices.driver import Phone, PhoneError
from jobs.models import Run

FOLDER = "runs"

logger = logging.getLogger(__name__)


@dataclass
class Evidence:
    """Names in the file storage. Either is empty if the phone would not give it."""

    screenshot: str = ""
    hierarchy: str = ""


def capture(phone: Phone, run: Run) -> Evidence:
    evidence, stem = Evidence(), f"{FOLDER}/{run.queued_at:%Y-%m-%d}/{run.pk}"
    try:
        with suppress(PhoneError):  # An app can forbid screenshots and still have a hierarchy.
            evidence.screenshot = default_storage.save(f"{stem}.jpg", ContentFile(phone.screenshot()))
        evidence.hierarchy = default_storage.save(f"{stem}.xml", ContentFile(scrub(phone.screen().xml).encode()))
    except (PhoneError, OSError) as error:
        logger.warning("Run %s: could not keep the screen: %s", run.pk, error)
    return evidence


def purge(*, before: datetime, keep_runs: set[int | None]) -> None:
    days = default_storage.listdir(FOLDER)[0] if default_storage.exists(FOLDER) else []
    for day in (day for day in days if day < f"{before:%Y-%m-%d}"):
        names = default_storage.listdir(f"{FOLDER}/{day}")[1]
        old = [name for name in names if int(name.replace("_", ".").split(".")[0]) not in keep_runs]
        for name in old:
            default_storage.delete(f"{FOLDER}/{day}/{name}")
        if len(old) == len(names):
            default_storage.delete(f"{FOLDER}/{day}")
