"""Serve the API routes for runs and the step log."""

from datetime import datetime
from typing import Annotated, Any

from django.db.models import QuerySet
from django.db.models.fields.files import FieldFile
from django.http import FileResponse, HttpRequest
from ninja import Field, Router, Schema
from pydantic import ConfigDict

from core.api.rest import Id, IdempotencyKey, Moment, idempotently, needs, paginated
from core.phrases import NotFound, phrase
from jobs import serializers
from jobs.api.parameters import find_job, find_run
from jobs.api.schemas import RunOut, StepOut
from jobs.models import Job, Run, StepRecord
from jobs.models.run import Status
from jobs.models.steplog import Result
from jobs.scheduling import queueing, site_pause

router = Router(tags=["runs"])


class StartIn(Schema):
    only_missing: bool = Field(False, description="Only on phones where there is work left.")
    device_ids: Annotated[list[Id], Field(min_length=1, max_length=10_000)] | None = Field(
        None, description="Only on these of the job's phones."
    )
    parameters: dict[str, str] = Field({}, description="Values for this start, of parameters that the job declares.")
    first: bool = Field(False, description="Go before the other queued runs of each phone.")

    # A mistyped `device_ids` must not start every phone.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class StartedOut(Schema):
    runs: list[RunOut]
    warnings: list[str] = []


class StoppedOut(Schema):
    stopped: int


class PauseIn(Schema):
    note: str = Field("", description="Why, for the banner.")


class PauseOut(Schema):
    paused: bool
    by: str
    since: datetime | None
    after_restore: bool
    reason: str
    running: int
    queued: int


@router.get("/pause", auth=needs("read"), response=PauseOut)
def get_pause(request: HttpRequest) -> dict[str, Any]:
    """Tell whether all jobs are paused, by whom and since when."""
    return site_pause.describe()


@router.post("/pause", auth=needs("run"), response=PauseOut)
def pause_all(request: HttpRequest, body: PauseIn | None = None) -> dict[str, Any]:
    """Pause every job, on every host. Runs stop at a safe point."""
    site_pause.pause(body.note if body else "")
    return site_pause.describe()


@router.post("/resume", auth=needs("run"), response=PauseOut)
def resume_all(request: HttpRequest) -> dict[str, Any]:
    """End the pause. The hold after a restore is lifted only by a superuser, in the panel or with the command."""
    site_pause.resume()
    return site_pause.describe()


@router.post("/jobs/{int:job_id}/run-next", auth=needs("run"), response=StartedOut)
def run_job_next(request: HttpRequest, job_id: Id, key: IdempotencyKey = None) -> Any:
    """Put the job's queued runs before the others on their phones. With none queued, start it."""
    return idempotently(request, key, lambda: _started(job := find_job(job_id), queueing.run_next(job)))


@router.post("/jobs/{int:job_id}/runs", auth=needs("run"), response=StartedOut)
def start_job(request: HttpRequest, job_id: Id, body: StartIn | None = None, key: IdempotencyKey = None) -> Any:
    """Queue a run on each phone that has none. Replies with those queued or running: none if nothing is left to do."""

    def start() -> dict[str, Any]:
        return _started(job := find_job(job_id), queueing.run_now(job, **(body.model_dump() if body else {})))

    return idempotently(request, key, start)


@router.post("/jobs/{int:job_id}/stop", auth=needs("run"), response=StoppedOut)
def stop_job(request: HttpRequest, job_id: Id) -> dict[str, int]:
    """Stop the job's queued and running runs, and `until_done` with them."""
    return {"stopped": queueing.stop(find_job(job_id))}


@router.get("/runs", auth=needs("read"), response=list[RunOut])
@paginated(related=["job", "device"])
def list_runs(
    request: HttpRequest,
    job_id: Id | None = None,
    device_id: Id | None = None,
    status: Status | None = None,
    since: Moment | None = None,
) -> QuerySet[Run]:
    wanted = _given(job_id=job_id, device_id=device_id, status=status, queued_at__gte=since)
    return Run.objects.filter(**wanted)


@router.get("/runs/{run_id}", auth=needs("read"), response=RunOut)
def get_run(request: HttpRequest, run_id: Id) -> Run:
    return find_run(run_id)


@router.post("/runs/{run_id}/stop", auth=needs("run"), response=StoppedOut)
def stop_run(request: HttpRequest, run_id: Id) -> dict[str, int]:
    return {"stopped": queueing.stop_runs(Run.objects.filter(pk=run_id), find_run(run_id))}


@router.get("/runs/{run_id}/steps", auth=needs("read"), response=list[StepOut])
def list_steps_of_run(request: HttpRequest, run_id: Id) -> QuerySet[StepRecord]:
    """List all of a run's rows, in the order in which its steps began."""
    return StepRecord.objects.filter(run_id=find_run(run_id).pk).order_by("position")


@router.get("/runs/{run_id}/screenshot", auth=needs("read"))
def get_screenshot(request: HttpRequest, run_id: Id) -> FileResponse:
    """Return the screen as a failed run left it, in JPEG."""
    return _kept(find_run(run_id).screenshot, "image/jpeg")


@router.get("/runs/{run_id}/hierarchy", auth=needs("read"))
def get_hierarchy(request: HttpRequest, run_id: Id) -> FileResponse:
    """Return the elements of that screen: XML, sent as plain text so that no browser acts on it."""
    return _kept(find_run(run_id).hierarchy, "text/plain; charset=utf-8")


@router.get("/steps", auth=needs("read"), response=list[StepOut])
@paginated()
def list_steps(
    request: HttpRequest,
    job_id: Id | None = None,
    device_id: Id | None = None,
    run_id: Id | None = None,
    result: Result | None = None,
    since: Moment | None = None,
    before: Moment | None = None,
) -> QuerySet[StepRecord]:
    """List the step log of all runs, newest first."""
    times = _given(started_at__gte=since, started_at__lt=before)
    return StepRecord.objects.filter(
        **_given(job_id=job_id, device_id=device_id, run_id=run_id, result=result), **times
    )


def _started(job: Job, runs: list[Run]) -> dict[str, Any]:
    return {"runs": [serializers.run_data(run) for run in runs], "warnings": [*map(str, job.spec.run_warnings)]}


def _given(**filters: object) -> dict[str, object]:
    return {name: value for name, value in filters.items() if value is not None}


def _kept(file: FieldFile, content_type: str) -> FileResponse:
    if not (file.name and file.storage.exists(file.name)):
        raise NotFound(phrase("This run has no such file on this host."))
    return FileResponse(file.open("rb"), content_type=content_type)
