"""The steps that read posts, comments and profiles from a screen. `sources.screens` does the reading."""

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
    from monitor.sources.screens import Session

TaskName = Annotated[Name | None, Field(description=_("The monitor task. By default, the one that started the job."))]


class Place(Reading):
    """Where a field comes from: an element, or a value such as `${target}`."""

    value: Text | None = Field(None, description=_("Use this text, and read no element."))

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.is_empty == (self.value is None):
            raise Invalid(phrase("Give either an element or “value”."))
        return self


class Fields(SpecModel):
    creator_id: Place | None = Field(None, description=_("The author's id."))
    creator_name: Place | None = Field(None, description=_("The author's name."))
    liked: Place | None = Field(None, description=_("The number of likes."))

    def places(self) -> dict[str, Place]:
        return {name: place for name, place in self if place is not None}


class PostFields(Fields):
    post_id: Place | None = Field(None, description=_("The platform's id of the post."))
    url: Place | None = Field(None, description=_("The share link, or text that holds it."))
    title: Place | None = Field(None, description=_("The title."))
    published_at: Place | None = Field(None, description=_("The date or time of publication."))
    commented: Place | None = Field(None, description=_("The number of comments."))
    saved: Place | None = Field(None, description=_("The number of saves."))
    shared: Place | None = Field(None, description=_("The number of shares."))
    viewed: Place | None = Field(None, description=_("The number of views."))


class CommentFields(Fields):
    comment_id: Place | None = Field(None, description=_("The platform's id of the comment."))
    content: Place | None = Field(None, description=_("The text."))
    published_at: Place | None = Field(None, description=_("The date or time of publication."))
    replies: Place | None = Field(None, description=_("The number of replies."))


class ProfileFields(Fields):
    fans: Place | None = Field(None, description=_("The number of fans."))
    works: Place | None = Field(None, description=_("The number of works."))
    following: Place | None = Field(None, description=_("How many they follow."))


_KEY = _("The fields that tell one from another. A position or a count never does.")
_READ = _("Where each field is on the screen.")
PostKey = OneOrMore[Literal["post_id", "url", "title", "published_at", "creator_id", "creator_name"]]
CommentKey = OneOrMore[Literal["comment_id", "content", "published_at", "creator_id", "creator_name"]]


class Observing(Step):
    category = Category.MONITOR
    # A key needs one of these. A date or a name alone would merge different posts.
    telling: ClassVar[tuple[str, ...]] = ("post_id", "url", "title")

    task: TaskName = None
    read: Fields
    key: Any

    @model_validator(mode="after")
    def _reads_its_key(self) -> Self:
        if unread := [name for name in self.key if name not in self.read.places()]:
            raise Invalid(phrase("“%(field)s” is in the key, so “read” must say where it is.", field=unread[0]))
        if not set(self.key) & set(self.telling):
            raise Invalid(phrase("The key needs one of: %(fields)s.", fields=", ".join(self.telling)))
        return self

    def subject(self) -> str:
        return ", ".join(self.read.places())


class ObservingList(Observing, Scrolling):
    row: SomeElement = Field(description=_("One row of the list. Fields are looked for inside it."))
    limit: int | None = Field(None, ge=1, le=1000, description=_("How many to read. By default, as the task says."))

    @model_validator(mode="after")
    def _uses_no_position(self) -> Self:
        if any(place.index is not None for place in self.read.places().values()):
            raise Invalid(phrase("A field of a row can't have “index”. Select it by id or text."))
        if all(self.read.places()[name].value is not None for name in self.key if name in self.telling):
            raise Invalid(phrase("The key of a row must be read from the row, or all would have the same."))
        return self


class ReadPost(Observing):
    type_name = "read_post"
    title = _("Read a post")
    icon = "article"

    read: PostFields = Field(description=_READ)
    key: PostKey = Field(description=_KEY)
    variable: VariableName = Field("post", alias="as", description=_("The variable that gets the post's id."))

    def defines(self) -> set[str]:
        return {self.variable}

    def perform(self, context: "Context") -> Phrase:
        return context.assign(self.variable, _session(context, self.task).read_post(self))


class ReadPosts(ObservingList):
    type_name = "read_posts"
    title = _("Read a list of posts")
    icon = "view_list"

    read: PostFields = Field(description=_READ)
    key: PostKey = Field(description=_KEY)

    def perform(self, context: "Context") -> Phrase:
        return phrase("Posts: %(count)s.", count=_session(context, self.task).read_posts(self))


class ReadComments(ObservingList):
    type_name = "read_comments"
    title = _("Read comments")
    icon = "forum"
    telling = ("comment_id", "content")

    read: CommentFields = Field(description=_READ)
    key: CommentKey = Field(description=_KEY)
    post: Text = Field(min_length=1, description=_("The post's id, such as ${post} after reading the post."))
    reply: SomeElement | None = Field(None, description=_("A row that holds this is a reply to the comment above it."))

    def perform(self, context: "Context") -> Phrase:
        return phrase("Comments: %(count)s.", count=_session(context, self.task).read_comments(self))


class ReadProfile(Observing):
    type_name = "read_profile"
    title = _("Read a profile")
    icon = "account_circle"
    telling = ("creator_id", "creator_name")

    read: ProfileFields = Field(description=_READ)
    key: Annotated[OneOrMore[Literal["creator_id", "creator_name"]], Field(max_length=1)] = Field(description=_KEY)

    def perform(self, context: "Context") -> Phrase:
        return _session(context, self.task).read_profile(self)


class ForEachTarget(Container):
    """One that fails does not hold up the rest. The run still fails."""

    type_name = "for_each_target"
    title = _("For each target of a monitor")
    category, icon = Category.MONITOR, "track_changes"
    repeats = True

    task: TaskName = None

    def defines(self) -> set[str]:
        return {"target", "target_link"}

    def perform(self, context: "Context") -> Phrase:
        targets = _session(context, self.task).targets()
        with context.looping(self, "target", "continue", []) as rounds, suppress(LoopLeft):
            for target in targets:
                with context.binding("target_link", target.link):
                    rounds.perform(target.key)
        return phrase("Items: %(count)s. Failed: %(failed)s.", count=len(targets), failed=rounds.failed)


def _session(context: "Context", task: str | None) -> "Session":
    from monitor.sources.screens import Session  # It needs all of `jobs`, which loads this module on its way up.

    return Session(context, task and context.fill(task))
