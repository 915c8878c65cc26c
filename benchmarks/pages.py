"""The panel's pages over large tables, beside a stock ModelAdmin with the same filters, rows and indexes.

A tenth of the size by default; with --full, 5 million each of step-log rows, ledger rows and runs. It makes a database
of its own. For MariaDB: python -m tests.support.mariadb python -m benchmarks.pages

With --accounts, it times the pages of a visit with 5,000 accounts and 3 chores instead, in CPU time.
"""

import gc
import statistics
import sys
import time
from datetime import timedelta
from functools import partial

from benchmarks.in_process import empty_site

JOBS, PHONES, ACCOUNTS, STEPS_PER_RUN = 50, 200, 100, 25
LISTED, DAYS_OF_HISTORY = 5000, 14
DAY = 24 * 3600


def main():
    with empty_site():
        if "--accounts" in sys.argv:
            report_accounts()
        else:
            report(fill(1 if "--full" in sys.argv else 0.1))


class Rows:
    """Copies of one saved row, made by the database. A column's expression may use `n`, which counts from 0."""

    def __init__(self, most):
        from django.db import connection
        from django.utils import timezone

        self.connection, self.sqlite = connection, connection.vendor == "sqlite"
        self.now = f"'{timezone.now():%Y-%m-%d %H:%M:%S}'"
        self.run("CREATE TABLE numbers (n INTEGER PRIMARY KEY)")
        self.run("INSERT INTO numbers VALUES (0)")
        count = 1
        while count < most:
            self.run(f"INSERT INTO numbers SELECT n + {count} FROM numbers WHERE n < {most - count}")
            count *= 2

    def run(self, sql):
        with self.connection.cursor() as cursor:
            cursor.execute(sql)

    def copy(self, row, count, **columns):
        quote, table = self.connection.ops.quote_name, row._meta.db_table
        names = [field.column for field in row._meta.concrete_fields if not field.primary_key]
        values = ", ".join(str(columns.get(name, f"model.{quote(name)}")) for name in names)
        self.run(f"CREATE TABLE model AS SELECT * FROM {table} WHERE id = {row.pk}")
        self.run(
            f"INSERT INTO {table} ({', '.join(map(quote, names))}) "
            f"SELECT {values} FROM numbers CROSS JOIN model WHERE n < {count} ORDER BY n"
        )
        self.run("DROP TABLE model")

    def over(self, number, divisor):
        return f"(({number}) {'/' if self.sqlite else 'DIV'} {divisor})"

    def text(self, prefix, number):
        return f"'{prefix}' || ({number})" if self.sqlite else f"CONCAT('{prefix}', {number})"

    def ago(self, seconds):
        if self.sqlite:
            return f"datetime({self.now}, '-' || ({seconds}) || ' seconds')"
        return f"{self.now} - INTERVAL ({seconds}) SECOND"


