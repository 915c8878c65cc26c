"""Define the step that calls a custom action."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Self

from django.utils.translation import gettext_noop as _
from pydantic import Field, PrivateAttr, TypeAdapter, ValidationError, ValidationInfo, model_validator

from core import placeholders
from core.phrases import UserError, phrase
from jobs.spec import variables
from jobs.spec.errors import Invalid
from jobs.spec.resolver import Resolver
from jobs.spec.types import Name, Text, VariableName, unknown_key
from jobs.steps.base import Category, Step, Steps, walk

if TYPE_CHECKING:
    from jobs.runner.context import Context

MAX_DEPTH = 10
MAX_STEPS_CALLED = 10_000

_steps = TypeAdapter(Steps)


class Call(Step):
    """A call of a custom action.

    It has its own copy of the action's steps, which the ledger's rules see like any others.
    """

    type_name = "call"
    title = _("Call an action")
    category, icon = Category.FLOW, "bolt"
    shorthand = "action"

    action: Name = Field(description=_("The name of the custom action."))
    arguments: dict[VariableName, Text] = Field({}, alias="with", description=_("A value for each of its parameters."))

    _steps: list[Step] = PrivateAttr(default_factory=list)
    _bound: dict[str, str] = PrivateAttr(default_factory=dict)

    @model_validator(mode="after")
    def _expand_action(self, info: ValidationInfo) -> Self:
        resolver: Resolver = info.context or Resolver()
        chain = " → ".join([*resolver.calling, self.action])
        if self.action in resolver.calling:
            raise Invalid(phrase("Actions can't call each other in a circle: %(chain)s.", chain=chain))
        if len(resolver.calling) >= MAX_DEPTH:
            raise Invalid(phrase("Calls go more than %(limit)s deep: %(chain)s.", limit=MAX_DEPTH, chain=chain))
        if resolver.steps_called > MAX_STEPS_CALLED:
            raise Invalid(phrase("The calls come to more than %(limit)s steps.", limit=MAX_STEPS_CALLED))
        definition = resolver.action(self.action)
        renamed = self._take_arguments(definition.get("parameters", {}))
        checks = [{"wait_el": selector} for selector in definition.get("preconditions", [])]
        resolver.calling.append(self.action)
        try:
            self._steps = _steps.validate_python(_rename([*checks, *definition["steps"]], renamed), context=resolver)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first.get("ctx", {}).get("error")
            why = cause.phrase if isinstance(cause, UserError) else first["msg"]
            raise Invalid(phrase("In “%(action)s”: %(why)s", action=self.action, why=why)) from None
        finally:
            resolver.calling.pop()
        self._refuse_capture(renamed)
        return self

    def _take_arguments(self, parameters: dict[str, str | None]) -> dict[str, str]:
        """Bind the arguments, and return the parameters that only stand for a variable, with its name.

        Those are renamed in the steps, so that an identity is still known to have been read from the screen. The rest
        are bound at run time, which is what makes them reach a regex or a shell as text.
        """
        if unknown := self.arguments.keys() - parameters.keys():
            raise Invalid(unknown_key(min(unknown), list(parameters) or ["—"]).phrase)
        values = {name: default for name, default in parameters.items() if default is not None} | self.arguments
        if missing := parameters.keys() - values.keys():
            names = ", ".join(sorted(missing))
            raise Invalid(phrase("“%(action)s” needs %(names)s under “with”.", action=self.action, names=names))
        renamed = {}
        for name, value in values.items():
            variable = placeholders.sole_name(value) if value == value.strip() else None
            if variable and (variable == name or variable not in parameters):
                renamed[name] = variable
            elif any(map(variables.is_secret, placeholders.names(value))):
                raise Invalid(phrase("Pass a secret by itself, with no other text in “%(name)s”.", name=name))
            else:
                self._bound[name] = value
        return renamed

    def _refuse_capture(self, renamed: dict[str, str]) -> None:
        if involved := {name for pair in renamed.items() if pair[0] != pair[1] for name in pair}:
            for node in walk(self.branches()):
                if clash := involved & node.step.defines():
                    reason = phrase(
                        "“%(action)s” itself sets “%(name)s”, which this call also passes. Rename one of them.",
                        action=self.action,
                        name=min(clash),
                    )
                    raise Invalid(reason)

    def branches(self) -> dict[str, list[Step]]:
        return {"steps": self._steps}

    def defines(self) -> set[str]:
        return set(self._bound)

    def uses(self) -> set[str]:
        return super().uses().union(*map(placeholders.names, self._bound.values()))

    def perform(self, context: "Context") -> None:
        values = {name: context.fill(value) for name, value in self._bound.items()}
        with ExitStack() as stack, context.time_limit(self.timeout):
            for name, value in values.items():
                stack.enter_context(context.binding(name, value))
            context.perform(self._steps)


def _rename(data: Any, renamed: dict[str, str]) -> Any:
    if not renamed:
        return data
    if isinstance(data, str):
        return placeholders.PLACEHOLDER.sub(lambda at: f"${{{renamed[at[1]]}}}" if at[1] in renamed else at[0], data)
    if isinstance(data, dict):
        return {key: _rename(value, renamed) for key, value in data.items()}
    return [_rename(value, renamed) for value in data] if isinstance(data, list) else data
