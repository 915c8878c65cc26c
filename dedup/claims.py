"""Claim, finish and release ledger entries for a run.

The unique index decides the first claim. Every later change is an UPDATE whose WHERE clause names the state and the
run, so that a run which was given up changes nothing. Each verb is safe to repeat after a lost reply.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Q
from django.utils.functional import cached_property

from core import changes, clock
from core.db import bulk, plain_sql
from core.phrases import Phrase, joined, phrase
from dedup import doubts
from dedup.models import FINISHED, LIVE, MAY_HAVE_ACTED, Evidence, LedgerEntry, LedgerQuerySet, State, change_data
from dedup.periods import Period
from dedup.tally import Tally

# The time that an app gets to show an action that landed late, before its absence may be believed.
APP_CATCH_UP = timedelta(seconds=3)
_BATCH = 500

# The statements that every action takes. A holder is a run or a trial, and the other's id is null.
_HELD = "scope_key = %s AND COALESCE(run_id, 0) = %s AND COALESCE(trial_id, 0) = %s"
_FIND = "SELECT id FROM dedup_ledgerentry WHERE scope_key = %s"
_FIND_OTHER_ACTIONS = """
    SELECT id, state FROM dedup_ledgerentry
    WHERE identity = %s AND job_key = %s AND block = %s AND counts_at >= %s AND scope_key <> %s"""
_BEGIN_ACTING = f"""
    UPDATE dedup_ledgerentry SET state = 'acting', acted_at = %s, counts_at = %s, absent_sign = %s
    WHERE {_HELD} AND state IN ('claimed', 'acting')"""
_FINISH = f"""
    UPDATE dedup_ledgerentry SET state = 'done', evidence = %s, counts_at = COALESCE(%s, counts_at)
    WHERE {_HELD} AND state IN ('acting', 'done')"""


@dataclass(frozen=True)
class Scope:
    job_key: str
    block: str
    identity: str
    period: Period
    turn: int = 1

    @cached_property
    def key(self) -> str:
        # The first turn has the key of a block without `times`, so that adding or removing that repeats nothing.
        parts = [self.job_key, self.block, self.identity, self.period.label, *([self.turn] if self.turn > 1 else [])]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    @property
    def window(self) -> Period:
        """The span whose entries decide whether the identity is due now."""
        return self.period.window(clock.now()) if self.period.cooldown else self.period

    def filing(self, now: datetime) -> dict[str, Any]:
        """Return the fields that file an entry which is made `now` under its period and turn."""
        period = self.period
        return {
            "reset": period.reset,
            "period": period.label,
            "period_end": now + period.cooldown if period.cooldown and not period.times else period.end,
            "turn": self.turn if period.has_turns else None,
        }


@dataclass(frozen=True)
class Holder:
    run_id: int | None
    job_name: str
    device_id: int | None
    device_name: str
    # Set in place of `run_id` by a trial in the editor.
    trial_id: int | None = None

    @property
    def ids(self) -> dict[str, Any]:
        return {"run_id": self.run_id, "trial_id": self.trial_id}

    def holds(self, entry: LedgerEntry, state: State) -> bool:
        return (entry.state, entry.run_id, entry.trial_id) == (state, self.run_id, self.trial_id)


@dataclass(frozen=True)
class Claim:
    """One run's claim on one scope."""

    scope: Scope
    holder: Holder

    def tally(self) -> Tally:
        """Count the identity's actions in the block, for a period that has turns."""
        now, period = clock.now(), self.scope.period
        since = period.window(now).start
        # With no upper bound: after the clock is set back, what was done "later" still counts.
        counting = Q(period=period.label) | Q(counts_at__gte=since)
        if period.cooldown:
            counting |= Q(acted_at__gte=since)
        return Tally(period, now, list(self._own_entries.filter(counting)))

    def at_turn(self, turn: int) -> "Claim":
        return replace(self, scope=replace(self.scope, turn=turn))

    def at_next_turn(self) -> "Claim":
        """Return the claim on the first free turn. Runs that race work out the same one, and so meet on its key."""
        return self.at_turn(self.tally().free_turns(1)[0]) if self.scope.period.has_turns else self

    def take(self) -> LedgerEntry | None:
        """Claim the scope. Returns None if it is now this run's, and otherwise the entry that stands in the way."""
        if earlier := self._other_entry_in_the_way():
            return earlier
        fields = self._claimed(clock.now())
        if not plain_sql.rows(_FIND, self.scope.key):
            try:
                with transaction.atomic():
                    bulk.insert(LedgerEntry, ["scope_key", *fields], [[self.scope.key, *fields.values()]])
            except IntegrityError:
                # Another run's INSERT won on the unique index. Never go on without its row: no row means no claim.
                if not self._row.exists():
                    raise
            else:
                return None
        entry = self._row.get()
        while entry.state == State.OPEN:
            if self._row.filter(state=State.OPEN).update(**fields):
                return None
            entry = self._row.get()
        return None if self.holder.holds(entry, State.CLAIMED) else entry

    def begin_acting(self, absent_sign: str | None = None) -> bool:
        """Record that the commit step is about to be sent. It may be sent only if this returns True."""
        now = clock.now()
        if not plain_sql.update(_BEGIN_ACTING, now, now, absent_sign, *self._held):
            return False
        # Around a change of period or turn two runs can hold different keys for one identity. Each writes before it
        # reads, so at least one sees the other.
        if self._other_entry_in_the_way():
            self.release(phrase("Another run acted while the job's period was being changed."))
            return False
        return True

    def record_as_sent(self) -> bool:
        """Claim the scope for an action that has been sent already. False if the ledger has no use for it."""
        if not self.scope.period.cooldown:
            return self.take() is None and self.begin_acting()
        # Due or not, it starts the cooldown again. A run that has only claimed this turn loses it.
        fields = self._claimed(now := clock.now()) | {"state": State.ACTING, "acted_at": now}
        _, created = LedgerEntry.objects.get_or_create(scope_key=self.scope.key, defaults=fields)
        return created or bool(self._row.exclude(state__in=MAY_HAVE_ACTED).update(**fields))

    def entries_of_holder(self) -> int:
        """Count the identity's current entries that this holder made, in any state."""
        return self._current_entries.filter(**self.holder.ids).count()

    def take_over(self, doubt: LedgerEntry) -> bool:
        """Claim a doubt that the app says did not happen, unless anyone has touched it since it was read."""
        unchanged = LedgerEntry.objects.filter(
            pk=doubt.pk, run_id=doubt.run_id, trial_id=doubt.trial_id, acted_at=doubt.acted_at
        )
        with transaction.atomic():
            doubts.settle(unchanged, State.OPEN, phrase("The app showed that it had not happened."))
            return self.take() is None

    @transaction.atomic(savepoint=False)
    def finish(self, evidence: Evidence = Evidence.SENT) -> bool:
        """Mark the action as done. A run that was given up in the meantime still settles its own doubt."""
        # A cooldown runs from the last moment at which the action may have landed.
        scope = self.scope
        landed = None if scope.period.times else clock.now()
        if plain_sql.update(_FINISH, evidence.value, landed, *self._held):
            ((pk,),) = plain_sql.rows(_FIND, scope.key)
            data = change_data(scope.job_key, scope.block, scope.identity, scope.period.label, State.DONE)
            changes.publish("ledger", pk, data)
            return True
        return bool(doubts.settle(self._mine, State.DONE, Phrase(), evidence=evidence))

    def finish_unsent(self) -> bool:
        """Record that the app already shows the action as done, so that nothing is sent."""
        unsent = self._mine.filter(state__in=[State.CLAIMED, State.DONE])
        return bool(unsent.transition(State.DONE, Phrase(), evidence=Evidence.ALREADY_SHOWN, counts_at=clock.now()))

    def settle_as_done(self, doubt: LedgerEntry, evidence: Evidence) -> None:
        """Record that the app shows a doubt, or an action that this run has questioned, as done."""
        entry = LedgerEntry.objects.filter(pk=doubt.pk)
        if self.is_questioning(doubt):
            mine = entry.filter(state=State.ACTING, **self.holder.ids)
            mine.transition(State.DONE, phrase("A second look saw it in the app."), evidence=evidence)
        else:
            doubts.settle(entry, State.DONE, phrase("A later run saw it in the app."), evidence=evidence)

    @transaction.atomic
    def question_first_actions(self, reason: Phrase, since: datetime | None) -> list[str]:
        """Take back the first action of each of this phone's runs, until this run has looked at it again.

        Only before that one did nothing show that the app had switched accounts. It is "acting" meanwhile, and so
        becomes a doubt if the run ends without a second look. Returns the identities.
        """
        firsts = {entry.run_id or entry.trial_id: entry for entry in self.acted_on_this_phone().order_by("-acted_at")}
        # One with a note has had its second look.
        suspects = LedgerEntry.objects.filter(pk__in=[entry.pk for entry in firsts.values() if not entry.note])
        confirmed = suspects.filter(state=State.DONE, evidence=Evidence.CONFIRMED)
        confirmed = confirmed.filter(acted_at__gt=since) if since else confirmed
        return [entry.identity for entry in confirmed.transition(State.ACTING, reason, **self.holder.ids)]

    def is_questioning(self, entry: LedgerEntry) -> bool:
        return self.holder.holds(entry, State.ACTING)

    def acted_on_this_phone(self) -> LedgerQuerySet:
        """Find the block's other identities that were sent their action on this phone in this period."""
        period, entries = self.scope.period, self._block_entries.filter(device_id=self.holder.device_id)
        entries = entries.filter(period=period.label) if period.times else entries
        return entries.filter(state__in=MAY_HAVE_ACTED).exclude(acted_at=None).exclude(identity=self.scope.identity)

    def confirmed_on_this_phone(self) -> list[str]:
        # Not in the WHERE clause: SQLite would take the index on evidence, and read every phone's entries.
        acted = self.acted_on_this_phone().values_list("identity", "evidence")
        return [identity for identity, evidence in acted if evidence == Evidence.CONFIRMED]

    def is_to_be_done_again(self) -> bool:
        asked = self._block_entries.filter(identity=self.scope.identity, do_again=True)
        # What a person asked of one turn says nothing of the turns after it.
        return (asked.exclude(state__in=MAY_HAVE_ACTED) if self.scope.period.has_turns else asked).exists()

    def is_one_of_several(self, entry: LedgerEntry) -> bool:
        """Tell whether an entry is one of several actions in a period, of which the app's signs say too little."""
        period = self.scope.period
        return (period.times or 1) > 1 or bool(entry.turn and not period.cooldown)

    def release(self, reason: Phrase) -> None:
        """Open the entry again. Call it only if nothing was sent, for certain."""
        if not self._live.update(state=State.OPEN, acted_at=None, note=reason):
            doubts.settle(self._mine, State.OPEN, reason)

    @transaction.atomic
    def open_doubt(self, reason: Phrase) -> None:
        """Put the scope in doubt: its action is sent with no identity, or may have been sent under another."""
        now, turns = clock.now(), [self.scope.turn]
        if self.scope.period.has_turns and (tally := self.tally()).left > 1:
            turns = tally.free_turns(tally.left)  # Nobody knows how many times it acted under the other.
        for claim in map(self.at_turn, turns):
            fields = claim._claimed(now) | {"state": State.IN_DOUBT, "note": reason, "acted_at": now, "quiet_from": now}
            entry, _ = LedgerEntry.objects.update_or_create(scope_key=claim.scope.key, defaults=fields)
            doubts.announce(entry, reason, "")

    def finished_by_another_run(self) -> bool:
        return self._current_entries.filter(state__in=FINISHED).exclude(**self.holder.ids).exists()

    def abandon(self, reason: Phrase, picture: str = "") -> None:
        release_or_open_doubts(self._mine, reason, picture, sender_stopped=True)

    def _claimed(self, now: datetime) -> dict[str, Any]:
        scope = self.scope
        return {
            "job_key": scope.job_key,
            "block": scope.block,
            "identity": scope.identity,
            **scope.filing(now),
            "state": State.CLAIMED,
            "note": Phrase(),
            "claimed_at": now,
            "counts_at": now,
            "acted_at": None,
            "quiet_from": None,
            "absent_sign": None,
            **vars(self.holder),
        }

    def _other_entry_in_the_way(self) -> LedgerEntry | None:
        """Find an entry, of another period or turn, because of which this one may not act."""
        scope = self.scope
        if scope.period.has_turns:
            tally = self.tally()
            tally.entries = [entry for entry in tally.entries if entry.scope_key != scope.key]
            acting = next((entry for entry in tally.entries if entry.state == State.ACTING), None)
            return acting or (None if tally.due else tally.last_action)
        # With no upper bound: after the clock is set back, what was done "later" still counts.
        values = (scope.identity, scope.job_key, scope.block, scope.period.start, scope.key)
        ids = [pk for pk, state in plain_sql.rows(_FIND_OTHER_ACTIONS, *values) if state in MAY_HAVE_ACTED]
        if not ids:
            return None
        return LedgerEntry.objects.filter(pk__in=ids, state__in=MAY_HAVE_ACTED).order_by("counts_at").first()

    @property
    def _held(self) -> tuple[str, int, int]:
        return self.scope.key, self.holder.run_id or 0, self.holder.trial_id or 0

    @property
    def _own_entries(self) -> LedgerQuerySet:
        scope = self.scope
        return LedgerEntry.objects.filter(identity=scope.identity, job_key=scope.job_key, block=scope.block)

    @property
    def _block_entries(self) -> LedgerQuerySet:
        scope = self.scope
        return LedgerEntry.objects.filter(job_key=scope.job_key, block=scope.block).counting_in(scope.window)

    @property
    def _current_entries(self) -> LedgerQuerySet:
        return self._own_entries.counting_in(self.scope.window) if self.scope.period.has_turns else self._row

    @property
    def _live(self) -> LedgerQuerySet:
        return self._mine.filter(state__in=LIVE)

    @property
    def _row(self) -> LedgerQuerySet:
        return LedgerEntry.objects.filter(scope_key=self.scope.key)

    @property
    def _mine(self) -> LedgerQuerySet:
        return self._row.filter(**self.holder.ids)


