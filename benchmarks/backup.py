"""Backup and restore against Django's `dumpdata` and `loaddata`, on the same rows in the same run.

It uses SQLite. For MariaDB: `python -m tests.support.mariadb python -m benchmarks.backup`.
"""

import argparse
import os
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from tests.support.databases import new_database
from tests.support.site import Site

# Nine in ten rows are of the step log and the rest of the ledger, as in a site that has run for a while.
FILL = """
from datetime import timedelta
from core import clock
from core.phrases import phrase
from dedup.claims import Scope
from dedup.models import LedgerEntry
from dedup.periods import Reset, period_at
from jobs.models import StepRecord
start = clock.now() - timedelta(days=30)
for first in range(0, {rows}, 10_000):
    steps, entries = [], []
    for n in range(first, first + 10_000):
        at, run, phone = start + timedelta(seconds=n * 2.000123), n // 10, n // 10 % 200
        where = dict(run_id=run, job_name="每日签到", device_id=phone, device_name=f"Phone {{phone}}")
        if n % 10:
            steps.append(StepRecord(
                job_id=1, position=n % 10, path=f"3.1.{{n % 10}}", type="click_el", selector="id=checkin", result="ok",
                detail=phrase("Tapped %(what)s", what=n), duration_ms=n % 977, started_at=at, **where))
        else:
            scope = Scope("check-in", "", str(n), period_at(at, clock.zone(), Reset.DAY))
            entries.append(LedgerEntry(
                scope_key=scope.key, job_key=scope.job_key, identity=scope.identity, reset="day", state="done",
                period=scope.period.label, period_end=scope.period.end, claimed_at=at, acted_at=at, counts_at=at,
                **where))
    StepRecord.objects.bulk_create(steps)
    LedgerEntry.objects.bulk_create(entries)
"""
# Timed inside the process, so that starting Django counts for neither side.
TIMED = """
import io, time
from django.core.management import call_command
began = time.perf_counter()
call_command(*{arguments!r}, stdout=io.StringIO())
print(time.perf_counter() - began)
"""
TABLES = ["jobs.StepRecord", "dedup.LedgerEntry"]


def measure(site: Site, *arguments: object) -> tuple[float, float]:
    """Seconds, and the most memory in MB."""
    code = TIMED.format(arguments=[*map(str, arguments)])
    command = [*site.program, "shell", "--no-imports", "--command", code]
    process, peak = psutil.Popen(command, env=site.env, stdout=subprocess.PIPE), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.05)
    return float(process.communicate()[0]), peak / 10**6


def count(site: Site) -> int:
    return sum(site.sql(f"SELECT COUNT(*) FROM {table.lower().replace('.', '_')}")[0][0] for table in TABLES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="a million rows")
    rows = 1_000_000 if parser.parse_args().full else 100_000
    os.environ.setdefault("DATABASE_URL", "")
    with ExitStack() as stack:

        def new_site() -> Site:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            site = Site(folder, new_database(folder))
            stack.callback(site.database.drop)
            return site

        source, ours, djangos = new_site(), new_site(), new_site()
        source.command("migrate", "--skip-checks")
        for target in (ours, djangos):
            target.database.copy(source.database)
        source.command("shell", "--command", FILL.format(rows=rows), timeout=3600)
        archive, fixture = source.folder / "backup.zip", source.folder / "dump.jsonl"
        dump = ["dumpdata", *TABLES, "--format=jsonl", f"--output={fixture}"]
        results = {
            "backup / dumpdata": (measure(source, "backup", archive), measure(source, *dump)),
            "restore / loaddata": (measure(ours, "restore", archive, "--yes"), measure(djangos, "loaddata", fixture)),
        }
        assert count(ours) == count(djangos) == rows
    print(f"| {rows:,} rows | Ours | Django's | Times as fast |\n| --- | --- | --- | --- |")
    for name, ((seconds, memory), (baseline, its_memory)) in results.items():
        print(
            f"| {name} | {seconds:.1f} s, {memory:.0f} MB | {baseline:.1f} s, {its_memory:.0f} MB "
            f"| {baseline / seconds:.1f} |"
        )


if __name__ == "__main__":
    main()
