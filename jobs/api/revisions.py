"""Serve the API routes for revisions, drafts and pacing."""

import json
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Router, Schema, Status

from core import clock
from core.api.rest import Id, Text, needs, paginated
from jobs.api.jobs import JOB_FILE, SavedOut, saved_data
from jobs.api.parameters import AnswerIn, asking, find_job, read_file
from jobs.api.schemas import FaultOut
from jobs.models import Draft, Job, Revision
from jobs.publishing import revisions
from jobs.scheduling import pacing

router = Router(tags=["revisions and pacing"])


class RevisionOut(Schema):
    number: int
    author: str
    note: Text
    created_at: datetime


class DraftOut(Schema):
    version: int
    based_on: int
    author: str
    saved_at: datetime
    file: dict[str, Any]
    diff: str
    warnings: list[FaultOut] = []


class DiffOut(Schema):
    diff: str


class PacingIn(Schema):
    phones_at_once: int | None = None
    gap: float | str | None = None
    hours: list[str] = []
    priority: int | None = None


class PacingOut(PacingIn):
    held_back_because: Text


@router.get("/jobs/{int:job_id}/revisions", auth=needs("read"), response=list[RevisionOut])
@paginated()
def list_revisions(request: HttpRequest, job_id: Id) -> QuerySet[Revision]:
    """List revisions. The newest, which is the published one, comes first."""
    return find_job(job_id).revisions.defer("source", "resolved")


@router.get("/jobs/{int:job_id}/revisions/{int:number}", auth=needs("read"), response=dict[str, Any])
def get_revision(request: HttpRequest, job_id: Id, number: Id) -> dict[str, Any]:
    return dict(json.loads(revisions.get_revision(find_job(job_id), number).source))


@router.get("/jobs/{int:job_id}/revisions/{int:number}/diff", auth=needs("read"), response=DiffOut)
def diff_revisions(request: HttpRequest, job_id: Id, number: Id, to: Id | None = None) -> dict[str, str]:
    """Compare this revision with the published one, or with the revision `to`."""
    job = find_job(job_id)
    new = job.published if to is None else revisions.get_revision(job, to)
    return {"diff": revisions.diff(revisions.get_revision(job, number), new)}


@router.post("/jobs/{int:job_id}/revisions/{int:number}/roll-back", auth=needs("write"), response=SavedOut)
def roll_back(
    request: HttpRequest, job_id: Id, number: Id, based_on: Id | None = None, answer: AnswerIn = None
) -> dict[str, Any]:
    with asking(answer):
        return saved_data(revisions.roll_back(find_job(job_id), number, based_on=based_on))


@router.get("/jobs/{int:job_id}/draft", auth=needs("read"), response=DraftOut)
def get_draft(request: HttpRequest, job_id: Id) -> dict[str, Any]:
    return _draft(revisions.draft_of(find_job(job_id)))


@router.put("/jobs/{int:job_id}/draft", auth=needs("write"), response=DraftOut, openapi_extra=JOB_FILE)
def save_draft(
    request: HttpRequest, job_id: Id, based_on: Id | None = None, version: Id | None = None
) -> dict[str, Any]:
    """Save the draft. With `version`, only if it still has that version. 0 means that there is none."""
    draft, warnings = revisions.save_draft(find_job(job_id), read_file(request), based_on=based_on, version=version)
    return _draft(draft) | {"warnings": [warning.to_data() for warning in warnings]}


@router.delete("/jobs/{int:job_id}/draft", auth=needs("write"), response={204: None})
def discard_draft(request: HttpRequest, job_id: Id) -> Status[None]:
    revisions.discard_draft(find_job(job_id))
    return Status(204, None)


@router.post("/jobs/{int:job_id}/draft/publish", auth=needs("write"), response=SavedOut)
def publish_draft(
    request: HttpRequest, job_id: Id, version: Id | None = None, overwrite: bool = False, answer: AnswerIn = None
) -> dict[str, Any]:
    """Publish the draft. Refused if the job was saved after the draft was begun, unless `overwrite` is given."""
    with asking(answer):
        return saved_data(revisions.publish(find_job(job_id), version=version, overwrite=overwrite))


@router.get("/jobs/{int:job_id}/pacing", auth=needs("read"), response=PacingOut)
def get_pacing(request: HttpRequest, job_id: Id) -> dict[str, Any]:
    return _pacing(find_job(job_id))


@router.put("/jobs/{int:job_id}/pacing", auth=needs("write"), response=PacingOut)
def set_pacing(request: HttpRequest, job_id: Id, body: PacingIn) -> dict[str, Any]:
    """Replace the job's pacing, in a new revision."""
    return _pacing(revisions.set_pacing(find_job(job_id), body.model_dump()).job)


def _draft(draft: Draft) -> dict[str, Any]:
    fields = {name: getattr(draft, name) for name in ("version", "based_on", "author", "saved_at")}
    return fields | {"file": json.loads(draft.source), "diff": revisions.diff(draft.job.published, draft)}


def _pacing(job: Job) -> dict[str, Any]:
    return job.spec.pacing.to_data() | {"held_back_because": pacing.capacity(job, clock.now()).why_none}
