"""Days of work under seeded faults, judged by what the simulated phones recorded.

The seed fixes which faults are drawn. Where each one lands also depends on timing.
"""

import random
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import psutil

from simulator import PROFILES, faults
from tests.support.fleet import CHECK_IN, OPEN, toast_chore, visit

ZONE = ZoneInfo("Europe/Berlin")
# Clocks go back in the night after this day.
FIRST_DAY = datetime(2031, 10, 25, 12, tzinfo=ZONE)
PHONE_FAULTS = [
    *("LOSE_REQUEST", "LOSE_REPLY", "CRASH_BEFORE", "CRASH_AFTER", "DROP_LINK_BEFORE", "DROP_LINK_AFTER"),
    *("DEAD_OBJECT", "REFUSE", "REFUSE_RELEASE"),
]

# How often an account does each further chore of the visit in one day of the soak.
TIMES = {"water": 3, "collect": 1}
FAULTS = [
    *("acted too often", "done without acting", "acted without a trace", "neither done nor in doubt"),
    "against the calendar",
]
COMMITS = {"checkin", *TIMES}
# Dates that the calendar is told of: a Tuesday off, and a Saturday that makes up for it.
SET_DATES = {date(2031, 10, 28): False, date(2031, 11, 1): True}


def visit_job(**settings):
    """Midnight makes the check-in due again, and neither of the other chores."""
    check_in = {"once": CHECK_IN["once"] | {"dedup": {"reset": "day", "starts_at": "00:00"}}}
    water = toast_chore("water", "Watered", times=TIMES["water"], timeout=3)
    collect = toast_chore("collect", "Collected", dedup={"cooldown": "8h"}, timeout=3)
    return {"dedup": {"starts_at": "04:00"}, "steps": [OPEN, visit(check_in, water, collect)], **settings}


def overlapping_accounts(phones, each):
    """Every phone shares its last account with the next one."""
    return [[str(10001 + phone * (each - 1) + place) for place in range(each)] for phone in range(phones)]


class PhoneFaults:
    """While `on`, strikes a share of the commit taps and a smaller share of all other taps."""

    def __init__(self, world, seed, injected, share=0.2):
        self.on = False
        self._injected, self._share = injected, share
        for phone in world.phones:
            phone.intercept(self._hook(phone, random.Random(f"{seed}:{phone.serial}")))

    def _hook(self, phone, chance):
        def hook(request):
            if not (self.on and request.is_tap):
                return None
            if chance.random() > (self._share if request.name in COMMITS else self._share / 8):
                return None
            self._injected[name := chance.choice(PHONE_FAULTS)] += 1
            if "DROP_LINK" in name:
                threading.Timer(chance.uniform(0.1, 1), phone.restore_link).start()
            return getattr(faults, name)

        return hook


