from typing import TYPE_CHECKING

from django.utils.translation import gettext_noop as _
from pydantic import Field

from jobs.definition.shapes import OneOrMore, Package, Text
from jobs.steps.base import ActingStep, Category, Step
from jobs.steps.texts import fill_link

if TYPE_CHECKING:
    from jobs.runner.context import Context


class AppStep(Step):
    category = Category.APPS
    shorthand = "package"

    package: Package = Field(description=_("The app's package name."))


class OpenApp(AppStep):
    type_name = "open_app"
    title = _("Open an app")
    icon = "apps"

    restart: bool = Field(False, description=_("Stop the app first, so that it starts on its first screen."))

    def perform(self, context: "Context") -> None:
        context.phone.open_app(package := context.fill(self.package), restart=self.restart)
        context.reader.input_sent(opening=package)


class StopApp(AppStep):
    type_name = "stop_app"
    title = _("Stop an app")
    icon = "cancel"

    def perform(self, context: "Context") -> None:
        context.phone.stop_app(context.fill(self.package))


class ClearApp(AppStep):
    type_name = "clear_app"
    title = _("Clear an app's data")
    icon = "delete_sweep"

    def perform(self, context: "Context") -> None:
        with context.acting(self):
            context.phone.clear_app_data(context.fill(self.package))


class GrantPermission(AppStep):
    type_name = "grant_permission"
    title = _("Grant a permission")
    icon = "verified_user"

    permissions: OneOrMore[Package] = Field(
        min_length=1, max_length=100, description=_("Such as CAMERA, or android.permission.CAMERA.")
    )

    def perform(self, context: "Context") -> None:
        for permission in self.permissions:
            context.phone.grant_permission(context.fill(self.package), context.fill(permission))


class OpenLink(ActingStep):
    type_name = "open_link"
    title = _("Open a link")
    category, icon = Category.APPS, "link"
    shorthand = "url"

    url: Text = Field(min_length=1, description=_("A web address, or an app's own link."))
    package: Package | None = Field(None, description=_("Open it in this app only."))

    def perform(self, context: "Context") -> None:
        url, package = fill_link(self.url, context.value_of), context.fill(self.package or "")
        if context.is_commit(self):
            context.watch.before_blind_step(commit=True)
        with context.acting(self):
            context.phone.open_link(url, package)
