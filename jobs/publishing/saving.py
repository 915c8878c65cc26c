"""Save a job. Each save is a revision, and none makes a finished identity due again."""

import json
from dataclasses import dataclass
from typing import Any

from django.db import IntegrityError, transaction

from accounts.models import AccountList
from core import clock
from core.access import audit
from core.phrases import NotFound, Phrase, UserError, phrase
from devices.models import Device, Group
from jobs.models import Action, Job, Revision, Sheet
from jobs.progress import blanket_doubts
from jobs.publishing import copies, edit_safety, period_changes, privileges, references, schedule_references, stalls
from jobs.publishing.ledger_names import LedgerNames
from jobs.publishing.resolving import lock_if_current, site_resolver
from jobs.scheduling import pacing, pausing, queueing, schedule_state, timetable
from jobs.sheets import job_accounts, list_changes, sheet_editing
from jobs.signals import job_published
from jobs.spec.document import MAX_BYTES, Document, from_data, write
from jobs.spec.errors import InvalidJob, SpecError
from jobs.spec.job import JobSpec
from jobs.spec.parsing import parse, with_lines
from jobs.spec.resolver import Resolver
from jobs.spec.roster import STORED
from jobs.spec.types import nearest
from jobs.steps.lists import ForEachItem

ROWS_IN_AN_EDITOR = 1000
_NO_NOTE = Phrase()


class Stale(UserError):
    """The refusal of an edit because somebody else saved while it was being made."""


@dataclass(frozen=True)
class Checked:
    spec: JobSpec
    warnings: list[SpecError]
    groups: list[Group]
    devices: list[Device]
    resolver: Resolver


@dataclass(frozen=True)
class Saved:
    job: Job
    created: bool
    changed: bool
    warnings: list[SpecError]


def check(document: Document) -> Checked:
    """Validate a job against this site without saving it. Raises `InvalidJob`."""
    resolver = site_resolver()
    spec, warnings = parse(document, resolver)
    errors = [*references.missing_secrets(spec), *references.missing_lists(spec), *references.unusable_pictures(spec)]
    spec, schedule_errors = schedule_references.with_keys(spec)
    errors += [*schedule_errors, *references.missing_account_list(spec)]
    groups = {group.name: group for group in Group.objects.all()}
    for index, name in enumerate(spec.target.groups):
        if name not in groups:
            known = nearest(name, groups) or ", ".join(list(groups)[:20]) or "—"
            reason = phrase("There is no group named “%(name)s”. Groups: %(known)s.", name=name, known=known)
            errors.append(SpecError(reason, ("target", "groups", index)))
    devices = []
    for index, name in enumerate(spec.target.devices):
        try:
            devices.append(Device.objects.get_by_name(name))
        except NotFound as error:
            errors.append(SpecError(error.phrase, ("target", "devices", index)))
    if errors:
        raise InvalidJob(*with_lines(errors, document))
    if spec.schedule.at and not spec.schedule.next_after(clock.now(), clock.zone()):
        warnings.append(
            SpecError(phrase("This time has passed, so the job won't start by itself."), ("schedule", "at"))
        )
    warnings += schedule_references.warnings(spec)
    return Checked(spec, warnings, [groups[name] for name in spec.target.groups], devices, resolver)


def save(
    document: Document,
    *,
    job: Job | None = None,
    allow_copy: bool = False,
    based_on: int | None = None,
    note: Phrase = _NO_NOTE,
    restoring: Revision | None = None,
) -> Saved:
    """Make the job, or update the one that has its key. With `job`, update that one whatever it is now called.

    `based_on` is the number of the revision that an editor began from. Raises `Stale` if the file has changed since.
    """
    if restoring:
        document = _with_usable_list(document, restoring.job)
    checked = check(document)
    try:
        with transaction.atomic():
            if not lock_if_current(checked.resolver):
                checked = check(document)
            existing = job or job_of(checked.spec)
            audit.current_actor().require("jobs.change_job" if existing else "jobs.add_job")
            job = Job.objects.lock(existing.pk) if existing else Job(key=checked.spec.key or checked.spec.name)
            privileges.require(checked.spec, job.spec if existing else None)
            _refuse_stale(job, based_on)
            refuse_clashes(job, checked.spec, allow_copy=allow_copy)
            return _save(checked, job, note, restoring)
    except IntegrityError as error:
        raise UserError(phrase("Somebody saved a job of this name at the same moment. Try again.")) from error