class Soak:
    """`job` builds the job that does the work: `visit_job`, or `check_in_job` for a `for_each` loop."""

    def __init__(
        self,
        farm,
        adb,
        *,
        seed,
        phones,
        accounts_each,
        database_server=None,
        fault_share=0.2,
        job=visit_job,
        profiles=PROFILES,
    ):
        self._job, self._found = job, defaultdict(list)
        self.farm, self.site, self.adb, self.database_server = farm, farm.site, adb, database_server
        self.injected, self.chance = Counter(), random.Random(seed)
        self.left_in_doubt = 0
        # A database server's clock can't be shifted. There, each "day" is a job with a new key.
        self.shifts_clock = not self.site.database.url
        self.site.env["TIME_ZONE"] = ZONE.key
        self._set_clock(FIRST_DAY)
        self.phones = farm.add(*overlapping_accounts(phones, accounts_each), profiles=profiles)
        self.addresses = [address for (address,) in self.site.sql("SELECT serial FROM devices_device ORDER BY id")]
        self.accounts = {account for phone in self.phones for account in phone.app.accounts}
        self.phone_faults = PhoneFaults(farm.world, seed, self.injected, fault_share)
        if self.shifts_clock:
            schedule = {"daily": "00:00", "calendar": "Workdays"}
            target = {"devices": self.addresses[:1]}
            farm.load({"name": "workdays", "target": target, "schedule": schedule, "steps": [{"wait": 0}]})
        self.site.serve("--no-web")

    def day(self, number, *, host_faults):
        """Work begins just before midnight, goes on through it under faults, and is then left to finish."""
        if number == 0 or not self.shifts_clock:
            name = "soak" if self.shifts_clock else f"day-{number}"
            retry = {"max_attempts": 100, "delay": 0.3}
            self.farm.load(self._job(name=name, key=name, retry=retry), "--copy")
        if self.shifts_clock:
            midnight = (FIRST_DAY + timedelta(days=number + 1)).date()
            if midnight in SET_DATES:
                self.site.command(
                    "calendar", "dates", "Workdays", "workday" if SET_DATES[midnight] else "off", midnight
                )
            self.farm.world.today = lambda: (datetime.now(UTC) + self._shift).astimezone(ZONE).date()
            self._set_clock(FIRST_DAY.replace(hour=23, minute=59, second=55) + timedelta(days=number))
        else:
            self.farm.world.today = lambda: self.farm.job

        ((last_entry,),) = self.site.sql("SELECT COALESCE(MAX(id), 0) FROM dedup_ledgerentry")
        self.farm.world.backend.chores.clear()

        self.phone_faults.on = True
        self.farm.run()
        for fault in host_faults:
            time.sleep(self.chance.uniform(0.3, 1.5))
            self.injected[fault] += 1
            getattr(self, fault)()
            if self.farm.is_idle():
                self.farm.run(check=False)
        while self.shifts_clock and self.farm.world.today() == (FIRST_DAY + timedelta(days=number)).date():
            time.sleep(0.1)
        self.farm.run()
        self.farm.settle(timeout=900)

        self.phone_faults.on = False
        self.farm.run("--missing")
        self.farm.settle(timeout=900)
        self._judge_chores(last_entry)
        if self.shifts_clock:
            self._judge_calendar(midnight)

    def verdict(self):
        return {fault: self._found[fault] for fault in FAULTS} | {"phones left busy": self.farm.busy_phones}

    def _judge_chores(self, last_entry):
        """Compare what the phones recorded in a day of the soak with its ledger entries. Check-ins go by date."""
        world, period = self.farm.world, "period" if self.shifts_clock else "job_key"
        acted = Counter({key: count for key, count in world.backend.chores.items() if key[1] in TIMES})
        acted += Counter((checkin.account, str(checkin.day)) for checkin in world.checkins)
        states = defaultdict(Counter)
        for pk, account, block, day, state in self.site.sql(
            f"SELECT id, identity, block, {period}, state FROM dedup_ledgerentry"
        ):
            if block not in TIMES or pk > last_entry:
                states[account, block if block in TIMES else day][state] += 1
        chores = {str(world.today()): 1} | (TIMES if self._job is visit_job else {})
        due = {(account, chore) for account in self.accounts for chore in chores}
        for key in sorted({*acted, *states, *due}):
            done, doubted, times = states[key]["done"], states[key]["in_doubt"], TIMES.get(key[1], 1)
            self.left_in_doubt += doubted * (key in due)
            for fault, is_found in {
                "acted too often": acted[key] > times,
                "done without acting": done > acted[key],
                "acted without a trace": acted[key] > done + doubted,
                "neither done nor in doubt": key in due and done + doubted < times,
            }.items():
                if is_found and key not in self._found[fault]:
                    self._found[fault].append(key)

    def _judge_calendar(self, day):
        """See that the job on the calendar started at the midnight that has just passed, unless the day is off."""
        runs = (
            "SELECT COUNT(*) FROM jobs_run r JOIN jobs_job j ON j.id = r.job_id WHERE j.name = %s AND queued_at >= %s"
        )
        midnight = datetime(day.year, day.month, day.day, tzinfo=ZONE).astimezone(UTC)
        ((count,),) = self.site.sql(runs, "workdays", f"{midnight:%Y-%m-%d %H:%M:%S}")
        if bool(count) != SET_DATES.get(day, day.weekday() < 5):
            self._found["against the calendar"].append(str(day))

    def kill_worker(self):
        with suppress(psutil.NoSuchProcess):
            psutil.Process(self.site.worker_pid()).kill()

    def kill_everything(self):
        self.site.kill_everything()
        self.site.serve("--no-web")

    def pause_worker(self, seconds=1.5):
        with suppress(psutil.NoSuchProcess):
            worker = psutil.Process(self.site.worker_pid())
            worker.suspend()
            time.sleep(seconds)
            worker.resume()

    def pause_worker_until_it_is_given_up(self):
        self.pause_worker(self.chance.uniform(10, 14))

    def restart_adb(self):
        self.adb.stop()
        self.adb.start()

    def restart_database(self):
        self.database_server.stop()
        self.database_server.start()

    def swap_addresses(self):
        pair = self.chance.sample(range(len(self.phones)), 2)
        for owners in (pair[::-1], pair):
            for index in pair:
                self.phones[index].unlisten()
            for index, owner in zip(pair, owners, strict=True):
                host, port = self.addresses[index].split(":")
                self.phones[owner].listen(host, int(port))
            time.sleep(1)

    def refuse_writes(self):
        """As a full disk would: for a second, no process of the site can write to any file."""
        processes = self.site.processes()
        for limit in (0, psutil.RLIM_INFINITY):
            for process in {*processes, *self.site.processes()}:
                with suppress(psutil.NoSuchProcess):
                    process.rlimit(psutil.RLIMIT_FSIZE, (limit, psutil.RLIM_INFINITY))
            time.sleep(0 if limit else 1)

    def _set_clock(self, moment):
        if self.shifts_clock:
            self.site.set_clock(moment)
            self._shift = timedelta(seconds=int((self.site.folder / "clock").read_text()))