def fill(scale):
    """Create fifty jobs. The first has 50,000 accounts for three days, and the others 100 each for 990 days."""
    from dedup.models import LedgerEntry
    from devices.models import Device
    from jobs.models import Run, SeenIdentity, StepRecord
    from jobs.progress import statistics as tallies
    from tests.support.fleet import check_in_job, load

    steps, many, days = int(5_000_000 * scale), int(50_000 * scale), round(990 * scale)
    rows = Rows(steps)
    phones = [Device.objects.create(name=f"phone-{n}", serial=f"serial-{n}") for n in range(1, PHONES + 1)]
    jobs = [load(check_in_job(name=f"Job {n}", key=f"job-{n}"), allow_copy=True) for n in range(1, JOBS + 1)]
    job, phone, now = jobs[0], phones[0], jobs[0].published.created_at
    assert (job.pk, job.revision_id, phone.pk) == (1, 1, 1)

    def of_run(number):
        job_id, device_id = f"1 + {number} % {JOBS}", f"1 + {rows.over(number, JOBS)} % {PHONES}"
        return {"job_id": job_id, "device_id": device_id}

    runs = steps
    at = rows.ago(rows.over(f"({runs} - n) * {STEPS_PER_RUN * 14 * DAY}", runs))
    run = Run.objects.create(
        job=job, revision=job.revision, device=phone, status="success", unfinished=None, queued_at=now, not_before=now
    )
    status = "CASE WHEN n % 23 = 0 THEN 'failed' ELSE 'success' END"
    times = dict.fromkeys(["queued_at", "started_at", "finished_at"], at)
    rows.copy(run, runs, **of_run("n"), **times, revision_id=f"1 + n % {JOBS}", status=status, trigger="'schedule'")

    place = of_run(rows.over("n", STEPS_PER_RUN))
    step = StepRecord.objects.create(
        run_id=1, job_id=1, device_id=1, position=1, type="click_el", result="ok", duration_ms=1, started_at=now
    )
    rows.copy(
        step,
        steps,
        **place,
        job_name=rows.text("Job ", place["job_id"]),
        device_name=rows.text("phone-", place["device_id"]),
        run_id=f"2 + {rows.over('n', STEPS_PER_RUN)}",
        position=f"n % {STEPS_PER_RUN}",
        path=rows.text("", f"1 + n % {STEPS_PER_RUN}"),
        selector="'id=account_row'",
        result="CASE WHEN n % 10007 = 0 THEN 'error' WHEN n % 97 = 0 THEN 'miss' ELSE 'ok' END",
        duration_ms="n % 1999",
        started_at=rows.ago(rows.over(f"({steps} - n) * {14 * DAY}", steps)),
    )

    block = next(iter(job.published.ledger_names.values()))
    entry = LedgerEntry.objects.create(block=block, reset="day", state="done", claimed_at=now, counts_at=now)
    seen_identity = SeenIdentity.objects.create(
        job=job, block=block, device=phone, first_seen_at=now - timedelta(days=days)
    )
    others = f"2 + {rows.over('n', ACCOUNTS)} % {JOBS - 1}"
    for job_id, accounts, daily, length in [(others, ACCOUNTS, ACCOUNTS * (JOBS - 1), days), ("1", many, many, 3)]:
        who = {"identity": rows.text("", f"100000 + n % {accounts}"), "device_id": f"1 + n % {accounts} % {PHONES}"}
        at = rows.ago(f"({length - 1} - {rows.over('n', daily)}) * {DAY}")
        rows.copy(seen_identity, daily, job_id=job_id, **who)
        rows.copy(
            entry,
            daily * length,
            **who,
            **dict.fromkeys(["claimed_at", "acted_at", "counts_at"], at),
            scope_key=rows.text(f"{accounts}-", "n"),
            job_key=rows.text("job-", job_id),
            job_name=rows.text("Job ", job_id),
            device_name=rows.text("phone-", who["device_id"]),
            period=f"DATE({at})",
            state="CASE WHEN n % 5003 = 0 THEN 'in_doubt' WHEN n % 41 = 0 THEN 'open' ELSE 'done' END",
            evidence="CASE WHEN n % 5003 = 0 OR n % 41 = 0 THEN NULL ELSE 'confirmed' END",
        )
    if not rows.sqlite:  # InnoDB does this by itself, some seconds later.
        rows.run("ANALYZE TABLE jobs_steprecord, jobs_run, jobs_seenidentity, dedup_ledgerentry")
    tallies.tally_steps()
    return (
        f"{StepRecord.objects.count():,} step-log rows, {LedgerEntry.objects.count():,} ledger rows, {many:,} accounts"
    )


def pages():
    """A name, our address, and the query that asks the same of a stock list."""
    from django.utils import timezone

    day = timezone.now().date() - timedelta(days=7)
    steps, ledger, runs = "jobs/steprecord/?", "dedup/ledgerentry/?", "jobs/run/?"
    far = f"last_time={day - timedelta(days=6)}&last_id=1"
    return [
        ("Dashboard", "", None),
        ("Jobs", "jobs/job/", None),
        ("Board, 100 accounts", "jobs/job/2/board/", None),
        ("Calendar, 100 accounts", "jobs/job/2/calendar/", None),
        ("Board of the largest job", "jobs/job/1/board/?page=40", None),
        ("… searched", "jobs/job/1/board/?q=0499", None),
        ("… its calendar", "jobs/job/1/calendar/", None),
        ("Step log", steps, ""),
        ("… job", f"{steps}job=7", "job_name=Job 7"),
        ("… phone, result", f"{steps}phone=9&result=miss", "device_name=phone-9&result__exact=miss"),
        (
            "… job, phone, rare result",
            f"{steps}job=7&phone=9&result=error",
            "job_name=Job 7&device_name=phone-9&result__exact=error",
        ),
        ("… run, result", f"{steps}run=5000&result=ok", "run_id=5000&result__exact=ok"),
        ("… job, step, result", f"{steps}job=7&step=3&result=miss", "job_name=Job 7&path=3&result__exact=miss"),
        ("… a week ago", f"{steps}until={day}", f"started_at__lt={day} 00:00Z"),
        ("… far page", f"{steps}{far}", "p=2000"),
        ("… search", f"{steps}q=phone-9", "q=phone-9"),
        ("… search, run", f"{steps}q=5000", "q=5000"),
        ("Ledger", ledger, ""),
        ("… far page", f"{ledger}{far}", "p=500"),
        ("… a week ago", f"{ledger}until={day}", f"counts_at__lt={day} 00:00Z"),
        ("… largest job", f"{ledger}job=job-1", "job_name=Job 1"),
        ("… rare evidence", f"{ledger}evidence=person", "evidence__exact=person"),
        ("… job, rare evidence", f"{ledger}job=job-7&evidence=person", "job_name=Job 7&evidence__exact=person"),
        ("… job, usual evidence", f"{ledger}job=job-7&evidence=confirmed", "job_name=Job 7&evidence__exact=confirmed"),
        ("… job, state", f"{ledger}job=job-7&state=in_doubt", "job_name=Job 7&state__exact=in_doubt"),
        ("… phone, state", f"{ledger}phone=109&state=done", "device_name=phone-109&state__exact=done"),
        ("… job, phone, no match", f"{ledger}job=job-7&phone=109", "job_name=Job 7&device_name=phone-109"),
        ("… search", f"{ledger}q=100042", "q=100042"),
        ("… search, state", f"{ledger}q=104242&state=done", "q=104242&state__exact=done"),
        ("… search, all match", f"{ledger}q=1", "q=1"),
        ("… search, no match", f"{ledger}q=nobody", "q=nobody"),
        ("Runs", runs, ""),
        ("… job, status", f"{runs}job=7&status=failed", "job__id__exact=7&status__exact=failed"),
        ("… far page", f"{runs}{far}", "p=2000"),
        ("… phone", f"{runs}phone=9", "device__id__exact=9"),
        ("… job, phone", f"{runs}job=7&phone=9", "job__id__exact=7&device__id__exact=9"),
        ("… job, rare status", f"{runs}job=7&status=expired", "job__id__exact=7&status__exact=expired"),
        ("… phone, rare status", f"{runs}phone=9&status=expired", "device__id__exact=9&status__exact=expired"),
        ("… search", f"{runs}q=Job 7", "q=Job 7"),
        ("One run", "jobs/run/5000/change/", None),
    ]


