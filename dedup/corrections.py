"""Confirm, forget and rename ledger entries for a person. Live claims are always left alone."""

from collections.abc import Mapping
from datetime import datetime

from django.db import transaction
from django.db.models import Count, Max, Q

from core.access import audit
from core.db import bulk
from core.phrases import Phrase, UserError, phrase
from dedup import doubts, notifications
from dedup.merging import copy_with
from dedup.models import FINISHED, Evidence, LedgerEntry, LedgerQuerySet, State


class OutOfDate(UserError):
    """A decision made on a page that no longer shows the current state."""


def version(state: str, run_id: int | None, acted_at: datetime | None) -> str:
    """Identify an entry as a page shows it. It differs once the entry has been settled, or has acted again."""
    return f"{state}.{run_id or 0}.{acted_at.timestamp() if acted_at else 0}"


def version_of(entry: LedgerEntry) -> str:
    return version(entry.state, entry.run_id, entry.acted_at)


def version_of_all(entries: LedgerQuerySet) -> str:
    """Identify many entries as a page shows them, for a button that settles or forgets them all."""
    found = entries.filter(state__in=FINISHED).aggregate(
        count=Count("pk"), doubts=Count("pk", filter=Q(state=State.IN_DOUBT)), last=Max("counts_at")
    )
    return f"{found['count']}.{found['doubts']}.{found['last'].timestamp() if found['last'] else 0}"


def refuse_if_changed(entries: LedgerQuerySet, seen: str | None) -> None:
    """Lock an identity's entries, and raise `OutOfDate` unless one of them still has the version that was `seen`."""
    if seen is None:
        return
    locked = LedgerEntry.objects.filter(pk__in=list(entries.values_list("pk", flat=True))).select_for_update()
    if seen not in map(version_of, locked):
        if seen.startswith(State.IN_DOUBT) and not any(entry.state == State.IN_DOUBT for entry in locked):
            raise OutOfDate(phrase("No longer in doubt, so nothing was changed. This is how things stand now."))
        raise out_of_date()


def out_of_date() -> OutOfDate:
    return OutOfDate(phrase("That page is out of date, so nothing was changed. This is how things stand now."))


@transaction.atomic
def confirm(entries: LedgerQuerySet) -> int:
    """Mark the entries that are in doubt as done."""
    note = phrase("Confirmed by %(person)s.", person=audit.current_actor().name)
    confirmed = doubts.settle(entries, State.DONE, note, evidence=Evidence.PERSON)
    return record(phrase("Confirmed a ledger entry"), confirmed, State.DONE)


@transaction.atomic
def forget(entries: LedgerQuerySet) -> int:
    """Make finished identities due again."""
    note = phrase("Forgotten by %(person)s.", person=audit.current_actor().name)
    forgotten = entries.filter(state=State.DONE).transition(State.OPEN, note, do_again=True)
    forgotten += doubts.settle(entries, State.OPEN, note, do_again=True)
    return record(phrase("Forgot a ledger entry"), forgotten, State.OPEN)


def doubts_first(entries: LedgerQuerySet) -> LedgerQuerySet:
    """Narrow one identity's entries for `forget`. Beside a doubt, the turns of its block that are done stay done."""
    counted = entries.filter(state=State.IN_DOUBT).exclude(turn=None).values_list("block", flat=True)
    return entries.exclude(block__in=list(counted), state=State.DONE)


def rename(entries: LedgerQuerySet, spellings: Mapping[str, str]) -> list[str]:
    """Give entries their identities' new spellings. Returns those that stay, as the new spelling is taken."""
    # Done before in doubt: of two entries that turn out to be one account, the surer speaks for it.
    renamed = [entry for entry in entries.order_by("state") if entry.identity in spellings]
    return [entry.identity for entry in renamed if not refile(entry, identity=spellings[entry.identity])]


def refile(entry: LedgerEntry, **changes: object) -> bool:
    """Move an entry to another identity or period. False if an entry that is not open is already there."""
    twin = copy_with(entry, **changes)
    there = LedgerEntry.objects.filter(scope_key=twin.scope_key).exclude(pk=entry.pk)
    there.filter(state=State.OPEN).delete()
    if there.exists():
        return False
    twin.save(update_fields=["scope_key", *changes])
    twin.publish_change(twin.state)
    if twin.scope_key != entry.scope_key and notifications.IN_DOUBT.close(entry.scope_key):
        doubts.announce(twin, twin.note, "")
    return True


def record(action: Phrase, entries: list[LedgerEntry], state: State) -> int:
    """Write to the audit log that the entries, given as they were, went to `state`. Returns how many."""
    for some in bulk.batched(entries):
        bulk.insert_instances([audit.entry(action, one, {"state": one.state}, {"state": state.value}) for one in some])
    return len(entries)
