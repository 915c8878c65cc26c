"""Define the step that runs a shell command on the phone."""

import re
import shlex
from typing import TYPE_CHECKING, Annotated

from django.utils.translation import gettext_noop as _
from pydantic import Field, StringConstraints

from core import placeholders
from core.phrases import Phrase, phrase, verbatim
from devices.screen.selectors import Lookup
from jobs.spec.types import Seconds, VariableName
from jobs.steps.base import ActingStep, Category, StepFailed

if TYPE_CHECKING:
    from jobs.runner.context import Context

_PIECE = re.compile(rf"""{placeholders.PLACEHOLDER.pattern}|\\["'\\]|["']""")
# How to name a shell variable so that it is one word: outside quotes, and inside each kind.
_REFERENCES = {"": '"${%s}"', '"': "${%s}", "'": "'\"${%s}\"'"}


def script(command: str, lookup: Lookup) -> str:
    """Build the shell line.

    Values go into shell variables and never into the command's own text, so the shell does not parse them.
    """
    assignments: list[str] = []
    quote = ""

    def replace(piece: re.Match[str]) -> str:
        nonlocal quote
        if name := piece[1]:
            variable = f"_value{len(assignments)}"
            assignments.append(f"{variable}={shlex.quote(lookup(name))}; ")
            return _REFERENCES[quote] % variable
        mark = piece[0][-1] if quote == "'" else piece[0]  # Between single quotes a backslash escapes nothing.
        if mark in {"'", '"'} and quote in {"", mark}:
            quote = "" if quote else mark
        return "${" if piece[0] == "$${" else piece[0]

    body = _PIECE.sub(replace, command)
    return "".join(assignments) + body


class Shell(ActingStep):
    type_name = "shell"
    title = _("Run a command on the phone")
    category, icon = Category.ADVANCED, "terminal"
    shorthand = "command"
    permission = "jobs.use_shell"

    command: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=10_000)] = Field(
        description=_("A line for Android's shell. Each variable reaches it as text.")
    )
    variable: VariableName | None = Field(None, alias="as", description=_("The variable that gets the output."))
    check: bool = Field(True, description=_("Fail unless the command exits with 0."))
    timeout: Seconds | None = Field(None, gt=0, le=600, description=_("How long to wait, in seconds."))

    def defines(self) -> set[str]:
        return {self.variable} if self.variable else set()

    def perform(self, context: "Context") -> Phrase:
        line = script(self.command, context.value_of)
        with context.acting(self):
            result = context.phone.shell(["sh", "-c", line], self.wait_seconds, private=line != self.command)
        output = result.output.strip()
        if self.check and result.exit_code:
            raise StepFailed(phrase("The command exited with %(code)s: %(text)s", code=result.exit_code, text=output))
        return context.assign(self.variable, output) if self.variable else verbatim(output)
