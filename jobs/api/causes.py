"""Serve the API routes for failures and doubts by cause, and for the screens that runs keep."""

from datetime import datetime
from typing import Annotated, Any, Literal

from django.http import FileResponse, HttpRequest
from ninja import Field, Router, Schema
from pydantic import ConfigDict

from core.api.rest import Id, IdempotencyKey, idempotently, needs
from core.phrases import NotFound, phrase
from jobs.api.parameters import find_job
from jobs.models import Job, RunPicture
from jobs.models.picture import is_stored
from jobs.progress import causes
from jobs.progress.causes import Action

router = Router(tags=["runs"])


class ProblemOut(Schema):
    id: str = Field(description="It changes once the problem is settled, or the account has acted again.")
    identity: str
    chore: str
    phone: str
    run_id: int | None
    why: str


class CauseOut(Schema):
    job_id: int
    status: str
    cause: str
    actions: list[Action]
    problems: list[ProblemOut]


class ProblemsIn(Schema):
    problems: Annotated[list[str], Field(min_length=1, max_length=causes.MOST_AT_ONCE)]

    model_config = ConfigDict(extra="forbid")


class DecisionIn(ProblemsIn):
    action: Literal["done_by_hand", "it_happened", "do_it_again"]


class CountOut(Schema):
    count: int


class PictureOut(Schema):
    id: int
    kind: str
    account: str
    path: str
    caption: str
    taken_at: datetime

    @staticmethod
    def resolve_caption(picture: RunPicture) -> str:
        return str(picture.caption)


@router.get("/causes", auth=needs("read"), response=list[CauseOut])
def list_causes(request: HttpRequest, job_id: Id | None = None) -> list[dict[str, Any]]:
    """Group this period's failures and doubts by cause, for one job or for all that are enabled."""
    jobs = list(Job.objects.in_use().select_related("revision")) if job_id is None else [find_job(job_id)]
    return [
        {
            "job_id": cause.job.pk,
            "status": cause.status.value,
            "cause": str(cause.headline),
            "actions": cause.actions,
            "problems": [_problem_data(problem) for problem in cause.problems],
        }
        for cause in causes.of_jobs(jobs)
    ]


@router.post("/jobs/{int:job_id}/causes/run", auth=needs("run"), response=CountOut)
def run_problems_again(request: HttpRequest, job_id: Id, body: ProblemsIn, key: IdempotencyKey = None) -> Any:
    """Run the job on these problems' phones. Replies with how many phones."""
    job = find_job(job_id)
    return idempotently(request, key, lambda: {"count": causes.settle(job, Action.RUN_AGAIN, body.problems)})


@router.post("/jobs/{int:job_id}/causes/settle", auth=needs("write"), response=CountOut)
def settle_problems(request: HttpRequest, job_id: Id, body: DecisionIn, key: IdempotencyKey = None) -> Any:
    """Settle all these problems or, if any has changed since it was listed, none."""
    job = find_job(job_id)
    return idempotently(request, key, lambda: {"count": causes.settle(job, Action(body.action), body.problems)})


@router.get("/runs/{run_id}/pictures", auth=needs("read"), response=list[PictureOut])
def list_pictures(request: HttpRequest, run_id: Id) -> Any:
    """List the screens that a run kept: failures, `screenshot` steps and proofs."""
    return RunPicture.objects.filter(run_id=run_id).exclude(image="").order_by("pk")


@router.get("/pictures/{picture_id}", auth=needs("read"))
def get_picture(request: HttpRequest, picture_id: Id) -> FileResponse:
    """Return one of those screens, in JPEG."""
    picture = RunPicture.objects.filter(pk=picture_id).first()
    if not (picture and is_stored(picture.image)):
        raise NotFound(phrase("This run has no such file on this host."))
    return FileResponse(picture.image.open("rb"), content_type="image/jpeg")


def _problem_data(problem: causes.Problem) -> dict[str, Any]:
    cell = problem.cell
    where = {"identity": cell.name, "chore": cell.block, "phone": cell.phone, "run_id": cell.run_id}
    return {"id": problem.id, **where, "why": str(cell.why)}
