"""Fill the runs, the step log and the ledger with millions of rows, which the database multiplies itself."""

from datetime import timedelta

JOBS, PHONES, ACCOUNTS, STEPS_PER_RUN = 50, 200, 100, 25
DAY = 24 * 3600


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
    """Create fifty jobs. The first has 50,000 accounts for three days, and the others 100 each for 990 days.

    The second makes a third of the runs and steps, all on the first half of the phones.
    """
    from dedup.models import LedgerEntry
    from devices.models import Device
    from jobs.models import Run, SeenIdentity, StepRecord
    from tests.support.fleet import check_in_job, load

    steps, many, days = int(5_000_000 * scale), int(50_000 * scale), round(990 * scale)
    rows = Rows(steps)
    if rows.sqlite:  # With the usual 2 MB, it would write the same pages of the indexes over and over.
        rows.run("PRAGMA cache_size = -2000000")
    phones = [Device.objects.create(name=f"phone-{n}", serial=f"serial-{n}") for n in range(1, PHONES + 1)]
    jobs = [load(check_in_job(name=f"Job {n}", key=f"job-{n}"), allow_copy=True) for n in range(1, JOBS + 1)]
    job, phone, now = jobs[0], phones[0], jobs[0].published.created_at
    assert (job.pk, job.revision_id, phone.pk) == (1, 1, 1)

    def of_run(number):
        busy, phone_number = f"{number} % 3 = 1", rows.over(number, JOBS)
        job_id = f"CASE WHEN {busy} THEN 2 ELSE 1 + {number} % {JOBS} END"
        device_id = f"1 + {phone_number} % CASE WHEN {job_id} = 2 THEN {PHONES // 2} ELSE {PHONES} END"
        return {"job_id": job_id, "device_id": device_id}

    runs = steps
    at = rows.ago(rows.over(f"({runs} - n) * {STEPS_PER_RUN * 14 * DAY}", runs))
    run = Run.objects.create(
        job=job, revision=job.revision, device=phone, status="success", unfinished=None, queued_at=now, not_before=now
    )
    status = "CASE WHEN n % 23 = 0 THEN 'failed' ELSE 'success' END"
    times = dict.fromkeys(["queued_at", "started_at", "finished_at"], at)
    place = of_run("n")
    rows.copy(run, runs, **place, **times, revision_id=place["job_id"], status=status, trigger="'schedule'")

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
    rows.run("DROP TABLE numbers")
    rows.connection.close()  # The pages get one with the usual cache.
