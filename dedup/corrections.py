"""What a person does to the ledger. Live claims are always left alone."""

from django.db import transaction

from core import audit
from core.phrases import Phrase, phrase
from dedup import doubts
from dedup.models import LedgerEntry, LedgerQuerySet, State


@transaction.atomic
def confirm(entries: LedgerQuerySet) -> int:
    """It happened: doubts become done."""
    note = phrase("Confirmed by %(person)s.", person=audit.current_actor().name)
    return _record(phrase("Confirmed a ledger entry"), doubts.settle(entries, State.DONE, note), State.DONE)


@transaction.atomic
def forget(entries: LedgerQuerySet) -> int:
    """Make finished identities due again."""
    note = phrase("Forgotten by %(person)s.", person=audit.current_actor().name)
    done = entries.filter(state=State.DONE)
    forgotten = [entry for entry in done if done.filter(pk=entry.pk).update(state=State.OPEN, note=note)]
    for entry in forgotten:
        entry.tell_feed(State.OPEN)
    forgotten += doubts.settle(entries, State.OPEN, note)
    return _record(phrase("Forgot a ledger entry"), forgotten, State.OPEN)


def _record(action: Phrase, entries: list[LedgerEntry], state: State) -> int:
    for entry in entries:
        audit.record(action, entry, before={"state": entry.state}, after={"state": state.value})
    return len(entries)
