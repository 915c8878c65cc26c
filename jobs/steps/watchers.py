"""Define the rule for dismissing a pop-up, as a job file's `watchers` give it."""

from typing import Annotated, ClassVar, Literal, Self

from django.utils.translation import gettext_noop as _
from pydantic import Field, model_validator

from core.phrases import phrase
from jobs.spec.errors import Invalid
from jobs.spec.types import AnyCase, Package, SpecModel
from jobs.steps.targets import SomeElement


class WatcherRule(SpecModel):
    """A rule for dismissing one kind of pop-up."""

    type_name: ClassVar[str] = "watcher"

    label: str = Field("", max_length=120, description=_("A name for the watcher in the log."))
    el: SomeElement = Field(description=_("The element by which the pop-up is known."))
    tap: SomeElement | None = Field(None, description=_("What to tap. By default, that same element."))
    # Not Enter or Space, which would activate whatever has the focus.
    press: Annotated[Literal["back", "escape"], AnyCase] | None = Field(
        None, description=_("Press this key in place of a tap.")
    )
    app: Package | None = Field(None, description=_("Only pop-ups of this app."))
    limit: int = Field(20, ge=1, le=10_000, description=_("How many times it may act in one run."))

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if self.tap and self.press:
            raise Invalid(phrase("Give only one of %(keys)s.", keys="tap, press"))
        if self.el.variables() or (self.tap and self.tap.variables()):
            raise Invalid(phrase("A watcher can't use variables."))
        return self

    def subject(self) -> str:
        return str(self.el)
