"""Many jobs that all come due at one moment, beside five such jobs on the same phones."""

import argparse
import sys
import time
from datetime import UTC, datetime
from statistics import median
from typing import NamedTuple

from benchmarks.flow import PACKAGE
from benchmarks.rig import allow_many_files, cpu_seconds, print_table, simulated_phones, site_with_adb, timestamp

FEW_JOBS = 5
ROUNDS = 3
# The start is timed until this many runs for each phone have ended. Even the few jobs have work left by then.
RUNS_AT_START = 4
# The steady rate is that of up to this many runs for each phone, from when all are queued and the first have ended.
STEADY_RUNS = 8
CHECK_IN = {"identity": {"id": "account_id"}, "steps": [{"click_el": {"id": "checkin"}}]}


def load_jobs(site, count, pacing):
    job = {
        "schedule": {"daily": "09:00", "until_done": {"every": "10m"}},
        "pacing": pacing,
        "steps": [{"open_app": {"package": PACKAGE, "restart": True}}, {"once": CHECK_IN}],
    }
    site.python(
        "from tests.support.fleet import load\n"
        f"for n in range({count}): load({job!r} | dict(name=f'Job {{n}}', key=f'job-{{n}}'), allow_copy=True)"
    )


class Round(NamedTuple):
    steady_rate: float
    cpu_ms: float
    start_seconds: float
    queueing_seconds: float


def one_round(site, phones, jobs):
    """Make the first `jobs` jobs due now, time them, and drop what is left of their queue."""
    site.sql("DELETE FROM dedup_ledgerentry")
    phones.ask(do="next_day")
    count, due = len(phones.addresses), datetime.now(UTC)
    ((before,),) = site.sql("SELECT COALESCE(MAX(id), 0) FROM jobs_run")
    ((slots,),) = site.sql("SELECT COUNT(*) FROM jobs_scheduleslot")
    succeeded = f"FROM jobs_run WHERE status = 'success' AND id > {before}"

    def wait_for_runs(wanted):
        while (ended := site.sql(f"SELECT COUNT(*) {succeeded}")[0][0]) < wanted:
            assert not (failed := site.sql("SELECT reason FROM jobs_run WHERE status = 'failed' LIMIT 1")), failed
            time.sleep(0.25)
        return ended, cpu_seconds(site.processes())

    site.sql("UPDATE jobs_job SET enabled = (id <= %s), next_slot_at = %s", jobs, f"{due:%Y-%m-%d %H:%M:%S.%f}")
    while site.sql("SELECT COUNT(*) FROM jobs_scheduleslot")[0][0] < slots + jobs:
        time.sleep(0.25)
    queued_after = time.time() - due.timestamp()
    first, cpu_before = wait_for_runs(count)
    last = min(first + count * STEADY_RUNS, count * (jobs - 1))
    ended, cpu_after = wait_for_runs(max(last, count * RUNS_AT_START))
    ends = [timestamp(moment) for (moment,) in site.sql(f"SELECT finished_at {succeeded} ORDER BY finished_at")]

    site.sql("UPDATE jobs_job SET next_rerun_at = NULL, deadline_at = NULL")
    site.sql("DELETE FROM jobs_run WHERE status = 'queued'")
    while site.sql("SELECT 1 FROM jobs_run WHERE status = 'running' LIMIT 1"):
        time.sleep(0.2)
    return Round(
        steady_rate=(last - first) / (ends[last - 1] - ends[first - 1]),
        cpu_ms=(cpu_after - cpu_before) / (ended - first) * 1000,
        start_seconds=ends[count * RUNS_AT_START - 1] - due.timestamp(),
        queueing_seconds=queued_after,
    )


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="200 phones, in place of 40")
    parser.add_argument("--jobs", type=int, default=100)
    parser.add_argument("--phones-at-once", type=int, help="let each job run on only so many phones at once")
    options = parser.parse_args(arguments)
    if options.jobs <= FEW_JOBS:
        parser.error(f"--jobs must be more than {FEW_JOBS}")
    count = 200 if options.full else 40
    allow_many_files()
    with site_with_adb() as (site, _), simulated_phones(count, "assumed") as phones:
        site.command("migrate", "--skip-checks")
        site.command("device", "add", *phones.addresses, timeout=600)
        load_jobs(site, options.jobs, {"phones_at_once": options.phones_at_once} if options.phones_at_once else {})
        site.serve()
        one_round(site, phones, FEW_JOBS)  # It starts each phone's server.
        rounds = {FEW_JOBS: [], options.jobs: []}
        for jobs in [*rounds] * ROUNDS:
            rounds[jobs].append(one_round(site, phones, jobs))
    results = {jobs: Round(*map(median, zip(*each, strict=True))) for jobs, each in rounds.items()}
    rows = [
        [count, jobs, f"{rate:.1f}", f"{rate / results[FEW_JOBS].steady_rate:.0%}", *(f"{each:.1f}" for each in rest)]
        for jobs, (rate, *rest) in results.items()
    ]
    times = [f"First {count * RUNS_AT_START} runs ended after, s", "All queued after, s"]
    print_table(["Phones", "Jobs", "Runs a second", f"Of the rate with {FEW_JOBS}", "CPU for a run, ms", *times], *rows)


if __name__ == "__main__":
    main(sys.argv[1:])
