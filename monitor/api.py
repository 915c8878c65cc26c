"""Serve monitor tasks and their content over the REST API."""

from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Router, Schema, Status
from pydantic import Field

from core import clock
from core.api.rest import Id, Limit, Text, needs, paginated
from core.phrases import phrase
from jobs.models import Job
from monitor import change_log, serializers, task_editing
from monitor.analytics import ranking
from monitor.ingest import task_runs
from monitor.ingest.records import Reader
from monitor.models import Comment, Event, Snapshot, Target, Task, TaskRun
from monitor.models.task import Mode, Period, Trigger

MOST_RECORDS = 10_000

router = Router(tags=["monitor"])


class TaskIn(Schema):
    name: str
    platform: str
    mode: Mode = Mode.CREATOR
    enabled: bool = True
    source: Literal["files", "job", "collector"] = "files"
    job: str | None = Field(None, description="The name of the job, when `source` is `job`.")
    schedule: dict[str, Any] = Field({}, description="`every`, `daily` or `weekly`, as in a job file.")
    window_size: Id = 20
    comment_limit: Id = 50
    timeout: Id = 1800
    notify_new_posts: bool = False
    notify_changes: bool = False
    notify_failures: bool = True
    report: Period | None = None


class TaskOut(TaskIn):
    id: int
    next_run_at: datetime | None
    observed_to: datetime | None
    blind_to: list[str] = Field(description="The counts that the source has stopped delivering, such as `post.liked`.")

    @staticmethod
    def resolve_job(task: Task) -> str | None:
        return task.job.name if task.job else None

    @staticmethod
    def resolve_report(task: Task) -> str | None:
        return task.report or None


class TargetsIn(Schema):
    targets: list[str] = Field(description="Links, share texts or ids.")


class TargetOut(Schema):
    id: int
    key: str
    kind: str
    link: str
    raw: str
    label: str
    enabled: bool


class RecordsIn(Schema):
    records: list[Any] = Field(max_length=MOST_RECORDS, description="Each is what a line of a jsonl file holds.")


class MonitorRunOut(Schema):
    id: int
    task_id: int
    status: str
    trigger: str
    reason: Text
    is_baseline: bool
    queued_at: datetime
    finished_at: datetime | None
    posts: int
    comments: int
    creators: int
    new_posts: int
    new_comments: int
    new_snapshots: int
    fault_count: int
    faults: list[Text]


class CountsOut(Schema):
    observed_at: datetime
    liked: int | None
    raw_liked: str
    commented: int | None
    raw_commented: str
    saved: int | None
    raw_saved: str
    shared: int | None
    raw_shared: str
    viewed: int | None
    raw_viewed: str


class PostOut(CountsOut):
    post_id: str
    title: str
    url: str
    kind: str
    creator_key: str
    creator_name: str
    published_at: datetime | None
    first_seen_at: datetime
    alias: str
    creator_alias: str
    tags: list[str]


class PostsOut(Schema):
    items: list[PostOut]
    next: int | None


class GrowthOut(Schema):
    post_id: str
    title: str
    creator_name: str
    url: str
    growth: int
    is_exact: bool
    before: int
    after: int
    before_at: datetime
    after_at: datetime
    hours: float


class CommentOut(Schema):
    comment_id: Annotated[str, Field(validation_alias="key")]
    post_id: Annotated[str, Field(validation_alias="post_key")]
    parent_id: Annotated[str, Field(validation_alias="parent_key")]
    content: str
    creator_name: str
    published_at: datetime | None
    first_seen_at: datetime
    liked: int | None
    replies: int | None


class ProfileOut(Schema):
    profile_key: str
    observed_at: datetime
    fans: int | None
    liked: int | None
    works: int | None
    following: int | None


class MonitorEventOut(Schema):
    id: int
    task_id: int
    run_id: int | None
    type: str
    severity: str
    post_id: Annotated[str, Field(validation_alias="post_key")]
    text: Text
    data: dict[str, Any]
    created_at: datetime
    is_read: bool


class ReadIn(Schema):
    up_to: Id


@router.get("/monitor/tasks", auth=needs("read"), response=list[TaskOut])
@paginated(oldest_first=True)
def list_tasks(request: HttpRequest) -> QuerySet[Task]:
    return Task.objects.select_related("job")


@router.post("/monitor/tasks", auth=needs("write"), response={201: TaskOut})
def add_task(request: HttpRequest, body: TaskIn) -> Status[Task]:
    """A task with a job also needs the `run` scope."""
    return Status(201, _saved(Task(), body))


@router.put("/monitor/tasks/{task_id}", auth=needs("write"), response=TaskOut)
def change_task(request: HttpRequest, task_id: Id, body: TaskIn) -> Task:
    return _saved(_task(task_id), body)


@router.delete("/monitor/tasks/{task_id}", auth=needs("write"), response={204: None})
def delete_task(request: HttpRequest, task_id: Id) -> Status[None]:
    """With everything that it has observed. Aliases and tags stay."""
    task_editing.remove(_task(task_id))
    return Status(204, None)


