"""Import the older system's data in one transaction. It only adds: what is here already stays as it is."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any
from zoneinfo import ZoneInfo

from django.db import transaction
from django.db.models import QuerySet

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
from jobs.spec import document, parsing
from jobs.spec.errors import InvalidJob
from jobs.spec.job import Retry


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

    marks, marks_of = Marks(phones, zone, report), defaultdict(list)
    for mark in tables.get("done_mark", []):
        marks_of[text(mark, "job_id")].append(mark)
    old_jobs = {text(row, "id"): row for row in tables.get("task_job", [])}
    if unknown := into.keys() - old_jobs.keys() - marks_of.keys():
        raise UserError(phrase("The older system has no job with the id %(id)s.", id=min(unknown)))
    for old_id in dict.fromkeys([*old_jobs, *marks_of]):
        own = marks_of[old_id]
        job = into.get(old_id) or Job.objects.filter(key=_key(old_id)).first()
        if job is None and old_id in old_jobs:
            job = _import_job(old_jobs[old_id], own, [mark for mark in own if not marks.is_of_a_phone(mark)], report)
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
            "The newest mark was made at %(time)s, read as %(zone)s time. If that is not so, give --time-zone.",
            time=f"{marks.newest.astimezone(zone):%Y-%m-%d %H:%M}",
            zone=zone,
        )
        report.notes.append(reason)
    if report.added.total():
        audit.record(phrase("Moved in"), "auto_control", after=dict(report.added))
    transaction.set_rollback(preview)
    return report


def _key(old_id: str) -> str:
    return f"auto_control:{old_id}"[:120]


def _import_action(row: Row, report: Report) -> None:
    origin = _key(text(row, "id"))
    if Action.objects.filter(source_request=origin).exists():
        return
    outline, name = Outline(), _free_name(row, Action.objects.all())
    data = {"name": name, "steps": outline.steps(parsed(row, "steps") or None)}
    try:
        actions.save(document.from_data(data), source_request=origin)
    except UserError as problem:
        report.note(name, phrase("The action was left out. %(why)s", why=problem.phrase))
        return
    report.added["actions"] += 1
    for to_do in outline.to_dos:
        report.note(name, to_do)


def _import_job(row: Row, marks: list[Row], of_accounts: list[Row], report: Report) -> Job:
    name, params = _free_name(row, Job.objects.all()), parsed(row, "params") or {}
    params = params if isinstance(params, dict) else {"params": params}
    if Job.objects.filter(name=text(row, "name")).exclude(key__startswith=_key("")).exists():
        reason = phrase(
            "A job of this name was here already, and has none of the marks. To give it them, add --into %(id)s=NAME.",
            id=text(row, "id"),
        )
        report.note(name, reason)

    def save(steps: Any) -> Job:
        outline = Outline()
        data = _settings(row, params, marks, outline)
        if of_accounts:
            like = phrase(
                "The identity must read exactly as in the marks, such as “%(a)s”.", a=identity_of(of_accounts[-1])
            )
            data["steps"].append(outline.to_do(like))
        data["steps"] += outline.steps(steps or None)
        if marks and not outline.blocks:
            data["steps"].append(outline.block({"id": TO_DO} if of_accounts else "phone", [], []))
        content = document.from_data({"name": name, "key": _key(text(row, "id")), **data})
        job = saving.save(content, allow_copy=True).job
        for to_do in outline.to_dos:
            report.note(name, to_do)
        return job

    try:
        job = save(params.get("steps"))
    except InvalidJob as refusal:  # The job must arrive whatever its steps are, or its marks would have no block.
        report.note(name, refusal.phrase)
        job = save(quoted(params.get("steps")))
    saving.set_state(job, enabled=False)
    report.added["jobs"] += 1
    return job


def _settings(row: Row, params: Row, marks: list[Row], outline: Outline) -> dict[str, Any]:
    """Convert a job's settings, with a to-do for each setting whose meaning is not known."""
    data: dict[str, Any] = {}
    unknown = {key: value for key, value in params.items() if key not in {"steps", "dedup_reset"}}
    plain = {"target": {"mode": "all"}, "schedule": {"mode": "once"}, "task_type": "generic_steps"}
    unknown |= {key: given for key, usual in plain.items() if (given := parsed(row, key)) not in (None, usual)}
    if retry := parsed(row, "retry"):
        try:
            data["retry"] = parsing.validate(Retry, document.Document(retry)).to_data()
        except InvalidJob:
            unknown["retry"] = retry
    reset = params.get("dedup_reset") or (text(marks[-1], "kind") if marks else "day")
    if reset in ("day", "all"):
        data["dedup"] = {"reset": reset}
    else:
        unknown["dedup_reset"] = reset
    steps = [outline.to_do(phrase("Set “%(key)s” by hand.", key=key[:60]), value) for key, value in unknown.items()]
    return data | {"steps": steps}


def _free_name(row: Row, here: QuerySet[Any]) -> str:
    """Return a name that is not taken. The older system let two have one name."""
    name = text(row, "name")[:120]
    return name if name and not here.filter(name=name).exists() else f"{name[:80]} ({text(row, 'id')[:32]})".strip()
