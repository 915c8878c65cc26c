import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from core.phrases import verbatim
from monitor import task_editing
from monitor.ingest import task_runs
from monitor.ingest.records import Reader
from monitor.models import Task
from monitor.sources import files

START = datetime(2026, 3, 1, tzinfo=UTC)
SAMPLES = next(
    (found for up in Path(__file__).resolve().parents[3:5] if (found := up / "shared/samples").is_dir()), None
)
needs_samples = pytest.mark.skipif(SAMPLES is None, reason="The public samples are not in ../shared.")


def at(hour):
    return START + timedelta(hours=hour)


def post(key, liked, hour=0, **fields):
    line = {"post_id": key, "title": f"Title {key}", "creator_id": "me", "creator_name": "Me", "liked": liked}
    return line | {"observed_at": at(hour).isoformat(), **fields}


def comment(key, post_key, hour=0, **fields):
    return {
        "comment_id": key,
        "post_id": post_key,
        "content": f"Said {key}",
        "observed_at": at(hour).isoformat(),
    } | fields


def push(task, *lines):
    return task_runs.ingest(task, Reader(task.platform, verbatim).items(enumerate(lines, 1)), "push")


def read(task, *paths):
    return task_runs.ingest(task, files.read(files.find(paths), task.platform), "command")


def write_lines(path, *lines):
    text = "".join((line if isinstance(line, str) else json.dumps(line, ensure_ascii=False)) + "\n" for line in lines)
    path.write_text(text, encoding="utf-8")
    return path


def add_task(platform="xhs", **settings):
    return task_editing.save(Task(**{"name": f"Task {Task.objects.count() + 1}", "platform": platform, **settings}))


def events(task):
    return [(event.type, str(event.text)) for event in task.events.order_by("pk")]


@pytest.fixture
def task(db):
    return add_task(name="Watch")
