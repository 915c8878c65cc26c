"""Days of work against an adversarial app and a careless operator, judged by what the simulated phones recorded.

The seed fixes the fleet and the troubles that are drawn. Where each one lands also depends on timing.
"""

import itertools
import json
import random
import re
import time
import unicodedata
from collections import Counter
from datetime import UTC, datetime, timedelta

from simulator import PROFILES
from simulator.adversary import Adversary
from tests.support.browser import log_in
from tests.support.editor import Editor, Refused
from tests.support.fleet import OPEN, check_in_job, visit
from tests.support.soak import PhoneFaults
from tests.support.waiting import wait_until

FIRST_DAY = datetime(2031, 3, 3, 9, tzinfo=UTC)
# What the operator does in the middle of each day's work, in turn.
DAYS = ["stop", "mend_in_editor", "add_pattern", "roll_back", "restore", "mend_by_file", "lose_database", "roll_back"]
FAULTS = ["acted twice", "done without acting", "missing unseen", "taps on a cover"]
CATCH_UP_ROUNDS = 3
LONG = 1800
SPELLINGS = [
    str,
    str,
    lambda account: f"\u202a{account}\u202c",
    lambda account: f"{account[:2]}\u200b{account[2:]}",
    lambda account: account.translate(str.maketrans("0123456789", "０１２３４５６７８９")),
]


def masked(account):
    return f"{account[:2]}***{account[-1]}"


def jobs():
    """A `for_each` job, a visit, the visit for a Flutter app, and a job for a phone with one account."""
    settings = {"retry": {"max_attempts": 3, "delay": 0.3}, "watchers": [{"el": {"id": "skip"}}]}
    example = check_in_job(name="example", key="example", **settings)
    visiting = {"name": "visit", "key": "visit", "steps": [OPEN, visit()], **settings}
    flutter = json.loads(json.dumps(visiting).replace('"text"', '"desc"')) | {"name": "flutter", "key": "flutter"}
    block = {
        "identity": {"id": "account_id"},
        "verify": {"text": "Checked in today"},
        "steps": [{"click_el": {"id": "checkin"}}],
    }
    single = {"name": "single", "key": "single", "steps": [OPEN, {"once": block}], **settings}
    return {job["key"]: job for job in (example, visiting, flutter, single)}


