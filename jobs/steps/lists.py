"""Define the step that loops over a work list."""

from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from django.utils.translation import gettext_noop as _
from pydantic import Field

from core import placeholders
from core.phrases import Phrase, phrase
from dedup import identities
from jobs.spec.types import Name
from jobs.steps.base import StepFailed, StepNode, walk
from jobs.steps.blocks import Once, as_block
from jobs.steps.flow import Container, ItemVariable, LoopLeft, OnError

if TYPE_CHECKING:
    from jobs.runner.context import Context


class ForEachItem(Container):
    type_name = "for_each_item"
    title = _("For each item of a work list")
    icon = "checklist"
    repeats = True

    work_list: Name = Field(alias="list", description=_("The name of the work list."))
    variable: ItemVariable = "item"
    on_error: OnError = "stop"

    def subject(self) -> str:
        return self.work_list

    def defines(self) -> set[str]:
        return {self.variable, *self.columns}

    @cached_property
    def columns(self) -> dict[str, str]:
        """The column behind each variable such as `item.note` that its steps use."""
        prefix = f"{self.variable}."
        used = {name for node in walk(self.branches()) for name in node.step.uses()}
        return {name: name.removeprefix(prefix) for name in used if name.startswith(prefix)}

    def perform(self, context: "Context") -> Phrase:
        done = context.done_identities(self._sole_block) if self._sole_block else set()
        count = passed = 0
        with context.looping(self, self.variable, self.on_error, []) as runner:
            for row in context.work_list(self.work_list):
                count += 1
                with ExitStack() as stack:
                    cells = {name: cell for name, column in self.columns.items() if (cell := row.cell(column))}
                    for name, value in ({self.variable: row.key} | cells).items():
                        stack.enter_context(context.binding(name, value))
                    if done and self._identity(context) in done:
                        passed += 1
                        continue
                    try:
                        runner.perform(row.key)
                    except LoopLeft as left:
                        return left.phrase
        return phrase(
            "Items: %(count)s. Done earlier: %(passed)s. Failed: %(failed)s.",
            count=count,
            passed=passed,
            failed=runner.failed,
        )

    @cached_property
    def _sole_block(self) -> Once | None:
        """The block that is the loop's only step, if any.

        A finished item is then passed over without a claim or a log row.
        """
        only = self.steps[0]
        if len(self.steps) == 1 and isinstance(only, Once) and only.identity and all(p.value for p in only.identity):
            return only
        return None

    def _identity(self, context: "Context") -> str:
        assert self._sole_block
        try:
            return identities.normalise(*(context.fill(part.value or "") for part in self._sole_block.identity))
        except (StepFailed, identities.Unreadable):  # The block will meet the same error, and report it.
            return ""


def lists_in_identity(node: StepNode) -> dict[int, str]:
    """Map the position of each part of a block's identity that is an item to its work list."""
    block, found = as_block(node.step), {}
    for position, part in enumerate(block.identity_parts or [] if block else []):
        variable = placeholders.sole_name(part.value or "")
        setter = next((outer.step for outer in node.ancestors() if variable in outer.step.defines()), None)
        if isinstance(setter, ForEachItem) and variable == setter.variable:
            found[position] = setter.work_list
    return found