def stock_lists():
    from django.contrib import admin
    from unfold.admin import ModelAdmin

    from dedup.models import LedgerEntry
    from jobs.models import Run, StepRecord

    def stock(model, columns, filters, search=()):
        options = {"list_display": columns, "list_filter": filters, "search_fields": search, "list_per_page": 50}
        return type("Stock", (ModelAdmin,), options)(model, admin.site)

    names = ["job_name", "device_name"]
    return {
        "jobs/steprecord/": stock(
            StepRecord, ["path", *names, "result", "started_at"], [*names, "result", "started_at"], ["=run_id", *names]
        ),
        "dedup/ledgerentry/": stock(
            LedgerEntry, ["identity", *names, "state", "acted_at"], [*names, "state", "counts_at"], ["identity"]
        ),
        "jobs/run/": stock(
            Run, ["id", "job", "device", "status", "queued_at"], ["job", "device", "status", "queued_at"], ["job__name"]
        ),
    }


def milliseconds(ask, timer=time.perf_counter):
    began = timer()
    response = ask()
    assert response.status_code == 200, response
    return (timer() - began) * 1000


def report(size):
    from django.contrib.auth.models import User
    from django.db import connection
    from django.test import Client, RequestFactory
    from django.test.utils import CaptureQueriesContext

    client, user, stock = Client(), User.objects.create_superuser("timer"), stock_lists()
    client.force_login(user)

    def ask_stock(path, query):
        request = RequestFactory().get(f"/admin/{path}?{query}")
        request.user = user
        return stock[path].changelist_view(request).render()

    client.get("/admin/auth/user/")  # Imports and templates are loaded once in a process.
    print(f"{connection.display_name}, {size}. Milliseconds: the first view, then the median of five.\n")
    print("| Page | First | Then | Queries | Stock admin | Times faster |\n| --- | ---: | ---: | ---: | ---: | ---: |")
    for name, address, stock_query in pages():
        ours, theirs = (
            partial(client.get, f"/admin/{address}"),
            partial(ask_stock, address.partition("?")[0], stock_query),
        )
        first = milliseconds(ours)
        while 'data-live="0.2"' in ours(headers={"X-Fragment": "1"}).text:  # As the open page does.
            pass
        usual = statistics.median(milliseconds(ours) for _ in range(5))
        with CaptureQueriesContext(connection) as queries:
            ours()
        row = f"| {name} | {first:.0f} | {usual:.0f} | {len(queries)} |"
        baseline = stock_query is not None and min(milliseconds(theirs) for _ in range(2))
        print(row, f"{baseline:.0f} | {baseline / usual:.1f} |" if baseline else "| |", flush=True)


