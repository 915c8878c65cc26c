"""Resolve the calendar and the job that a schedule names. Revisions store their keys, and files their names."""

from collections.abc import Iterator
from typing import Any

from core import clock
from core.phrases import NotFound, phrase
from jobs.calendars import unknown_years
from jobs.models import Calendar, Job, Revision
from jobs.scheduling import schedule_state
from jobs.scheduling.timetable import MAX_CHAIN, Timetable
from jobs.spec.errors import InvalidJob, SpecError
from jobs.spec.job import JobSpec

_MODELS: dict[str, type[Calendar | Job]] = {"calendar": Calendar, "after": Job}


def with_keys(spec: JobSpec) -> tuple[JobSpec, list[SpecError]]:
    """Return the job with keys in place of the names in its schedule, and what is wrong with those names."""
    if spec.schedule.after and spec.schedule.after in (spec.name, spec.key):
        return spec, [SpecError(phrase("A job can't start after itself."), ("schedule", "after"))]
    keys, errors = {}, []
    for field, model in _MODELS.items():
        if name := getattr(spec.schedule, field):
            try:
                keys[field] = model.objects.get_by_name(name).key
            except NotFound as error:
                errors.append(SpecError(error.phrase, ("schedule", field)))
    if "after" in keys:
        own = Job.objects.filter(key=spec.key) if spec.key else Job.objects.filter(name=spec.name)
        errors += _circles(own.first(), keys["after"])
    return (spec.model_copy(update={"schedule": spec.schedule.model_copy(update=keys)}) if keys else spec), errors


def with_names(data: dict[str, Any]) -> dict[str, Any]:
    """Return a stored job with today's names in place of the keys in its schedule."""
    for field, model in _MODELS.items():
        if (key := data.get("schedule", {}).get(field)) and (found := model.objects.filter(key=key).first()):
            data = data | {"schedule": data["schedule"] | {field: found.name}}
    return data


def warnings(spec: JobSpec) -> Iterator[SpecError]:
    timetable = Timetable(spec.schedule, spec.dedup)
    if timetable.calendar and (warning := unknown_years.warning(timetable.calendar)):
        yield SpecError(warning, ("schedule", "calendar"))
    if (other := timetable.followed) and not other.enabled:
        yield SpecError(timetable.why_not_started(), ("schedule", "after"))
    if spec.schedule.next_after(clock.now(), clock.zone()) and not timetable.next_start(clock.now()):
        yield SpecError(phrase("Every start falls on a day off, so the job won't start by itself."), ("schedule",))


def follow_revision(job: Job, previous: Revision | None) -> None:
    """Bring the job's `ScheduleState` up to its new revision. Call it in the transaction that published that."""
    schedule = job.spec.schedule
    if schedule.after and (errors := list(_circles(job, schedule.after))):
        raise InvalidJob(*errors)
    # The lock keeps it from being deleted before this revision can be seen.
    if schedule.calendar and not Calendar.objects.select_for_update().filter(key=schedule.calendar).first():
        raise InvalidJob(*with_keys(job.spec)[1])
    schedule_state.follow_revision(job, previous)


def _circles(job: Job | None, after_key: str) -> Iterator[SpecError]:
    chain: list[Job] = []
    other = Job.objects.filter(key=after_key).first()
    while other and job not in chain and len(chain) <= MAX_CHAIN:
        chain.append(other)
        other = Timetable.of(other).followed
    if job in chain:
        reason = phrase(
            "These jobs would wait for each other for ever: %(jobs)s.", jobs=" → ".join(map(str, [job, *chain]))
        )
        yield SpecError(reason, ("schedule", "after"))
    elif len(chain) > MAX_CHAIN:
        reason = phrase("A job can start after a chain of at most %(limit)s others.", limit=MAX_CHAIN)
        yield SpecError(reason, ("schedule", "after"))
