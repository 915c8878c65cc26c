"""Export a task's posts, comments and snapshots."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import F, QuerySet
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _
from import_export.fields import Field

from core.tabular.exporting import ExportField, ExportResource
from monitor import serializers
from monitor.headings import HEADINGS
from monitor.models import Snapshot, Task
from monitor.models.content import CREATOR_METRICS, METRICS


class ContentResource(ExportResource):
    """One table of a task's content."""

    title: str | Promise
    # Those that follow the declared fields.
    columns: list[str]

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task = task
        self.fields |= {name: ExportField(name, HEADINGS[name]) for name in self.columns}

    def get_queryset(self) -> QuerySet[Any, Any]:
        raise NotImplementedError


class PostResource(ContentResource):
    title = _("Posts")
    columns = ["post_id", "title", "alias", "tags", "creator_name", "creator_alias", "published_at", "first_seen_at"]
    columns += ["observed_at", *serializers.with_raw(METRICS), "url"]

    def get_queryset(self) -> QuerySet[Any, Any]:
        return self.task.posts.all()

    def iter_queryset(self, queryset: Iterable[Any]) -> Iterator[Any]:
        posts = serializers.posts(self.task, super().iter_queryset(queryset))
        return (post | {"tags": ", ".join(post["tags"])} for post in posts)


class SnapshotResource(ContentResource):
    title = _("Every reading of every post")
    columns = ["observed_at", *serializers.with_raw(METRICS)]

    post_id = ExportField("post_key", HEADINGS["post_id"])
    post_title = ExportField("post_title", HEADINGS["title"])

    def get_queryset(self) -> QuerySet[Any, Any]:
        rows = Snapshot.objects.filter(post__task=self.task)
        joined = rows.annotate(post_key=F("post__key"), post_title=F("post__title"))
        return joined.values_list("pk", "post_key", "post_title", *self.columns, named=True)


class CommentResource(ContentResource):
    title = _("Comments")
    columns = ["creator_name", "content", "published_at", "liked", "replies"]

    post_id = ExportField("post_key", HEADINGS["post_id"])
    comment_id = ExportField("key", HEADINGS["comment_id"])
    parent_id = ExportField("parent_key", HEADINGS["parent_id"])

    def get_queryset(self) -> QuerySet[Any, Any]:
        return self.task.comments.all()


class CreatorSnapshotResource(ContentResource):
    title = _("Every reading of every creator")
    columns = ["profile_key", "observed_at", *serializers.with_raw(CREATOR_METRICS)]

    creator_name = Field(column_name=HEADINGS["creator_name"])

    def get_queryset(self) -> QuerySet[Any, Any]:
        return self.task.creator_snapshots.values_list("pk", *self.columns, named=True)

    def before_export(self, queryset: Iterable[Any], **kwargs: Any) -> None:
        self._names = dict(self.task.creators.values_list("profile_key", "name"))

    def dehydrate_creator_name(self, snapshot: Any) -> str:
        return self._names.get(snapshot.profile_key, "")


class GrowthResource(ContentResource):
    """The rows of `serializers.rises`."""

    columns = ["post_id", "title", "creator_name", "growth", "before", "after", "before_at", "after_at", "hours"]
    columns += ["is_exact", "url"]


RESOURCES: dict[str, type[ContentResource]] = {
    "posts": PostResource,
    "snapshots": SnapshotResource,
    "comments": CommentResource,
    "creators": CreatorSnapshotResource,
}
