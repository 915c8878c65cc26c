"""Store posts, comments, creators and snapshots. An unknown count is NULL, and its raw text is kept beside it."""

from datetime import datetime, timedelta
from typing import Any, Self

from django.db import models
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from core import clock
from monitor.models.event import Type
from monitor.models.task import KEY_LENGTH, Task, TaskRun

RAW_LENGTH = 64
NAME_LENGTH = 200
# Readings that one run brings, and that are closer together than this, are of one round.
ROUND_LENGTH = timedelta(minutes=30)
NEW_FOR = timedelta(days=7)
METRICS = {
    "liked": _("Likes"),
    "commented": _("Comments"),
    "saved": _("Saves"),
    "shared": _("Shares"),
    "viewed": _("Views"),
}
CREATOR_METRICS = {"fans": _("Fans"), "liked": _("Likes"), "works": _("Works"), "following": _("Following")}


def parse_trail(trail: str) -> list[tuple[int, str]]:
    return [(int(moment), raw) for moment, _gap, raw in (line.partition(" ") for line in trail.splitlines())]


def _count() -> Any:
    return models.BigIntegerField(null=True, blank=True)


def _raw() -> Any:
    return models.CharField(max_length=RAW_LENGTH, blank=True)


def _run() -> Any:
    # With no index and no constraint: nothing looks rows up by it, and runs only go with their task.
    return models.ForeignKey(TaskRun, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False)


class Counts(models.Model):
    observed_at = models.DateTimeField()
    liked, raw_liked = _count(), _raw()
    commented, raw_commented = _count(), _raw()
    saved, raw_saved = _count(), _raw()
    shared, raw_shared = _count(), _raw()
    viewed, raw_viewed = _count(), _raw()

    class Meta:
        abstract = True


class PostQuerySet(models.QuerySet["Post"]):
    def newest_first(self) -> Self:
        return self.order_by("-published_at", "-pk")

    def new(self, task: Task, since: datetime | None = None) -> Self:
        """Filter to the posts that a task has found lately. Those of its baseline were never new."""
        found = task.events.filter(type=Type.NEW_NOTE, created_at__gte=since or clock.now() - NEW_FOR)
        return self.filter(key__in=found.values("post_key"))


class Post(Counts):
    """A post as it was last observed, with the last known value of each count."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="posts", db_index=False)
    key = models.CharField(max_length=KEY_LENGTH)
    title = models.TextField(blank=True)
    url = models.TextField(blank=True)
    kind = models.CharField(max_length=16, blank=True)
    creator_key = models.CharField(max_length=KEY_LENGTH, blank=True)
    creator_name = models.CharField(max_length=NAME_LENGTH, blank=True)
    published_at = models.DateTimeField(null=True, blank=True)
    first_seen_at = models.DateTimeField()
    # The likes of the last few rounds, a line of Unix milliseconds and raw text for each, so cards read no snapshots.
    trail = models.TextField(blank=True)
    cover_url = models.TextField(blank=True)
    cover = models.FileField(blank=True)
    cover_tries_left = models.PositiveSmallIntegerField(default=0, db_index=True)

    objects = PostQuerySet.as_manager()

    class Meta:
        verbose_name = _("post")
        verbose_name_plural = _("posts")
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["task", "key"], name="monitor_post_once")]
        indexes = [models.Index(fields=["task", "creator_key", "published_at"])]

    def __str__(self) -> str:
        return self.title or self.key

    def get_absolute_url(self) -> str:
        return reverse("admin:monitor_task_post", args=[self.pk])

    @property
    def recent_likes(self) -> list[tuple[int, str]]:
        return parse_trail(self.trail)


class Snapshot(Counts):
    post = models.ForeignKey(Post, models.CASCADE, related_name="snapshots", db_index=False)
    run = _run()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["post", "observed_at"], name="monitor_snapshot_once")]

    def __str__(self) -> str:
        return f"{self.post_id} {self.observed_at}"


class Comment(models.Model):
    """A comment. It names its post and its parent by their ids, because either may arrive later, or never."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="comments", db_index=False)
    post_key = models.CharField(max_length=KEY_LENGTH)
    key = models.CharField(max_length=KEY_LENGTH)
    parent_key = models.CharField(max_length=KEY_LENGTH, blank=True)
    content = models.TextField(blank=True)
    creator_key = models.CharField(max_length=KEY_LENGTH, blank=True)
    creator_name = models.CharField(max_length=NAME_LENGTH, blank=True)
    published_at = models.DateTimeField(null=True, blank=True)
    first_seen_at = models.DateTimeField()
    observed_at = models.DateTimeField()
    liked, raw_liked = _count(), _raw()
    replies = _count()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["task", "key", "post_key"], name="monitor_comment_once")]
        indexes = [models.Index(fields=["task", "post_key", "first_seen_at"])]

    def __str__(self) -> str:
        return self.content


class Creator(models.Model):
    task = models.ForeignKey(Task, models.CASCADE, related_name="creators")
    # Empty for the posts whose creator is not known.
    key = models.CharField(max_length=KEY_LENGTH, blank=True)
    # What their snapshots are kept under. Douyin gives a person one id in posts and another in their profile.
    profile_key = models.CharField(max_length=KEY_LENGTH, blank=True)
    name = models.CharField(max_length=NAME_LENGTH, blank=True)
    url = models.TextField(blank=True)
    observed_at = models.DateTimeField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["task", "key"], name="monitor_creator_once")]
        indexes = [models.Index(fields=["task", "profile_key"])]

    def __str__(self) -> str:
        return self.name or self.key or str(_("Unknown creator"))

    def get_absolute_url(self) -> str:
        return reverse("admin:monitor_task_creator", args=[self.pk])

    @property
    def posts(self) -> PostQuerySet:
        return Post.objects.filter(task_id=self.task_id, creator_key=self.key).newest_first()

    @property
    def snapshots(self) -> models.QuerySet["CreatorSnapshot"]:
        return CreatorSnapshot.objects.filter(task_id=self.task_id, profile_key=self.profile_key)

    def last_known(self, metric: str) -> str:
        known = self.snapshots.filter(**{f"{metric}__isnull": False}).order_by("-observed_at")
        return known.values_list(f"raw_{metric}", flat=True).first() or ""


class CreatorSnapshot(models.Model):
    task = models.ForeignKey(Task, models.CASCADE, related_name="creator_snapshots", db_index=False)
    profile_key = models.CharField(max_length=KEY_LENGTH)
    run = _run()
    observed_at = models.DateTimeField()
    fans, raw_fans = _count(), _raw()
    liked, raw_liked = _count(), _raw()
    works, raw_works = _count(), _raw()
    following, raw_following = _count(), _raw()

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["task", "profile_key", "observed_at"], name="monitor_creator_snapshot_once")
        ]

    def __str__(self) -> str:
        return f"{self.profile_key} {self.observed_at}"
