"""Import the older system's data in one transaction. It only adds: what is here already stays as it is."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any
from zoneinfo import ZoneInfo

from django.db import transaction
from django.db.models import QuerySet

from autocontrol.legacy_import import job_settings
from autocontrol.legacy_import.marks import Marks, identity_of
from autocontrol.legacy_import.phones import Phones
from autocontrol.legacy_import.report import Report
from autocontrol.legacy_import.source import Row, Tables, parsed, text
from autocontrol.legacy_import.steps import TO_DO, Outline, quoted
from core.access import audit
from core.phrases import UserError, phrase
from devices.discovery import hardware_ids
from jobs.models import Action, Job
from jobs.publishing import actions, saving
from jobs.spec import document
from jobs.spec.errors import InvalidJob

KEY_PREFIX = "auto_control:"


@transaction.atomic
def move_in(tables: Tables, zone: ZoneInfo, *, into: Mapping[str, Job] | None = None, preview: bool = False) -> Report:
    """Import phones, groups, actions, jobs and done marks.

    `zone` is that of the older system's clock. `into` gives, by old id, jobs that were already made here by hand.
    """
    hardware_ids.lock()
    report, into = Report(), into or {}
    (phones := Phones(report)).import_all(tables)
    for row in tables.get("custom_action", []):
        _import_action(row, report)

    marks, marks_of = Marks(phones, zone, report, preview=preview), defaultdict(list)
    for mark in tables.get("done_mark", []):
        marks_of[text(mark, "job_id")].append(mark)
    old_jobs = {text(row, "id"): row for row in tables.get("task_job", [])}
    if unknown := into.keys() - old_jobs.keys() - marks_of.keys():
        raise UserError(phrase("The older system has no job with the id %(id)s.", id=min(unknown)))
    for old_id in dict.fromkeys([*old_jobs, *marks_of]):
        own = marks_of[old_id]
        job = into.get(old_id) or Job.objects.filter(key=_key(old_id)).first()
        if job is None and old_id in old_jobs:
            accounts = [identity_of(mark) for mark in own if not marks.is_of_a_phone(mark)]
            job = _import_job(old_jobs[old_id], own, accounts, phones, zone, report)
        name = job.name if job else text(own[0], "job_name") or old_id
        if job is None:
            report.note(
                name, phrase("This job was deleted. Its marks are kept under the key %(key)s.", key=_key(old_id))
            )
        if own:
            marks.import_all(own, job.key if job else _key(old_id), name, job)

    if "done_mark" not in tables:
        report.notes.append(phrase("This source has no done marks, so nothing here knows who has already acted."))
    elif marks.newest:
        reason = phrase(
            "The newest mark was made at %(time)s, read as %(zone)s time. If that is not so, change the time zone.",
            time=f"{marks.newest.astimezone(zone):%Y-%m-%d %H:%M}",
            zone=zone,
        )
        report.notes.append(reason)
    if report.added.total():
        audit.record(phrase("Moved in"), "auto_control", after=dict(report.added))
    transaction.set_rollback(preview)
    return report


def new_jobs(tables: Tables) -> dict[str, str]:
    """Return the names of the older system's jobs that have not arrived yet, by their ids."""
    here = set(Job.objects.values_list("key", flat=True))
    names = {text(row, "id"): text(row, "name") for row in tables.get("task_job", [])}
    return {old_id: name for old_id, name in names.items() if _key(old_id) not in here}


def _key(old_id: str) -> str:
    return f"{KEY_PREFIX}{old_id}"[:120]


def _import_action(row: Row, report: Report) -> None:
    origin = _key(text(row, "id"))
    if Action.objects.filter(source_request=origin).exists():
        return
    outline, name = Outline(parsed(row, "steps")), _free_name(row, Action.objects.all())
    data = {"name": name, "steps": outline.held_back(outline.steps())}
    try:
        actions.save(document.from_data(data), source_request=origin)
    except UserError as problem:
        report.note(name, phrase("The action was left out. %(why)s", why=problem.phrase))
        return
    report.added["actions"] += 1
    for to_do in outline.to_dos:
        report.note(name, to_do)


def _import_job(row: Row, marks: list[Row], accounts: list[str], phones: Phones, zone: ZoneInfo, report: Report) -> Job:
    name, params = _free_name(row, Job.objects.all()), parsed(row, "params") or {}
    params = params if isinstance(params, dict) else {"params": params}
    if Job.objects.filter(name=text(row, "name")).exclude(key__startswith=KEY_PREFIX).exists():
        reason = phrase(
            "A job of this name was here already, and has none of the marks. To give it them, choose it in the "
            "preview, or add --into %(id)s=NAME to the command.",
            id=text(row, "id"),
        )
        report.note(name, reason)
    like = phrase(
        "The identity must read exactly as in the marks, such as “%(a)s”.", a=accounts[-1] if accounts else ""
    )

    def save(steps: Any) -> Job:
        outline = Outline(steps, accounts)
        data = job_settings.convert(row, params, marks, phones, zone, outline)
        data["steps"] += outline.steps()
        if marks and not outline.blocks:
            data["steps"].append(outline.block({"id": TO_DO} if accounts else "phone", [], []))
        if accounts and not outline.reads_accounts:
            data["steps"].insert(0, outline.to_do(like))
        data["steps"] = outline.held_back(data["steps"])
        if accounts:
            data["description"] = str(like).replace("${", "$${")
        saved = saving.save(document.from_data({"name": name, "key": _key(text(row, "id")), **data}), allow_copy=True)
        report.jobs[saved.job] = outline.to_dos
        if accounts and outline.reads_accounts:
            report.note(name, like)
        for warning in saved.job.spec.run_warnings:
            report.note(name, warning)
        return saved.job

    try:
        job = save(params.get("steps"))
    except InvalidJob as refusal:  # The job must arrive whatever its steps are, or its marks would have no block.
        report.note(name, refusal.phrase)
        job = save(quoted(params.get("steps")))
    saving.set_state(job, enabled=False)
    report.added["jobs"] += 1
    return job


def _free_name(row: Row, here: QuerySet[Any]) -> str:
    """Return a name that is not taken. The older system let two have one name."""
    name = text(row, "name")[:120]
    return name if name and not here.filter(name=name).exists() else f"{name[:80]} ({text(row, 'id')[:32]})".strip()
