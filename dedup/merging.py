"""Merge the current ledger into a restored one. Whoever may have acted by either of them does not act again."""

from collections.abc import Callable, Iterable
from copy import copy

from django.db.models import F
from django.db.models.functions import Coalesce

from backup import hooks
from core.phrases import phrase
from dedup import doubts, identities, notifications
from dedup.claims import Scope
from dedup.models import LIVE, MAY_HAVE_ACTED, LedgerEntry, State
from dedup.periods import Period, Reset
from notify.models import InboxItem
from notify.models.inbox import InboxItemQuerySet

Translate = Callable[[list[LedgerEntry]], Iterable[LedgerEntry]]


class LedgerMerger:
    """A copy of the current ledger, taken before the tables are replaced."""

    def __init__(self) -> None:
        acted = LedgerEntry.objects.filter(state__in=MAY_HAVE_ACTED)
        self.job_keys = job_keys_that_acted()
        self.phone_ids = device_ids_in_identities()
        self._batches = hooks.spool_to_disk(acted)
        self._pictures = dict(_open_items().values_list("cause", "picture"))

    def merge(self, translate: Translate) -> int:
        """Write the copied entries over the restored ones.

        `translate` gives the entries as the restored records would have written them. Returns how many won.
        """
        won = 0
        for batch in self._batches:
            entries = {entry.scope_key: entry for entry in translate(batch)}
            restored = LedgerEntry.objects.in_bulk(entries, field_name="scope_key")
            winners = [entry for key, entry in entries.items() if _differ(entry, restored.get(key))]
            for entry in winners:
                entry.pk = restored[entry.scope_key].pk if entry.scope_key in restored else None
            LedgerEntry.objects.filter(pk__in=[entry.pk for entry in winners if entry.pk]).delete()
            LedgerEntry.objects.bulk_create(winners)
            won += len(winners)
        return won

    def doubt_what_was_live(self) -> int:
        """Put live claims in doubt, as they may have gone on to act. Returns how many doubts there are now."""
        LedgerEntry.objects.filter(state__in=LIVE).update(
            state=State.IN_DOUBT,
            note=phrase("It was under way when the backup was made or restored."),
            acted_at=Coalesce(F("acted_at"), F("claimed_at")),
            quiet_from=None,
        )
        in_doubt = LedgerEntry.objects.filter(state=State.IN_DOUBT).in_bulk(field_name="scope_key")
        notifications.IN_DOUBT.close_all_but(in_doubt)
        for key in in_doubt.keys() - set(_open_items().values_list("cause", flat=True)):
            doubts.announce(in_doubt[key], in_doubt[key].note, self._pictures.get(key, ""))
        return len(in_doubt)


def job_keys_that_acted() -> set[str]:
    return set(LedgerEntry.objects.filter(state__in=MAY_HAVE_ACTED).values_list("job_key", flat=True).distinct())


def device_ids_in_identities() -> set[int]:
    """Return the ids of the phones that the ledger has as identities."""
    named = LedgerEntry.objects.filter(identity__startswith="[").values_list("identity", flat=True).distinct()
    return {phone for identity in named if (phone := identities.parse_device_id(identity)) is not None}


def with_device_ids(entry: LedgerEntry, ids: dict[int, int]) -> LedgerEntry:
    """Return the entry with each phone under the id that it has after the restore."""
    old = identities.parse_device_id(entry.identity)
    entry.device_id = ids.get(entry.device_id or 0)
    if old is None or ids.get(old, old) == old:
        return entry
    spell = identities.for_phone if entry.identity == identities.for_phone(old) else identities.unreadable_on
    return copy_with(entry, identity=spell(ids[old]))


def copy_with(entry: LedgerEntry, **changes: object) -> LedgerEntry:
    """Copy an entry to another job, block, identity or period."""
    twin = copy(entry)
    vars(twin).update(changes)
    period = Period(Reset(twin.reset), twin.period, twin.claimed_at, twin.period_end)
    twin.scope_key = Scope(twin.job_key, twin.block, twin.identity, period, twin.turn or 1).key
    return twin


def _differ(today: LedgerEntry, restored: LedgerEntry | None) -> bool:
    return not restored or any(getattr(today, name) != getattr(restored, name) for name in ("state", "counts_at"))


def _open_items() -> InboxItemQuerySet:
    return InboxItem.objects.open().filter(kind=notifications.IN_DOUBT.name)
