"""Poll feeds when they are due, and back off from those that fail or are rate-limited."""

import hashlib
import logging
import re
import time
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from fnmatch import fnmatch
from pathlib import PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from django.db import transaction
from django.db.models import F, QuerySet

from core import clock
from core.access import audit
from core.http import fetch_errors
from core.phrases import Phrase, UserError, phrase
from core.worker.lookout import Watch
from core.worker.services import WorkerContext
from library import notifications
from library.feeds import access, downloading, formats, versions
from library.feeds.formats import Offer
from library.models import Feed, Release
from library.packages import assets
from library.rollouts import planning

if TYPE_CHECKING:
    from core.http.fetching import Download

POLL_SECONDS = 2
PAGE_SECONDS = 60
LARGEST_PAGE = 16 * 2**20
MOST_PAGES = 5
MOST_OFFERS = 2000
MOST_DOWNLOADS = 20
LEAST_GAP = timedelta(seconds=10)
BREAKER_FAILURES = 5
LONGEST_REST = timedelta(days=1)
APP_FILES = {".apk", ".xapk", ".apks"}
MEDIA_FILES = {".jpg", ".jpeg", ".png", ".gif", ".webp", ".heic", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".3gp"}
# What a download link may end in while it says nothing of the file.
SCRIPTS = {"", ".php", ".aspx", ".jsp", ".do"}

logger = logging.getLogger(__name__)


class Stopping(Exception):
    pass


def serve(worker_context: WorkerContext) -> None:
    def checkpoint() -> None:
        if worker_context.ending.is_set():
            raise Stopping

    watch = Watch(lambda until: [_due_by(until), notifications.FEED_DOWN.open_items()], POLL_SECONDS)
    while not worker_context.lookout.wait(watch):
        check_due(checkpoint)
        notifications.FEED_DOWN.close_all_but(map(str, Feed.objects.exclude(failures=0).values_list("pk", flat=True)))


def check_due(checkpoint: Callable[[], None] = lambda: None) -> None:
    now = clock.now()
    due = _due_by(now)
    for feed in due.all():
        taken = {"due_at": now + timedelta(minutes=feed.every_minutes), "quiet_until": clock.now() + LEAST_GAP}
        if due.filter(pk=feed.pk).update(**taken):
            try:
                check(feed, checkpoint)
            except Stopping:
                Feed.objects.filter(pk=feed.pk).update(due_at=None)
                return


def _due_by(moment: datetime) -> QuerySet[Feed]:
    return Feed.objects.filter(enabled=True).exclude(due_at__gt=moment).exclude(quiet_until__gt=moment)


@transaction.atomic
def check_soon(feed: Feed) -> None:
    """Make a feed due now, and fetch its refused, deleted and lost files again.

    It does not cut short a wait that the server asked for.
    """
    Feed.objects.filter(pk=feed.pk).update(due_at=None, conditions={})
    feed.releases.filter(state=Release.State.REFUSED).delete()
    stored = feed.releases.filter(state=Release.State.STORED).select_related("asset")
    gone = [release.pk for release in stored if not (release.asset and assets.is_stored(release.asset))]
    # Of an app, the check then picks the newest release. An older one may have been pruned.
    feed.releases.filter(pk__in=gone).update(state=Release.State.WAITING if feed.media_set_id else Release.State.PASSED)
    audit.record(phrase("Asked for a check of a feed"), feed)


def check(feed: Feed, checkpoint: Callable[[], None] = lambda: None) -> None:
    row = Feed.objects.filter(pk=feed.pk)
    try:
        _observe(feed)
        # What failed last time goes last, so that one bad link does not keep the other files out.
        waiting = feed.releases.filter(state=Release.State.WAITING).order_by("tries", "pk")
        _download(list(waiting[:MOST_DOWNLOADS]), checkpoint)
    except UserError as problem:
        _note_failure(feed, problem)
        return
    last = feed.releases.exclude(state=Release.State.PASSED).order_by("pk").last()
    row.update(checked_at=clock.now(), failures=0, problem=last.problem if last else Phrase())
    if waiting.exists():
        row.update(due_at=None)
    notifications.FEED_DOWN.close(str(feed.pk))


def _download(releases: list[Release], checkpoint: Callable[[], None]) -> None:
    try:
        for release in releases:
            Release.objects.filter(pk=release.pk).update(tries=F("tries") + 1)
            downloading.download(release, checkpoint)
    finally:
        if releases:
            planning.refresh()


