"""What an earlier release stored under another spelling still counts, in its database and in its backups."""

import json

import pytest

pytestmark = pytest.mark.database

# The tables as the release before the canonical spelling had them, filled as it would have.
OLD_SITE = r"""
import hashlib, json
from datetime import timedelta
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from core import clock
from jobs.publishing import saving
from jobs.spec import document
from devices.models import Device

block = {"identity": {"id": "account_id"}, "steps": [{"click_el": {"id": "checkin"}}]}
job = saving.save(document.from_data({"name": "J", "dedup": "all", "steps": [{"once": block}]})).job
phone, now = Device.objects.create(serial="usb1").pk, clock.now()
old = MigrationExecutor(connection).migrate([("jobs", "0008_moves_of_actions")])
old = MigrationExecutor(connection).migrate([("dedup", "0002_indexes_for_pages")])
make = lambda label, **fields: old.apps.get_model(label).objects.create(**fields)
digest = lambda *parts: hashlib.sha256(json.dumps(parts).encode()).hexdigest()

for at, (identity, state) in enumerate([
    ("\u202a1\u202c", "done"), ("2", "open"), ("2\u200b", "done"), ("3", "done"), ("３", "in_doubt"),
    ("４", "in_doubt"), ("4\u200e", "in_doubt"), ("138 0001 0001 | ５", "done"),
    ("Ann Lee", "done"), ("AnnLee", "open"),
]):
    key, moment = digest("J", "", identity, "all"), now + timedelta(seconds=at - 60)
    make("dedup.LedgerEntry", scope_key=key, job_key="J", identity=identity, reset="all", period="all", state=state,
         claimed_at=moment, counts_at=moment, device_name=f"p{at}")
    make("jobs.Sighting", job_id=job.pk, identity=identity, device_id=phone, first_seen_at=moment)
    if state == "in_doubt":
        make("notify.InboxItem", kind="in_doubt", cause=key, cause_key=digest("in_doubt", key), opened_at=now)
make("jobs.Exemption", job_id=job.pk, identity="６", since=now)
roster, posts = make("jobs.Sheet", job_id=job.pk, in_force=True, columns=["a", "b"]), make("jobs.Sheet", name="Posts")
make("jobs.SheetRow", sheet=roster, key="2\u200b", name="Bo", values={"a": "old", "b": "kept"}, added_at=now)
make("jobs.SheetRow", sheet=roster, key="2", values={"a": "new"}, added_at=now)
for key in ("\u202a1\u202c", "３", "４", "６", "７"):
    make("jobs.SheetRow", sheet=roster, key=key, added_at=now)
make("jobs.SheetRow", sheet=posts, key="https://example.com/1\u200b", added_at=now)

from core import startup
startup.prepare(upgrade=True)
"""
REPORT = """
import json
from dedup import doubts
from dedup.claims import Scope
from dedup.models import LedgerEntry
from jobs.progress.board import Board
from accounts.models import Account
from jobs.models import Job, SheetRow, SeenIdentity
from notify.models import InboxItem

job, entries, items = Job.objects.get(), LedgerEntry.objects.all(), InboxItem.objects.open().filter(kind="in_doubt")
found = {
    "ledger": {e.identity: e.state for e in entries if e.scope_key == Scope("J", "", e.identity, job.period()).key},
    "entries": entries.count(),
    "note": str(entries.get(identity="3").note),
    "board": {line.identity: line.status for line in Board(job).lines if line.identity.isdigit()},
    "seen": sorted(SeenIdentity.objects.values_list("identity", flat=True)),
    "rows": sorted(map(str, [*Account.objects.current(), *SheetRow.objects.current()])),
    "merged": Account.objects.current().values_list("name", "values").get(identity="2"),
    "asked": [entries.get(scope_key=item.cause).identity for item in items],
}
doubts.settle(entries, "done", entries[0].note)
print(json.dumps(found | {"asked after settling": items.all().count()}))
entries.delete()
"""
LEDGER = {"1": "done", "2": "done", "3": "done", "4": "in_doubt", "13800010001 | 5": "done"}
LEDGER |= {"Ann Lee": "done", "AnnLee": "open"}
EXPECTED = {
    "ledger": LEDGER,
    "entries": len(LEDGER),
    "note": "It was also sent on p4, under another spelling.",
    "board": {"1": "done", "2": "done", "3": "done", "4": "in_doubt", "6": "retired", "7": "missing"},
    "seen": sorted(LEDGER),
    "rows": ["1", "2", "3", "4", "6", "7", "https://example.com/1"],
    "merged": ["Bo", {"a": "new", "b": "kept"}],
    "asked": ["4"],
    "asked after settling": 0,
}


def test_an_upgrade_and_a_restore_respell_identities_and_merge_those_of_one_account(site):
    site.python(OLD_SITE)

    assert json.loads(site.python(REPORT)) == EXPECTED

    (backup,) = (site.folder / "backups").glob("before-upgrade-*.zip")
    site.command("restore", backup, "--yes")

    assert json.loads(site.python(REPORT)) == EXPECTED
