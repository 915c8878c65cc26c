from typing import TYPE_CHECKING

from django.utils.translation import gettext_noop as _
from pydantic import Field

from jobs.definition.shapes import Package
from jobs.steps.base import Step

if TYPE_CHECKING:
    from jobs.runner.context import Context


class AppStep(Step):
    shorthand = "package"

    package: Package = Field(description=_("The app's package name."))


class OpenApp(AppStep):
    type_name = "open_app"
    title = _("Open an app")

    restart: bool = Field(False, description=_("Stop the app first, so that it starts on its first screen."))

    def perform(self, context: "Context") -> None:
        context.phone.open_app(context.fill(self.package), restart=self.restart)


class StopApp(AppStep):
    type_name = "stop_app"
    title = _("Stop an app")

    def perform(self, context: "Context") -> None:
        context.phone.stop_app(context.fill(self.package))
