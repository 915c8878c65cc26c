"""One phone's day, 10 accounts with 3 chores each: as a visit, as three jobs, and as uiautomator2 scripts."""

import os
import sys
import time
from collections import Counter
from itertools import product
from statistics import median

from benchmarks.flow import PACKAGE, connect
from benchmarks.rig import Operator, print_table, simulated_phones, site_with_adb
from tests.support.fleet import OPEN, check_in_job, visit

ACCOUNTS = [str(10001 + number) for number in range(10)]
SCRIPTS_ACCOUNTS = [str(10011 + number) for number in range(10)]
# Each chore's taps, of which the last is its commit, and its signs.
CHORES = {
    "check-in": (["checkin"], {"verify": {"text": "Checked in today"}, "not_done": {"text": "Not checked in yet"}}),
    "reward": (["open_rewards", "claim_reward"], {"verify": {"text": "Reward claimed"}}),
    "collect": (["collect"], {"verify": {"toast": "Collected"}}),
}


def taps(names):
    return [{"click_el": {"id": name, "commit": name == names[-1]}} for name in names]


def as_visit():
    chores = ({"once": {"name": chore, "steps": taps(names), **signs}} for chore, (names, signs) in CHORES.items())
    return {"name": "Visit", "roster": ACCOUNTS, "steps": [OPEN, visit(*chores)]}


def as_own_job(chore):
    """The `for_each` job of the tests, with this chore in place of its note and its check-in."""
    job, (names, signs) = check_in_job(name=chore, key=chore, verify=False), CHORES[chore]
    block = job["steps"][2]["for_each"]["steps"][0]["once"]
    block |= {"steps": block["steps"][:-2] + taps(names), **signs}
    return job


def script(device, *, looks):
    """Switch once for each account, and keep no records. With `looks`, wait for the account and for each sign."""
    device.app_start(PACKAGE, stop=True)
    for account in SCRIPTS_ACCOUNTS:
        device(resourceId=f"{PACKAGE}:id/switch_account").click()
        device(resourceId=f"{PACKAGE}:id/account_row", text=account).click()
        assert not looks or device(text=f"ID: {account}").wait()
        for names, signs in CHORES.values():
            for name in names:
                device(resourceId=f"{PACKAGE}:id/{name}").click()
            if looks and "text" in signs["verify"]:
                assert device(**signs["verify"]).wait()
            elif looks:
                assert device.last_toast == signs["verify"]["toast"]
            if len(names) > 1:
                device.press("back")


def chores_done(phones):
    return Counter({(account, chore): count for account, chore, count in phones.ask(get="chores")})


def measure(rounds):
    """Seconds of each round by contender, after every on-phone server has started, and a catch-up's switches."""
    with site_with_adb() as (site, adb), simulated_phones(2, "assumed", accounts=len(ACCOUNTS)) as phones:
        ours, theirs = phones.addresses
        site.command("device", "add", ours)
        adb.run("connect", theirs)
        site.serve()
        as_one, *jobs = (Operator(site, job) for job in (as_visit(), *map(as_own_job, CHORES)))
        device = connect(adb.port, theirs)
        Operator(site, {"name": "Warm up", "steps": [OPEN, {"wait_el": {"id": "checkin"}}]}).run()

        def run_of(operator, **options):
            _pressed, began, ended = operator.run(**options)
            return ended - began

        def script_of(*, looks):
            started = time.perf_counter()
            script(device, looks=looks)
            return time.perf_counter() - started

        contenders = {
            "Three jobs": lambda: sum(map(run_of, jobs)),
            "Script that only taps": lambda: script_of(looks=False),
            "Script that waits for each sign": lambda: script_of(looks=True),
            "Visit": lambda: run_of(as_one),
        }
        if rounds == 1:
            del contenders["Script that only taps"]
        seconds = {name: [] for name in contenders}
        for seed, name in product(range(rounds), contenders):
            before = chores_done(phones)
            phones.ask(do="clear", seed=seed)
            phones.ask(do="next_day", days=7)
            seconds[name].append(contenders[name]())
            assert list((chores_done(phones) - before).values()) == [1] * len(ACCOUNTS) * len(CHORES), name
        device.stop_uiautomator()

        phones.ask(do="next_day", days=7)
        phones.ask(do="clear")
        seconds["Visit that catches up one account"] = [run_of(as_one, due=ACCOUNTS[4])]
        events = phones.ask(get="events", serial="sim-1")["sim-1"]
    return seconds, sum(event["target"].endswith("account_row") for event in events)


def main():
    seconds, switches = measure(3 if "--full" in sys.argv else 1)
    whole = median(seconds["Visit"])
    rows = [[name, f"{median(each):.1f}", f"{whole / median(each):.0%}"] for name, each in seconds.items()]
    print_table(["", "Seconds", "The whole visit, as a share of it"], *rows)
    print(f"Switches in the catch-up: {switches}. Load: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
