"""Serve the API routes for rehearsals."""

from typing import Any

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema
from pydantic import ConfigDict

from core.api.rest import Id, needs
from devices.models import Device
from editor.models import RehearsalResult
from editor.trials import rehearsing, trying
from jobs.api.parameters import find_job
from jobs.models.run import Status

router = Router(tags=["rehearsals"])


class RehearsalIn(Schema):
    device_id: Id
    draft: bool = Field(False, description="The job's draft, and not what is published.")

    model_config = ConfigDict(extra="forbid")


class RehearsedOut(Schema):
    account: str
    chore: str
    path: str
    result: RehearsalResult
    detail: str


class RehearsalOut(Schema):
    id: int
    status: Status
    finished: bool
    reason: str
    rehearsed: list[RehearsedOut]
    steps: list[dict[str, Any]]


@router.post("/jobs/{int:job_id}/rehearsals", auth=needs("write"), response=RehearsalOut)
def start_rehearsal(request: HttpRequest, job_id: Id, body: RehearsalIn) -> dict[str, Any]:
    """Take a job up to each commit step on one phone, and send none. Ask for the rehearsal until it is `finished`."""
    device = get_object_or_404(Device, pk=body.device_id)
    return rehearsing.describe(rehearsing.start(find_job(job_id), device, draft=body.draft))


@router.get("/rehearsals/{rehearsal_id}", auth=needs("write"), response=RehearsalOut)
def get_rehearsal(request: HttpRequest, rehearsal_id: Id) -> dict[str, Any]:
    """Return a rehearsal that this key started."""
    return rehearsing.describe(rehearsing.find(rehearsal_id))


@router.post("/rehearsals/{rehearsal_id}/stop", auth=needs("write"), response=RehearsalOut)
def stop_rehearsal(request: HttpRequest, rehearsal_id: Id) -> dict[str, Any]:
    trying.stop(rehearsing.find(rehearsal_id))
    return rehearsing.describe(rehearsing.find(rehearsal_id))
