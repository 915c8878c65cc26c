"""Merge a batch of records into a task's content, and collect the changes.

Everything is keyed by the time at which it was observed, so the same records give the same rows in any order and any
number of times.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any

from core.db import bulk
from core.phrases import enumerated, phrase
from monitor.analytics import growth
from monitor.change_log import Change
from monitor.ingest import platforms, reparsing, rounds
from monitor.ingest.blindness import NAMES, Tally
from monitor.ingest.records import COMMENT_METRICS, Author, CommentRecord, PostRecord, ProfileRecord, Record
from monitor.models import Alias, Comment, Creator, CreatorSnapshot, Post, Snapshot, Task, TaskRun
from monitor.models.content import CREATOR_METRICS, METRICS
from monitor.models.event import Type
from monitor.models.task import Mode
from monitor.preferences import CHANGE_AMOUNT, CHANGE_PERCENT

COVER_TRIES = 3
QUOTED_LENGTH = 60

_RAW = [f"raw_{name}" for name in METRICS]
_RAW_OF_CREATOR = [f"raw_{name}" for name in CREATOR_METRICS]
_DETAILS = ["title", "url", "kind", "creator_key", "creator_name", "cover_url"]
_HISTORY = ["published_at", "first_seen_at", "observed_at", "trail", "cover", "cover_tries_left"]
_COMMENT = ["parent_key", "content", "creator_key", "creator_name", "published_at", "raw_liked", "replies"]
_by_time = attrgetter("observed_at")


class Batch:
    """One merge, made with the task's row locked. It counts into `run`, which the caller saves."""

    def __init__(self, task: Task, run: TaskRun) -> None:
        self.task, self.run = task, run
        self.changes: list[Change] = []
        self._least_amount, self._least_percent = CHANGE_AMOUNT.get(), CHANGE_PERCENT.get()
        # Of this batch's newest readings. Old ones say nothing of how the source is doing now.
        self.tally = Tally()
        self._trails = rounds.Trails(task, run, self._large_change)

    def store(self, records: Sequence[Record]) -> None:
        records = sorted(records, key=_by_time)
        posts = [record for record in records if isinstance(record, PostRecord)]
        profiles = [record for record in records if isinstance(record, ProfileRecord)]
        comments = [record for record in records if isinstance(record, CommentRecord)]
        self.run.is_baseline = self.run.is_baseline or rounds.completes_baseline(self.task, self.run, posts, comments)
        self.run.posts += len(posts)
        self.run.creators += len(profiles)
        self.run.comments += len(comments)
        self._store_posts(posts)
        self._store_profiles(profiles)
        self._store_comments(comments)

    def _store_posts(self, records: list[PostRecord]) -> None:
        by_key: dict[str, list[PostRecord]] = defaultdict(list)
        for record in records:
            by_key[record.key].append(record)
        found = self.task.posts.filter(key__in=by_key).values_list("key", "pk", *_DETAILS, *_HISTORY, *_RAW)
        stored = {row[0]: row for row in found}
        rows, observed, late = [], [], []
        for key, readings in by_key.items():
            before = stored.get(key)
            post = _PostState(before, readings[0])
            news = [reading for reading in _one_for_each_time(readings) if post.take(reading, self._trails)]
            observed += news
            if post.had_late_reading:
                late.append(key)
            if self._is_live(readings[-1]) or (news and news[-1].observed_at == post.observed_at):
                self.tally.add("post", METRICS, post.raw, readings[-1].raw)
            if news:
                rows.append((self.task.pk, key, *post.row()))
                self._note_post(key, post, before and before[-len(_RAW) :])
        bulk.insert(Post, ["task", "key", *_DETAILS, *_HISTORY, *_RAW, *METRICS], rows, unique=["task", "key"])

        ids = {key: row[1] for key, row in stored.items()}
        ids.update(self.task.posts.filter(key__in=by_key.keys() - stored.keys()).values_list("key", "pk"))
        snapshots = [(ids[record.key], *self._snapshot(record)) for record in observed]
        names = ["post", "run", "observed_at", *_RAW, *METRICS]
        added = bulk.insert(Snapshot, names, snapshots, skip_existing=True)
        self.run.new_snapshots += added
        if added and late:  # A late count is the last known one if the readings after it were blank.
            reparsing.refresh_counts(self.task.posts.filter(key__in=late))
        self._store_authors(sorted(observed, key=_by_time))

    def _is_live(self, record: Record) -> bool:
        """Tell whether a reading was taken during this run. Another phone's may still be a moment newer."""
        return not record.timed or record.observed_at > (self.run.started_at or self.run.queued_at)

    def _note_post(self, key: str, post: "_PostState", raw_before: Sequence[str] | None) -> None:
        self.run.new_posts += raw_before is None
        if self.run.is_baseline:
            return
        title, name = post.details[0] or key, post.details[4]
        if raw_before is None:
            text = phrase("New post: %(title)s", title=_quoted(title))
            text = phrase("New post by %(creator)s: %(title)s", creator=name, title=_quoted(title)) if name else text
            self.changes.append(Change(Type.NEW_NOTE, key, text))
            return
        moved, parts = {}, []
        for metric, old, new in zip(METRICS, raw_before, post.raw, strict=True):
            if old != new and (certain := self._large_change(old, new)):
                moved[metric] = {"from": growth.value(old), "to": growth.value(new), "at_least": certain}
                parts.append(phrase("%(metric)s %(old)s → %(new)s", metric=NAMES[f"post.{metric}"], old=old, new=new))
        if moved:
            listed = enumerated(parts, most=len(METRICS))
            text = phrase("“%(title)s”: %(changes)s", title=_quoted(title), changes=listed)
            self.changes.append(Change(Type.METRIC_DELTA, key, text, moved))

    def _large_change(self, old: str, new: str) -> int:
        """Return the change that the readings prove, or 0 if that is below the thresholds."""
        before, after = growth.value(old) or 0, growth.value(new) or 0
        least = max(self._least_amount, before * self._least_percent / 100)
        change = growth.between(old, new) if abs(after - before) >= least else None
        return change.certain if change and abs(change.certain) >= least else 0

    def _snapshot(self, record: Record) -> tuple[Any, ...]:
        self._note_time(record.observed_at)
        return self.run.pk, record.observed_at, *[raw or "" for raw in record.raw], *map(growth.value, record.raw)

    def _note_time(self, moment: datetime) -> None:
        if self.run.observed_to is None or moment > self.run.observed_to:
            self.run.observed_to = moment

    def _store_profiles(self, records: list[ProfileRecord]) -> None:
        for record in {record.author.profile_key: record for record in records}.values():
            self._tally_profile(record)
        records = [record for record in records if record.timed or self._is_news(record)]
        rows = [(self.task.pk, record.author.profile_key, *self._snapshot(record)) for record in records]
        names = ["task", "profile_key", "run", "observed_at", *_RAW_OF_CREATOR, *CREATOR_METRICS]
        self.run.new_snapshots += bulk.insert(CreatorSnapshot, names, rows, skip_existing=True)
        owners = self.task.creators.filter(profile_key__in={record.author.profile_key for record in records})
        key_of = dict(owners.values_list("profile_key", "key"))
        for record in records:
            record.author.key = key_of.get(record.author.profile_key, record.author.key)
        self._store_authors(records)

    def _tally_profile(self, record: ProfileRecord) -> None:
        creator = Creator(task=self.task, profile_key=record.author.profile_key)
        if self._is_live(record) or not creator.snapshots.filter(observed_at__gte=record.observed_at).exists():
            pairs = zip(CREATOR_METRICS, record.raw, strict=True)
            before = ["" if raw is None or growth.is_known(raw) else creator.last_known(name) for name, raw in pairs]
            self.tally.add("profile", CREATOR_METRICS, before, record.raw)

    def _is_news(self, record: ProfileRecord) -> bool:
        earlier = self.task.creator_snapshots.filter(profile_key=record.author.profile_key).order_by("-observed_at")
        return earlier.values_list(*_RAW_OF_CREATOR).first() != tuple(raw or "" for raw in record.raw)

    def _store_authors(self, records: Sequence[Record]) -> None:
        names = ["profile_key", "name", "url", "observed_at"]
        found = self.task.creators.filter(key__in={record.author.key for record in records}).values_list("key", *names)
        stored = {row[0]: row[1:] for row in found}
        merged = dict(stored)
        for record in records:
            author = record.author
            profile_key, name, url, observed_at = merged.get(author.key, (author.key, "", "", record.observed_at))
            if author.key:
                name = (author.name or name) if record.observed_at >= observed_at else (name or author.name)
                profile_key, url = author.profile_key or profile_key, url or self._page_url(author)
            merged[author.key] = (profile_key, name, url, max(observed_at, record.observed_at))
        rows = [(self.task.pk, key, *row) for key, row in merged.items() if row != stored.get(key)]
        bulk.insert(Creator, ["task", "key", *names], rows, unique=["task", "key"])
        self._merge_duplicates({row[0]: key for key, row in merged.items() if row[0] != key})

    def _page_url(self, author: Author) -> str:
        return platforms.page_url(self.task.platform, Mode.CREATOR, author.profile_id) if author.profile_id else ""

    def _merge_duplicates(self, key_of_profile: dict[str, str]) -> None:
        """Merge away each creator that was made for a profile which came before any of its posts."""
        aliases = Alias.objects.filter(platform=self.task.platform, kind=Mode.CREATOR)
        for duplicate in self.task.creators.filter(key__in=key_of_profile):
            if alias := aliases.filter(key=duplicate.key).first():
                same = {"platform": alias.platform, "kind": alias.kind, "key": key_of_profile[duplicate.key]}
                Alias.objects.get_or_create(**same, defaults={"text": alias.text})
            if not duplicate.posts.exists():
                duplicate.delete()

    def _store_comments(self, records: list[CommentRecord]) -> None:
        post_keys = {record.post_key for record in records}
        # Asking for both ids would have the database try every post with every comment.
        found = Comment.objects.filter(task=self.task, key__in={record.key for record in records})
        names = [*_COMMENT, "first_seen_at", "observed_at"]
        stored = {row[:2]: row[2:] for row in found.values_list("post_key", "key", *names)}
        titles = (
            {} if self.run.is_baseline else dict(self.task.posts.filter(key__in=post_keys).values_list("key", "title"))
        )
        merged = dict(stored)
        for record in records:
            key, moment, author = (record.post_key, record.key), record.observed_at, record.author
            given = [record.parent_key, record.content, author.key, author.name, record.published_at]
            given += [record.raw[0] or "", growth.value(record.raw[1])]  # type: ignore[list-item]
            if key not in merged:
                merged[key] = (*given, moment, moment)
                self._note_comment(record, titles.get(record.post_key) or record.post_key)
                self.tally.add("comment", COMMENT_METRICS, ["", ""], record.raw)
                continue
            *old, first_seen_at, observed_at = merged[key]
            is_newer = moment > observed_at
            if is_newer or self._is_live(record):
                self.tally.add("comment", COMMENT_METRICS, [old[5], str(old[6])], record.raw)
            latest = _merged_comment(old, given) if is_newer else _merged_comment(given, old)
            latest[4] = old[4] or given[4]
            if record.timed or latest != old:
                merged[key] = (*latest, min(first_seen_at, moment), max(observed_at, moment))
        rows = [
            (self.task.pk, *key, *row, growth.value(row[5])) for key, row in merged.items() if row != stored.get(key)
        ]
        bulk.insert(Comment, ["task", "post_key", "key", *names, "liked"], rows, unique=["task", "key", "post_key"])

    def _note_comment(self, record: CommentRecord, title: str) -> None:
        self.run.new_comments += 1
        self._note_time(record.observed_at)
        if self.run.is_baseline:
            return
        words = {"title": _quoted(title), "content": _quoted(record.content) or "—"}
        # A collector sees only the first comments, in the platform's order: an old one can turn up at any time.
        if record.published_at and self.task.observed_to and record.published_at > self.task.observed_to:
            kind, text = Type.NEW_COMMENT_POSTED, phrase("New comment on “%(title)s”: %(content)s", **words)
        else:
            kind, text = Type.NEW_COMMENT_SEEN, phrase("Comment first seen on “%(title)s”: %(content)s", **words)
        self.changes.append(Change(kind, record.post_key, text, {"comment_id": record.key}))


