"""What the editor shows while somebody types. Nothing here writes."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django.db.models import Q
from django.utils.formats import date_format
from pydantic import ValidationError

from core import clock
from core.phrases import NotFound
from devices.models import Device
from jobs import actions, saving
from jobs.definition.document import Document
from jobs.definition.faults import Fault, InvalidJob
from jobs.definition.schedule import Schedule
from jobs.definition.spec import JobSpec, Target
from jobs.models import Job, Run

NEXT_TIMES = 5
PHONES_NAMED = 30


def on_job(content: Document, job: Job | None) -> dict[str, Any]:
    """`data` is the file in its usual spelling if it is valid, and otherwise as it came."""
    given = content.data if isinstance(content.data, dict) else {}
    outlook = {"times": _next_times(given.get("schedule")), "phones": _phones(given.get("target"))}
    try:
        checked = saving.check(content)
        if job:
            saving.refuse_clashes(job, checked.spec, allow_copy=True)
    except InvalidJob as refusal:
        return outlook | {"data": content.data, "faults": listed(refusal.faults)}
    commits = {id(block.commit_step) for block in checked.spec.blocks}
    return outlook | {
        "data": checked.spec.to_data(),
        "warnings": listed(checked.warnings),
        "commits": [place.path for place in checked.spec.places if id(place.step) in commits],
    }


def on_action(content: Document) -> dict[str, Any]:
    try:
        return {"data": actions.check(content)[0].to_data()}
    except actions.InvalidAction as refusal:
        return {"data": content.data, "faults": listed(refusal.faults)}


def listed(faults: Iterable[Fault]) -> list[dict[str, Any]]:
    return [fault.to_data() for fault in faults]


def failed_step(run: Run, spec: JobSpec) -> str | None:
    """The path that the run's failed step has in `spec`, which may have been edited since."""
    failed = next((place for place in run.revision.spec.places if place.path == run.failed_step), None)
    if failed is None:
        return None
    same = [place.path for place in spec.places if place.step == failed.step]
    return failed.path if failed.path in same else next(iter(same), None)


def _next_times(given: object) -> list[str]:
    try:
        schedule = Schedule.model_validate(given)
    except ValidationError:
        return []
    times: list[str] = []
    moment, zone = clock.now(), clock.zone()
    while len(times) < NEXT_TIMES and (slot := schedule.next_after(moment, zone)):
        times.append(date_format(slot.astimezone(zone), "Y-m-d D H:i:s" if slot.second else "Y-m-d D H:i"))
        moment = slot
    return times


def _phones(given: object) -> dict[str, Any]:
    try:
        target = Target.model_validate("all" if given is None else given)
    except ValidationError:
        return {"count": 0, "names": []}
    phones = Device.objects.filter(enabled=True)
    if not target.all:
        named = []
        for name in target.devices:
            with suppress(NotFound):  # Checking the job reports it.
                named.append(Device.objects.named(name).pk)
        phones = phones.filter(Q(pk__in=named) | Q(groups__name__in=target.groups)).distinct()
    return {"count": phones.count(), "names": [*map(str, phones[:PHONES_NAMED])]}
