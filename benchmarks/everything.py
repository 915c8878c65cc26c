"""Every page, API route, list action, import, export and command that needs no phone, as the site grows.

At the usual size, and with --full at ten times that too. Whatever one of them changes is undone. Commands run in this
process, so their times leave out Python's start. Words after the options keep only the lines that have one of them.
"""

import argparse
import contextlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.in_process import empty_site
from benchmarks.rig import print_table

SHOWN = 25
JOB = "'Daily check-in'"
# Each export comes before the import that reads its file.
COMMANDS = [
    *(f"export {what} {what}.{kind}" for what in ("devices", "groups", "runs", "ledger") for kind in ("csv", "xlsx")),
    *("export steps steps.csv", "export steps steps.xlsx --job 'Job 3'"),
    *(f"import {what} {what}.{kind}" for what in ("devices", "groups") for kind in ("csv", "xlsx")),
    *(
        line
        for command, name in (("roster", JOB), ("worklist", "'Sample list'"))
        for line in (
            f"{command} show {name}",
            f"{command} export {name} {command}.xlsx",
            f"{command} import {name} {command}.xlsx --replace",
            f"{command} add {name} one two",
        )
    ),
    *("worklist import New worklist.xlsx", "worklist list", f"roster drop {JOB}", "worklist drop 'Sample list'"),
    *(f"job {verb} {JOB}" for verb in ("dump", "run", "stop", "progress", "resume", "enable", "disable", "archive")),
    *(f"job run {JOB} --missing", f"job excuse {JOB} 13000000", f"job retire {JOB} 13000000", "job list"),
    *("job check job.yaml", "job load job.yaml", f"revision draft {JOB} job.yaml", f"pacing {JOB}"),
    *(f"revision list {JOB}", f"revision show {JOB} 1", f"revision diff {JOB} 1 2", f"revision rollback {JOB} 1"),
    *("ledger list", f"ledger forget {JOB} 13000014 --yes", f"ledger confirm {JOB} 13000007 --yes"),
    *(f"ledger clear {JOB} --yes", "runs", f"runs --job {JOB}", "steps 50", "action list", "action dump Called"),
    *("defaults list", "defaults set click_el timeout=7", "device list", "device found", "device do disable p1"),
    *(f"monitor {verb} sample" for verb in ("posts", "comments", "events", "runs", "reparse")),
    *("monitor list", "monitor events sample --mark-read", "app list", "app rollouts", "app plan 1"),
    *("app install com.example.app1", "channel list", "channel log sample", "inbox list", "inbox list --closed"),
    *("apikey list", "secret list", "secret rotate", "settings list", "stamp show"),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--scale", type=int, help="print the figures for one size, as JSON")
    parser.add_argument("words", nargs="*")
    options = parser.parse_args()
    if options.scale:
        with empty_site():
            print(json.dumps(measure(options.scale, options.words)))
        return
    own = [sys.executable, "-m", __spec__.name, *options.words, "--scale"]
    report([json.loads(subprocess.check_output([*own, scale])) for scale in ["1", "10"][: 1 + options.full]])


def measure(scale, words):
    import pytest

    from benchmarks import whole_site
    from tests.core import walk

    routes = walk.routes(whole_site.fill(scale))
    with pytest.MonkeyPatch.context() as patches, tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        walk.cut_off(patches)
        chosen = (each for each in (*requests(routes), *commands()) if not words or any(w in each[0] for w in words))
        return {name: figures for name, do in chosen if (figures := timed(do))}


def requests(routes):
    """What answers with no form filled in: each GET, each button, and each action on all the rows of its list."""
    from django.contrib.auth.models import User
    from django.test import Client

    from core.access import apikeys

    client = Client(headers={"Authorization": f"Bearer {apikeys.create('timer', ['admin'])[1]}"})
    client.force_login(User.objects.create_superuser("timer"))

    def sending(send, *arguments, **more):
        def do():
            response = send(*arguments, **more)
            response.getvalue()
            return response.status_code == 200 or (send == client.post and response.status_code < 400)

        return do

    for route in routes:
        if route.name == "admin:logout":
            continue
        yield f"GET {route.url}", sending(client.get, route.url)
        if route.operations:
            yield f"POST {route.url}", sending(client.post, route.url, "{}", "application/json")
        elif not timed(sending(client.get, route.url), tries=1):
            yield f"POST {route.url}", sending(client.post, route.url)
        if route.name.endswith("_changelist") and hasattr(route.view, "model_admin"):
            yield f"GET {route.url}?q=1", sending(client.get, f"{route.url}?q=1")
            for _action, name, _description in route.view.model_admin._get_base_actions():
                form = {"action": name, "select_across": 1, "index": 0, "_selected_action": 1}
                yield f"{name} at {route.url}", sending(client.post, route.url, form)


def commands():
    from django.core.management import call_command

    def running(line):
        def do():
            with Path(os.devnull).open("w") as nowhere:
                call_command(*shlex.split(line), stdout=nowhere, stderr=nowhere)
            return True

        return do

    with Path("job.yaml").open("w", encoding="utf-8") as file:
        call_command("job", "dump", JOB.strip("'"), stdout=file)
    return [(line, running(line)) for line in COMMANDS]


def timed(do, tries=2):
    """Milliseconds and queries of the last try. The first also loads code, which matters only if it is quick."""
    from django.db import connection

    from tests.core import walk

    def count(execute, *arguments):
        queries.append(1)
        return execute(*arguments)

    for _ in range(tries):
        queries, began = [], time.perf_counter()
        with walk.undone(), connection.execute_wrapper(count):
            if not do():
                return None
        if (seconds := time.perf_counter() - began) > 3:
            break
    return [round(seconds * 1000), len(queries)]


def report(sizes):
    largest = sizes[-1]
    names = sorted(largest, key=largest.get, reverse=True)
    for label, figures in zip(["The usual size", "Ten times that"], sizes, strict=False):
        times = sorted(milliseconds for milliseconds, _queries in figures.values())
        quick = sum(each <= 500 for each in times)
        print(f"{label}: {len(times)} timed, median {times[len(times) // 2]} ms, {quick} within 500 ms.")
    print()
    print_table(
        ["The slowest", *["ms", "Queries", "ms at ten times", "Queries"][: 2 * len(sizes)]],
        *([f"`{name}`", *(f"{n:,}" for figures in sizes for n in figures.get(name, (0, 0)))] for name in names[:SHOWN]),
    )


if __name__ == "__main__":
    main()