def refresh(job: Job, note: Phrase) -> Saved:
    """Republish a job's file with today's actions and step defaults. Call it in the transaction that changed them."""
    job = Job.objects.lock(job.pk)
    resolver = site_resolver()
    spec, warnings = parse(Document(json.loads(job.published.source)), resolver)
    if resolver.to_text() == job.published.resolved:
        return Saved(job, created=False, changed=False, warnings=[])
    audit.current_actor().require("jobs.change_job")
    privileges.require(spec, job.spec)
    if errors := list(references.missing_lists(spec)):
        raise InvalidJob(*errors)
    blankets = blanket_doubts.unresolved(job)
    warnings += _publish(job, spec, job.published.source, resolver, note)
    warnings += edit_safety.ask_about_new_blanket_doubts(job, blankets)
    job.publish_change()
    return Saved(job, created=False, changed=True, warnings=warnings)


def dump(job: Job, *, whole: bool = False) -> dict[str, Any]:
    """Return the job as its file, with its groups and phones under the names that they have now.

    `whole` includes every row of the roster. Otherwise a long or imported one is `{stored: true}`, so that an
    editor left open can't bring back rows that were removed meanwhile.
    """
    data: dict[str, Any] = schedule_references.with_names(json.loads(job.published.source))
    if not job.all_devices:
        names = {"groups": [*map(str, job.groups.all())], "devices": [*map(str, job.devices.all())]}
        data["target"] = {key: value for key, value in names.items() if value} or data["target"]
    data.pop("roster", None)
    sheet = job_accounts.list_of(job.pk)
    data = _with_list(data, sheet.name if sheet else None)
    if sheet and sheet.is_roster:
        stored = sheet.current_rows()
        editable = stored.count() <= ROWS_IN_AN_EDITOR and not stored.filter(from_file=False).exists()
        rows = sheet_editing.as_data(sheet) if whole or editable else []
        inline = [row if len(row) > 1 else row["identity"] for row in rows]
        data["roster"] = inline if inline and (whole or _fits_an_editor(data | {"roster": inline})) else dict(STORED)
    return data


@transaction.atomic
def set_state(job: Job, *, enabled: bool, archived: bool = False) -> None:
    """Turn a job on or off, or put it away. Its ledger stays."""
    job = Job.objects.lock(job.pk)
    before = {"enabled": job.enabled, "archived": bool(job.archived_at)}
    if enabled and not job.enabled:
        job.next_slot_at = timetable.next_start(job)
        schedule_state.follow_from(job, clock.now())
    if not enabled:
        job.next_slot_at = job.deadline_at = None
    job.enabled, job.archived_at = enabled, (job.archived_at or clock.now()) if archived else None
    job.save()
    if not enabled:
        queueing.stop(job)
        pausing.resume(job)
    stalls.review(job)
    job.publish_change()
    audit.record(phrase("Changed"), job, before=before, after={"enabled": enabled, "archived": archived})


def job_of(spec: JobSpec) -> Job | None:
    """Find the job that saving this file would update."""
    if spec.key:
        return Job.objects.filter(key=spec.key).first()
    return Job.objects.filter(name=spec.name).first() or Job.objects.filter(key=spec.name).first()


def _fits_an_editor(data: dict[str, Any]) -> bool:
    try:
        return len(write(from_data(data).data).encode()) < MAX_BYTES
    except InvalidJob:
        return False


def changed_since(job: Job, number: int) -> bool:
    """Tell whether the file has changed since a revision. A change of an action or a default does not count."""
    then = job.revisions.filter(number=number).first()
    return then is None or then.source != job.published.source


def _refuse_stale(job: Job, based_on: int | None) -> None:
    if job.pk and based_on is not None and changed_since(job, based_on):
        raise Stale(
            phrase(
                "%(person)s saved revision %(number)s after this edit was begun, so it was not saved over theirs.",
                person=job.published.author,
                number=job.published.number,
            )
        )


