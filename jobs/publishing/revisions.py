"""Manage a job's draft and history. Publishing and rolling back are saves, so they keep every guarantee of a save."""

import difflib
import json
from collections.abc import Mapping
from typing import Any

from django.db import transaction

from core import clock
from core.access import audit
from core.phrases import NotFound, phrase
from jobs.models import Draft, Job, Revision
from jobs.publishing import privileges, saving
from jobs.sheets import draft_secrets
from jobs.spec import document
from jobs.spec.document import Document
from jobs.spec.errors import SpecError


def get_revision(job: Job, number: int) -> Revision:
    if revision := job.revisions.filter(number=number).first():
        return revision
    raise NotFound(phrase("%(job)s has no revision %(number)s.", job=job, number=number))


def draft_of(job: Job) -> Draft:
    if draft := Draft.objects.filter(job=job).first():
        return draft
    raise NotFound(phrase("%(job)s has no draft.", job=job))


def save_draft(
    job: Job, content: Document, *, based_on: int | None = None, version: int | None = None
) -> tuple[Draft, list[SpecError]]:
    """Keep a valid edit without running it. `version` is that of the draft which the editor began from, or 0."""
    actor = audit.current_actor()
    actor.require("jobs.change_job")
    checked = saving.check(content)
    # Or whoever publishes it would lend it their own permissions.
    privileges.require(checked.spec, job.spec)
    with transaction.atomic():
        job = Job.objects.lock(job.pk)
        saving.refuse_clashes(job, checked.spec, allow_copy=True)
        draft = Draft.objects.filter(job=job).first() or Draft(job=job, based_on=job.published.number)
        _refuse_other_version(draft, version)
        draft_secrets.set_file(draft, checked.spec.to_data())
        draft.based_on = draft.based_on if based_on is None else get_revision(job, based_on).number
        draft.version, draft.author, draft.saved_at = draft.version + 1, actor.name[:200], clock.now()
        draft.save()
        audit.record(phrase("Saved a draft"), job, after={"based_on": draft.based_on})
    return draft, checked.warnings


@transaction.atomic
def publish(job: Job, *, version: int | None = None, overwrite: bool = False) -> saving.Saved:
    """Publish the draft. Refuse if the job was saved after the draft was begun, unless `overwrite` is given."""
    draft = draft_of(Job.objects.lock(job.pk))
    _refuse_other_version(draft, version)
    note = phrase("From a draft by %(person)s.", person=draft.author)
    content = document.from_data(draft_secrets.whole_file(draft))
    saved = saving.save(content, job=job, based_on=None if overwrite else draft.based_on, note=note)
    draft.delete()
    return saved


@transaction.atomic
def discard_draft(job: Job) -> None:
    audit.current_actor().require("jobs.change_job")
    draft = draft_of(Job.objects.lock(job.pk))
    audit.record(phrase("Discarded a draft"), job, before=json.loads(draft.source))
    draft.delete()


def roll_back(job: Job, number: int, *, based_on: int | None = None) -> saving.Saved:
    """Publish an earlier revision's file as a new revision. The roster, actions and step defaults stay today's."""
    old = get_revision(job, number)
    note = phrase("Rolled back to revision %(number)s.", number=number)
    return saving.save(document.from_data(json.loads(old.source)), job=job, based_on=based_on, note=note, restoring=old)


def set_pacing(job: Job, values: Mapping[str, Any]) -> saving.Saved:
    """Replace the pacing in the job's file. An empty value lifts that limit."""
    job = Job.objects.get(pk=job.pk)
    data = saving.dump(job)
    pacing = {key: value for key, value in values.items() if value not in (None, "", [])}
    data = {key: value for key, value in data.items() if key != "pacing"} | ({"pacing": pacing} if pacing else {})
    return saving.save(document.from_data(data), job=job, based_on=job.published.number)


def diff(old: Revision, new: Revision | Draft) -> str:
    """Return a unified diff of the two files. Between revisions, it includes their actions and step defaults."""
    texts = [json.loads(old.source), json.loads(new.source)]
    if isinstance(new, Revision):
        for data, revision in zip(texts, (old, new), strict=True):
            data |= {f"({key})": value for key, value in json.loads(revision.resolved or "{}").items() if value}
    else:
        now = saving.dump(new.job)
        texts[0] |= {"roster": now["roster"]} if "roster" in now else {}
        texts[1] = {"name": texts[1]["name"], "key": new.job.key} | texts[1]
    before, after = (document.write(_roster_last(data)).splitlines() for data in texts)
    return "\n".join(difflib.unified_diff(before, after, str(old), str(new), lineterm=""))


def describe(revision: Revision) -> dict[str, Any]:
    return {
        "number": revision.number,
        "published": revision.pk == revision.job.revision_id,
        "author": revision.author,
        "saved_at": revision.created_at,
        "note": str(revision.note),
    }


def _roster_last(data: dict[str, Any]) -> dict[str, Any]:
    return dict(sorted(data.items(), key=lambda item: item[0] == "roster"))


def _refuse_other_version(draft: Draft, version: int | None) -> None:
    if version is not None and version != draft.version:
        raise saving.Stale(phrase("The draft has changed since you opened it. Open it again, and redo your edit."))
