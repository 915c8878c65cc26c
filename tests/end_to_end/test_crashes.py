"""Whatever dies, and wherever in the block, no account acts twice and no phone stays busy."""

import signal
import threading

import psutil
import pytest

from simulator import faults
from tests.support.fleet import check_in_job
from tests.support.waiting import wait_until

# Each is the first such request once the account has been claimed. The last comes after the commit step.
MOMENTS = {
    "opening": lambda request: request.method == "am",
    "switching": lambda request: request.is_tap and request.name == "switch_account",
    "choosing": lambda request: request.is_tap and request.name == "account_row",
    "checking": lambda request: "account_id" in str(request.params),
    "typing": lambda request: request.method == "setText",
    "before-tap": lambda request: request.is_tap and request.name == "checkin",
    "after-tap": lambda request: request.is_tap and request.name == "checkin",
    "verifying": lambda request: "status" in str(request.params),
}


def job_to_strike(*, not_done=True):
    """The example, with a `verify` whose lookup can be told from others, and a short time to settle a doubt."""
    job = check_in_job()
    block = job["steps"][2]["for_each"]["steps"][0]["once"]
    block["verify"]["id"], block["timeout"] = "status", 3
    if not not_done:
        del block["not_done"]
    return job


def strike_each_account_at_its_moment(farm, phone, strike):
    """The accounts are named after the moments. Returns the names of those that were struck."""
    struck = []

    def hook(request):
        for account, is_the_moment in MOMENTS.items():
            if account not in struck and is_the_moment(request) and holds(farm, account):
                struck.append(account)
                return strike(lands=account != "before-tap")
        return None

    phone.intercept(hook)
    return struck


def holds(farm, account):
    return farm.site.sql(
        "SELECT 1 FROM dedup_ledgerentry WHERE identity = %s AND state IN ('claimed', 'acting')", account
    )


def killing(kill):
    return lambda lands: faults.Fault("close", acts=lands, then=kill)


def assert_each_acted_once(farm, struck):
    assert sorted(struck) == sorted(MOMENTS)
    assert farm.actions == dict.fromkeys(MOMENTS, 1)
    assert farm.progress()["done"] == sorted(MOMENTS)
    assert not farm.busy_phones


@pytest.mark.database
def test_killing_the_worker_at_each_step_repeats_nothing(farm):
    (phone,) = farm.add(list(MOMENTS))
    farm.load(job_to_strike())
    site = farm.site.serve("--no-web")
    struck = strike_each_account_at_its_moment(farm, phone, killing(lambda: psutil.Process(site.worker_pid()).kill()))

    farm.run("--wait")

    assert_each_acted_once(farm, struck)


def test_killing_everything_at_each_step_leaves_each_account_done_or_visibly_in_doubt(farm):
    (phone,) = farm.add(list(MOMENTS))
    farm.load(job_to_strike(not_done=False))
    site, dead = farm.site.serve("--no-web"), threading.Semaphore(0)
    struck = strike_each_account_at_its_moment(farm, phone, killing(lambda: (site.kill_everything(), dead.release())))

    farm.run()
    for _ in MOMENTS:
        assert dead.acquire(timeout=60)
        site.serve("--no-web")
    farm.settle()

    progress = farm.progress()
    assert sorted(struck) == sorted(MOMENTS)
    assert farm.actions == {account: 1 for account in MOMENTS if account != "before-tap"}
    assert (progress["in_doubt"], progress["missing"], farm.busy_phones) == (["before-tap"], [], [])


@pytest.mark.parametrize("outcome", ["close", "crash", "drop"])
def test_a_lost_reply_a_crashed_server_or_a_dropped_link_at_each_step_repeats_nothing(farm, outcome):
    (phone,) = farm.add(list(MOMENTS))
    farm.load(job_to_strike() | {"retry": {"max_attempts": 30, "delay": 0.2}})
    farm.site.serve("--no-web")

    def strike(lands):
        threading.Timer(0.3, phone.restore_link).start()
        return faults.Fault(outcome, acts=lands)

    struck = strike_each_account_at_its_moment(farm, phone, strike)
    farm.run("--wait", check=False)
    farm.run("--wait")

    assert_each_acted_once(farm, struck)


def test_a_worker_that_stays_paused_is_replaced_and_its_tap_is_not_repeated(farm):
    (phone,) = farm.add(["a", "b"])
    farm.load(check_in_job())
    worker = psutil.Process(farm.site.serve("--no-web").worker_pid())
    phone.on_next_tap("checkin", faults.after(worker.suspend))

    farm.run("--wait")

    assert (farm.actions, farm.progress()["done"]) == ({"a": 1, "b": 1}, ["a", "b"])


def test_ctrl_c_in_the_middle_of_a_block_leaves_no_doubt_and_the_work_goes_on_after_a_restart(farm):
    (phone,) = farm.add(["a", "b"])
    farm.load(check_in_job(verify=False))
    site = farm.site.serve("--no-web")
    tapped = phone.on_next_tap("checkin", faults.delay(3))
    farm.run()
    assert tapped.wait(60)

    assert site.stop(signal.SIGINT) == 0
    assert farm.progress()["in_doubt"] == []
    site.serve("--no-web")
    wait_until(farm.is_idle)

    assert farm.actions == {"a": 1, "b": 1}
