"""Validate an edit while somebody types, and preview its schedule and phones. Nothing here writes."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django.db.models import Q
from django.utils.formats import date_format
from django.utils.translation import gettext
from pydantic import ValidationError

from core import clock
from core.phrases import NotFound, Phrase, verbatim
from core.secrets.vault import scrub
from devices.models import Device
from editor.forms.labels import LABELS, SETTINGS
from jobs.models import Action, Calendar, Job
from jobs.publishing import actions, saving
from jobs.scheduling.timetable import Timetable
from jobs.spec.dedup import Dedup
from jobs.spec.document import Document
from jobs.spec.errors import InvalidJob, SpecError
from jobs.spec.job import Target
from jobs.spec.schedule import Schedule
from jobs.steps.base import step_types

NEXT_TIMES = 5
PHONES_NAMED = 30
# A quoted key or setting, or the bare name of a step type.
_FILE_WORD = re.compile(r"“([a-z_]+(?:: [a-z]+)?)”|(?<![(a-z_])([a-z]+_[a-z]+)")


def on_job(content: Document, job: Job | None) -> dict[str, Any]:
    """Validate a job. `data` is the file in its usual spelling if it is valid, and otherwise as it came."""
    given = content.data if isinstance(content.data, dict) else {}
    outlook = {"times": _next_times(given), "phones": _phones(given.get("target"))}
    try:
        checked = saving.check(content)
        if job:
            saving.refuse_clashes(job, checked.spec, allow_copy=True)
    except InvalidJob as refusal:
        return outlook | {"data": content.data, "faults": serialize_errors(refusal.errors)}
    commits = {id(block.commit_step) for block in checked.spec.blocks}
    return outlook | {
        "data": checked.spec.to_data(),
        "warnings": serialize_errors(checked.warnings),
        "commits": [node.path for node in checked.spec.nodes if id(node.step) in commits],
    }


def on_action(content: Document, action: Action | None) -> dict[str, Any]:
    try:
        spec = actions.check(content)[0]
        actions.refuse_name(spec.name, action)
        return {"data": spec.to_data()}
    except actions.InvalidAction as refusal:
        return {"data": content.data, "faults": serialize_errors(refusal.errors)}


def serialize_errors(errors: Iterable[SpecError]) -> list[dict[str, Any]]:
    """Serialize errors: `reason` is for the YAML tab, and `labelled` for the forms."""
    return [error.to_data() | {"labelled": scrub(_with_labels(error.reason))} for error in errors]


def in_words(error: SpecError) -> str:
    """Word a warning for somebody who used the forms, and so saw neither lines nor keys."""
    return scrub(str(SpecError(verbatim(_with_labels(error.reason)), step=error.step)))


def _with_labels(reason: Phrase) -> str:
    """Replace file keys in a message with the forms' labels. What it quotes of the user's stays as it was typed."""

    def label(found: re.Match[str]) -> str:
        word = found[1] or found[2]
        key = word.removesuffix(": true")
        name = SETTINGS.get(word) or LABELS.get(key) or (key in step_types and step_types[key].title)
        return f"“{gettext(name)}”" if name else found[0]

    values = {name: _with_labels(v) if isinstance(v, Phrase) else v for name, v in reason.values.items()}
    return _FILE_WORD.sub(label, gettext(reason.template)) % values if reason else ""


def _next_times(given: dict[str, Any]) -> list[str]:
    try:
        schedule, dedup = Schedule.model_validate(given.get("schedule")), Dedup.model_validate(given.get("dedup") or {})
        if schedule.calendar:
            schedule = schedule.model_copy(update={"calendar": Calendar.objects.get_by_name(schedule.calendar).key})
    except (ValidationError, NotFound):
        return []
    timetable = Timetable(schedule, dedup)
    times: list[str] = []
    moment, zone = clock.now(), clock.zone()
    while len(times) < NEXT_TIMES and (slot := timetable.next_start(moment)):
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
                named.append(Device.objects.get_by_name(name).pk)
        phones = phones.filter(Q(pk__in=named) | Q(groups__name__in=target.groups)).distinct()
    return {"count": phones.count(), "names": [*map(str, phones[:PHONES_NAMED])]}
