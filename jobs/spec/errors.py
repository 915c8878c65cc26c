"""Describe what is wrong with a job file, and where."""

from dataclasses import dataclass
from typing import Any

from core.phrases import Phrase, UserError, phrase
from core.secrets.vault import scrub

MAX_SHOWN = 20

# Keys and list positions, from the top of the document down.
Location = tuple[str | int, ...]


@dataclass(frozen=True)
class SpecError:
    reason: Phrase
    location: Location = ()
    step: str = ""
    line: int | None = None
    # Named only where a job comes from several.
    file: str = ""

    @property
    def field(self) -> str:
        """The keys below the step, or below the top for an error that is in no step."""
        positions = [i for i, key in enumerate(self.location) if isinstance(key, int)]
        depth = len(self.step.split(".")) if self.step else 0
        below = self.location[positions[depth - 1] + 1 :] if 0 < depth <= len(positions) else self.location
        return ".".join(key for key in below if isinstance(key, str))

    def to_data(self) -> dict[str, Any]:
        where = {"line": self.line, "step": self.step, "field": self.field, "location": list(self.location)}
        return {"reason": scrub(str(self.reason)), **where}

    def __str__(self) -> str:
        parts = [
            self.file,
            phrase("line %(line)s", line=self.line) if self.line else "",
            phrase("step %(path)s", path=self.step) if self.step else "",
            self.field,
        ]
        where = ", ".join(str(part) for part in parts if part)
        return f"{where}: {self.reason}" if where else str(self.reason)


class InvalidJob(UserError):
    def __init__(self, *errors: SpecError) -> None:
        self.errors = errors
        lines = "\n".join(f"  {error}" for error in errors[:MAX_SHOWN])
        if len(errors) == 1:
            super().__init__(phrase("The job was refused: %(fault)s", fault=errors[0]))
        else:
            super().__init__(phrase("The job was refused for %(count)s faults:\n%(all)s", count=len(errors), all=lines))

    def details(self) -> dict[str, Any]:
        return {"faults": [error.to_data() for error in self.errors]}


class Invalid(UserError, ValueError):
    """An error raised inside a pydantic validator. pydantic adds the location."""

    # Where in the validated value the error is.
    below: Location = ()
