"""The panel's pages over large tables, beside a plain ModelAdmin that avoids the admin's known traps.

A tenth of the size by default; with --full, 5 million each of step-log rows, ledger rows and runs. Filling those takes
some minutes, so pass --keep. After the named pages, it tries every combination of each list's filters and search.
"""

import argparse
import gc
from datetime import timedelta
from functools import partial
from itertools import product

from benchmarks import large_tables
from benchmarks.in_process import TODAY, add_database_options, filled_site, stopwatch
from benchmarks.rig import print_table

TARGET_MS = 200
STEPS, LEDGER, RUNS = "jobs/steprecord/", "dedup/ledgerentry/", "jobs/run/"
WEEK_AGO = TODAY - timedelta(days=7)
FAR_PAGE = f"last_time={WEEK_AGO - timedelta(days=6)}&last_id=1"

# A name, an address, and whether the plain list can show the same.
PAGES = [
    ("Dashboard", "", False),
    ("Jobs", "jobs/job/", False),
    ("Board, 100 accounts", "jobs/job/2/board/", False),
    ("Calendar, 100 accounts", "jobs/job/2/calendar/", False),
    ("Board of the largest job", "jobs/job/1/board/?page=40", False),
    ("… searched", "jobs/job/1/board/?q=0499", False),
    ("… its calendar", "jobs/job/1/calendar/", False),
    ("Step log", f"{STEPS}?", True),
    ("… job", f"{STEPS}?job=7", True),
    ("… phone", f"{STEPS}?phone=9", True),
    ("… job, phone, rare result", f"{STEPS}?job=7&phone=9&result=error", True),
    ("… job, step, result", f"{STEPS}?job=7&step=3&result=miss", True),
    ("… busiest job, a step that it never ran", f"{STEPS}?job=2&step=99", True),
    ("… a week ago", f"{STEPS}?until={WEEK_AGO}T00:00Z", True),
    ("… search", f"{STEPS}?q=5000", True),
    ("… far page", f"{STEPS}?{FAR_PAGE}", False),
    ("Ledger", f"{LEDGER}?", True),
    ("… largest job", f"{LEDGER}?job=job-1", True),
    ("… job, state", f"{LEDGER}?job=job-7&state=in_doubt", True),
    ("… phone, state", f"{LEDGER}?phone=109&state=done", True),
    ("… a week ago", f"{LEDGER}?until={WEEK_AGO}T00:00Z", True),
    ("… search", f"{LEDGER}?q=100042", True),
    ("… search, no match", f"{LEDGER}?q=nobody", True),
    ("… far page", f"{LEDGER}?{FAR_PAGE}", False),
    ("Runs", f"{RUNS}?", True),
    ("… phone", f"{RUNS}?phone=9", True),
    ("… job, status", f"{RUNS}?job=7&status=failed", True),
    ("… job, phone", f"{RUNS}?job=7&phone=9", True),
    ("… search", f"{RUNS}?q=5000", True),
    ("… far page", f"{RUNS}?{FAR_PAGE}", False),
    ("One run", f"{RUNS}5000/change/", False),
]
# For each filter a usual value, and rare ones or ones that exclude another filter's. Job 2 never runs on phone 109.
FILTERS = {
    STEPS: {"job": [2, 7], "phone": [9, 109], "result": ["ok", "error"], "step": [99], "q": ["phone-9"]},
    LEDGER: {
        "job": ["job-1", "job-7"],
        "phone": [9],
        "state": ["done", "open"],
        "evidence": ["confirmed", "person"],
        "q": [1, 100042, 14],
    },
    RUNS: {"job": [2, 7], "phone": [9, 109], "status": ["success", "failed", "expired"], "q": ["Job 2"]},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--compared", action="store_true", help="only the pages that have a baseline")
    add_database_options(parser)
    options = parser.parse_args()
    fill = partial(large_tables.fill, 1 if options.full else 0.1)
    with filled_site(options, "pages-full" if options.full else "pages", fill):
        from django.contrib.auth.models import User
        from django.db import connection
        from django.test import Client

        from jobs.progress import statistics

        statistics.tally_steps()  # As `serve` does each minute.
        client = Client()
        client.force_login(User.objects.get_or_create(username="timer", is_staff=True, is_superuser=True)[0])
        client.get("/admin/auth/user/")  # Imports and templates are loaded once in a process.
        gc.freeze()  # As the web process does with what it has loaded.
        print(f"{connection.display_name}, {5_000_000 if options.full else 500_000:,} rows in each table.\n")
        report_pages(client, [page for page in PAGES if page[2] or not options.compared])
        if not options.compared:
            report_combinations(client)


def timed(view, tries):
    """The median milliseconds by the clock, and of CPU. What takes over a second is tried once."""
    times = []
    while len(times) < tries and not (times and times[0][1] > 1000):
        with stopwatch() as spent:
            assert view().status_code == 200
        times.append(spent)
    return [sorted(column)[(len(times) - 1) // 2] for column in zip(*times, strict=True)]


def report_pages(client, pages):
    from django.test import override_settings

    print("| Page | First view, ms | Then | CPU | Plain ModelAdmin | CPU |\n| --- | --: | --: | --: | --: | --: |")
    for name, address, is_compared in pages:
        view, plain = partial(client.get, f"/admin/{address}"), ["", ""]
        first, _cpu = timed(view, 1)
        while 'data-live="0.2"' in view(headers={"X-Fragment": "1"}).text:  # As the open page does.
            pass
        if is_compared:
            with override_settings(ROOT_URLCONF="benchmarks.plain_admin"):
                plain = timed(partial(client.get, f"/plain/{address}"), 3)
        print("| " + " | ".join(map(str, [name, first, *timed(view, 3), *plain])) + " |", flush=True)
        if 'data-live="0.2"' in view().text:
            later = timed(partial(view, headers={"X-Fragment": "1"}), 3)
            print(f"| … … its totals, which follow | | {later[0]} | {later[1]} | | |", flush=True)
    print()


def report_combinations(client):
    rows = []
    for path, filters in FILTERS.items():
        choices = [["", *(f"{name}={value}" for value in values)] for name, values in filters.items()]
        queries = ["&".join(filter(None, parts)) for parts in product(*choices, ["", f"until={WEEK_AGO}"])]
        times = {query: timed(partial(client.get, f"/admin/{path}?{query}"), 1) for query in queries}
        clock, cpu = (sorted(column) for column in zip(*times.values(), strict=True))
        late = " / ".join(str(sum(each > TARGET_MS for each in column)) for column in (clock, cpu))
        slowest = max(times, key=lambda query: times[query][1])
        middle = len(times) // 2
        rows.append([path, len(times), f"{clock[middle]} / {cpu[middle]}", f"{clock[-1]} / {cpu[-1]}", late, slowest])
    print_table(
        ["List, first views", "Combinations", "Median, ms / CPU", "Worst", f"Over {TARGET_MS}", "Slowest"], *rows
    )


if __name__ == "__main__":
    main()