@transaction.atomic
def pass_over(claims: list[Claim], reason: Phrase) -> None:
    """Record why one run did not try these. They stay open, and a reason that the run gave earlier stands."""
    now, holder = clock.now(), claims[0].holder
    fields = {"state": State.OPEN, "note": reason}
    entries = [LedgerEntry(scope_key=claim.scope.key, **claim._claimed(now) | fields) for claim in claims]
    LedgerEntry.objects.bulk_create(entries, _BATCH, ignore_conflicts=True)
    for start in range(0, len(entries), _BATCH):
        some = LedgerEntry.objects.filter(scope_key__in=[each.scope_key for each in entries[start : start + _BATCH]])
        some.filter(state=State.OPEN).exclude(**holder.ids).update(note=reason, **vars(holder))


def runs_with_claims(run_ids: Sequence[int]) -> set[int]:
    """Return those of the runs that still hold a claim."""
    live = LedgerEntry.objects.filter(run_id__in=run_ids).exclude(state__in=[State.OPEN, *FINISHED])
    return {run_id for run_id in live.values_list("run_id", flat=True) if run_id}


def abandon_run(run_id: int, reason: Phrase, picture: str = "", *, sender_stopped: bool) -> None:
    """Release the claims of a run that has ended, and put what it may have sent in doubt."""
    release_or_open_doubts(LedgerEntry.objects.filter(run_id=run_id), reason, picture, sender_stopped=sender_stopped)


