"""Build and send a task's daily or weekly report."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import reduce

from django.db.models import Count, Q, Sum
from django.urls import reverse

from core import clock
from core.phrases import Phrase, phrase
from monitor import labels
from monitor.analytics import ranking
from monitor.analytics.ranking import Rise
from monitor.models import Post, Task
from monitor.models.task import Mode, Period, Status
from monitor.notifications import REPORT_EVENT

LISTED = 5
SPANS: dict[str, timedelta] = {Period.DAILY: timedelta(days=1), Period.WEEKLY: timedelta(days=7)}


@dataclass(frozen=True)
class Report:
    since: datetime
    runs: int
    failed_runs: int
    new_posts: int
    new_comments: int
    newest: list[Post]
    fastest: list[Rise]
    fans: list[Rise]


def build(task: Task, period: str) -> Report:
    since = clock.now() - SPANS[period]
    totals = task.runs.filter(finished_at__gte=since).aggregate(
        runs=Count("pk"),
        failed=Count("pk", filter=~Q(status__in=[Status.SUCCESS, Status.PARTIAL])),
        # All that the baseline finds is new to us, and none of it is news.
        posts=Sum("new_posts", filter=Q(is_baseline=False), default=0),
        comments=Sum("new_comments", filter=Q(is_baseline=False), default=0),
    )
    return Report(
        since,
        totals["runs"],
        totals["failed"],
        totals["posts"],
        totals["comments"],
        list(task.posts.new(task, since).order_by("-pk")[:LISTED]),
        ranking.fastest_posts(task, since, limit=LISTED),
        ranking.changed_fans(task, since, limit=LISTED),
    )


def send(task: Task, period: str) -> None:
    report = build(task, period)
    posts = [*report.newest, *(rise.subject for rise in report.fastest)]
    names = labels.aliases(task.platform, Mode.POST, [post.key for post in posts])
    names |= labels.aliases(task.platform, Mode.CREATOR, [rise.subject.key for rise in report.fans])

    def named(subject: Post) -> str:
        return names.get(subject.key) or str(subject)[:60]

    def words(rise: Rise) -> dict[str, object]:
        return {"change": rise.growth, "span": rise.span, "name": named(rise.subject)}

    lines = [
        phrase("%(task)s since %(time)s", task=task, time=f"{report.since.astimezone(clock.zone()):%Y-%m-%d %H:%M}"),
        phrase(
            "New posts: %(posts)s. New comments: %(comments)s.", posts=report.new_posts, comments=report.new_comments
        ),
        phrase("Runs: %(runs)s. Failed: %(failed)s.", runs=report.runs, failed=report.failed_runs),
        *(phrase("New post: %(title)s", title=named(post)) for post in report.newest),
        *(phrase("Likes %(change)s %(span)s: %(name)s", **words(rise)) for rise in report.fastest),
        *(phrase("Fans %(change)s %(span)s: %(name)s", **words(rise)) for rise in report.fans),
    ]
    text = reduce(lambda above, line: Phrase("%(above)s\n%(line)s", {"above": above, "line": line}), lines)
    link = reverse("admin:monitor_task_report", args=[task.pk], query={"period": period})
    REPORT_EVENT.emit(f"{task.pk}:{period}:{clock.now():%Y-%m-%d %H:%M}", text, link)
