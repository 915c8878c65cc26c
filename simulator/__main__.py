"""Serve simulated phones in a process of their own, until standard input closes."""

import argparse
import json
import sys
from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from simulator import costs, profiles
from simulator.world import World

RECORDS = ("events", "requests")
CONTROLS = ("drop_link", "restore_link", "freeze", "thaw", "crash_server", "reboot")


def answer(world: World, question: dict[str, Any]) -> Any:
    phones = [world.by_serial[question["serial"]]] if "serial" in question else world.phones
    wanted, action = question.get("get"), question.get("do")
    if wanted == "checkins":
        return [asdict(checkin) for checkin in world.checkins]
    if wanted == "chores":
        return [[account, chore, count] for (account, chore), count in world.backend.chores.items()]
    if wanted == "app_seconds":
        return {phone.serial: phone.display.app_seconds for phone in phones}
    if wanted in RECORDS:
        return {phone.serial: [asdict(record) for record in getattr(phone, wanted)] for phone in phones}
    if action == "next_day":
        later = world.today() + timedelta(days=question.get("days", 1))
        world.today = lambda: later
        return "ok"
    if action not in (*CONTROLS, "clear"):
        wants, actions = ("checkins", "chores", "app_seconds", *RECORDS), ("clear", "next_day", *CONTROLS)
        raise ValueError(f"Use get: {', '.join(wants)}; or do: {', '.join(actions)}.")
    for phone in phones:
        if action == "clear":
            phone.events.clear()
            phone.requests.clear()
            phone.display.app_seconds = 0
            if "seed" in question:
                phone.display.chance.seed(question["seed"])
        else:
            getattr(phone, action)()
    return "ok"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m simulator", description=__doc__)
    parser.add_argument("--phones", type=int, default=1)
    parser.add_argument("--accounts", type=int, default=1, help="on each phone, numbered from 10001")
    parser.add_argument("--profile", choices=costs.PROFILES, default="zero", help="how long things take")
    parser.add_argument(
        "--android",
        nargs="+",
        choices=profiles.PROFILES,
        default=[profiles.DEFAULT_PROFILE],
        help="the kinds of phone, taken in turn",
    )
    parser.add_argument("--real-shell", action="store_true", help="have mksh and toybox run the shell lines (Linux)")
    parser.add_argument("--door", choices=("server", "adbd", "both"), default="server")
    parser.add_argument("--port", type=int, default=0, help="of the simulated adb server; default: any free one")
    parser.add_argument("--keep", type=int, default=10_000, help="records to keep on each phone")
    options = parser.parse_args()

    with World(costs.PROFILES[options.profile], options.keep) as world, suppress(KeyboardInterrupt):
        phones = []
        for number in range(options.phones):
            accounts = [str(10001 + number * options.accounts + place) for place in range(options.accounts)]
            kind = options.android[number % len(options.android)]
            phone = world.add_phone(f"sim-{number + 1}", accounts, profile=kind, real_shell=options.real_shell)
            address = None if options.door == "server" else phone.listen()
            phones.append(
                {"serial": phone.serial, "fingerprint": phone.fingerprint, "address": address, "accounts": accounts}
            )
        port = None if options.door == "adbd" else world.serve_adb_server(options.port)
        print(json.dumps({"adb_server_port": port, "phones": phones}), flush=True)
        for line in sys.stdin:
            try:
                reply = {"result": answer(world, json.loads(line))}
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                reply = {"error": f"{type(error).__name__}: {error}"}
            print(json.dumps(reply, default=str), flush=True)


if __name__ == "__main__":
    main()
