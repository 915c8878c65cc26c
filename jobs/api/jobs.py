"""Serve the API routes that list, save and switch jobs."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Router, Schema, Status

from core.api.rest import Id, needs, paginated
from jobs.api.parameters import AnswerIn, asking, file_body, find_job, read_file
from jobs.api.schemas import FaultOut, JobOut
from jobs.models import Job
from jobs.publishing import bundles, saving
from jobs.scheduling import pausing

router = Router(tags=["jobs"])

JOB_FILE = file_body("A job file, as JSON or YAML. If it is refused, `faults` gives each place and cause.")


class CheckedOut(Schema):
    name: str
    steps: int
    warnings: list[FaultOut]


class SavedOut(Schema):
    job: JobOut
    created: bool
    changed: bool
    warnings: list[FaultOut]


@router.get("/jobs", auth=needs("read"), response=list[JobOut])
@paginated(oldest_first=True)
def list_jobs(request: HttpRequest, name: str = "", key: str = "", archived: bool = False) -> QuerySet[Job]:
    wanted = {field: value for field, value in {"name": name, "key": key}.items() if value}
    return Job.objects.filter(archived_at__isnull=not archived, **wanted).select_related("revision")


@router.post("/jobs", auth=needs("write"), response={200: SavedOut, 201: SavedOut}, openapi_extra=JOB_FILE)
def save_job(request: HttpRequest, allow_copy: bool = False, answer: AnswerIn = None) -> Status[dict[str, Any]]:
    """Make the job, or update the one that has its key. Another job's steps under a new key need `allow_copy`."""
    with asking(answer):
        saved = bundles.save(read_file(request), allow_copy=allow_copy)
    return Status(201 if saved.created else 200, saved_data(saved))


@router.post("/jobs/check", auth=needs("write"), response=CheckedOut, openapi_extra=JOB_FILE)
def check_job(request: HttpRequest) -> dict[str, Any]:
    """Check a job without saving it."""
    checked = bundles.check(read_file(request))
    warnings = [warning.to_data() for warning in checked.warnings]
    return {"name": checked.spec.name, "steps": len(checked.spec.nodes), "warnings": warnings}


@router.get("/jobs/{int:job_id}", auth=needs("read"), response=JobOut)
def get_job(request: HttpRequest, job_id: Id) -> Job:
    return find_job(job_id)


@router.get("/jobs/{int:job_id}/file", auth=needs("read"), response=dict[str, Any])
def get_job_file(request: HttpRequest, job_id: Id, with_actions: bool = False) -> dict[str, Any]:
    """Return the job in the shape of its file. `with_actions` adds the custom actions that it calls."""
    data = saving.dump(job := find_job(job_id), whole=True)
    return bundles.with_actions(job, data) if with_actions else data


@router.put("/jobs/{int:job_id}/file", auth=needs("write"), response=SavedOut, openapi_extra=JOB_FILE)
def update_job(request: HttpRequest, job_id: Id, based_on: Id | None = None, answer: AnswerIn = None) -> dict[str, Any]:
    """Update this job, whatever the file calls it. With `based_on`, only if that revision's file is still its own."""
    with asking(answer):
        return saved_data(bundles.save(read_file(request), job=find_job(job_id), based_on=based_on))


@router.post("/jobs/{int:job_id}/enable", auth=needs("write"), response=JobOut)
def enable_job(request: HttpRequest, job_id: Id) -> Job:
    """Turn a job on, or bring it back from the archive."""
    saving.set_state(find_job(job_id), enabled=True)
    return find_job(job_id)


@router.post("/jobs/{int:job_id}/disable", auth=needs("write"), response=JobOut)
def disable_job(request: HttpRequest, job_id: Id) -> Job:
    """Stop a job and turn its schedule off."""
    saving.set_state(find_job(job_id), enabled=False)
    return find_job(job_id)


@router.post("/jobs/{int:job_id}/archive", auth=needs("write"), response=JobOut)
def archive_job(request: HttpRequest, job_id: Id) -> Job:
    """Put a job away. Its ledger stays."""
    saving.set_state(find_job(job_id), enabled=False, archived=True)
    return find_job(job_id)


@router.post("/jobs/{int:job_id}/resume", auth=needs("run"), response=JobOut)
def resume_job(request: HttpRequest, job_id: Id) -> Job:
    """Let a job that paused itself go on."""
    pausing.resume(find_job(job_id))
    return find_job(job_id)


def saved_data(saved: saving.Saved) -> dict[str, Any]:
    warnings = [warning.to_data() for warning in saved.warnings]
    return {"job": saved.job, "created": saved.created, "changed": saved.changed, "warnings": warnings}
