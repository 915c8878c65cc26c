"""Group readings into rounds. Several phones, or several lines of a file, may read one post in the same round."""

from collections.abc import Callable, Sequence
from datetime import datetime

from core import clock
from monitor.analytics import growth
from monitor.ingest.records import CommentRecord, PostRecord
from monitor.models import Task, TaskRun
from monitor.models.content import ROUND_LENGTH, parse_trail
from monitor.models.task import Source

TRAIL_LENGTH = 14


class Trails:
    """The writer of `Post.trail` during one run: for each round, when it began and the last likes that it read."""

    def __init__(self, task: Task, run: TaskRun, is_large_change: Callable[[str, str], object]) -> None:
        self._is_large_change, self._from_files = is_large_change, run.source == Source.FILES
        # The task's time only moves when a run ends, so a later round is this run's. Old trails are rounded up.
        self._earlier_runs_to = _milliseconds(task.observed_to) + 1 if task.observed_to else 0
        self._length = max(ROUND_LENGTH, clock.now() - (run.started_at or run.queued_at)).total_seconds() * 1000

    def add(self, trail: str, record: PostRecord, *, is_late: bool) -> str:
        if record.raw[0] is None:
            return trail
        lines, moment, likes = trail.splitlines(), _milliseconds(record.observed_at), " ".join(record.raw[0].split())
        # Nearly every reading begins a new last round, for which the others need not be parsed.
        if not lines or moment - int(lines[-1].partition(" ")[0]) >= self._length:
            return "\n".join([*lines, f"{moment:013} {likes}"][-TRAIL_LENGTH:])
        rounds = dict(parse_trail(trail))
        start = min(rounds, key=lambda start: abs(moment - start))
        is_near = abs(moment - start) < self._length
        if not (is_near and (is_late or start > self._earlier_runs_to or self._repeats(record, rounds[start], likes))):
            rounds[moment] = likes
        elif not growth.is_known(rounds[start]) or not is_late:
            rounds[start] = growth.latest_known(rounds[start], likes)
        return "\n".join(f"{start:013} {rounds[start]}" for start in sorted(rounds)[-TRAIL_LENGTH:])

    def _repeats(self, record: PostRecord, before: str, likes: str) -> bool:
        """Tell whether a reading is of the round that the upload before it brought."""
        return self._from_files and record.timed and not self._is_large_change(before, likes)


def completes_baseline(
    task: Task, run: TaskRun, posts: Sequence[PostRecord], comments: Sequence[CommentRecord]
) -> bool:
    """Tell whether records are the rest of the first round, whose posts and comments can come in separate runs."""
    if not (known_to := task.observed_to):
        return False
    if all(record.published_at and record.published_at > known_to for record in posts or comments):
        return False
    if posts:
        return not task.posts.exists()
    return (
        not run.posts
        and comments[0].observed_at < known_to + ROUND_LENGTH
        and not task.comments.exists()
        and not task.runs.filter(is_baseline=False, new_snapshots__gt=0).exclude(pk=run.pk).exists()
    )


def _milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)