class AdversarySoak:
    """With no `page`, what would be done in the editor is done by commands.

    `accounts` is the fewest on a phone, the most on most phones, and the most on every fifth.
    """

    def __init__(self, farm, *, seed, phones, accounts=(3, 12, 30), rate=0.05, profiles=tuple(PROFILES), page=None):
        self.farm, self.site, self.world, self.page = farm, farm.site, farm.world, page
        self.adversary, self.chance = Adversary(seed, rate), random.Random(seed)
        self.injected, self.found, self.unknowable = Counter(), {name: [] for name in FAULTS}, Counter()
        self.due, self.left_to_a_person = 0, []
        self.jobs, self.phones_of = jobs(), {}
        self._set_day(0)
        self._add_phones(phones, accounts, itertools.cycle(profiles))
        PhoneFaults(self.world, seed, self.injected, rate / 2).on = True
        for name in self.phones_of:
            self.jobs[name]["target"] = {"devices": [phone.address for phone in self.phones_of[name]]}
            self._load(self.jobs[name], "--copy")
        self.site.serve()
        self._password = self.site.password

    def _add_phones(self, count, span, profiles):
        numbers, shared = itertools.count(10_001), {"example": [], "visit": []}
        for place in range(count):
            name = {3: "flutter", 5: "single", 6: "visit", 8: "visit", 9: "single"}.get(place % 10, "example")
            size = 1 if name == "single" else self.chance.randint(*(span[1:] if place % 5 == 1 else span[:2]))
            accounts = [str(next(numbers)) for _ in range(size)]
            if name in shared:
                # One account is on two phones, and one is the start of another.
                accounts, shared[name] = [*shared[name], f"{accounts[0]}0", *accounts], accounts[-1:]
            phone = self.world.add_phone(f"sim-{place + 1}", accounts, profile=next(profiles))
            phone.intercept(self._watch_for_covers(phone))
            app = self.adversary.take_over(phone)
            app.toolkit = "flutter" if name == "flutter" else "compose" if place % 10 == 7 else "views"
            app.spell, app.has_points = self.chance.choice(SPELLINGS), place % 50 == 5
            if place % 100 == 4:  # Two of its rows read alike.
                app.accounts += [f"9{place:03}11", f"9{place:03}21"]
                app.spell = lambda account: masked(account) if account[0] == "9" else account
            self.phones_of.setdefault(name, []).append(phone)
        self.site.command(
            "device", "add", *(phone.address or phone.listen() for phone in self.world.phones), timeout=LONG
        )

    def _watch_for_covers(self, phone):
        def hook(request):
            if request.is_tap and request.name == "cover":
                self.found["taps on a cover"].append(phone.serial)

        return hook

    # A day

    def day(self, number, operator=None):
        self._set_day(number)
        before, everyone = len(self.world.checkins), {a for phone in self.world.phones for a in phone.app.accounts}
        self._run()
        self._await_actions(before + len(everyone) // 3)
        self._each("job", "stop")
        self.farm.settle(LONG)
        self.injected[operator := operator or DAYS[number % len(DAYS)]] += 1
        getattr(self, operator)()
        self._each("job", "resume")
        self._run()
        self.farm.settle(LONG)
        for _ in range(CATCH_UP_ROUNDS):
            self._run("--missing")
            self.farm.settle(LONG)
        self.due += len(everyone)
        for name in self.phones_of:
            self._judge(name)

    def _judge(self, name):
        today, board = self.world.today(), self.site.json("job", "progress", name)
        acted = Counter(checkin.account for checkin in self.world.checkins if checkin.day == today)
        done, doubted, missing = ({_account_in(line) for line in board[key]} for key in ("done", "in_doubt", "missing"))
        phones = {}
        for phone in self.phones_of[name]:
            for account in phone.app.accounts:
                phones.setdefault(account, []).append(phone)
        alike = Counter(_account_in(on[0].app.spell(account)) for account, on in phones.items())
        unfinished = self._unfinished_phones(board)
        for account, on in phones.items():
            label = _account_in(on[0].app.spell(account))
            is_reported = any(phone.address in unfinished for phone in on) and not board["complete"]
            fault = None
            if acted[account] > 1:
                fault = "acted twice"
            elif not acted[account] and label in done and alike[label] == 1:
                fault = "done without acting"
            elif not acted[account] and label not in doubted | missing and not is_reported:
                fault = "missing unseen"
            if fault and (account, today) in self.adversary.lied_about:
                self.unknowable[fault] += 1
            elif fault:
                self.found[fault].append((str(today), account, on[0].serial))
            elif label in doubted or label not in done or not (acted[account] or alike[label] == 1):
                self.left_to_a_person.append((str(today), account, on[0].serial))

    def _unfinished_phones(self, board):
        names = set(board["phones_not_finished"])
        return {
            serial
            for serial, name in self.site.sql("SELECT serial, name FROM devices_device")
            if names & {serial, name}
        }

    # The operator

    def stop(self):
        """Press Run, and Stop again while it is at work."""
        self._run()
        time.sleep(self.chance.uniform(0.5, 3))
        self._each("job", "stop")

    def mend_by_file(self, old="account_row", new="member", but=()):
        self.adversary.renamed[old] = new
        for name in self.phones_of.keys() - set(but):
            self._load(json.loads(json.dumps(self._dump(name)).replace(f'"{old}"', f'"{new}"')))

    def mend_in_editor(self):
        """An update renames the account's label. One job checks it against a variable, and one reads it."""
        pointed = {"example": "", "single": "identity"} if self.page else {}
        self.mend_by_file("account_id", "account_no", but=pointed)
        for name in pointed.keys() & self.phones_of.keys():
            ((last,),) = self.site.sql("SELECT MAX(id) FROM jobs_run")
            self.site.command("job", "run", name)
            while True:
                last = wait_until(lambda: self._failed_run(name, last), "a run to fail", timeout=LONG, every=0.5)  # noqa: B023
                self.site.command("job", "resume", name)
                if self._point(last, pointed[name]):
                    break
            self.site.command("job", "stop", name)

    def _failed_run(self, name, after):
        failed = "SELECT r.id FROM jobs_run r JOIN jobs_job j ON j.id = r.job_id WHERE j.name = %s AND r.id > %s"
        rows = self.site.sql(
            f"{failed} AND r.status = 'failed' AND r.reason LIKE %s ORDER BY r.id", name, after, "%account_id%"
        )
        return rows[0][0] if rows else 0

    def _point(self, run_id, slot):
        """False if this run's screen will not do, as when an advert is on it."""
        editor = self._editor()
        editor.mend(run_id)
        try:
            editor.point_at(id="account_no")
            editor.use_as(slot)
        except (LookupError, Refused):
            return False
        if editor.publish():
            editor.answer("yes")
        return True

    def add_pattern(self):
        job = self._dump("single")
        identity = job["steps"][1]["once"]["identity"]
        (identity[0] if isinstance(identity, list) else identity)["pattern"] = r"ID: (\S+)"
        self._load(job)

    def roll_back(self):
        """The update is withdrawn, and each job goes back to its first revision."""
        self.adversary.renamed.clear()
        for name in self.phones_of:
            if len(self.site.json("revision", "list", name)) == 1:
                continue
            if self.page and name == "single":
                ((job_id,),) = self.site.sql("SELECT id FROM jobs_job WHERE name = %s", name)
                if (editor := self._editor()).roll_back(job_id, 1):
                    editor.answer("yes")
            else:
                self._confirmed("revision", "rollback", name, 1)

    def restore(self, meanwhile=lambda: None):
        """Back up, let more accounts act, and put the backup back."""
        self.site.command("backup", file := self.site.folder / "site.zip", "--no-step-log", timeout=LONG)
        self._run()
        self._await_actions(len(self.world.checkins) + len(self.world.phones))
        meanwhile()
        self.site.command("restore", file, "--yes", timeout=LONG)
        self.site.command("restore", "--resume")

    def lose_database(self):
        def lose():
            self.site.kill_everything()
            for file in self.site.folder.glob("*.sqlite3*"):
                file.unlink()

        self.restore(lose)
        self.site.serve()

    # Plumbing

    def _editor(self):
        self.page.context.clear_cookies()
        log_in(self.page, self.site.url, self._password)
        return Editor(self.page, self.site.url)

    def _dump(self, name):
        return self.site.json("job", "dump", name)

    def _load(self, job, *options):
        (file := self.site.folder / "job.json").write_text(json.dumps(job))
        self._confirmed("job", "load", file, *options)

    def _confirmed(self, *arguments):
        """Run a command, and say yes if it asks."""
        if self.site.command(*arguments, check=False).returncode:
            self.site.command(*arguments, "--yes")

    def _each(self, *words, options=()):
        for name in self.phones_of:
            self.site.command(*words, name, *options)

    def _run(self, *options):
        self._each("job", "run", options=options)

    def _await_actions(self, count):
        wait_until(lambda: len(self.world.checkins) >= count or self.farm.is_idle(), "actions", timeout=LONG, every=0.2)

    def _set_day(self, number):
        moment = FIRST_DAY + timedelta(days=number)
        self.site.env["TIME_ZONE"] = "UTC"
        self.site.set_clock(moment)
        self.world.today = moment.date


def _account_in(label):
    """The account that a line of the board, or a row on a phone, stands for."""
    plain = "".join(each for each in unicodedata.normalize("NFKC", label) if unicodedata.category(each) != "Cf")
    return found[0] if (found := re.search(r"\d[\d*]+", plain)) else label
