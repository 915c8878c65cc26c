"""The long soak, beside check-then-mark under the same faults of the phones. Exits with 1 if AutoControl fails it."""

import argparse
import itertools
import math
import os
import random
import re
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil

from benchmarks.flow import PACKAGE, connect
from benchmarks.rig import print_table, site_with_adb
from simulator import PROFILES, World
from tests.support.farm import Farm
from tests.support.fleet import check_in_job
from tests.support.mariadb import MariaDB
from tests.support.soak import PhoneFaults, Soak, overlapping_accounts, visit_job

HOST_FAULTS = ["kill_worker", "kill_everything", "pause_worker", "restart_adb", "swap_addresses", "refuse_writes"]
DATABASES = {"sqlite": "SQLite", "mariadb": "MariaDB"}
FOOTPRINT = ["Worker's threads", "Open files", "Memory, MB", "Doubts' pictures, MB", "Backups, MB", "Other data, MB"]


def footprint(site):
    """Return the figures of `FOOTPRINT`. Nobody settles the soak's doubts, so their runs' pictures are never purged."""
    worker = psutil.Process(site.worker_pid())
    doubted = {str(run) for (run,) in site.sql("SELECT run_id FROM dedup_ledgerentry WHERE state = 'in_doubt'")}
    pictures = [file for file in site.folder.glob("files/runs/*/*") if re.match(r"\d*", file.name)[0] in doubted]
    of_doubts, backups, total = map(megabytes, (pictures, site.folder.glob("backups/*"), site.folder.rglob("*")))
    sizes = (worker.memory_info().rss / 2**20, of_doubts, backups, total - of_doubts - backups)
    return [worker.num_threads(), worker.num_fds(), *map(round, sizes)]


def megabytes(files):
    return sum(file.stat().st_size for file in files if file.is_file()) / 2**20


def ours(options, database, deadline):
    """Run the days, or as many as fit before the `time.monotonic()` of `deadline`."""
    with ExitStack() as stack:
        server = stack.enter_context(MariaDB(stock=True)) if database == "mariadb" else None
        os.environ["DATABASE_URL"] = server.url if server else ""
        world = stack.enter_context(World(keep=0))
        site, adb = stack.enter_context(site_with_adb())
        for name in ("jobs.step_log_days", "backup.keep"):  # Short, so that the purge is seen to work.
            site.command("settings", "set", name, 3)
        sizes = {"phones": options.phones, "accounts_each": options.accounts, "profiles": options.profile}
        job = check_in_job if options.for_each else visit_job
        soak = Soak(Farm(site, world), adb, seed=options.seed, job=job, database_server=server, **sizes)
        kinds, chance, footprints = HOST_FAULTS + ["restart_database"] * bool(server), random.Random(options.seed), []
        for day in range(options.days):
            began, rare = time.monotonic(), ["pause_worker_until_it_is_given_up"] if day % 7 == 1 else []
            soak.day(day, host_faults=chance.sample(kinds, 3) + rare)
            footprints.append([day + 1, *footprint(site)])
            took = time.monotonic() - began
            print(f"{DATABASES[database]}, day {day + 1}: {len(world.checkins)} actions, {took:.0f} s", file=sys.stderr)
            if time.monotonic() + took > deadline:
                break
        profile_of = dict(zip((phone.serial for phone in soak.phones), itertools.cycle(options.profile)))
        phones, acted = Counter(profile_of.values()), Counter(profile_of[each.serial] for each in world.checkins)
        print(f"{DATABASES[database]}, to day {len(footprints)}\n")
        print_table(["Profile", "Phones", "Actions"], *([name, phones[name], acted[name]] for name in options.profile))
        print_table(["Fault", "Times"], *sorted(soak.injected.items()))
        print_table(["After day", *FOOTPRINT], *footprints[::4])
        verdict = soak.verdict() | {"profiles that never acted": [name for name in phones if not acted[name]]}
        return len(world.checkins), soak.injected.total(), verdict, soak.left_in_doubt


def check_then_mark(options):
    """A thread for each phone, with a shared set of who is done, that tries again after an error. Nothing is killed."""
    injected, done = Counter(), set()
    with World(keep=0) as world:
        port = world.serve_adb_server()
        for number, accounts in enumerate(overlapping_accounts(options.phones, options.accounts)):
            world.add_phone(f"sim-{number + 1}", accounts)
        PhoneFaults(world, options.seed, injected).on = True

        def work(phone):
            while due := [account for account in phone.app.accounts if account not in done]:
                with suppress(Exception):
                    device = connect(port, phone.serial)
                    for account in due:
                        if account not in done:
                            device.app_start(PACKAGE, stop=True)
                            device(text="Switch account").click()
                            device(text=account).click(timeout=1)
                            if device(text=f"ID: {account}").wait(timeout=1):
                                device(text="Check in").click()
                                done.add(account)
                time.sleep(0.3)

        with ThreadPoolExecutor(options.phones) as pool:
            list(pool.map(work, world.phones))
        acted = Counter(checkin.account for checkin in world.checkins)
    twice = [account for account, count in acted.items() if count > 1]
    return acted.total(), injected.total(), {"acted too often": twice, "done without acting": done - acted.keys()}, "–"


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="50 phones with 11 accounts each, for 21 days")
    parser.add_argument("--database", choices=DATABASES, help="only this one. MariaDB is stock, and is restarted too")
    parser.add_argument("--profile", choices=PROFILES, action="append", help="only these, in place of all in turn")
    parser.add_argument("--for-each", action="store_true", help="a for_each job with one chore, in place of a visit")
    parser.add_argument("--phones", type=int)
    parser.add_argument("--accounts", type=int, help="on each phone")
    parser.add_argument("--days", type=int, default=21, help="at most, on each database")
    parser.add_argument("--minutes", type=float, help="begin no day that would end later: 5 unless --full")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args(arguments)
    options.profile = options.profile or list(PROFILES)
    options.phones = options.phones or (50 if options.full else 2 * len(PROFILES))
    options.accounts = options.accounts or (11 if options.full else 5)
    if options.phones < max(2, len(options.profile)):
        parser.error("--phones must be at least 2, and at least one for each profile")
    databases = [options.database] if options.database else list(DATABASES)
    share = (options.minutes or (math.inf if options.full else 5)) * 60 / len(databases)

    began = time.monotonic()
    results = {
        f"AutoControl on {DATABASES[database]}": ours(options, database, began + number * share)
        for number, database in enumerate(databases, 1)
    }
    verdicts = {name: verdict for name, (_actions, _faults, verdict, _doubts) in results.items()}
    columns = list(next(iter(verdicts.values())))
    rows = [
        [name, actions, faults, *(len(found[key]) if key in found else "–" for key in columns), doubts]
        for name, (actions, faults, found, doubts) in (results | {"Check, then mark": check_then_mark(options)}).items()
    ]
    print_table(["", "Actions", "Faults", *map(str.capitalize, columns), "Left in doubt"], *rows)
    if failed := {name: verdict for name, verdict in verdicts.items() if any(verdict.values())}:
        sys.exit(f"The soak failed: {failed}")


if __name__ == "__main__":
    main(sys.argv[1:])
