"""Show a task's posts, creators, comments and reports."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import FileResponse, Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core import charts, clock
from core.access import audit
from core.admin import panel
from core.phrases import Phrase, phrase
from core.tabular import table_writer
from jobs.models import Run
from monitor import change_log, labels, serializers
from monitor.admin.params import choice, number
from monitor.analytics import growth, ranking, reports
from monitor.analytics.growth import Growth
from monitor.ingest import blindness
from monitor.models import Alias, Comment, Creator, Post, Tag, Tagging, Task
from monitor.models.content import CREATOR_METRICS, METRICS, PostQuerySet
from monitor.models.task import Mode, Period
from monitor.resources import RESOURCES, GrowthResource
from notify.models import Channel

CARDS_PER_PAGE = 60
CREATORS_PER_PAGE = 15
COMMENTS_PER_PAGE = 50
MOST_REPLIES = 1000
MOST_POINTS = 1000
READINGS_LISTED = 20
SPANS = {
    "7": gettext_lazy("The last 7 days"),
    "1": gettext_lazy("The last 24 hours"),
    "30": gettext_lazy("The last 30 days"),
}


@dataclass
class Card:
    post: Post
    alias: str
    tags: list[Tag]
    is_new: bool
    line: charts.Line | None
    # Between the last two rounds that read the likes.
    growth: Growth | None = None
    span: Phrase | None = None
    # Whether the last round could not read them.
    is_stale: bool = False


def task_page(request: HttpRequest, task: Task, tab: str, **context: object) -> HttpResponse:
    unread = change_log.unread_count(task.events.all())
    if task.blind_to:
        context |= {"blindness": blindness.describe(task.blind_to), "failed_run": _failed_job_run(task)}
    return panel.page(request, f"monitor/{tab}.html", task.name, task=task, tab=tab, unread=unread, **context)


def posts(request: HttpRequest, task_id: int) -> HttpResponse:
    task = get_object_or_404(Task, pk=task_id)
    words, tag_id = request.GET.get("q", "").replace("\0", "").strip()[:200], number(request, "tag")
    only_new = bool(number(request, "new"))
    shared = {"tags": Tag.objects.all(), "words": words, "tag_id": tag_id, "only_new": only_new}
    if words or tag_id or only_new:
        found = _matching(task.posts.new(task) if only_new else task.posts.all(), task, words, tag_id)
        page = panel.CappedPaginator(found, CARDS_PER_PAGE).get_page(request.GET.get("page"))
        return task_page(request, task, "posts", page=page, found=_cards(task, list(page)), **shared)

    creators = list(task.creators.filter(pk__gte=number(request, "from") or 0).order_by("pk")[: CREATORS_PER_PAGE + 1])
    groups: list[tuple[Creator, list[Post]]] = []
    while creators and len(groups) < CREATORS_PER_PAGE and sum(len(shown) for _c, shown in groups) < CARDS_PER_PAGE:
        owner = creators.pop(0)
        groups.append((owner, list(owner.posts[: task.window_size])))
    cards = iter(_cards(task, [post for _owner, shown in groups for post in shown]))
    aliases = labels.aliases(task.platform, Mode.CREATOR, [owner.key for owner, _shown in groups])
    sections = [
        (owner, aliases.get(owner.key), _profile(owner), [next(cards) for _p in shown]) for owner, shown in groups
    ]
    return task_page(request, task, "posts", sections=sections, following=creators[:1], **shared)


def find(request: HttpRequest, task_id: int) -> HttpResponse:
    """Redirect to the post with the platform's id, or to the task: a comment can come without its post."""
    task = get_object_or_404(Task, pk=task_id)
    return redirect(task.posts.filter(key=request.GET.get("post", "")).first() or task)


def fastest(request: HttpRequest, task_id: int) -> HttpResponseBase:
    task = get_object_or_404(Task, pk=task_id)
    days, metric = choice(request, "days", SPANS), choice(request, "metric", METRICS)
    since = clock.now() - timedelta(days=int(days))
    if kind := request.GET.get("as"):
        rows = serializers.rises(ranking.fastest_posts(task, since, metric, ranking.MOST_WEIGHED))
        header, cells = GrowthResource(task).stream(list(rows))
        return table_writer.download(
            f"{task} {METRICS[metric]} {SPANS[days]}", header, cells, "csv" if kind == "csv" else "xlsx"
        )
    rises = ranking.fastest_posts(task, since, metric)
    cards = list(zip(rises, _cards(task, [rise.subject for rise in rises]), strict=True))
    return task_page(request, task, "fastest", rows=cards, spans=SPANS, days=days, metrics=METRICS, metric=metric)