def doubts_that_may_still_be_sent() -> LedgerQuerySet:
    """Find the doubts whose sender might only be paused."""
    return LedgerEntry.objects.filter(state=State.IN_DOUBT, quiet_from=None)


def runs_that_may_still_send() -> list[int]:
    return [run_id for run_id in doubts_that_may_still_be_sent().values_list("run_id", flat=True) if run_id is not None]


def senders_stopped(run_ids: Sequence[int] = (), *, trial_ids: Sequence[int] = ()) -> None:
    """Record that these runs or trials can no longer act, so that a later run may settle their doubts."""
    theirs = doubts_that_may_still_be_sent().filter(Q(run_id__in=run_ids) | Q(trial_id__in=trial_ids))
    theirs.update(quiet_from=clock.now() + APP_CATCH_UP)


def carry_over(job_key: str, block: str, old: Period, new: Period) -> None:
    """Keep finished identities finished when a block's period changes: until the next one, or for a whole cooldown."""
    acted = LedgerEntry.objects.filter(job_key=job_key, block=block, state__in=MAY_HAVE_ACTED).counting_in(old)
    acted.filter(counts_at__lte=new.start).update(counts_at=clock.now())


@transaction.atomic
def release_or_open_doubts(entries: LedgerQuerySet, reason: Phrase, picture: str, *, sender_stopped: bool) -> None:
    quiet_from = clock.now() + APP_CATCH_UP if sender_stopped else None
    # Claims first: a run that wakes between the two statements then finds nothing to act on.
    entries.filter(state=State.CLAIMED).update(state=State.OPEN, note=reason)
    for entry in entries.filter(state=State.ACTING):
        acting = entries.filter(pk=entry.pk, state=State.ACTING)
        # An action that was questioned has a note that says why.
        note = joined([entry.note, reason])
        if acting.update(state=State.IN_DOUBT, note=note, quiet_from=quiet_from):
            doubts.announce(entry, note, picture)
