"""Announce a doubt with an alert and an inbox item, and settle it. `dedup.claims` opens doubts."""

from collections.abc import Callable

from django.db import transaction
from django.urls import reverse

from core.phrases import Phrase, phrase
from dedup import notifications
from dedup.models import LedgerEntry, LedgerQuerySet, State

# What finds the owner of an entry's account. The ledger knows no accounts, so a higher app adds it.
owner_finders: list[Callable[[LedgerEntry], str]] = []


def announce(entry: LedgerEntry, reason: Phrase, picture: str) -> None:
    text = phrase(
        "%(job)s: %(identity)s may or may not have acted on %(phone)s (%(period)s). %(reason)s",
        job=entry.job_name,
        identity=entry.display_name,
        phone=entry.device_name,
        period=entry.period_and_turn,
        reason=reason,
    )
    entry.publish_change(State.IN_DOUBT)
    link = reverse("admin:dedup_ledgerentry_change", args=[entry.pk])
    notifications.IN_DOUBT.open(entry.scope_key, text, link=link, picture=picture)
    if not entry.trial_id:  # Whoever started a trial is watching.
        owner = next(filter(None, (find(entry) for find in owner_finders)), "")
        notifications.IN_DOUBT_EVENT.emit(f"{entry.scope_key}:{entry.run_id}", text, link=link, owner=owner)


@transaction.atomic
def settle(entries: LedgerQuerySet, state: State, reason: Phrase, **fields: object) -> list[LedgerEntry]:
    """Move those of `entries` that are in doubt to done or open. Returns them as they were."""
    settled = entries.filter(state=State.IN_DOUBT).transition(state, reason, **fields)
    for entry in settled:
        notifications.IN_DOUBT.close(entry.scope_key)
    return settled
