"""Define `pacing`, which limits how fast a job's queued runs start."""

import re
from datetime import time
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter

from core.phrases import phrase
from jobs.spec.errors import Invalid
from jobs.spec.types import Seconds, SpecModel, TimeOfDay

_time = TypeAdapter(TimeOfDay)


def _span(value: Any) -> str:
    ends = re.split(r"\s*[-–—~～至]\s*", str(value).strip())
    try:
        start, end = (_time.validate_python(re.sub(r"^24[:：]00$", "00:00", end)) for end in ends)
    except ValueError:
        raise Invalid(phrase("“%(value)s” is no span of hours. Write 09:00-18:00.", value=str(value)[:60])) from None
    if start == end:
        raise Invalid(phrase("“%(value)s” ends when it starts. For the whole day, leave “hours” out.", value=value))
    return f"{start:%H:%M}-{end:%H:%M}"


def _spans(value: Any) -> Any:
    return re.split(r"[,，;；、]", value) if isinstance(value, str) else value


class Pacing(SpecModel):
    phones_at_once: int | None = Field(default=None, ge=1, le=100_000)
    gap: Seconds = 0
    hours: Annotated[list[Annotated[str, BeforeValidator(_span)]], Field(max_length=24), BeforeValidator(_spans)] = []
    priority: int = Field(default=0, ge=-10, le=10)

    def allows(self, wall: time) -> bool:
        """Tell whether runs may start at this time.

        A span includes its start and not its end, and may go past midnight.
        """
        now = f"{wall:%H:%M}"
        spans = (span.split("-") for span in self.hours)
        return not self.hours or any(
            start <= now < end if start < end else not end <= now < start for start, end in spans
        )
