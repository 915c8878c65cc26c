"""Read a block's identity, and notice when the screen shows another account or another label for the same one."""

from typing import TYPE_CHECKING

from core.phrases import phrase
from dedup import identities
from jobs.runner.labels import look_alike
from jobs.steps.base import StepFailed
from jobs.steps.blocks import Block
from jobs.steps.elements import ReadEl
from jobs.steps.targets import Reading

if TYPE_CHECKING:
    from jobs.runner.context import Context


class BlockIdentity:
    """The identity of one visit to a block. Raises `Missed` or `Unreadable` if there is none."""

    def __init__(self, context: "Context", block: Block) -> None:
        self._context, self._block, parts = context, block, block.identity_parts or []
        self._parts = [
            context.reader.read(part, block.wait_seconds) if part.value is None else context.fill(part.value)
            for part in parts
        ]
        self.text = identities.normalise(*self._parts) if parts else identities.for_phone(context.run.device_id)
        # What read the first part from the screen, with the text that it got.
        names = parts[0].variables_of_value() & context.variables.keys() if parts else set()
        reads = (step for step in context.spec.identity_readings if isinstance(step, ReadEl) and step.variable in names)
        self._readings: list[tuple[Reading, str]] = [(step, context.variables[step.variable]) for step in reads]
        self._readings += [(part, self._parts[0]) for part in parts[:1] if part.value is None]

    @property
    def is_read_from_screen(self) -> bool:
        return bool(self._readings)

    def all_present(self) -> set[str] | None:
        """Return every account that the phone shows: a list's rows, or this one outside a loop. None if not known."""
        if not self._context.loops:
            return {self.text} if self.is_read_from_screen and self._is_only_visit() else None
        lists = ({identities.canonical(text) for text in rows.texts} for rows in self._context.row_lists)
        return next((texts for texts in lists if self.text in texts), None)

    def _is_only_visit(self) -> bool:
        """Tell whether a run comes to this block once, so that it can't be going from account to account."""
        own = (node for node in self._context.spec.nodes if node.step is self._block)
        return not any(outer.step.repeats for node in own for outer in node.ancestors())

    def check_still_shows(self) -> bool:
        """Fail if the reader last noted another account. Return whether it noted this one."""
        if visit := self._context.visit:
            visit.check_account()
            return True
        noted = [(claimed, self._context.reader.noted(reading)) for reading, claimed in self._readings]
        for claimed, shown in noted:
            if shown and identities.canonical(shown) != identities.canonical(claimed):
                raise shows_another(claimed, shown)
        return any(shown for _claimed, shown in noted)

    def relabelled(self) -> str | None:
        """Return the identity that the same account would now be read as, if that is a new one."""
        for reading, claimed in self._readings:
            shown = identities.canonical(self._context.reader.peek(reading) or "")
            if shown and shown != identities.canonical(claimed) and look_alike(shown, identities.canonical(claimed)):
                return identities.normalise(self._parts[0].replace(claimed, shown), *self._parts[1:])
        return None


def shows_another(claimed: str, shown: str) -> StepFailed:
    reason = phrase("%(claimed)s was claimed, but the screen now shows %(shown)s.", claimed=claimed, shown=shown)
    return StepFailed(reason)
