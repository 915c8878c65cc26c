"""Define the steps that read posts, comments and profiles. `sources.screens` does the reading."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from django.utils.translation import gettext_noop as _
from pydantic import Field, model_validator

from core.phrases import Phrase, phrase
from jobs.spec.errors import Invalid
from jobs.spec.types import Name, OneOrMore, SpecModel, Text, VariableName
from jobs.steps.base import Category, Step
from jobs.steps.flow import Container, LoopLeft
from jobs.steps.scrolling import Scrolling
from jobs.steps.targets import Reading, SomeElement

if TYPE_CHECKING:
    from jobs.runner.context import Context
    from monitor.sources.screens import ScreenReader

TaskName = Annotated[Name | None, Field(description=_("The monitor task. By default, the one that started the job."))]


class FieldSource(Reading):
    """Where a field comes from: an element, or a value such as `${target}`."""

    value: Text | None = Field(None, description=_("Use this text, and read no element."))

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.is_empty == (self.value is None):
            raise Invalid(phrase("Give either an element or “value”."))
        return self


class Fields(SpecModel):
    creator_id: FieldSource | None = Field(None, description=_("The author's id."))
    creator_name: FieldSource | None = Field(None, description=_("The author's name."))
    liked: FieldSource | None = Field(None, description=_("The number of likes."))

    def sources(self) -> dict[str, FieldSource]:
        return {name: source for name, source in self if source is not None}


class PostFields(Fields):
    post_id: FieldSource | None = Field(None, description=_("The platform's id of the post."))
    url: FieldSource | None = Field(None, description=_("The share link, or text that holds it."))
    title: FieldSource | None = Field(None, description=_("The title."))
    published_at: FieldSource | None = Field(None, description=_("The date or time of publication."))
    commented: FieldSource | None = Field(None, description=_("The number of comments."))
    saved: FieldSource | None = Field(None, description=_("The number of saves."))
    shared: FieldSource | None = Field(None, description=_("The number of shares."))
    viewed: FieldSource | None = Field(None, description=_("The number of views."))


class CommentFields(Fields):
    comment_id: FieldSource | None = Field(None, description=_("The platform's id of the comment."))
    content: FieldSource | None = Field(None, description=_("The text."))
    published_at: FieldSource | None = Field(None, description=_("The date or time of publication."))
    replies: FieldSource | None = Field(None, description=_("The number of replies."))


class ProfileFields(Fields):
    fans: FieldSource | None = Field(None, description=_("The number of fans."))
    works: FieldSource | None = Field(None, description=_("The number of works."))
    following: FieldSource | None = Field(None, description=_("How many they follow."))


_KEY = _("The fields that tell one from another. A position or a count never does.")
_READ = _("Where each field is on the screen.")
PostKey = OneOrMore[Literal["post_id", "url", "title", "published_at", "creator_id", "creator_name"]]
CommentKey = OneOrMore[Literal["comment_id", "content", "published_at", "creator_id", "creator_name"]]


class ReadStep(Step):
    category = Category.MONITOR
    # A key needs one of these. A date or a name alone would merge different posts.
    identifying: ClassVar[tuple[str, ...]] = ("post_id", "url", "title")

    task: TaskName = None
    read: Fields
    key: Any

    @model_validator(mode="after")
    def _reads_its_key(self) -> Self:
        if unread := [name for name in self.key if name not in self.read.sources()]:
            raise Invalid(phrase("“%(field)s” is in the key, so “read” must say where it is.", field=unread[0]))
        if not set(self.key) & set(self.identifying):
            raise Invalid(phrase("The key needs one of: %(fields)s.", fields=", ".join(self.identifying)))
        return self

    def subject(self) -> str:
        return ", ".join(self.read.sources())


class ReadListStep(ReadStep, Scrolling):
    row: SomeElement = Field(description=_("One row of the list. Fields are looked for inside it."))
    limit: int | None = Field(None, ge=1, le=1000, description=_("How many to read. By default, as the task says."))

    @model_validator(mode="after")
    def _uses_no_position(self) -> Self:
        if any(source.index is not None for source in self.read.sources().values()):
            raise Invalid(phrase("A field of a row can't have “index”. Select it by id or text."))
        if all(self.read.sources()[name].value is not None for name in self.key if name in self.identifying):
            raise Invalid(phrase("The key of a row must be read from the row, or all would have the same."))
        return self


class ReadPost(ReadStep):
    type_name = "read_post"
    title = _("Read a post")
    icon = "article"

    read: PostFields = Field(description=_READ)
    key: PostKey = Field(description=_KEY)
    variable: VariableName = Field("post", alias="as", description=_("The variable that gets the post's id."))

    def defines(self) -> set[str]:
        return {self.variable}

    def perform(self, context: "Context") -> Phrase:
        return context.assign(self.variable, _reader(context, self.task).read_post(self))


class ReadPosts(ReadListStep):
    type_name = "read_posts"
    title = _("Read a list of posts")
    icon = "view_list"

    read: PostFields = Field(description=_READ)
    key: PostKey = Field(description=_KEY)

    def perform(self, context: "Context") -> Phrase:
        return phrase("Posts: %(count)s.", count=_reader(context, self.task).read_posts(self))


class ReadComments(ReadListStep):
    type_name = "read_comments"
    title = _("Read comments")
    icon = "forum"
    identifying = ("comment_id", "content")

    read: CommentFields = Field(description=_READ)
    key: CommentKey = Field(description=_KEY)
    post: Text = Field(min_length=1, description=_("The post's id, such as ${post} after reading the post."))
    reply: SomeElement | None = Field(None, description=_("A row that holds this is a reply to the comment above it."))

    def perform(self, context: "Context") -> Phrase:
        return phrase("Comments: %(count)s.", count=_reader(context, self.task).read_comments(self))


class ReadProfile(ReadStep):
    type_name = "read_profile"
    title = _("Read a profile")
    icon = "account_circle"
    identifying = ("creator_id", "creator_name")

    read: ProfileFields = Field(description=_READ)
    key: Annotated[OneOrMore[Literal["creator_id", "creator_name"]], Field(max_length=1)] = Field(description=_KEY)

    def perform(self, context: "Context") -> Phrase:
        return _reader(context, self.task).read_profile(self)


class ForEachTarget(Container):
    """A loop over a task's targets. One that fails does not hold up the rest. The run still fails."""

    type_name = "for_each_target"
    title = _("For each target of a monitor")
    category, icon = Category.MONITOR, "track_changes"
    repeats = True

    task: TaskName = None

    def defines(self) -> set[str]:
        return {"target", "target_link"}

    def perform(self, context: "Context") -> Phrase:
        targets = _reader(context, self.task).targets()
        with context.looping(self, "target", "continue", []) as rounds, suppress(LoopLeft):
            for target in targets:
                with context.binding("target_link", target.link):
                    rounds.perform(target.key)
        return phrase("Items: %(count)s. Failed: %(failed)s.", count=len(targets), failed=rounds.failed)


def _reader(context: "Context", task: str | None) -> "ScreenReader":
    from monitor.sources.screens import ScreenReader  # It loads the runner, which validation does without.

    return ScreenReader(context, task and context.fill(task))