class _PostState:
    """A post's columns while readings are merged into them."""

    __slots__ = (*_HISTORY, "details", "raw", "is_blank", "had_late_reading")

    def __init__(self, row: Sequence[Any] | None, first: PostRecord) -> None:
        self.is_blank, self.had_late_reading = row is None, False
        moment = first.observed_at
        row = row[2:] if row else (*[""] * len(_DETAILS), None, moment, moment, "", "", 0, *[""] * len(_RAW))
        self.details, self.raw = list(row[: len(_DETAILS)]), list(row[-len(_RAW) :])
        history = row[len(_DETAILS) : -len(_RAW)]
        self.published_at, self.first_seen_at, self.observed_at, trail, self.cover, self.cover_tries_left = history
        self.trail: str = trail

    def take(self, record: PostRecord, trails: rounds.Trails) -> bool:
        """Merge a reading in. Return False if it adds nothing."""
        moment = record.observed_at
        raw = [growth.latest_known(old, new) for old, new in zip(self.raw, record.raw, strict=True)]
        if not self.is_blank and (moment == self.observed_at or (not record.timed and raw == self.raw)):
            return False
        given = (record.title, record.url, record.kind, record.author.key, record.author.name, record.cover_url)
        cover_url = self.details[-1]
        self.trail = trails.add(self.trail, record, is_late=moment < self.observed_at)
        if moment >= self.observed_at:
            self.details = [new or old for old, new in zip(self.details, given, strict=True)]
            self.raw, self.observed_at = raw, moment
        else:
            self.details = [old or new for old, new in zip(self.details, given, strict=True)]
            self.had_late_reading = True
        if self.details[-1] != cover_url and not self.cover:
            self.cover_tries_left = COVER_TRIES
        self.published_at = self.published_at or record.published_at
        self.first_seen_at, self.is_blank = min(self.first_seen_at, moment), False
        return True

    def row(self) -> tuple[Any, ...]:
        history = (self.published_at, self.first_seen_at, self.observed_at, self.trail, self.cover)
        return *self.details, *history, self.cover_tries_left, *self.raw, *map(growth.value, self.raw)


def _one_for_each_time(readings: list[PostRecord]) -> list[PostRecord]:
    """Merge the readings that have one time. Files are appended to, so the last is the newest."""
    merged: dict[datetime, PostRecord] = {}
    for reading in readings:
        if earlier := merged.get(reading.observed_at):
            pairs = zip(earlier.raw, reading.raw, strict=True)
            reading.raw = tuple(new if old is None else growth.latest_known(old, new) for old, new in pairs)
        merged[reading.observed_at] = reading
    return list(merged.values())


def _merged_comment(older: Sequence[Any], newer: Sequence[Any]) -> list[Any]:
    """Merge two readings of a comment's columns, so that nothing blank replaces a value."""
    merged = [old if new in ("", None) else new for old, new in zip(older, newer, strict=True)]
    merged[5] = growth.latest_known(older[5], newer[5])
    return merged


def _quoted(text: str) -> str:
    text = " ".join(text[: 2 * QUOTED_LENGTH].split())
    return text if len(text) <= QUOTED_LENGTH else text[: QUOTED_LENGTH - 1] + "…"