def report(request: HttpRequest, task_id: int) -> HttpResponse:
    task, period = get_object_or_404(Task, pk=task_id), choice(request, "period", Period.values)
    titles = {name: resource.title for name, resource in RESOURCES.items()}
    context = {
        "period": period,
        "periods": Period.choices,
        "has_channel": Channel.objects.filter(enabled=True).exists(),
    }
    return task_page(request, task, "report", report=reports.build(task, period), tables=titles, **context)


@transaction.atomic
def send_report(request: HttpRequest, task_id: int) -> HttpResponse:
    task = get_object_or_404(Task, pk=task_id)
    reports.send(task, choice(request, "period", Period.values))
    audit.record(phrase("Sent a monitor's report"), task)
    return panel.done(request, _("The report is on its way to the channels that take reports."))


def export(request: HttpRequest, task_id: int) -> HttpResponseBase:
    task, table = get_object_or_404(Task, pk=task_id), choice(request, "table", RESOURCES)
    resource = RESOURCES[table](task)
    return resource.download(
        resource.get_queryset(), f"{task} {resource.title}", as_csv=request.GET.get("as") != "xlsx"
    )


TASK_PAGES: Sequence[panel.View] = (posts, find, fastest, report, export)


def post(request: HttpRequest, post_id: int) -> HttpResponse:
    post = get_object_or_404(Post.objects.select_related("task"), pk=post_id)
    readings = _readings(post.snapshots.all(), METRICS)
    comments = post.task.comments.filter(post_key=post.key)
    # A reply whose parent was never seen starts a thread of its own.
    firsts = comments.filter(Q(parent_key="") | ~Q(parent_key__in=comments.values("key")))
    page = Paginator(firsts.order_by("-published_at", "pk"), COMMENTS_PER_PAGE).get_page(request.GET.get("page"))
    return task_page(
        request,
        post.task,
        "post",
        card=_cards(post.task, [post])[0],
        creator=post.task.creators.filter(key=post.creator_key).first(),
        trends=_trends(readings, METRICS),
        metrics=METRICS,
        readings=_listed(readings, METRICS),
        tags=Tag.objects.all(),
        page=page,
        threads=_threads(list(page), comments),
    )


def creator(request: HttpRequest, creator_id: int) -> HttpResponse:
    creator = get_object_or_404(Creator.objects.select_related("task"), pk=creator_id)
    readings = _readings(creator.snapshots, CREATOR_METRICS)
    page = Paginator(creator.posts, CARDS_PER_PAGE).get_page(request.GET.get("page"))
    return task_page(
        request,
        creator.task,
        "creator",
        creator=creator,
        alias=labels.aliases(creator.task.platform, Mode.CREATOR, [creator.key]).get(creator.key, ""),
        trends=_trends(readings, CREATOR_METRICS),
        metrics=CREATOR_METRICS,
        readings=_listed(readings, CREATOR_METRICS),
        page=page,
        cards=_cards(creator.task, list(page)),
    )


def cover(request: HttpRequest, post_id: int) -> HttpResponseBase:
    try:
        return FileResponse(get_object_or_404(Post, pk=post_id).cover.open("rb"), content_type="image/jpeg")
    except (ValueError, OSError):  # It has none, or another host has the file.
        raise Http404 from None


@transaction.atomic
def label_post(request: HttpRequest, post_id: int) -> HttpResponse:
    post = get_object_or_404(Post, pk=post_id)
    labels.set_alias(post, request.POST.get("alias", ""))
    labels.set_tags(post, request.POST.getlist("tags"))
    return panel.done(request, _("Saved."))


def label_creator(request: HttpRequest, creator_id: int) -> HttpResponse:
    labels.set_alias(get_object_or_404(Creator, pk=creator_id), request.POST.get("alias", ""))
    return panel.done(request, _("Saved."))


