"""Add a shared account list to the site of `whole_site`, with a visit of three chores and five weeks of history."""

from datetime import timedelta

from accounts import lists, states
from accounts.models import Account, AccountList, AccountValue, DailyValue, Sighting
from accounts.presence import found, problems
from accounts.sheets import editing
from benchmarks.large_tables import DAY, Rows
from core import clock
from dedup.models import LedgerEntry
from devices.models import Device
from jobs.calendars import editing as calendars
from jobs.models import AccountListUse, Job, Revision, Run, SeenIdentity
from jobs.progress import failure_reasons
from tests.support.fleet import OPEN, load, visit

DAYS, OWNERS = 35, 25
CITIES = ["上海", "北京", "Chengdu", "Xi'an", "深圳"]
CHORES = {"check-in": {}, "water": {"times": 3}, "collect": {"dedup": {"cooldown": "8h"}}}
VALUES = ["points", "coins", "level"]


def fill(scale, phones):
    """Returns the visit's job. Each day one turn in 41 fails, and one in 997 is in doubt."""
    count, staff = 500 * scale, lists.list_called("Sample accounts")
    staff.accounts.all().delete()
    editing.put_rows(staff, (_cells(number, phones) for number in range(count)))
    calendars.add("Shifts", weekdays=["mon", "tue", "wed", "thu", "fri", "sat", "sun"])
    blocks = [{"once": {"name": name, "steps": [{"click_el": {"id": name}}], **keys}} for name, keys in CHORES.items()]
    schedule = {"daily": "09:00", "calendar": "Shifts"}
    job = load({"name": "Round", "accounts": staff.name, "schedule": schedule, "steps": [OPEN, visit(*blocks)]})

    began = clock.now() - timedelta(days=DAYS - 1)
    Revision.objects.update(created_at=began)
    AccountListUse.objects.filter(ended_at=None).update(started_at=began)
    Account.objects.update(added_at=began)
    Device.objects.update(created_at=began)

    rows = Rows(count * DAYS * len(VALUES))
    _runs(rows, job, phones)
    for name, keys in CHORES.items():
        _ledger(rows, job, staff, name, keys)
    for other in Job.objects.filter(key__startswith="job-"):
        roster = AccountList.objects.get(job_key=other.key)
        _ledger(rows, other, roster, *other.published.ledger_names.values(), {})
    _values(rows, staff)
    _presence(rows, staff, phones)
    rows.run("DROP TABLE numbers")
    return job


def _cells(number, phones):
    own = {"identity": str(100000 + number), "name": f"账号 {number}", "owner": f"Owner {number % OWNERS}"}
    further = {"City": CITIES[number % len(CITIES)], "Team": f"Team {number % 12}", "password": f"secret-{number:06}"}
    return own | further | {"phone": phones[number % len(phones)].name}


def _runs(rows, job, phones):
    times = dict.fromkeys(["queued_at", "not_before", "started_at", "finished_at"], clock.now())
    ended = {"status": "success", "unfinished": None, "finished_pass": True}
    run = Run.objects.create(job=job, revision=job.revision, device=phones[0], trigger="schedule", **ended, **times)
    at = rows.ago(f"({DAYS - 1} - {rows.over('n', len(phones))}) * {DAY}")
    rows.copy(run, len(phones) * DAYS, device_id=f"{phones[0].pk} + n % {len(phones)}", **dict.fromkeys(times, at))


def _ledger(rows, job, account_list, block, keys):
    accounts, now, first_phone = account_list.accounts.order_by("pk"), clock.now(), Device.objects.get(name="p0")
    count, phones = accounts.count(), Device.objects.filter(pk__gte=first_phone.pk).count()
    first, second = (int(account.identity) for account in accounts[:2])
    who = {
        "identity": rows.text("", f"{first} + n % {count} * {second - first}"),
        "device_id": f"{first_phone.pk} + n % {count} % {phones}",
    }
    seen = SeenIdentity.objects.create(job=job, block=block, device=first_phone, first_seen_at=now - timedelta(DAYS))
    rows.copy(seen, count, **who)
    seen.delete()
    own = {"job_key": job.key, "job_name": job.name, "block": block, "run_id": job.runs.values("pk").last()["pk"]}
    entry = LedgerEntry.objects.create(reset="day", state="done", claimed_at=now, counts_at=now, **own)
    at = rows.ago(f"({DAYS - 1} - {rows.over('n', count)}) * {DAY}")
    for turn in range(1, keys.get("times", 1) + 1):
        rows.copy(
            entry,
            count * DAYS,
            **who,
            **dict.fromkeys(["claimed_at", "acted_at", "counts_at"], at),
            scope_key=rows.text(f"{job.pk}-{block}-{turn}-", "n"),
            turn=turn if keys else "NULL",
            device_name=rows.text("p", f"n % {count} % {phones}"),
            period=f"DATE({at})",
            state="CASE WHEN n % 997 = 1 THEN 'in_doubt' WHEN n % 41 = 0 THEN 'open' ELSE 'done' END",
            evidence="CASE WHEN n % 997 = 1 OR n % 41 = 0 THEN NULL ELSE 'confirmed' END",
        )
    entry.delete()
    why = failure_reasons.at_step("2.1", failure_reasons.said("Too many attempts. Try again in 5 minutes."))
    job.ledger.filter(block=block, state="open").update(note=why, acted_at=None)


def _values(rows, staff):
    count, first = staff.accounts.count(), staff.accounts.earliest("pk")
    known = {"text": "0", "number": 0, "precision": "exact", "recorded_at": clock.now()}
    numbers = {"text": rows.text("", "n * 37 % 9973"), "number": "n * 37 % 9973"}
    staff.value_columns.all().delete()
    for name in VALUES:
        staff.value_columns.create(name=name)
        value = AccountValue.objects.create(account=first, name="model", **known)
        rows.copy(value, count, account_id=f"{first.pk} + n", name=f"'{name}'", change="n % 19 - 5", **numbers)
        first_id = AccountValue.objects.get(account=first, name=name).pk
        day = DailyValue.objects.create(value=value, day=clock.now().date(), **known)
        at = rows.ago(f"({DAYS - 1} - {rows.over('n', count)}) * {DAY}")
        rows.copy(day, count * DAYS, value_id=f"{first_id} + n % {count}", day=f"DATE({at})", recorded_at=at, **numbers)
        value.delete()


def _presence(rows, staff, phones):
    """One account in 50 is paused, one in 100 was found signed out, and the phones show a tenth more than the list."""
    accounts = list(staff.current_rows())
    states.set_state(staff.current_rows().filter(pk__in=[account.pk for account in accounts[7::50]]), "paused")
    for account in accounts[13::100]:
        problems.mark_signed_out(account, account.device, "Round")
    shown = {"identity": rows.text("", "100000 + n"), "device_id": f"{phones[0].pk} + n % {len(phones)}"}
    rows.copy(Sighting.objects.first(), len(accounts) * 11 // 10, **shown)
    found.update_inbox(staff)
