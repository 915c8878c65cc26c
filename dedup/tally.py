"""Count an identity's actions in a block, and work out whether another is due."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import count, islice
from typing import Any

from dedup.models import LIVE, MAY_HAVE_ACTED, State
from dedup.periods import Period


@dataclass(slots=True)
class Tally:
    """One identity's standing in one block at a moment. Claims, visits and the board all count this way."""

    period: Period
    now: datetime
    # Ledger entries, or named rows with `state`. With a cooldown they also need `period`, `counts_at` and `acted_at`.
    entries: Sequence[Any] = ()

    @property
    def done(self) -> int:
        return sum(entry.state == State.DONE for entry in self._counted)

    @property
    def in_doubt(self) -> int:
        return sum(entry.state == State.IN_DOUBT for entry in self._counted)

    @property
    def is_working(self) -> bool:
        return any(entry.state in LIVE for entry in self.entries)

    @property
    def left(self) -> int:
        """How many more actions the period allows. A doubt counts as an action."""
        return max(0, (self.period.times or 1) - sum(entry.state in MAY_HAVE_ACTED for entry in self._counted))

    @property
    def cooldown_ends(self) -> datetime | None:
        """When the cooldown that is running ends."""
        if not (self.period.cooldown and (last := self.last_action)):
            return None
        end = _last_moment(last) + self.period.cooldown
        return end if end > self.now else None

    @property
    def due(self) -> int:
        """How many actions a visit would perform now."""
        if not self.period.cooldown:
            return self.left
        return 0 if self.cooldown_ends else min(self.left, 1)

    @property
    def due_at(self) -> datetime | None:
        """When the next action comes due. None if one is due now, or none ever will be."""
        if self.left or not self.period.times:
            return self.cooldown_ends
        return self.period.end and max(self.period.end, self.cooldown_ends or self.period.end)

    @property
    def last_action(self) -> Any:
        """The latest entry that may have acted, or None."""
        acted = (entry for entry in self.entries if entry.state in MAY_HAVE_ACTED)
        # A change of period gives several entries one `counts_at`.
        return max(acted, key=lambda entry: (_last_moment(entry), entry.acted_at or entry.counts_at), default=None)

    def free_turns(self, how_many: int) -> list[int]:
        """List the lowest turns of the period that no action has taken. It needs the entries' `period` and `turn`."""
        own = (entry for entry in self.entries if entry.period == self.period.label)
        taken = {entry.turn or 1 for entry in own if entry.state in MAY_HAVE_ACTED}
        return list(islice((turn for turn in count(1) if turn not in taken), how_many))

    @property
    def _counted(self) -> Sequence[Any]:
        """The entries that count towards `times` or, under a cooldown alone, those that it is running for."""
        period = self.period
        if not period.cooldown:
            return self.entries
        if not period.times:
            return [entry for entry in self.entries if _last_moment(entry) + period.cooldown > self.now]
        return [entry for entry in self.entries if entry.period == period.label or entry.counts_at >= period.start]


def _last_moment(entry: Any) -> datetime:
    # After a clock jump `acted_at` is the later one, and the clock may yet go forward to it again.
    moment: datetime = max(entry.counts_at, entry.acted_at or entry.counts_at)
    return moment