def _failed_job_run(task: Task) -> Run | None:
    """Find the phone's run that failed in the task's last collection. Its page has the screen, and the repair."""
    last = (
        task.runs.filter(job__isnull=False, finished_at__isnull=False, started_at__isnull=False).order_by("pk").last()
    )
    failed = Run.objects.filter(status=Run.Status.FAILED).order_by("-pk")
    return failed.filter(job=last.job, finished_at__gte=last.started_at).first() if last else None


def _profile(creator: Creator) -> dict[str, str]:
    return {metric: raw for metric in ("fans", "liked") if (raw := creator.last_known(metric))}


def _matching(posts: PostQuerySet, task: Task, words: str, tag_id: int | None) -> QuerySet[Post]:
    found = posts.newest_first()
    if tag_id:
        found = found.filter(key__in=Tagging.objects.filter(platform=task.platform, tag_id=tag_id).values("post_key"))
    if words:
        named = Alias.objects.filter(platform=task.platform, text__icontains=words).values("key")
        by_text = Q(title__icontains=words) | Q(creator_name__icontains=words) | Q(key=words)
        found = found.filter(by_text | Q(key__in=named) | Q(creator_key__in=named))
    return found


def _cards(task: Task, posts: list[Post]) -> list[Card]:
    keys = [post.key for post in posts]
    aliases, tags = labels.aliases(task.platform, Mode.POST, keys), labels.tags(task.platform, keys)
    new = set(task.posts.filter(key__in=keys).new(task).values_list("key", flat=True))
    cards = []
    for post in posts:
        trail = post.recent_likes
        line = charts.line([(moment, growth.value(raw)) for moment, raw in trail]) if len(trail) > 1 else None
        card = Card(post, aliases.get(post.key, ""), tags[post.key], post.key in new, line)
        known = [(moment, raw) for moment, raw in trail if growth.is_known(raw)]
        card.is_stale = post.liked is not None and bool(trail) and not growth.is_known(trail[-1][1])
        if len(known) > 1 and not card.is_stale:
            (began, before), (ended, after) = known[-2:]
            card.growth, card.span = growth.between(before, after), growth.span(timedelta(milliseconds=ended - began))
        cards.append(card)
    return cards


def _readings(snapshots: QuerySet[Any], metrics: Mapping[str, object]) -> list[dict[str, Any]]:
    """Return the latest snapshots, oldest first."""
    names = ["observed_at", *metrics, *(f"raw_{metric}" for metric in metrics)]
    return list(snapshots.order_by("-observed_at").values(*names)[:MOST_POINTS])[::-1]


def _trends(readings: Sequence[dict[str, Any]], metrics: Mapping[str, object]) -> list[charts.Trend]:
    return [
        charts.Trend(
            label, line, _last_known(readings, metric), readings[0]["observed_at"], readings[-1]["observed_at"]
        )
        for metric, label in metrics.items()
        if (line := charts.line([(reading["observed_at"].timestamp(), reading[metric]) for reading in readings]))
    ]


def _listed(readings: Sequence[dict[str, Any]], metrics: Mapping[str, object]) -> list[tuple[datetime, list[str]]]:
    latest = readings[::-1][:READINGS_LISTED]
    return [(reading["observed_at"], [_shown(reading, metric) for metric in metrics]) for reading in latest]


def _last_known(readings: Sequence[dict[str, Any]], metric: str) -> str:
    return next(_shown(reading, metric) for reading in reversed(readings) if reading[metric] is not None)


def _shown(reading: Mapping[str, Any], metric: str) -> str:
    return growth.shown(reading[f"raw_{metric}"])


def _threads(firsts: list[Comment], comments: QuerySet[Comment]) -> list[tuple[Comment, list[Comment]]]:
    """Group replies, at any depth, under the comment that began their thread."""
    thread_of = {comment.key: comment.key for comment in firsts}
    replies: dict[str, list[Comment]] = defaultdict(list)
    level = firsts
    while level and len(thread_of) < MOST_REPLIES:
        below = comments.filter(parent_key__in=[comment.key for comment in level])
        level = list(below.order_by("published_at", "pk")[:MOST_REPLIES])
        for reply in level:
            thread_of[reply.key] = thread_of[reply.parent_key]
            replies[thread_of[reply.key]].append(reply)
    return [(comment, replies[comment.key]) for comment in firsts]
