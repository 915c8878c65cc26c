"""One 20-step flow on one phone: through the product, and as idiomatic uiautomator2 scripts."""

import time
from statistics import median

import adbutils
import uiautomator2

from benchmarks.rig import Operator, print_table, simulated_phones, site_with_adb
from simulator.costs import PROFILES

PACKAGE = "com.example.demo"
# A launch, 4 taps, a text, a swipe, back, 11 waits and reads, and a stop.
FLOW = [
    ("open", None),
    ("wait", "switch_account"),
    ("read", "account_id"),
    ("tap", "switch_account"),
    ("wait", "account_list"),
    ("read", "account_row"),
    ("tap", "account_row"),
    ("wait", "note"),
    ("read", "account_id"),
    ("type", "note"),
    ("tap", "checkin"),
    ("read", "status"),
    ("tap", "open_feed"),
    ("wait", "feed"),
    ("read", "post_title"),
    ("swipe", None),
    ("read", "post_likes"),
    ("back", None),
    ("wait", "checkin"),
    ("stop", None),
]
TRANSITIONS = 4
ROUNDS = 7


def as_job():
    """The steps up to the check-in are in a `once` block with `verify`, so that every run goes through the ledger."""
    steps = [
        {
            "open": {"open_app": PACKAGE},
            "stop": {"stop_app": PACKAGE},
            "wait": {"wait_el": {"id": element}},
            "read": {"read_el": {"id": element, "as": "text"}},
            "tap": {"click_el": {"id": element, "commit": element == "checkin"}},
            "type": {"input_text": {"id": element, "value": "早上好"}},
            "swipe": {"swipe": "up"},
            "back": {"press_key": "back"},
        }[action]
        for action, element in FLOW
    ]
    end = FLOW.index(("tap", "checkin")) + 1
    block = {"steps": steps[:end], "verify": {"text": "Checked in today"}}
    return {"name": "Flow", "steps": [{"once": block}, *steps[end:]]}


def script(device, *, xpath=False):
    for action, name in FLOW:
        resource_id = f"{PACKAGE}:id/{name}"
        element = device.xpath(f'//*[@resource-id="{resource_id}"]') if xpath else device(resourceId=resource_id)
        match action:
            case "open":
                device.app_start(PACKAGE)
            case "stop":
                device.app_stop(PACKAGE)
            case "wait":
                assert element.wait(timeout=60)
            case "read":
                element.get_text()
            case "tap":
                element.click()
            case "type":
                element.set_text("早上好")
            case "swipe":
                device.swipe(0.5, 0.7, 0.5, 0.3, duration=0.2)
            case "back":
                device.press("back")


def connect(port, address):
    return uiautomator2.connect(adbutils.AdbClient("127.0.0.1", port).device(address))


def measure(profile):
    """Medians in seconds, after one round to start each on-phone server."""
    with site_with_adb() as (site, adb), simulated_phones(2, profile) as phones:
        ours, theirs = phones.addresses
        site.command("device", "add", ours)
        adb.run("connect", theirs)
        operator, device = Operator(site.serve(), as_job()), connect(adb.port, theirs)
        rounds = []
        for number in range(ROUNDS + 1):
            phones.ask(do="clear")
            phones.ask(do="next_day")
            time.sleep(0.013 * number)  # So as not to fall into step with the worker's polling.
            pressed, began, ended = operator.run()
            requests = phones.ask(get="requests", serial="sim-1")["sim-1"]
            first_command = next(request["time"] for request in requests if request["time"] >= began)
            rounds.append([ended - began, first_command - pressed])
            for xpath in (False, True):
                started = time.perf_counter()
                script(device, xpath=xpath)
                rounds[-1].append(time.perf_counter() - started)
        device.stop_uiautomator()
        assert len(phones.ask(get="checkins")) == 3 * len(rounds)
    return [median(column) for column in zip(*rounds[1:], strict=True)], max(row[1] for row in rounds)


def main():
    rows = []
    for profile in ("assumed", "zero"):
        (ours, latency, selectors, xpath), worst = measure(profile)
        app = PROFILES[profile].launch + TRANSITIONS * PROFILES[profile].transition
        seconds = [f"{figure:.3f}" for figure in (app, ours, selectors, xpath)]
        ratios = [f"{(ours - app) / (selectors - app):.0%}", f"{selectors / ours:.1f}×", f"{xpath / ours:.1f}×"]
        rows.append([profile, *seconds, *ratios, f"{latency * 1000:.0f} ({worst * 1000:.0f})"])
    times = ["App's own, s", "AutoControl, s", "Selector script, s", "XPath script, s"]
    ratios = ["Our added time, of the selector script's", "Against selectors", "Against XPath"]
    print_table(["Phone costs", *times, *ratios, "Run to first command, ms (worst)"], *rows)


if __name__ == "__main__":
    main()
