"""The long soak, beside check-then-mark under the same faults of the phones. Exits with 1 if AutoControl fails it."""

import argparse
import os
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil

from benchmarks.flow import PACKAGE, connect
from benchmarks.rig import print_table, site_with_adb
from simulator import World
from tests.support.farm import Farm
from tests.support.fleet import check_in_job
from tests.support.mariadb import MariaDB
from tests.support.soak import PhoneFaults, Soak, overlapping_accounts, visit_job

HOST_FAULTS = ["kill_worker", "kill_everything", "pause_worker", "restart_adb", "swap_addresses", "refuse_writes"]
ACCOUNTS_EACH = 11


def footprint(site):
    worker = psutil.Process(site.worker_pid())
    folder = sum(file.stat().st_size for file in site.folder.rglob("*") if file.is_file())
    return [worker.num_threads(), worker.num_fds(), worker.memory_info().rss // 2**20, folder // 2**20]


def ours(options):
    with ExitStack() as stack:
        server = stack.enter_context(MariaDB(stock=True)) if options.mariadb else None
        os.environ["DATABASE_URL"] = server.url if server else ""
        world = stack.enter_context(World(keep=0))
        site, adb = stack.enter_context(site_with_adb())
        for name in ("jobs.step_log_days", "backup.keep"):  # Short, so that the data folder is seen to level off.
            site.command("settings", "set", name, 3)
        sizes = {"phones": options.phones, "accounts_each": ACCOUNTS_EACH}
        job = check_in_job if options.for_each else visit_job
        soak = Soak(Farm(site, world), adb, seed=options.seed, job=job, database_server=server, **sizes)
        kinds, chance, footprints = HOST_FAULTS + ["restart_database"] * bool(server), random.Random(options.seed), []
        for day in range(options.days):
            rare = ["pause_worker_until_it_is_given_up"] if day % 7 == 1 else []
            soak.day(day, host_faults=chance.sample(kinds, 3) + rare)
            footprints.append([day + 1, *footprint(site)])
            print(f"Day {day + 1}: {len(world.checkins)} actions", file=sys.stderr)
        print_table(["Fault", "Times"], *sorted(soak.injected.items()))
        print_table(["After day", "Worker's threads", "Open files", "Memory, MB", "Data folder, MB"], *footprints[::4])
        return len(world.checkins), soak.injected.total(), soak.verdict(), soak.left_in_doubt


def check_then_mark(options):
    """A thread for each phone, with a shared set of who is done, that tries again after an error. Nothing is killed."""
    injected, done = Counter(), set()
    with World(keep=0) as world:
        port = world.serve_adb_server()
        for number, accounts in enumerate(overlapping_accounts(options.phones, ACCOUNTS_EACH)):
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
    parser.add_argument("--full", action="store_true", help="50 phones for 21 days")
    parser.add_argument("--mariadb", action="store_true", help="on a throw-away MariaDB, which is restarted too")
    parser.add_argument("--for-each", action="store_true", help="a for_each job with one chore, in place of a visit")
    parser.add_argument("--phones", type=int)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--days", type=int)
    options = parser.parse_args(arguments)
    options.phones = options.phones or (50 if options.full else 10)
    options.days = options.days or (21 if options.full else 2)

    results = {"AutoControl": ours(options), "Check, then mark": check_then_mark(options)}
    verdict = results["AutoControl"][2]
    rows = [
        [name, actions, faults, *(len(found[key]) if key in found else "–" for key in verdict), doubts]
        for name, (actions, faults, found, doubts) in results.items()
    ]
    print_table(["", "Actions", "Faults", *map(str.capitalize, verdict), "Left in doubt"], *rows)
    if any(verdict.values()):
        sys.exit(f"The soak failed: {verdict}")


if __name__ == "__main__":
    main(sys.argv[1:])
