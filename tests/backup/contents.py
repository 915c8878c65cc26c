"""Fills a database and says what it holds. The second uses Django's models, and none of the backup's own code."""

import json

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import models

from backup.format import coverage
from backup.format.coverage import NATURAL_KEYS, Coverage, target_of
from core.models import Setting
from core.phrases import verbatim
from dedup.models import LIVE, LedgerEntry
from devices.models import Device
from jobs.models import Run
from library.backup_hooks import start_afresh
from notify.models import Message, Notice
from tests.core import walk

AWKWARD = "早上好 😀 \"q\" 'q' \\ %s %% \r\n\t\u2028 007 "


def fill():
    """Every app's samples, at rest: a restore would end a run that is queued, for instance."""
    walk.make_samples()
    Run.objects.unfinished().end("success", verbatim(AWKWARD))
    LedgerEntry.objects.filter(state__in=LIVE).update(state="done")
    start_afresh()
    Notice.objects.update(routed=True)
    Message.objects.update(state="sent")
    Device.objects.update(note=AWKWARD)
    Setting.objects.create(name="awkward", value={"big": 10**30 + 1, "float": 0.1, "list": [None, AWKWARD]})
    default_storage.save("文件/a b.bin", ContentFile(bytes(range(256)) * 5000))


def rows():
    kept = Coverage().kept
    return {
        label: {str(row.pk): _fields(row, kept) for row in model._base_manager.all()} for label, model in kept.items()
    }


def stored_files():
    found = {}
    for name in coverage.stored_files():
        with default_storage.open(name) as file:
            found[name] = file.read().hex()
    return found


def everything():
    return json.loads(json.dumps({"rows": rows(), "files": stored_files()}))


def _fields(row, kept):
    fields = [f for f in row._meta.local_concrete_fields if target_of(f) in {"", *kept, *NATURAL_KEYS}]
    return {field.name: _value(row, field) for field in fields}


def _value(row, field):
    value = getattr(row, field.name if target_of(field) in NATURAL_KEYS else field.attname)
    if isinstance(value, models.Model):
        return value.natural_key()
    if hasattr(value, "reveal"):
        return value.reveal()
    return value if value is None or isinstance(field, models.JSONField) else field.value_to_string(row)
