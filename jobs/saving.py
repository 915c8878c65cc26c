"""Saving a job. Each save is a revision, and none makes a finished identity due again."""

import json
from dataclasses import dataclass
from typing import Any

from django.db import IntegrityError, transaction

from core import audit, clock, secrets
from core.phrases import NotFound, Problem, phrase
from dedup import claims
from devices.models import Device, Group
from jobs import pausing, queueing, variables
from jobs.definition.document import Document
from jobs.definition.faults import Fault, InvalidJob
from jobs.definition.parsing import parse, with_lines
from jobs.definition.shapes import nearest
from jobs.definition.spec import JobSpec
from jobs.ledger_names import LedgerNames
from jobs.models import Job, Revision


class LooksLikeCopy(Problem):
    """A new key has an empty ledger, so a renamed file would make every account act again."""

    def __init__(self, original: Job) -> None:
        super().__init__(
            phrase(
                "This is a copy of the job “%(job)s” under a new key, so accounts that are done there would act "
                "again. To rename that job, put “key: %(key)s” in the file. For a second job, confirm the copy.",
                job=original,
                key=original.key,
            )
        )


@dataclass(frozen=True)
class Checked:
    spec: JobSpec
    warnings: list[Fault]
    groups: list[Group]
    devices: list[Device]


@dataclass(frozen=True)
class Saved:
    job: Job
    created: bool
    changed: bool
    warnings: list[Fault]


def check(document: Document) -> Checked:
    """Everything that can be known without saving. Raises `InvalidJob`."""
    spec, warnings = parse(document)
    faults: list[Fault] = []
    groups = {group.name: group for group in Group.objects.all()}
    for index, name in enumerate(spec.target.groups):
        if name not in groups:
            known = nearest(name, groups) or ", ".join(list(groups)[:20]) or "—"
            reason = phrase("There is no group named “%(name)s”. Groups: %(known)s.", name=name, known=known)
            faults.append(Fault(reason, ("target", "groups", index)))
    devices = []
    for index, name in enumerate(spec.target.devices):
        try:
            devices.append(Device.objects.named(name))
        except NotFound as error:
            faults.append(Fault(error.phrase, ("target", "devices", index)))
    stored = {f"{variables.SECRET}{name}".lower() for name in secrets.names()}
    for place in spec.places:
        for name in sorted(name for name in place.step.uses() if variables.is_secret(name)):
            if name.lower() not in stored:
                reason = phrase("There is no secret named %(name)s.", name=name.removeprefix(variables.SECRET))
                faults.append(Fault(reason, place.location, place.path))
    if faults:
        raise InvalidJob(*with_lines(faults, document))
    if spec.schedule.at and not spec.schedule.next_after(clock.now(), clock.zone()):
        warnings.append(Fault(phrase("This time has passed, so the job won't start by itself."), ("schedule", "at")))
    return Checked(spec, warnings, [groups[name] for name in spec.target.groups], devices)


def save(document: Document, *, job: Job | None = None, allow_copy: bool = False) -> Saved:
    """Make the job, or update the one that has its key. With `job`, update that one whatever it is now called."""
    checked = check(document)
    try:
        with transaction.atomic():
            return _save(checked, job or _existing(checked.spec), allow_copy=allow_copy)
    except IntegrityError as error:
        raise Problem(phrase("Somebody saved a job of this name at the same moment. Try again.")) from error


def dump(job: Job) -> dict[str, Any]:
    """The job as its file, with its groups and phones under the names that they have now."""
    data: dict[str, Any] = json.loads(job.published.source)
    if not job.all_devices:
        names = {"groups": [*map(str, job.groups.all())], "devices": [*map(str, job.devices.all())]}
        data["target"] = {key: value for key, value in names.items() if value} or data["target"]
    return data


