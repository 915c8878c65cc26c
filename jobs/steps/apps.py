"""Define the steps that open, stop and clear apps, grant permissions and open links."""

import re
from typing import TYPE_CHECKING, Annotated

from django.utils.translation import gettext_noop as _
from pydantic import Field, PlainValidator, WithJsonSchema

from core import placeholders
from core.phrases import Phrase, phrase
from devices.driver import Refused
from devices.driver.shell import MAIN_USER
from jobs.spec.errors import Invalid
from jobs.spec.types import OneOrMore, Package, Text
from jobs.steps.base import ActingStep, Category, Missed, Step, StepFailed
from jobs.steps.texts import fill_link

if TYPE_CHECKING:
    from jobs.runner.context import Context

# Android reads a negative number as "all users" or "the one in front".
_USER_ID = re.compile(r"\s*\d{1,5}\s*")


def _not_a_user(value: object) -> Phrase:
    return phrase("“%(value)s” is not the number of an Android user, such as 0 or 999.", value=str(value)[:60])


def _android_user(value: object) -> str | int:
    if _USER_ID.fullmatch(text := str(value)):
        return int(text)
    if placeholders.sole_name(text):
        return text
    raise Invalid(_not_a_user(value))


AndroidUser = Annotated[str | int, PlainValidator(_android_user), WithJsonSchema({"type": ["integer", "string"]})]


class UserStep(Step):
    """A step that acts on the apps of one Android user."""

    category = Category.APPS

    user: AndroidUser = Field(
        MAIN_USER,
        title=_("Android user"),
        description=_("Whose copy of the app: 0 is the main user's, and 999 is usually the second copy."),
    )

    def user_id(self, context: "Context") -> int:
        if not _USER_ID.fullmatch(text := context.fill(str(self.user))):
            raise StepFailed(_not_a_user(text))
        return int(text)

    def subject(self) -> str:
        return super().subject() + ("" if self.user == MAIN_USER else f" ({self.user})")


class AppStep(UserStep):
    shorthand = "package"

    package: Package = Field(description=_("The app's package name."))


class OpenApp(AppStep):
    type_name = "open_app"
    title = _("Open an app")
    icon = "apps"

    restart: bool = Field(False, description=_("Stop the app first, so that it starts on its first screen."))

    def perform(self, context: "Context") -> None:
        context.phone.open_app(package := context.fill(self.package), restart=self.restart, user=self.user_id(context))
        context.reader.input_sent(opening=package)


class StopApp(AppStep):
    type_name = "stop_app"
    title = _("Stop an app")
    icon = "cancel"

    def perform(self, context: "Context") -> None:
        context.phone.stop_app(context.fill(self.package), self.user_id(context))


class ClearApp(AppStep):
    type_name = "clear_app"
    title = _("Clear an app's data")
    icon = "delete_sweep"

    def perform(self, context: "Context") -> None:
        package, user = context.fill(self.package), self.user_id(context)
        with context.acting(self):
            context.phone.clear_app_data(package, user)


class GrantPermission(AppStep):
    type_name = "grant_permission"
    title = _("Grant a permission")
    icon = "verified_user"

    permissions: OneOrMore[Package] = Field(
        min_length=1, max_length=100, description=_("Such as CAMERA, or android.permission.CAMERA.")
    )

    def perform(self, context: "Context") -> None:
        package, user, refusals = context.fill(self.package), self.user_id(context), []
        for permission in self.permissions:
            try:
                context.phone.grant_permission(package, context.fill(permission), user)
            except Refused as refusal:
                refusals.append(refusal.phrase)
        # A miss, so that `optional` can pass over a permission that this phone's Android does not have.
        if refusals:
            raise Missed(refusals[0])


class OpenLink(ActingStep, UserStep):
    type_name = "open_link"
    title = _("Open a link")
    icon = "link"
    shorthand = "url"

    url: Text = Field(min_length=1, description=_("A web address, or an app's own link."))
    package: Package | None = Field(None, description=_("Open it in this app only."))

    def perform(self, context: "Context") -> None:
        url, package = fill_link(self.url, context.value_of), context.fill(self.package or "")
        user = self.user_id(context)
        if context.is_commit(self):
            context.popups.before_blind_step(commit=True)
        with context.acting(self):
            context.phone.open_link(url, package, user, private=url != self.url)