def _note_failure(feed: Feed, problem: UserError) -> None:
    now, row, why = clock.now(), Feed.objects.filter(pk=feed.pk), problem.phrase
    row.update(checked_at=now)
    if isinstance(problem, fetch_errors.BadStatus) and (rest := _rest_asked(problem.status, problem.headers)):
        why = phrase("The server limits requests, and asks for a rest of %(minutes)s min.", minutes=-(-rest // 60))
        row.update(problem=why, due_at=now + timedelta(seconds=rest), quiet_until=now + timedelta(seconds=rest))
        return
    failures = feed.failures + 1
    # A few quick tries; then the breaker opens, and lets one try through at growing intervals.
    wait = timedelta(
        minutes=2**failures if failures < BREAKER_FAILURES else 60 * 2 ** min(failures - BREAKER_FAILURES, 9)
    )
    row.update(problem=why, failures=failures, due_at=now + min(wait, LONGEST_REST))
    if failures >= BREAKER_FAILURES:
        notifications.FEED_DOWN.open(
            str(feed.pk), phrase("%(feed)s: %(why)s", feed=feed, why=why), feed.get_absolute_url()
        )


def _rest_asked(status: int, headers: Mapping[str, str]) -> int:
    """Return the seconds that a rate-limited reply asks us to wait, or 0."""
    after, reset = headers.get("Retry-After", "")[:12], headers.get("X-RateLimit-Reset", "")[:12]
    if after.isdecimal():
        rest = int(after)
    elif headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
        rest = int(reset) - int(time.time())
    elif status == 429:
        rest = 900
    else:
        return 0
    return min(max(rest, 60), int(LONGEST_REST.total_seconds()))


def _observe(feed: Feed) -> None:
    address, offers, conditions = access.home_of(feed), list[Offer](), dict[str, str]()
    known = set(feed.releases.values_list("key", flat=True))
    limit = assets.largest_bytes() if feed.kind == Feed.Kind.DIRECT else LARGEST_PAGE
    for number in range(MOST_PAGES):
        headers = {} if number else feed.conditions
        with access.get(feed, address, max_bytes=limit, seconds=PAGE_SECONDS, headers=headers) as answer:
            if answer.status == 304:
                return
            if not number:
                pairs = {"If-None-Match": "ETag", "If-Modified-Since": "Last-Modified"}
                conditions = {
                    ours: answer.headers[theirs] for ours, theirs in pairs.items() if theirs in answer.headers
                }
            found, address = _offers(feed, answer, conditions)
        offers += found
        if not address:
            break
        if found and not feed.media_set_id and not versions.is_newest_first(found):
            conditions = {}  # The newest is on a later page, which may change while the first does not.
        elif (found and not feed.media_set_id) or known & set(map(_key, found)):
            break
    _record(feed, offers[:MOST_OFFERS], conditions)


def _offers(feed: Feed, answer: "Download", conditions: dict[str, str]) -> tuple[list[Offer], str]:
    if feed.kind == Feed.Kind.DIRECT:
        name, sha256 = formats.name_in(feed.address), formats.sha256_in(urlsplit(feed.address).fragment)
        return [Offer("", " ".join(conditions.values()), name, name, feed.address, sha256)], ""
    if feed.kind == Feed.Kind.GITHUB:
        offers = formats.github(answer.read(), prereleases=feed.prereleases, private=bool(feed.token))
        onward = link[1] if (link := re.search(r'<([^>]+)>;\s*rel="next"', answer.headers.get("Link", ""))) else ""
    else:
        offers, onward = formats.rss(answer.read(), answer.url)
    endings = (MEDIA_FILES if feed.media_set_id else APP_FILES) | (SCRIPTS if feed.kind == Feed.Kind.RSS else set())
    fitting = (offer for offer in offers if PurePosixPath(offer.name).suffix.lower() in endings)
    fitting = (offer for offer in fitting if feed.media_set_id or not offer.is_media)
    return [offer for offer in fitting if fnmatch(offer.name.lower(), feed.pattern.lower() or "*")], onward


def _key(offer: Offer) -> str:
    return hashlib.sha256(f"{offer.key} {offer.sha256}".encode(errors="replace")).hexdigest()


@transaction.atomic
def _record(feed: Feed, offers: list[Offer], conditions: dict[str, str]) -> None:
    if not offers and not feed.releases.exists():
        raise UserError(phrase("The feed offers no file of the right type and name."))
    now, newest = clock.now(), set() if feed.media_set_id else versions.newest_entries(offers)
    if offers and not feed.media_set_id:
        feed.releases.filter(state=Release.State.WAITING).update(state=Release.State.PASSED)
    for offer in reversed(offers):
        is_wanted = feed.media_set_id or offer.entry in newest
        seen = {"address": access.without_token(feed, offer.address), "last_seen_at": now}
        title, name = (access.without_token(feed, text) for text in (offer.title, offer.name))
        first = {"title": title[:200], "name": name[-200:], "sha256": offer.sha256, "first_seen_at": now}
        release = feed.releases.update_or_create(
            key=_key(offer), defaults=seen, create_defaults={**seen, **first, "state": Release.State.PASSED}
        )[0]
        # Of a file whose server says nothing about its age, only a download shows whether it has changed.
        if is_wanted and (release.state == Release.State.PASSED or not offer.key):
            feed.releases.filter(pk=release.pk).update(state=Release.State.WAITING)
    Feed.objects.filter(pk=feed.pk).update(conditions=conditions)
