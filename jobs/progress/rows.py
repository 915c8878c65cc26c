"""Define the board's statuses, its rows of accounts, and their cells."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime

from django.db import models
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from accounts.models import Account
from core.phrases import Phrase
from dedup.models import Evidence


class ProgressStatus(models.TextChoices):
    """The status of a cell or an account. Those that most need a person come first."""

    IN_DOUBT = "in_doubt", _("In doubt")
    MISSING = "missing", _("Missing")
    WORKING = "working", _("Working")
    DONE = "done", _("Done")
    EXCUSED = "excused", _("Excused")
    RETIRED = "retired", pgettext_lazy("account", "Retired")
    PAUSED = "paused", pgettext_lazy("account", "Paused")
    DAY_OFF = "day_off", _("Day off")


OUTSTANDING = (ProgressStatus.IN_DOUBT, ProgressStatus.MISSING, ProgressStatus.WORKING)
# The accounts that a total such as "30 of 32" counts.
EXPECTED = (ProgressStatus.DONE, ProgressStatus.WORKING, ProgressStatus.IN_DOUBT, ProgressStatus.MISSING)
URGENCY = {status: order for order, status in enumerate(ProgressStatus)}


@dataclass(slots=True)
class Cell:
    """One account in one chore, in that chore's own period."""

    block: str
    identity: str
    name: str
    status: ProgressStatus
    # From the account list's or the work list's row.
    display_name: str = ""
    period: str = ""
    period_start: datetime | None = None
    done: int = 0
    times: int = 1
    # When a cooldown ends.
    due_at: datetime | None = None
    phone: str = ""
    when: datetime | None = None
    run_id: int | None = None
    # When the ledger's entry was last claimed, by a run or by a trial in the editor.
    tried_at: datetime | None = None
    why: Phrase = field(default_factory=Phrase)
    # The phones that have met it.
    seen_on: frozenset[int] = frozenset()
    # A doubt that a later run can settle by looking.
    verifiable: bool = False
    # What "done" rests on. None if that was not recorded.
    evidence: Evidence | None = None
    by_hand: bool = False
    # Its `RunPicture`, if the block keeps proofs.
    proof_id: int | None = None
    # No run can do it until a person has signed it in.
    signed_out: bool = False
    # The version of the ledger's entry, so that a button does nothing once that has changed.
    version: str = ""

    @property
    def digest(self) -> str:
        """Identify what has been done, and in which period. A try that failed in between does not change it."""
        shown = (self.identity, self.block, self.period, self.status.value, self.done, self.when)
        return hashlib.sha256(repr(shown).encode()).hexdigest()[:12]


@dataclass(slots=True)
class Row:
    """One account across a job's chores. It can also be a phone, a work list's item, or an account with an item."""

    identity: str
    # The identity as people read it: a phone is shown by its name.
    name: str
    # The identity without its item.
    account: str
    display_name: str
    owner: str
    status: ProgressStatus
    # Its record in the job's account list.
    account_id: int | None

    @property
    def account_url(self) -> str:
        return Account(pk=self.account_id).get_absolute_url()

    @property
    def label(self) -> str:
        return f"{self.name} ({self.display_name})" if self.display_name else self.name


@dataclass(slots=True)
class DetailedRow(Row):
    phone: str
    # By the block's name, in the job's order. A chore that does not concern the row has no cell.
    cells: dict[str, Cell]
    # If it is excused, retired or paused: what `decisions.expect_again` takes as `seen`.
    let_off_version: str

    @property
    def version(self) -> str:
        """Identify the cells as they are shown, for `hand_marks`."""
        return ".".join(cell.digest for cell in self.cells.values())

    @property
    def is_missing(self) -> bool:
        return any(cell.status in (ProgressStatus.MISSING, ProgressStatus.DAY_OFF) for cell in self.cells.values())

    @property
    def why(self) -> str:
        """Give the reason why it is not done. Chores with different reasons are each named."""
        cells = [cell for cell in self.cells.values() if cell.status in OUTSTANDING and cell.why]
        reasons = {str(cell.why) for cell in cells}
        return " ".join(f"{cell.block}: {cell.why}" for cell in cells) if len(reasons) > 1 else "".join(reasons)