def _save(checked: Checked, job: Job, note: Phrase, restoring: Revision | None) -> Saved:
    spec, previous = checked.spec, job.revision
    data = {"name": spec.name, "key": job.key} | {k: v for k, v in spec.to_data().items() if k != "key"}
    source = json.dumps(data | ({"roster": STORED} if spec.roster else {}), ensure_ascii=False)

    blankets, had_phones = blanket_doubts.unresolved(job), bool(previous) and job.targets().exists()
    job.name, job.all_devices = spec.name, spec.target.all
    was_archived, job.archived_at = bool(job.archived_at), None
    job.enabled = job.enabled or was_archived
    job.save()
    job.groups.set(checked.groups)
    job.devices.set(checked.devices)

    warnings = list(checked.warnings)
    changed = previous is None or (previous.source, previous.resolved) != (source, checked.resolver.to_text())
    if changed:
        warnings += _publish(job, spec, source, checked.resolver, note, restoring)
    list_changed, notes = _follow_list(job, spec, previous, restoring)
    if errors := list(references.secret_identities(job, spec)):
        raise InvalidJob(*errors)
    warnings += notes
    warnings += references.unknown_columns(job, spec)
    # A slot that came due while nothing was running must survive a reload of the same schedule.
    timing = previous and (previous.spec.schedule, previous.spec.dedup.starts_at)
    if job.enabled and (was_archived or timing != (spec.schedule, spec.dedup.starts_at)):
        job.next_slot_at = timetable.next_start(job)
    if was_archived:
        schedule_state.follow_from(job, clock.now())
    if job.deadline_at and changed:
        job.deadline_at = (
            queueing.deadline_after(job, clock.now()) if job.deadline_at > clock.now() else job.deadline_at
        )
    job.save(update_fields=["revision", "next_slot_at", "deadline_at"])
    if previous:
        warnings += edit_safety.ask_about_new_blanket_doubts(job, blankets)
        warnings += stalls.follow_edit(job, previous.spec, had_phones=had_phones, is_roll_back=bool(restoring))
    if changed or was_archived:
        job.publish_change()
    return Saved(job, previous is None, changed or list_changed, warnings)


def _publish(
    job: Job, spec: JobSpec, source: str, resolver: Resolver, note: Phrase, restoring: Revision | None = None
) -> list[SpecError]:
    """Create the next revision. Every revision is made here, with the job locked."""
    previous, names = job.revision, LedgerNames(job, spec, restoring)
    period_changes.adopt(job, spec, names.by_block)
    job.revision = Revision.objects.create(
        job=job,
        number=job.revisions.count() + 1,
        source=source,
        resolved=resolver.to_text(),
        ledger_names=names.by_block,
        note=note,
        author=audit.current_actor().name[:200],
        created_at=clock.now(),
    )
    job.save(update_fields=["revision"])
    schedule_references.follow_revision(job, previous)
    warnings = names.warnings + (edit_safety.protect(job, previous, names) if previous else [])
    job.actions.set(Action.objects.filter(name__in=resolver.actions))
    lists = {node.step.work_list for node in spec.nodes if isinstance(node.step, ForEachItem)}
    job.work_lists.set(Sheet.objects.filter(name__in=lists))
    pausing.resume(job)
    pacing.update_positions(job)
    audit.record(phrase("Saved a job"), job, before=previous and json.loads(previous.source), after=json.loads(source))
    answers: list[Any] = job_published.send(Job, job=job, previous=previous)
    return warnings + [warning for _receiver, more in answers for warning in more]


def _follow_list(
    job: Job, spec: JobSpec, previous: Revision | None, restoring: Revision | None
) -> tuple[bool, list[SpecError]]:
    if restoring and not spec.accounts:
        return False, []
    location = ("accounts" if spec.accounts else "roster",)
    try:
        changed, notes = list_changes.follow_file(job, spec, previous.spec if previous else None)
    except UserError as problem:
        raise InvalidJob(SpecError(problem.phrase, location)) from problem
    return changed, [SpecError(note, location) for note in notes]


def _with_usable_list(document: Document, job: Job) -> Document:
    """Give an old revision today's shared list, unless it names one that is still there."""
    if (name := document.data.get("accounts")) and AccountList.objects.filter(name=name).exists():
        return document
    today = job_accounts.list_of(job.pk)
    return Document(_with_list(document.data, today.name if today else None))


def _with_list(data: dict[str, Any], name: str | None) -> dict[str, Any]:
    """Return a job's file with this shared list, or with none."""
    if not name:
        return {key: value for key, value in data.items() if key != "accounts"}
    start = {} if "accounts" in data else {"name": data["name"], "key": data["key"], "accounts": name}
    return start | {key: value for key, value in data.items() if key != "roster"} | {"accounts": name}


def refuse_clashes(job: Job, spec: JobSpec, *, allow_copy: bool) -> None:
    if spec.key and spec.key != job.key:
        reason = phrase("The key can't change: the ledger knows this job as “%(key)s”.", key=job.key)
        raise InvalidJob(SpecError(reason, ("key",)))
    others = Job.objects.exclude(pk=job.pk)
    if namesake := others.filter(name=spec.name).first():
        reason = phrase(
            "Another job has this name. To update it, use its key, “%(key)s”. A copy needs a name of its own.",
            key=namesake.key,
        )
        raise InvalidJob(SpecError(reason, ("name",)))
    if not (job.pk or allow_copy):
        copies.refuse_copy(spec)
