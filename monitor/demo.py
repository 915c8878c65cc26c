"""Install the demo's task: a job reads the demo app's feed, after two weeks of made-up history."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta

from django.conf import settings
from django.utils.translation import pgettext

from core import clock
from core.phrases import verbatim
from devices.models import Device
from jobs.publishing import saving
from jobs.spec import document
from monitor import labels, task_editing
from monitor.ingest import task_runs
from monitor.ingest.records import Reader
from monitor.models import Tag, Task
from monitor.models.task import Source, Trigger
from monitor.sources.screens import derive_key

DAYS = 14
POSTS = 8
# What the demo app's feed shows, newest first. The history leads up to it, so a real run carries the lines on.
NEWEST = date(2025, 6, 30)
LIKES = (12_000, 356, 53_000, 1024, 8, 2500, 130_000)
CREATOR = {"creator_id": "demo", "creator_name": "Demo app (simulated)"}


def install() -> Task:
    """Create the task, once the phones are in the pool. It runs by hand, on the first of them."""
    name = pgettext("demo", "Demo feed (simulated)")
    if task := Task.objects.filter(name=name).first():
        return task
    job = document.read((settings.BASE_DIR / "fixtures/jobs/read-feed.yaml").read_text("utf-8")).data
    job["name"] = pgettext("demo", "Read the demo feed")
    if phone := Device.objects.order_by("pk").first():
        job["target"] = {"devices": [phone.serial]}
    saved = saving.save(document.from_data(job)).job
    task = task_editing.save(Task(name=name, platform="demo", source=Source.JOB, job=saved, window_size=POSTS))
    now = clock.now().astimezone(clock.zone())
    for day in range(DAYS):
        lines = enumerate(_history(day, now - timedelta(days=DAYS - 1 - day, hours=1)))
        task_runs.ingest(task, Reader(task.platform, verbatim).items(lines), Trigger.COMMAND)
    Tag.objects.get_or_create(name="Important", defaults={"colour": Tag.Colour.PINK})
    labels.set_tags(task.posts.get(title="Post 3"), ["Important"])
    return task


def _history(day: int, moment: datetime) -> Iterator[dict[str, object]]:
    shared, progress = {**CREATOR, "observed_at": moment.isoformat()}, (day + 1) / (DAYS + 0.5)
    yield {**shared, "fans": 9000 + int(5400 * progress**2), "liked": int(53_000 * progress), "following": 128}
    # The newest post comes on the last day but one.
    for number in range(day < DAYS - 2, POSTS):
        post = {"title": f"Post {number + 1}", "published_at": str(NEWEST - timedelta(days=number))}
        likes = int(LIKES[number % len(LIKES)] * (0.55 + 0.45 * progress ** (0.5 + number % 3 * 3)))
        post_id = derive_key(post, moment)
        # One reading is missing, to show the gap that it leaves.
        yield {**shared, **post, "post_id": post_id, "liked": "" if (number, day) == (3, 8) else _as_shown(likes)}
        if day == DAYS - 1 and number == 1:
            comment = {"comment_id": "1", "content": "A simulated comment", "published_at": moment.isoformat()}
            yield {**shared, **comment, "post_id": post_id}


def _as_shown(count: int) -> str:
    return "10万+" if count >= 100_000 else f"{count / 10_000:.1f}万" if count >= 10_000 else str(count)
