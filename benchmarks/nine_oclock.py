"""Many jobs that all come due at one moment, beside five such jobs on the same phones."""

import argparse
import sys
import time
from datetime import UTC, datetime

from benchmarks.flow import PACKAGE
from benchmarks.rig import allow_many_files, cpu_seconds, print_table, simulated_phones, site_with_adb, timestamp

FEW_JOBS = 5
# Each round is timed until this many runs for each phone have ended. Even the few jobs have work left by then.
RUNS_EACH = 4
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


def one_round(site, phones, jobs):
    """Make the first `jobs` jobs due now. Return the rates from then and once all phones are at work, and the costs."""
    site.sql("DELETE FROM dedup_ledgerentry")
    phones.ask(do="next_day")
    count = len(phones.addresses)
    ((before,),) = site.sql("SELECT COALESCE(MAX(id), 0) FROM jobs_run")
    succeeded = f"FROM jobs_run WHERE status = 'success' AND id > {before}"
    cpu, due = cpu_seconds(site.processes()), datetime.now(UTC)
    site.sql("UPDATE jobs_job SET enabled = (id <= %s), next_slot_at = %s", jobs, f"{due:%Y-%m-%d %H:%M:%S.%f}")
    while (ended := site.sql(f"SELECT COUNT(*) {succeeded}")[0][0]) < count * RUNS_EACH:
        assert not (failed := site.sql("SELECT reason FROM jobs_run WHERE status = 'failed' LIMIT 1")), failed
        time.sleep(0.5)
    cpu = cpu_seconds(site.processes()) - cpu
    ends = [timestamp(moment) for (moment,) in site.sql(f"SELECT finished_at {succeeded} ORDER BY finished_at")]
    ((queued, last_queued),) = site.sql("SELECT COUNT(*), MAX(queued_at) FROM jobs_run WHERE id > %s", before)
    assert queued == jobs * count, f"Only {queued} runs were queued."

    site.sql("UPDATE jobs_job SET next_rerun_at = NULL, deadline_at = NULL")
    site.sql("DELETE FROM jobs_run WHERE status = 'queued'")
    while site.sql("SELECT 1 FROM jobs_run WHERE status = 'running' LIMIT 1"):
        time.sleep(0.2)
    last = ends[count * RUNS_EACH - 1]
    rates = count * RUNS_EACH / (last - due.timestamp()), count * (RUNS_EACH - 1) / (last - ends[count - 1])
    return *rates, cpu / ended * 1000, timestamp(last_queued) - due.timestamp()


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="200 phones, in place of 40")
    parser.add_argument("--jobs", type=int, default=100)
    parser.add_argument("--phones-at-once", type=int, help="let each job run on only so many phones at once")
    options = parser.parse_args(arguments)
    count = 200 if options.full else 40
    allow_many_files()
    with site_with_adb() as (site, _), simulated_phones(count, "assumed") as phones:
        site.command("migrate", "--skip-checks")
        site.command("device", "add", *phones.addresses, timeout=600)
        load_jobs(site, options.jobs, {"phones_at_once": options.phones_at_once} if options.phones_at_once else {})
        site.serve()
        one_round(site, phones, RUNS_EACH)  # It starts each phone's server.
        results = {jobs: one_round(site, phones, jobs) for jobs in (FEW_JOBS, options.jobs)}
    few = results[FEW_JOBS]
    rates = ["Runs a second, from the due time", "Of the rate with 5", "Once under way", "Of the rate with 5"]
    print_table(
        ["Phones", "Jobs", *rates, "CPU for a run, ms", "All queued after, s"],
        *(
            [count, jobs, f"{a:.1f}", f"{a / few[0]:.0%}", f"{b:.1f}", f"{b / few[1]:.0%}", f"{cpu:.1f}", f"{wait:.1f}"]
            for jobs, (a, b, cpu, wait) in results.items()
        ),
    )


if __name__ == "__main__":
    main(sys.argv[1:])
