"""Import the older system's done marks as ledger entries. Where one is unclear, err towards done."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from autocontrol.legacy_import.phones import Phones
from autocontrol.legacy_import.report import Report
from autocontrol.legacy_import.source import Row, text
from core import clock
from core.db import bulk
from core.phrases import Phrase, phrase
from dedup import identities
from dedup.claims import Scope
from dedup.models import LedgerEntry, State
from dedup.periods import Reset, period_at
from jobs.models import Job

_TAKEN_OVER = ("state", "note", "acted_at", "device_id", "device_name")
_CLOCKS_MAY_DIFFER = timedelta(minutes=10)


def identity_of(mark: Row) -> str:
    in_key = text(mark, "scope_key").partition("|")[2].rpartition("|")[0].strip()
    return text(mark, "identity") or in_key or text(mark, "serial")


class Marks:
    def __init__(self, phones: Phones, zone: ZoneInfo, report: Report, *, preview: bool) -> None:
        self._phones, self._zone, self._report, self._preview = phones, zone, report, preview
        self._now, self._site_zone = clock.now(), clock.zone()
        self._oddities: Counter[str] = Counter()
        self.newest: datetime | None = None

    def is_of_a_phone(self, mark: Row) -> bool:
        return (identity := identity_of(mark)) == text(mark, "serial") or identity in self._phones.by_serial

    def import_all(self, marks: list[Row], key: str, name: str, job: Job | None) -> None:
        blocks = _blocks_of(job)
        if job and not job.spec.blocks:
            self._report.note(name, phrase("It has done marks, but no block to heed them. Add a “once” with no name."))
        made = (entry for mark in marks for entry in self._entries(mark, key, name, blocks))
        entries = {entry["scope_key"]: entry for entry in made}
        here = LedgerEntry.objects.filter(job_key=key)
        # A run or a trial here may have let go. An entry that came from a mark, and was forgotten, has neither.
        released = here.filter(state=State.OPEN).exclude(run_id=None, trial_id=None)
        for scope_key in entries.keys() & set(released.values_list("scope_key", flat=True)):
            taken = {field: entries[scope_key][field] for field in _TAKEN_OVER} | {"run_id": None, "trial_id": None}
            self._report.added["marks"] += released.filter(scope_key=scope_key).update(**taken)
        known = set(here.values_list("scope_key", flat=True))
        new = [entry for scope_key, entry in entries.items() if scope_key not in known]
        self._report.added["marks"] += len(new)
        if new and not self._preview:
            bulk.insert(LedgerEntry, list(new[0]), [list(entry.values()) for entry in new], skip_existing=True)
        for oddity, count in self._oddities.items():
            self._report.note(name, phrase("%(what)s Marks: %(count)s.", what=oddity, count=count))
        self._oddities.clear()

    def _entries(self, mark: Row, key: str, name: str, blocks: list[str]) -> Iterator[dict[str, Any]]:
        when = self._time_of(mark)
        # Its windows of hours have no known length. An entry also counts in any period that holds its time.
        reset = {"all": Reset.ALL, "hours": Reset.HOURS}.get(text(mark, "kind"), Reset.DAY)
        period = period_at(when, self._site_zone, reset, 1)
        phone = self._phones.by_name.get(text(mark, "device_name")) or self._phones.by_serial.get(text(mark, "serial"))
        for identity in self._identities(mark):
            for block in blocks:
                yield {
                    "scope_key": Scope(key, block, identity, period).key,
                    "job_key": key,
                    "job_name": name[:120],
                    "block": block,
                    "identity": identity,
                    "reset": reset,
                    "period": period.label,
                    "period_end": period.end,
                    "state": State.DONE,
                    "note": phrase("Done in the older auto_control system."),
                    "device_id": phone.pk if phone else None,
                    "device_name": (text(mark, "device_name") or text(mark, "serial"))[:255],
                    "claimed_at": when,
                    "acted_at": when,
                    "counts_at": when,
                }

    def _identities(self, mark: Row) -> set[str]:
        identity = identity_of(mark)
        if self.is_of_a_phone(mark):
            # The address may have passed to another phone since, or the name may have.
            found = {self._phones.by_name.get(text(mark, "device_name")), self._phones.by_serial.get(identity)}
            phones = {identities.for_phone(phone.pk) for phone in found if phone}
            if len(phones) > 1:
                self._report_oddity(
                    phrase("%(address)s and its name now mean two phones, so both are done.", address=identity)
                )
            if phones:
                return phones
            self._report_oddity(
                phrase("No phone has the address %(address)s, so none is done for it.", address=identity)
            )
        try:
            return {identities.normalise(identity)}
        except identities.Unreadable as error:
            self._report_oddity(phrase("Left out: %(what)s", what=error.phrase))
            return set()

    def _time_of(self, mark: Row) -> datetime:
        if not (when := self._read_time(text(mark, "created_at"))):
            day = re.search(r"\|\D*(\d{4})-?(\d\d)-?(\d\d)[^|]*$", text(mark, "scope_key"))
            if when := self._read_time("{}-{}-{} 12:00".format(*day.groups())) if day else None:
                return when
            self._report_oddity(phrase("A mark whose time can't be read counts as made just now."))
            return self._now
        if when > self._now + _CLOCKS_MAY_DIFFER:
            self._report_oddity(phrase("Some marks lie in the future. Check the time zone."))
        self.newest = max(self.newest or when, when)
        return when

    def _read_time(self, typed: str) -> datetime | None:
        with suppress(ValueError):
            if 2001 < (wall := datetime.fromisoformat(typed)).year < 3000:
                return wall.replace(tzinfo=wall.tzinfo or self._zone, fold=1).astimezone(UTC)
        return None

    def _report_oddity(self, what: Phrase) -> None:
        self._oddities[str(what)] += 1


def _blocks_of(job: Job | None) -> list[str]:
    """Return the blocks that a mark holds for: those that the job arrived with, or those that replaced them."""
    if job is None:
        return [""]
    first, now = (set(revision.ledger_names.values()) for revision in (job.revisions.get(number=1), job.published))
    return sorted(first & now or now or first or {""})
