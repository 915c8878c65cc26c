"""Every page, API route, list action, import, export and command that needs no phone, as the site grows.

At the usual size, or with --full at ten times that. Whatever one of them changes is undone, and no board is cached.
Commands run in this process, so their times leave out Python's start. Words after the options keep only the lines that
have one of them.
"""

import argparse
import contextlib
import gc
import os
import shlex
import tempfile
import time
from datetime import timedelta
from itertools import chain
from pathlib import Path

from benchmarks.in_process import TODAY, add_database_options, filled_site, stopwatch
from benchmarks.rig import print_table
from benchmarks.site_shapes import SHAPES

SHOWN = 25
JOB, VISIT, LIST = "'Daily check-in'", "Round", "'Sample accounts'"
YESTERDAY, LAST_MONTH = TODAY - timedelta(days=1), f"{TODAY.replace(day=1) - timedelta(days=1):%Y-%m}"
# Each export comes before the import that reads its file.
COMMANDS = [
    *(f"export {what} {what}.{kind}" for what in ("devices", "groups", "runs") for kind in ("csv", "xlsx")),
    # At ten times the size, the whole ledger has more rows than an Excel sheet.
    *("export ledger ledger.csv", f"export ledger ledger.xlsx --since {TODAY - timedelta(days=6)}"),
    *("export steps steps.csv", "export steps steps.xlsx --job 'Job 3'"),
    *(f"import {what} {what}.{kind}" for what in ("devices", "groups") for kind in ("csv", "xlsx")),
    *(
        line
        for command, name in (("roster", JOB), ("worklist", "'Sample list'"), ("account", LIST))
        for line in (
            f"{command} {'list' if command == 'account' else 'show'} {name}",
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
    *("account import New account.xlsx", "account lists", f"account list {LIST} --owner 'Owner 7' --value City=上海"),
    *(f"account set {LIST} 100007 --state paused", f"account remove {LIST} 100007", f"account rename {LIST} Other"),
    *(f"account columns {LIST} {change} City" for change in ("--secret", "--remove")),
    *(f"found list {LIST}", f"found accept {LIST} --all", f"found ignore {LIST} --all", f"value list {LIST}"),
    *(f"value history {LIST} 100007", f"value export {LIST} v.xlsx", f"value export {LIST} v.xlsx --history"),
    *(f"value threshold {LIST} points --below 300", f"value delete {LIST} points"),
    *(f"job {verb} {VISIT}" for verb in ("dump", "run", "progress", "disable")),
    *(f"job run {VISIT} --missing", f"job progress {VISIT} --export board.xlsx", f"job done {VISIT} MISSING"),
    *(f"job progress {VISIT} --at {YESTERDAY} --chore water --status missing", f"ledger settle {VISIT} done --yes"),
    *("report day day.xlsx", f"report day day.xlsx --date {YESTERDAY} --owner 'Owner 7'", "report month month.xlsx"),
    *(f"report month month.{kind} --month {LAST_MONTH}" for kind in ("csv", "xlsx")),
    *("report summaries", "calendar list", "calendar show Shifts", "calendar set Shifts --country CN"),
    *(f"calendar dates Shifts off {TODAY}", "pause", "resume"),
]
# Queries to try as well, by the end of a page's address.
QUERIES = {
    "/board/": [
        *("page=9", "chore=water&standing=missing&owner=Owner 7", "column=City&value=上海", "q=p1", f"at={YESTERDAY}")
    ],
    "/calendar/": ["page=9&chore=collect"],
    "/accounts/account/": ["list=1&state=paused&owner=Owner 7", "list=1&column=City&value=上海", "list=1&q=nobody"],
    "/values/": ["sort=points&order=-change", "q=1007"],
    "/month/": [f"month={LAST_MONTH}&owner=Owner 7"],
    "/api/ledger": ["state=in_doubt", "job_id=1&evidence=person", f"period={YESTERDAY}", "identity=100007"],
    "/api/runs": ["job_id=1&status=failed", "device_id=9"],
    "/api/steps": ["job_id=2", "device_id=9&result=miss", f"before={YESTERDAY}T00:00Z"],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--shape", choices=SHAPES, default="long")
    parser.add_argument("--verbose", action="store_true", help="print each line's figures as they come")
    add_database_options(parser)
    parser.add_argument("words", nargs="*")
    options = parser.parse_args()

    def fill():
        from benchmarks import whole_site

        return whole_site.fill(SHAPES[options.shape](10 if options.full else 1))

    with filled_site(options, f"{options.shape}-{'full' if options.full else 'usual'}", fill) as values:
        figures = {}
        for name, own in measure(values, options.words):
            figures[name] = own
            if options.verbose:
                print(*own, name, sep="\t", flush=True)
        if not figures:
            parser.error("no line has one of these words")
        report(figures)


def measure(values, words):
    import pytest

    from tests.core import walk

    of_visit = walk.routes(values | {"job_id": values["visit_id"]})
    routes = {route.url: route for route in [*walk.routes(values), *of_visit]}.values()
    with pytest.MonkeyPatch.context() as patches, tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        walk.cut_off(patches)
        everything = chain(requests(routes), commands(), background_work())
        chosen = ((name, do) for name, do in everything if not words or any(word in name for word in words))
        gc.freeze()  # As the web process does with what it has loaded.
        for name, do in chosen:
            if figures := timed(do):
                yield name, figures


def requests(routes):
    """What answers with no form filled in: each GET, each button, and each action on all the rows of its list."""
    from django.contrib.auth.models import User
    from django.test import Client

    from core.access import apikeys

    client = Client(headers={"Authorization": f"Bearer {apikeys.create(f'timer {time.time()}', ['admin'])[1]}"})
    client.force_login(User.objects.get_or_create(username="timer", is_staff=True, is_superuser=True)[0])

    pages = set()  # What answers a GET is not a button.

    def sending(send, *arguments, **more):
        def do():
            response = send(*arguments, **more)
            response.getvalue()
            if send == client.get and response.status_code == 200:
                pages.add(arguments[0])
            return response.status_code == 200 or (send == client.post and response.status_code < 400)

        return do

    for route in routes:
        if route.name == "admin:logout":
            continue
        yield f"GET {route.url}", sending(client.get, route.url)
        for query in chain.from_iterable(queries for end, queries in QUERIES.items() if route.url.endswith(end)):
            yield f"GET {route.url}?{query}", sending(client.get, f"{route.url}?{query}")
        if route.operations:
            yield f"POST {route.url}", sending(client.post, route.url, "{}", "application/json")
        elif route.url not in pages:
            yield f"POST {route.url}", sending(client.post, route.url)
        if route.name.endswith("_changelist") and hasattr(route.view, "model_admin"):
            yield f"GET {route.url}?q=1", sending(client.get, f"{route.url}?q=1")
            for _action, name, _description in route.view.model_admin._get_base_actions():
                form = {"action": name, "select_across": 1, "index": 0, "_selected_action": 1, "confirmed": 1}
                yield f"{name} at {route.url}", sending(client.post, route.url, form)


def commands():
    from django.core.management import call_command

    from jobs.models import Job
    from jobs.progress.board import Board

    def running(line):
        def do():
            with Path(os.devnull).open("w") as nowhere:
                call_command(*shlex.split(line), stdout=nowhere, stderr=nowhere)
            return True

        return do

    with Path("job.yaml").open("w", encoding="utf-8") as file:
        call_command("job", "dump", JOB.strip("'"), stdout=file)
    missing = Board(Job.objects.get_by_name(VISIT)).summary()["missing"][0]
    return [(line, running(line.replace("MISSING", missing))) for line in COMMANDS]


def background_work():
    """What `serve` does by itself, of which the cost grows with the site."""
    from accounts.tasks import update_inbox
    from core import clock
    from core.worker import retention
    from jobs.models import DailySummary
    from jobs.reports import summaries
    from jobs.scheduling import scheduler
    from library.rollouts import planning

    work = {
        "the daily summary": lambda: summaries.compose(DailySummary.objects.first(), clock.now()),
        "inbox items about accounts": update_inbox,
        "the review of jobs": scheduler.review_jobs,
        "the plan of rollouts": planning.refresh,
        "expired data": retention.purge,
    }
    return [(f"Background: {name}", lambda do=do: do() or True) for name, do in work.items()]


def timed(do):
    """Milliseconds, those of CPU, and queries. A first try also loads code, which matters only if it is quick."""
    from django.db import connection

    from core.access import audit
    from core.phrases import verbatim
    from tests.core import walk

    def count(execute, *arguments):
        queries.append(1)
        return execute(*arguments)

    for _ in range(2):
        audit.record(verbatim("A change, after which no cached board holds."), "")
        queries = []
        with walk.undone(), connection.execute_wrapper(count), stopwatch() as spent:
            if not do():
                return None
        if spent[1] > 700:
            break
    return [*spent, len(queries)]


def report(figures):
    for place, unit in enumerate(["ms", "ms of CPU"]):
        times = sorted(each[place] for each in figures.values())
        quick = sum(each <= 500 for each in times)
        print(f"{len(times)} timed: the median is {times[len(times) // 2]} {unit}, and {quick} are within 500.")
    print()
    slowest = sorted(figures, key=lambda name: figures[name][1], reverse=True)[:SHOWN]
    rows = ([f"`{name}`", *(f"{figure:,}" for figure in figures[name])] for name in slowest)
    print_table(["The slowest", "ms", "ms of CPU", "Queries"], *rows)


if __name__ == "__main__":
    main()
