"""Add a shared account list to the site of `whole_site`, with its visits and five weeks of history."""

from datetime import timedelta
from string import ascii_uppercase

from django.db.models import F, Q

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

DAYS = 35
CITIES = ["上海", "北京", "Chengdu", "Xi'an", "深圳"]
CHORES = {"check-in": {}, "water": {"times": 3}, "collect": {"dedup": {"cooldown": "8h"}}}
VALUES = ["points", "coins", "level"]


def fill(shape, phones):
    """Returns the first visit's job."""
    count, staff = shape.accounts, lists.list_called("Sample accounts")
    staff.accounts.all().delete()
    editing.put_rows(staff, (_cells(number, shape, phones) for number in range(count)))
    calendars.add("Shifts", weekdays=["mon", "tue", "wed", "thu", "fri", "sat", "sun"])
    chores = {"Round": CHORES | {f"chore-{n}": {} for n in range(shape.further_chores)}}
    chores |= {f"Visit {n}": {f"reward-{n}": {}} for n in range(shape.further_visits)}
    visits = [_visit(name, own, staff) for name, own in chores.items()]

    began = clock.now() - timedelta(days=DAYS - 1)
    Revision.objects.update(created_at=began)
    AccountListUse.objects.filter(ended_at=None).update(started_at=began)
    Account.objects.update(added_at=began)
    Device.objects.update(created_at=began)

    rows = Rows(count * DAYS)
    for job in visits:
        _runs(rows, job, phones)
        for name, keys in chores[job.name].items():
            _ledger(rows, shape, job, staff, name, keys)
    for other in Job.objects.filter(key__startswith="job-"):
        roster = AccountList.objects.get(job_key=other.key)
        _ledger(rows, shape, other, roster, *other.published.ledger_names.values(), {})
    _values(rows, staff, VALUES + [f"score{n}" for n in range(shape.further_values)])
    _presence(rows, shape, staff, phones)
    rows.run("DROP TABLE numbers")
    return visits[0]


def _visit(name, chores, staff):
    blocks = [{"once": {"name": name, "steps": [{"click_el": {"id": name}}], **keys}} for name, keys in chores.items()]
    schedule = {"daily": "09:00", "calendar": "Shifts"}
    return load({"name": name, "accounts": staff.name, "schedule": schedule, "steps": [OPEN, visit(*blocks)]})


def _cells(number, shape, phones):
    own = {"identity": str(100000 + number), "name": f"账号 {number}", "owner": f"Owner {number % shape.owners}"}
    further = {"City": CITIES[number % len(CITIES)], "Team": f"Team {number % 12}", "password": f"secret-{number:06}"}
    further |= {f"Column {n}": f"值 {number * (n + 1) % 499}" for n in range(shape.further_columns)}
    return own | further | {"phone": phones[number % len(phones)].name}


def _runs(rows, job, phones):
    times = dict.fromkeys(["queued_at", "not_before", "started_at", "finished_at"], clock.now())
    ended = {"status": "success", "unfinished": None, "finished_pass": True}
    run = Run.objects.create(job=job, revision=job.revision, device=phones[0], trigger="schedule", **ended, **times)
    at = rows.ago(f"({DAYS - 1} - {rows.over('n', len(phones))}) * {DAY}")
    rows.copy(run, len(phones) * DAYS, device_id=f"{phones[0].pk} + n % {len(phones)}", **dict.fromkeys(times, at))


def _ledger(rows, shape, job, account_list, block, keys):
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
    in_doubt, failed = f"n % {shape.in_doubt_every} = 1", f"n % {shape.fails_every} = 0"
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
            state=f"CASE WHEN {in_doubt} THEN 'in_doubt' WHEN {failed} THEN 'open' ELSE 'done' END",
            evidence=f"CASE WHEN {in_doubt} OR {failed} THEN NULL ELSE 'confirmed' END",
        )
    # Not by their state, or SQLite would go through every job's failures each time.
    failures = LedgerEntry.objects.filter(~Q(state__in=["done", "in_doubt"]), pk__gt=entry.pk)
    failures = failures.alias(cause=F("pk") % shape.causes)
    entry.delete()
    for cause in range(shape.causes):
        words = failure_reasons.said(f"Too many attempts at {ascii_uppercase[cause]}. Try again in 5 minutes.")
        failures.filter(cause=cause).update(note=failure_reasons.at_step("2.1", words), acted_at=None)


def _values(rows, staff, names):
    count, first = staff.accounts.count(), staff.accounts.earliest("pk")
    known = {"text": "0", "number": 0, "precision": "exact", "recorded_at": clock.now()}
    numbers = {"text": rows.text("", "n * 37 % 9973"), "number": "n * 37 % 9973"}
    staff.value_columns.all().delete()
    for name in names:
        staff.value_columns.create(name=name)
        value = AccountValue.objects.create(account=first, name="model", **known)
        rows.copy(value, count, account_id=f"{first.pk} + n", name=f"'{name}'", change="n % 19 - 5", **numbers)
        first_id = AccountValue.objects.get(account=first, name=name).pk
        day = DailyValue.objects.create(value=value, day=clock.now().date(), **known)
        at = rows.ago(f"({DAYS - 1} - {rows.over('n', count)}) * {DAY}")
        rows.copy(day, count * DAYS, value_id=f"{first_id} + n % {count}", day=f"DATE({at})", recorded_at=at, **numbers)
        value.delete()


def _presence(rows, shape, staff, phones):
    """Some accounts are paused, some were found signed out, and the phones show a tenth more than the list."""
    accounts = list(staff.current_rows())
    paused = [account.pk for account in accounts[8 :: shape.paused_every]]
    states.set_state(staff.current_rows().filter(pk__in=paused), "paused")
    for account in accounts[13 :: shape.signed_out_every]:
        problems.mark_signed_out(account, account.device, "Round")
    shown = {"identity": rows.text("", "100000 + n"), "device_id": f"{phones[0].pk} + n % {len(phones)}"}
    rows.copy(Sighting.objects.first(), len(accounts) * 11 // 10, **shown)
    found.update_inbox(staff)
