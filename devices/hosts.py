"""Register, list and monitor the hosts that drive phones."""

import platform
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Count, Exists, Max, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.urls import reverse

from core import clock
from core.models import Worker
from core.phrases import Phrase, phrase
from devices import notifications, scrcpy
from devices.health import probes
from devices.models import Device, Host, State
from devices.models.host import heard_hosts, not_running, working_hosts

# Longer than a restart or an upgrade takes.
REPORTED_AFTER = timedelta(minutes=2)


@transaction.atomic
def join(worker: Worker) -> None:
    """Register this host, and mark its phones' state as unknown for the time that it was off."""
    facts = {"system": platform.platform(terse=True)[:200], "has_scrcpy": bool(scrcpy.find_program())}
    Host.objects.update_or_create(name=worker.host, defaults=facts)
    earlier = Worker.objects.filter(host=worker.host).exclude(pk=worker.pk).aggregate(last=Max("heartbeat_at"))["last"]
    if earlier and earlier < clock.now() - REPORTED_AFTER:
        for device in Device.objects.in_pool().filter(host=worker.host, state_since__lt=earlier):
            probes.set_state(device, State.UNKNOWN, at=earlier)


def set_adb_trouble(trouble: Phrase) -> None:
    Host.objects.update_or_create(name=settings.HOST_NAME, defaults={"adb_trouble": trouble})


def has_adb_trouble() -> bool:
    return any(Host.objects.filter(name=settings.HOST_NAME).values_list("adb_trouble", flat=True))


def overview() -> QuerySet[Host]:
    """List hosts, annotated with `heard_at`, `is_running` and `phones`."""
    beats = Worker.objects.filter(host=OuterRef("name")).order_by("-heartbeat_at").values("heartbeat_at")[:1]
    phones = Device.objects.in_pool().filter(host=OuterRef("name")).order_by().values("host").annotate(n=Count("pk"))
    return Host.objects.annotate(
        heard_at=Subquery(beats),
        is_running=Exists(heard_hosts().filter(host=OuterRef("name"))),
        phones=Coalesce(Subquery(phones.values("n")), 0),
    )


@transaction.atomic
def report_stopped() -> None:
    """Report each stopped host that still has enabled phones."""
    stranded = Device.objects.filter(enabled=True).exclude(host="").exclude(host__in=working_hosts(REPORTED_AFTER))
    counts = dict(stranded.order_by().values_list("host").annotate(Count("pk")))
    link = reverse("admin:devices_host_changelist")
    for host, count in counts.items():
        text = phrase("%(reason)s Phones that depend on it: %(count)s.", reason=not_running(host), count=count)
        if notifications.HOST_DOWN.open(host, text, link):
            notifications.HOST_DOWN_EVENT.emit(f"{host}:{clock.now().isoformat()}", text, link)
    notifications.HOST_DOWN.close_all_but(counts)