def fill_accounts():
    """Create a visit with a daily, a counted and a cooling chore, and two weeks of its ledger. One in 41 is missing."""
    from accounts import lists
    from accounts.sheets import editing
    from dedup.models import LedgerEntry
    from devices.models import Device
    from jobs.models import Run, SeenIdentity
    from tests.jobs.test_visits import job_of, visit
    from tests.support.fleet import load

    phones = [Device.objects.create(name=f"phone-{n}", serial=f"serial-{n}") for n in range(PHONES)]
    staff = lists.list_called("Staff")
    cells = [
        {"identity": str(100000 + n), "name": f"Name {n}", "owner": f"Owner {n % 25}", "City": f"City {n % 9}"}
        | {"phone": f"phone-{n % PHONES}"}
        for n in range(LISTED)
    ]
    editing.put_rows(staff, cells)
    chores = {"check-in": {}, "water": {"times": 3}, "collect": {"dedup": {"cooldown": "8h"}}}
    blocks = [{"once": {"name": name, "steps": [{"click_el": {"id": name}}], **keys}} for name, keys in chores.items()]
    job = load(job_of(visit(*blocks), accounts="Staff"))
    now = job.published.created_at
    began = now - timedelta(days=DAYS_OF_HISTORY)
    job.revisions.update(created_at=began)
    job.account_list_uses.update(started_at=began)
    lists.list_called("Staff").accounts.update(added_at=began)
    Device.objects.update(created_at=began)

    rows = Rows(LISTED * DAYS_OF_HISTORY)
    times = {"queued_at": now, "not_before": now, "finished_at": now}
    run = Run.objects.create(
        job=job, revision=job.revision, device=phones[0], status="success", unfinished=None, finished_pass=True, **times
    )
    at = rows.ago(f"{rows.over('n', PHONES)} * {DAY}")
    rows.copy(run, PHONES * DAYS_OF_HISTORY, device_id=f"{phones[0].pk} + n % {PHONES}", **dict.fromkeys(times, at))
    who = {"identity": rows.text("", f"100000 + n % {LISTED}"), "device_id": f"{phones[0].pk} + n % {PHONES}"}
    at = rows.ago(f"{rows.over('n', LISTED)} * {DAY}")
    entry = LedgerEntry.objects.create(reset="day", state="done", claimed_at=now, counts_at=now, run_id=run.pk)
    seen = SeenIdentity.objects.create(job=job, device=phones[0], first_seen_at=began)
    for name, keys in chores.items():
        rows.copy(seen, LISTED, block=f"'{name}'", **who)
        for turn in range(1, keys.get("times", 1) + 1):
            rows.copy(
                entry,
                LISTED * DAYS_OF_HISTORY,
                **who,
                **dict.fromkeys(["claimed_at", "acted_at", "counts_at"], at),
                scope_key=rows.text(f"{name}-{turn}-", "n"),
                job_key=f"'{job.key}'",
                block=f"'{name}'",
                turn=turn if keys else "NULL",
                device_name=rows.text("phone-", f"n % {PHONES}"),
                period=f"DATE({at})",
                state="CASE WHEN n % 41 = 0 THEN 'open' ELSE 'done' END",
                evidence="CASE WHEN n % 41 = 0 THEN NULL ELSE 'confirmed' END",
            )
    return job, lists.list_called("Staff")


def report_accounts():
    from django.contrib.auth.models import User
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    from jobs.progress import decisions

    (job, staff), client = fill_accounts(), Client()
    client.force_login(User.objects.create_superuser("timer"))
    board, yesterday = job.get_absolute_url(), (job.period().start - timedelta(days=1)).date()
    addresses = {
        "Overview": "/admin/",
        "Jobs": "/admin/jobs/job/",
        "Board": board,
        "… last page": f"{board}?page=100",
        "… chore, status, owner": f"{board}?chore=water&standing=missing&owner=Owner 7",
        "… a column": f"{board}?column=City&value=City 3",
        "… searched": f"{board}?q=phone-1",
        "… yesterday": f"{board}?at={yesterday}",
        "… its phones": board.replace("board", "phones"),
        "… its calendar": board.replace("board", "calendar"),
        "Account list": staff.get_absolute_url(),
        "One account": staff.get_account("100007").get_absolute_url(),
    }
    client.get(board)
    gc.freeze()  # As the web process does with what it has loaded.
    excused = iter(range(100000, 100000 + LISTED))
    print(f"{connection.display_name}, {LISTED:,} accounts, 3 chores. Milliseconds of CPU, the median of five.\n")
    print("| Page | After a change | Then | Queries |\n| --- | ---: | ---: | ---: |")
    for name, address in addresses.items():
        view, first, again = partial(client.get, address), [], []
        view()  # Imports and templates are loaded once in a process.
        for _ in range(5):
            decisions.exempt(job, str(next(excused)), for_good=False)
            first.append(milliseconds(view, time.process_time))
            again.append(milliseconds(view, time.process_time))
        with CaptureQueriesContext(connection) as queries:
            view()
        print(
            f"| {name} | {statistics.median(first):.0f} | {statistics.median(again):.0f} | {len(queries)} |", flush=True
        )


if __name__ == "__main__":
    main()
