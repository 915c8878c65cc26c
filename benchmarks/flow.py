"""One 20-step flow on one phone: through the product, and as idiomatic uiautomator2 scripts."""

import argparse
import sys
import time
from statistics import mean

import adbutils
import uiautomator2

from benchmarks.rig import Operator, print_table, simulated_phones, site_with_adb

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
# The same elements, as pointing selects them in an app whose ids are shared or missing.
POINTED = {
    "switch_account": {"class": "Button", "right_of": {"id": "account_id"}},
    "account_id": {"xpath": '//*[@text="Switch account"]/preceding-sibling::android.widget.TextView[1]'},
    "account_list": {"class": "RecyclerView", "below": {"text": "Accounts"}},
    "account_row": {"class": "TextView", "inside": {"id": "account_list"}, "index": 0},
    "note": {"class": "EditText", "below": {"id": "account_id"}},
    "checkin": {"class": "Button", "below": {"id": "note"}},
    "status": {"class": "TextView", "below": {"text": "Check in"}},
    "open_feed": {"xpath": '//android.widget.Button[@text="Feed"]'},
    "feed": {"class": "RecyclerView", "containing": {"id": "post"}},
    "post_title": {"id": "post_title", "index": 1},
    "post_likes": {"id": "post_likes", "inside": {"id": "post", "index": 1}},
}
# The launch, the 4 taps, the text, the swipe and Back each leave a screen that the flow looks at.
SCREENS = 8
COSTS = {"assumed": "Assumed", "wifi": "Assumed, 20 ms round trips", "zero": "None"}


def as_job(*, pointed=False):
    """The steps up to the check-in are in a `once` block with `verify`, so that every run goes through the ledger."""
    steps = [
        {
            "open": {"open_app": PACKAGE},
            "stop": {"stop_app": PACKAGE},
            "wait": {"wait_el": selector},
            "read": {"read_el": {**selector, "as": "text"}},
            "tap": {"click_el": {**selector, "commit": element == "checkin"}},
            "type": {"input_text": {**selector, "value": "早上好"}},
            "swipe": {"swipe": "up"},
            "back": {"press_key": "back"},
        }[action]
        for action, element in FLOW
        for selector in [POINTED.get(element, {}) if pointed else {"id": element}]
    ]
    end = FLOW.index(("tap", "checkin")) + 1
    block = {"steps": steps[:end], "verify": {"text": "Checked in today"}}
    return {"name": "Pointed flow" if pointed else "Flow", "steps": [{"once": block}, *steps[end:]]}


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


def batches(calls):
    """Group a phone's record of calls and shell lines into the requests that carried them."""
    starts = [number for number, call in enumerate(calls) if not call["position"]]
    return [calls[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]


def name_of(call):
    if call["method"] == "dumpWindowHierarchy":
        return "dump" if call["params"][1] else "roots"
    return call["method"]


def count(requests):
    """Count requests, those that are not polls, and dumps. A poll only asks if an element is there, or asks again."""
    asked = [[(name_of(call), call["params"][:1]) for call in request] for request in requests]
    polls = sum(
        now == before or {name for name, _ in now} - {"roots"} == {"waitForExists"}
        for before, now in zip([None, *asked], asked, strict=False)
    )
    dumps = sum(name == "dump" for request in asked for name, _ in request)
    return {"requests": len(asked), "beyond": len(asked) - polls, "dumps": dumps}


def measure(profile, rounds, show):
    """Each contender's means, after one round to start the on-phone servers. In a round, all meet the same delays."""
    with site_with_adb() as (site, adb), simulated_phones(2, profile, keep=2000) as phones:
        ours, theirs = phones.addresses
        site.command("device", "add", ours)
        adb.run("connect", theirs)
        site.serve()
        device = connect(adb.port, theirs)

        def job(**options):
            operator = Operator(site, as_job(**options))
            return "sim-1", operator.run

        def scripted(**options):
            def run():
                began = time.time()
                script(device, **options)
                return began, began, time.time()

            return "sim-2", run

        contenders = {
            "AutoControl": job(),
            "Selector script": scripted(),
            "AutoControl, pointed": job(pointed=True),
            "XPath script": scripted(xpath=True),
        }
        results = {name: [] for name in contenders}
        for number in range(rounds + 1):
            for name, (serial, run) in contenders.items():
                if not number and serial == "sim-2":
                    continue
                phones.ask(do="clear", seed=number)
                phones.ask(do="next_day")
                time.sleep(0.013 * number)  # So as not to fall into step with the worker's polling.
                pressed, began, ended = run()
                calls = phones.ask(get="requests", serial=serial)[serial]
                requests = [request for request in batches(calls) if began <= request[0]["time"] <= ended]
                added = ended - began - phones.ask(get="app_seconds")[serial]
                figures = {"seconds": ended - began, "added": added, "start": requests[0][0]["time"] - pressed}
                results[name] += [figures | count(requests)] if number else []
                for request in requests if show and number == rounds and serial == "sim-1" else []:
                    print(f"{request[0]['time'] - began:6.3f}", *map(name_of, request), file=sys.stderr)
        device.stop_uiautomator()
        assert len(phones.ask(get="checkins")) == len(contenders) * rounds + 2
    return {name: {key: mean(row[key] for row in rows) for key in rows[0]} for name, rows in results.items()}


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="10 rounds, in place of 2")
    parser.add_argument("--costs", nargs="+", choices=COSTS, default=["assumed", "wifi"])
    parser.add_argument("--list", action="store_true", help="print the requests of our last runs")
    options = parser.parse_args(arguments)
    rows, ratios = [], []
    for profile in options.costs:
        results = measure(profile, 10 if options.full else 2, options.list)
        for name, each in results.items():
            counts = (f"{each[key]:.1f}" for key in ("requests", "beyond", "dumps"))
            rows.append([COSTS[profile], name, f"{each['seconds']:.2f}", f"{each['added']:.2f}", *counts])
        ours, selectors, pointed, xpath = results.values()
        added, speed = ours["added"] / selectors["added"], xpath["seconds"] / pointed["seconds"]
        dumps = pointed["dumps"] / SCREENS
        ratios.append([COSTS[profile], f"{added:.0%}", f"{speed:.1f}×", f"{dumps:.1f}", f"{ours['start'] * 1000:.0f}"])
    print_table(["Phone costs", "", "Seconds", "Added to the app's own", "Requests", "Beyond polling", "Dumps"], *rows)
    header = ["Our added time, of the selector script's", "Pointed, against XPath", "Its dumps for a screen"]
    print_table(["Phone costs", *header, "Run to first command, ms"], *ratios)


if __name__ == "__main__":
    main(sys.argv[1:])
