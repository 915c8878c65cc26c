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

from core import charts, clock
from core.access import audit
from core.admin import panel
from core.phrases import phrase
from monitor import change_log, labels
from monitor.admin.params import choice, number
from monitor.analytics import growth, ranking, reports
from monitor.models import Alias, Comment, Creator, Post, Tag, Tagging, Task
from monitor.models.content import CREATOR_METRICS, METRICS
from monitor.models.task import Mode, Period
from monitor.resources import RESOURCES
from notify.models import Channel

CARDS_PER_PAGE = 60
CREATORS_PER_PAGE = 15
COMMENTS_PER_PAGE = 50
MOST_REPLIES = 1000
MOST_POINTS = 1000
READINGS_LISTED = 20


@dataclass(frozen=True)
class Card:
    post: Post
    alias: str
    tags: list[Tag]
    line: charts.Line | None
    growth: growth.Growth | None


def task_page(request: HttpRequest, task: Task, tab: str, **context: object) -> HttpResponse:
    unread = change_log.unread_count(task.events.all())
    return panel.page(request, f"monitor/{tab}.html", task.name, task=task, tab=tab, unread=unread, **context)


def posts(request: HttpRequest, task_id: int) -> HttpResponse:
    task = get_object_or_404(Task, pk=task_id)
    words, tag_id = request.GET.get("q", "").replace("\0", "").strip()[:200], number(request, "tag")
    shared = {"tags": Tag.objects.all(), "words": words, "tag_id": tag_id}
    if words or tag_id:
        page = panel.CappedPaginator(_matching(task, words, tag_id), CARDS_PER_PAGE).get_page(request.GET.get("page"))
        return task_page(request, task, "posts", page=page, found=_cards(task, list(page)), **shared)

    creators = list(task.creators.filter(pk__gte=number(request, "from") or 0).order_by("pk")[: CREATORS_PER_PAGE + 1])
    groups: list[tuple[Creator, list[Post]]] = []
    while creators and len(groups) < CREATORS_PER_PAGE and sum(len(shown) for _c, shown in groups) < CARDS_PER_PAGE:
        owner = creators.pop(0)
        groups.append((owner, list(owner.posts[: task.window_size])))
    cards = iter(_cards(task, [post for _owner, shown in groups for post in shown]))
    aliases = labels.aliases(task.platform, Mode.CREATOR, [owner.key for owner, _shown in groups])
    sections = [
        (owner, aliases.get(owner.key), owner.snapshots.order_by("-observed_at").first(), [next(cards) for _p in shown])
        for owner, shown in groups
    ]
    return task_page(request, task, "posts", sections=sections, following=creators[:1], **shared)


def find(request: HttpRequest, task_id: int) -> HttpResponse:
    """Redirect to the post with the platform's id, or to the task: a comment can come without its post."""
    task = get_object_or_404(Task, pk=task_id)
    return redirect(task.posts.filter(key=request.GET.get("post", "")).first() or task)


def fastest(request: HttpRequest, task_id: int) -> HttpResponse:
    task = get_object_or_404(Task, pk=task_id)
    spans = {"7": _("The last 7 days"), "1": _("The last 24 hours"), "30": _("The last 30 days")}
    days, metric = choice(request, "days", spans), choice(request, "metric", METRICS)
    rises = ranking.fastest_posts(task, clock.now() - timedelta(days=int(days)), metric)
    rows = list(zip(rises, _cards(task, [rise.subject for rise in rises]), strict=True))
    return task_page(request, task, "fastest", rows=rows, spans=spans, days=days, metrics=METRICS, metric=metric)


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
    return resource.download(resource.get_queryset(), f"{task} {table}", as_csv=request.GET.get("as") != "xlsx")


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


def _matching(task: Task, words: str, tag_id: int | None) -> QuerySet[Post]:
    found = task.posts.newest_first()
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
    cards = []
    for post in posts:
        trail = post.recent_likes
        line = charts.line([(moment, growth.value(raw)) for moment, raw in trail]) if len(trail) > 1 else None
        change = growth.between(trail[-2][1], trail[-1][1]) if len(trail) > 1 else None
        cards.append(Card(post, aliases.get(post.key, ""), tags[post.key], line, change))
    return cards


def _readings(snapshots: QuerySet[Any], metrics: Mapping[str, object]) -> list[dict[str, Any]]:
    """Return the latest snapshots, oldest first."""
    names = ["observed_at", *metrics, *(f"raw_{metric}" for metric in metrics)]
    return list(snapshots.order_by("-observed_at").values(*names)[:MOST_POINTS])[::-1]


def _trends(readings: Sequence[dict[str, Any]], metrics: Mapping[str, object]) -> list[charts.Trend]:
    return [
        charts.Trend(label, line, _shown(readings[-1], metric), readings[0]["observed_at"], readings[-1]["observed_at"])
        for metric, label in metrics.items()
        if (line := charts.line([(reading["observed_at"].timestamp(), reading[metric]) for reading in readings]))
    ]


def _listed(readings: Sequence[dict[str, Any]], metrics: Mapping[str, object]) -> list[tuple[datetime, list[str]]]:
    latest = readings[::-1][:READINGS_LISTED]
    return [(reading["observed_at"], [_shown(reading, metric) for metric in metrics]) for reading in latest]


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