@transaction.atomic
def set_state(job: Job, *, enabled: bool, archived: bool = False) -> None:
    """Turn a job on or off, or put it away. Its ledger stays."""
    job = Job.objects.lock(job.pk)
    before = {"enabled": job.enabled, "archived": bool(job.archived_at)}
    if enabled and not job.enabled:
        job.next_slot_at = job.spec.schedule.next_after(clock.now(), clock.zone())
    if not enabled:
        job.next_slot_at = job.deadline_at = None
    job.enabled, job.archived_at = enabled, (job.archived_at or clock.now()) if archived else None
    job.save()
    if not enabled:
        queueing.stop(job)
        pausing.resume(job)
    job.tell_feed()
    audit.record(phrase("Changed"), job, before=before, after={"enabled": enabled, "archived": archived})


def _existing(spec: JobSpec) -> Job | None:
    if spec.key:
        return Job.objects.filter(key=spec.key).first()
    return Job.objects.filter(name=spec.name).first() or Job.objects.filter(key=spec.name).first()


def _save(checked: Checked, existing: Job | None, *, allow_copy: bool) -> Saved:
    spec, actor = checked.spec, audit.current_actor()
    actor.require("jobs.change_job" if existing else "jobs.add_job")
    job = Job.objects.lock(existing.pk) if existing else Job(key=spec.key or spec.name)
    _refuse_clashes(job, spec, allow_copy=allow_copy)
    previous = job.revision
    data = {"name": spec.name, "key": job.key} | {k: v for k, v in spec.to_data().items() if k != "key"}
    source = json.dumps(data, ensure_ascii=False)

    if previous and (job.reset, job.hours) != (spec.dedup.reset, spec.dedup.hours):
        claims.carry_over(job.key, job.period())
    job.name, job.all_devices, job.reset, job.hours = spec.name, spec.target.all, spec.dedup.reset, spec.dedup.hours
    was_archived, job.archived_at = bool(job.archived_at), None
    job.enabled = job.enabled or was_archived
    job.save()
    job.groups.set(checked.groups)
    job.devices.set(checked.devices)

    warnings = checked.warnings
    changed = previous is None or previous.source != source
    if changed:
        names = LedgerNames(job, spec)
        warnings = [*warnings, *names.warnings]
        job.sightings.filter(block__in=names.with_another_identity).delete()
        job.revision = Revision.objects.create(
            job=job,
            number=job.revisions.count() + 1,
            source=source,
            ledger_names=names.by_block,
            author=actor.name[:200],
            created_at=clock.now(),
        )
        pausing.resume(job)
        audit.record(phrase("Saved a job"), job, before=previous and json.loads(previous.source), after=data)
    # A slot that came due while nothing was running must survive a reload of the same schedule.
    if job.enabled and (was_archived or previous is None or previous.spec.schedule != spec.schedule):
        job.next_slot_at = spec.schedule.next_after(clock.now(), clock.zone())
    if job.deadline_at and changed:
        job.deadline_at = (
            queueing.deadline_after(job, clock.now()) if job.deadline_at > clock.now() else job.deadline_at
        )
    job.save(update_fields=["revision", "next_slot_at", "deadline_at"])
    if changed or was_archived:
        job.tell_feed()
    return Saved(job, existing is None, changed, warnings)


def _refuse_clashes(job: Job, spec: JobSpec, *, allow_copy: bool) -> None:
    if spec.key and spec.key != job.key:
        reason = phrase("The key can't change: the ledger knows this job as “%(key)s”.", key=job.key)
        raise InvalidJob(Fault(reason, ("key",)))
    others = Job.objects.exclude(pk=job.pk)
    if namesake := others.filter(name=spec.name).first():
        reason = phrase(
            "Another job has this name. To update it, use its key, “%(key)s”. A copy needs a name of its own.",
            key=namesake.key,
        )
        raise InvalidJob(Fault(reason, ("name",)))
    if job.pk or allow_copy or not spec.blocks:
        return
    steps = spec.to_data()["steps"]
    for other in others.select_related("revision"):
        theirs = other.spec.allowed
        disjoint = theirs is not None and spec.allowed is not None and theirs.isdisjoint(spec.allowed)
        if not disjoint and json.loads(other.published.source)["steps"] == steps:
            raise LooksLikeCopy(other)