@router.get("/monitor/tasks/{task_id}/targets", auth=needs("read"), response=list[TargetOut])
def list_targets(request: HttpRequest, task_id: Id) -> QuerySet[Target]:
    return _task(task_id).targets.order_by("pk")


@router.post("/monitor/tasks/{task_id}/targets", auth=needs("write"), response=list[TargetOut])
def add_targets(request: HttpRequest, task_id: Id, body: TargetsIn) -> QuerySet[Target]:
    task = _task(task_id)
    task_editing.add_targets(task, "\n".join(body.targets))
    return task.targets.order_by("pk")


@router.post("/monitor/tasks/{task_id}/records", auth=needs("write"), response=MonitorRunOut)
def push_records(request: HttpRequest, task_id: Id, body: RecordsIn) -> TaskRun:
    """One run. Its `status` and `faults` say what was skipped. Sending the same again changes nothing."""
    task = _task(task_id)
    reader = Reader(task.platform, lambda number: phrase("Record %(number)s", number=number))
    return task_runs.ingest(task, reader.items(enumerate(body.records, 1)), Trigger.PUSH)


@router.post("/monitor/tasks/{task_id}/runs", auth=needs("run"), response=MonitorRunOut)
def run_task(request: HttpRequest, task_id: Id) -> TaskRun:
    """Queue a run, or return the one that is unfinished."""
    return task_editing.run_now(_task(task_id))


@router.get("/monitor/tasks/{task_id}/runs", auth=needs("read"), response=list[MonitorRunOut])
@paginated()
def list_runs(request: HttpRequest, task_id: Id) -> QuerySet[TaskRun]:
    return _task(task_id).runs.all()


@router.get("/monitor/tasks/{task_id}/posts", auth=needs("read"), response=PostsOut)
def list_posts(
    request: HttpRequest, task_id: Id, cursor: Id = 0, limit: Limit = 100, new: bool = False
) -> dict[str, Any]:
    """With `new`, only those found in the last 7 days, after the baseline."""
    task = _task(task_id)
    posts = list((task.posts.new(task) if new else task.posts).filter(pk__gt=cursor).order_by("pk")[: limit + 1])
    return {"items": list(serializers.posts(task, posts[:limit])), "next": posts[-2].pk if posts[limit:] else None}


@router.get("/monitor/tasks/{task_id}/growth", auth=needs("read"), response=list[GrowthOut])
def list_growth(
    request: HttpRequest,
    task_id: Id,
    days: Annotated[int, Field(ge=1, le=ranking.MOST_DAYS)] = 7,
    metric: Literal["liked", "commented", "saved", "shared", "viewed"] = "liked",
    limit: Limit = 100,
) -> list[dict[str, Any]]:
    """The fastest growing posts, each with the times of the two readings that are compared."""
    since = clock.now() - timedelta(days=days)
    return list(serializers.rises(ranking.fastest_posts(_task(task_id), since, metric, limit)))


@router.get("/monitor/tasks/{task_id}/snapshots", auth=needs("read"), response=list[CountsOut])
@paginated(oldest_first=True)
def list_snapshots(request: HttpRequest, task_id: Id, post_id: str) -> QuerySet[Snapshot]:
    return Snapshot.objects.filter(post__task=_task(task_id), post__key=post_id)


@router.get("/monitor/tasks/{task_id}/comments", auth=needs("read"), response=list[CommentOut])
@paginated(oldest_first=True)
def list_comments(request: HttpRequest, task_id: Id, post_id: str = "") -> QuerySet[Comment]:
    comments = _task(task_id).comments.all()
    return comments.filter(post_key=post_id) if post_id else comments


@router.get("/monitor/tasks/{task_id}/profiles", auth=needs("read"), response=list[ProfileOut])
@paginated(oldest_first=True)
def list_profiles(request: HttpRequest, task_id: Id) -> QuerySet[Any]:
    """The snapshots of creators."""
    return _task(task_id).creator_snapshots.all()


@router.get("/monitor/events", auth=needs("read"), response=list[MonitorEventOut])
@paginated()
def list_events(request: HttpRequest, task_id: Id | None = None, unread: bool = False) -> QuerySet[Event]:
    events = Event.objects.all() if task_id is None else Event.objects.filter(task_id=task_id)
    return events.filter(is_read=False) if unread else events


@router.post("/monitor/events/read", auth=needs("write"), response=dict[str, int])
def mark_events_read(request: HttpRequest, body: ReadIn) -> dict[str, int]:
    return {"marked": change_log.mark_read(Event.objects.all(), body.up_to)}


def _task(task_id: int) -> Task:
    return get_object_or_404(Task, pk=task_id)


def _saved(task: Task, body: TaskIn) -> Task:
    for name, value in body.model_dump(mode="json", exclude={"job", "report"}).items():
        setattr(task, name, value)
    task.job, task.report = Job.objects.get_by_name(body.job) if body.job else None, body.report or ""
    return task_editing.save(task)
