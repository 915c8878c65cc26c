"""Define `dedup`, which says how often an account acts, for a job or for one block."""

from datetime import time, timedelta
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from core.phrases import phrase
from dedup.periods import Reset, Rule
from jobs.spec.errors import Invalid
from jobs.spec.types import AnyCase, Seconds, SpecModel, TimeOfDay


class Dedup(SpecModel):
    shorthand = "reset"

    reset: Annotated[Reset, AnyCase] = Reset.DAY
    hours: int | None = Field(default=None, ge=1, le=24 * 366)
    starts_at: TimeOfDay | None = None
    cooldown: Annotated[Seconds, Field(ge=1)] | None = None

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, dict) and "times" in value:
            raise Invalid(phrase("“times” belongs to a “once” block, beside “dedup” and not inside it."))
        return super().expand_shorthand(value)

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        if (self.reset == Reset.HOURS) != (self.hours is not None):
            raise Invalid(phrase("“reset: hours” and “hours” go together."))
        if self.reset == Reset.ALL and self.starts_at is not None:
            raise Invalid(phrase("“reset: all” never starts again, so it takes no “starts_at”."))
        return self

    @property
    def calendar_rule(self) -> Rule:
        """The periods alone, without the cooldown. A job's runs, deadlines and reports go by them."""
        return Rule(self.reset, self.hours, self.starts_at or time())

    def for_block(self, own: "Dedup | None", times: int) -> Rule:
        """Combine a job's `dedup` with a block's `own`, and its `times`."""
        own = own or Dedup()
        resets = own if "reset" in own.model_fields_set else self
        starts_at = own.starts_at or self.starts_at or time()
        if not (seconds := own.cooldown or self.cooldown):
            return Rule(resets.reset, resets.hours, starts_at, times)
        # A cooldown takes the place of "once a period", unless `times` or a `reset` beside it asks for both.
        if times > 1 or "reset" in (own if own.cooldown else resets).model_fields_set:
            return Rule(resets.reset, resets.hours, starts_at, times, timedelta(seconds=seconds))
        return Rule(Reset.DAY, None, starts_at, None, timedelta(seconds=seconds))
