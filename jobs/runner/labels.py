"""Notice an identity that changes when it acts, such as “Ann · 120 pts”, before the account acts again under it."""

import re

from django.db.models import Q

from core.db import executor
from core.phrases import Phrase, phrase
from dedup.claims import Claim
from dedup.models import Evidence, State
from jobs.models import Run, SeenIdentity

# An address or a dotted name is one word: two accounts at one domain have nothing in common.
_WORD = re.compile(r"[a-zA-Z0-9_+-]+(?:[.@][a-zA-Z][a-zA-Z0-9_+-]*)+|\d+|[^\W\d_]+")
# A word with five digits or more in a row, such as an account's number. Points and counts are seldom that long.
_NUMBERED_WORD = re.compile(r"[\w*.@+-]*\d{5}[\w*.@+-]*", re.ASCII)


def look_alike(one: str, other: str) -> bool:
    """Tell whether two identities may be one account's label at two times."""
    number, other_number = _NUMBERED_WORD.search(one), _NUMBERED_WORD.search(other)
    if number and other_number:
        return number[0] == other_number[0]
    words = [set(_WORD.findall(one)), set(_WORD.findall(other))]
    shared = words[0] & words[1]
    return len(shared) > 1 or (bool(shared) and shared in words)


def earlier_label(run: Run, claim: Claim, present: set[str] | None) -> str | None:
    """Find a look-alike of the claim's identity that has acted on this phone in this period, and has gone since.

    `present` is every account that the phone now shows. Where that is not known, the two must share a number.
    """
    identity = claim.scope.identity
    number = _NUMBERED_WORD.search(identity)
    may_have_changed = number.end() < len(identity) if number else present is not None and not identity.isalnum()
    return executor.call(_look_up, run, claim, present) if may_have_changed else None


def _look_up(run: Run, claim: Claim, present: set[str] | None) -> str | None:
    identity = claim.scope.identity
    gone = (entry for entry in claim.acted_on_this_phone() if entry.identity not in (present or ()))
    if not (alike := next((entry for entry in gone if look_alike(entry.identity, identity)), None)):
        return None
    seen_before = SeenIdentity.objects.filter(job=run.job_id, identity=identity, first_seen_at__lt=alike.claimed_at)
    # A label such as “Ann ✓” has been seen before too, but has never been sent an action of its own.
    was_sent = Q(evidence__in=[Evidence.CONFIRMED, Evidence.SENT]) | Q(evidence=None, state=State.DONE)
    has_acted = run.job.ledger.filter(was_sent, identity=identity)
    is_its_own = has_acted.exists() or (present is None and seen_before.exists()) or claim.is_to_be_done_again()
    return None if is_its_own else alike.identity


def doubt_reason(earlier: str) -> Phrase:
    return phrase(
        "This may be %(earlier)s, which has acted, under a changed label. Give the identity a “pattern” that picks "
        "out the part which stays the same.",
        earlier=earlier,
    )
