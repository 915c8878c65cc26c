"""Move in from a database of the older system: 10 jobs, and a mark a day for each of their accounts."""

import argparse
import json
import sqlite3
import sys
from contextlib import closing
from datetime import date, timedelta

from benchmarks.many_phones import timed
from benchmarks.rig import print_table, site_with_adb

JOBS, ACCOUNTS = 10, 50
CLICK = {"type": "click_el", "selector_type": "text", "selector_value": "签到"}
CHECK = {"type": "if_el", "selector_type": "dedup", "ident_type": "xpath", "ident_value": "//a", "else": [CLICK]}


def write_old_database(file, days):
    with closing(sqlite3.connect(file)) as old, old:
        old.execute("CREATE TABLE device_group (name)")
        old.execute("CREATE TABLE task_job (id, name, params)")
        old.execute("CREATE TABLE done_mark (job_id, identity, kind, serial, created_at)")
        jobs = [(f"j{n}", f"Job {n}", json.dumps({"steps": [CHECK | {"label": str(n)}]})) for n in range(JOBS)]
        old.executemany("INSERT INTO task_job VALUES (?, ?, ?)", jobs)
        marks = (
            (job, str(10000 + account), f"{date(2026, 7, 1) - timedelta(days=day)} 09:{account % 60:02}:00")
            for day in range(days)
            for job, *_ in jobs
            for account in range(ACCOUNTS)
        )
        old.executemany("INSERT INTO done_mark VALUES (?, ?, 'day', 'sim-1', ?)", marks)


def measure(days):
    with site_with_adb() as (site, _):
        write_old_database(file := site.folder / "users.db", days)
        ways = (["--preview"], [], [])
        seconds = [timed(lambda way=way: site.command("move-in", file, *way, timeout=900)) for way in ways]
        assert site.sql("SELECT COUNT(*) FROM dedup_ledgerentry")[0][0] == days * JOBS * ACCOUNTS
    return [f"{days * JOBS * ACCOUNTS:,}", *(f"{each:.1f}" for each in seconds)]


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="also 180 days of marks, all that the older system keeps")
    days = [18, 180] if parser.parse_args(arguments).full else [18]
    print_table(["Marks", "Preview, s", "Move in, s", "Again, s"], *map(measure, days))


if __name__ == "__main__":
    main(sys.argv[1:])
