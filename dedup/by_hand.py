"""Record in the ledger that a person did an action by hand, and take that back. Live claims are always left alone."""

from collections.abc import Sequence

from django.db import transaction

from core import clock
from core.access import audit
from core.phrases import Phrase, phrase
from dedup import corrections, doubts
from dedup.claims import Scope
from dedup.models import Evidence, LedgerEntry, LedgerQuerySet, State

_BATCH = 500
# An entry's note says that it is a mark, and what undoing it brings back.
_MARK = phrase("Marked as done by %(person)s.")
_MARK_OF_DOUBT = phrase("It was in doubt, and was marked as done by %(person)s.")


def is_mark(note: Phrase) -> bool:
    return note.template in (_MARK.template, _MARK_OF_DOUBT.template)


@transaction.atomic
def mark_done(job_name: str, scopes: Sequence[Scope], in_doubt: LedgerQuerySet, person: str) -> None:
    """Record the scopes and the doubts as done. If a run has taken any scope meanwhile, nothing is changed."""
    now, said = clock.now(), {"evidence": Evidence.PERSON}
    marked = doubts.settle(in_doubt, State.DONE, Phrase(_MARK_OF_DOUBT.template, {"person": person}), **said)
    no_run = {"run_id": None, "trial_id": None, "device_id": None, "device_name": ""}
    fields = said | no_run | dict.fromkeys(("claimed_at", "acted_at", "counts_at"), now)
    for start in range(0, len(scopes), _BATCH):
        entries = [_open_entry(job_name, scope) for scope in scopes[start : start + _BATCH]]
        # As for a claim, the unique index decides between this and a run.
        LedgerEntry.objects.bulk_create(entries, ignore_conflicts=True)
        free = LedgerEntry.objects.filter(scope_key__in=[entry.scope_key for entry in entries], state=State.OPEN)
        taken = free.transition(State.DONE, Phrase(_MARK.template, {"person": person}), **fields)
        if len(taken) < len(entries):
            raise corrections.out_of_date()
        marked += taken
    corrections.record(phrase("Marked as done by hand"), marked, State.DONE)


@transaction.atomic
def undo(entries: LedgerQuerySet) -> list[LedgerEntry]:
    """Take back the marks among the entries, and return them. One that settled a doubt becomes that doubt again.

    Unlike forgetting, this does not ask for the action again: an app that shows it as done is still believed.
    """
    said = entries.filter(state=State.DONE, evidence=Evidence.PERSON)
    templates = {pk: note.template for pk, note in said.values_list("pk", "note")}
    note = phrase("%(person)s took back that it was done by hand.", person=audit.current_actor().name)

    def marks(kind: Phrase) -> LedgerQuerySet:
        return said.filter(pk__in=[pk for pk, template in templates.items() if template == kind.template])

    opened = marks(_MARK).transition(State.OPEN, note, acted_at=None)
    doubted = marks(_MARK_OF_DOUBT).transition(State.IN_DOUBT, note)
    for entry in doubted:
        doubts.announce(entry, note, "")
    for undone, state in (opened, State.OPEN), (doubted, State.IN_DOUBT):
        corrections.record(phrase("Took back a mark made by hand"), undone, state)
    return opened + doubted


def _open_entry(job_name: str, scope: Scope) -> LedgerEntry:
    now = clock.now()
    return LedgerEntry(
        scope_key=scope.key,
        job_key=scope.job_key,
        job_name=job_name,
        block=scope.block,
        identity=scope.identity,
        state=State.OPEN,
        claimed_at=now,
        counts_at=now,
        **scope.filing(now),
    )
