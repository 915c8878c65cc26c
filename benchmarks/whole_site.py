"""A site with rows in every table that grows, in one of the `site_shapes`."""

import uuid
from datetime import timedelta

from django.db import connection

from assistant.models import Conversation, Recipe, Turn
from benchmarks import account_site
from benchmarks.large_tables import Rows
from core import clock
from core.models import AuditEntry, Change
from dedup.claims import Scope
from dedup.models import LedgerEntry
from devices.models import Candidate, Device, Group, StateChange
from jobs.models import Job, Revision, Run, SeenIdentity, SheetRow, StepRecord
from jobs.progress import statistics
from jobs.publishing import actions
from jobs.sheets import sheet_editing
from jobs.spec import document
from library.models import App, Asset, Feed, Install, Release, Subscription
from library.rollouts import planning
from monitor import task_editing
from monitor.models import Task
from notify.models import Channel, InboxItem, Message, Notice
from tests.core import walk
from tests.monitor.conftest import comment, post, push
from tests.support.fleet import check_in_job, load

DAYS, STEPS_PER_RUN = 14, 25


def fill(shape):
    """Returns the values for addresses, as `walk.routes` takes them. The first row of each kind is the largest."""
    values = walk.make_samples()
    if connection.vendor == "sqlite":  # With the usual 2 MB, it would write the same pages over and over.
        connection.cursor().execute("PRAGMA cache_size = -2000000")
    phones = fleet(shape)
    jobs(shape, phones)
    monitor(shape.scale)
    library(shape, phones)
    records(shape.scale)
    copies(Channel, shape.channels, lambda n: {"name": f"Channel {n}"})
    values["visit_id"] = account_site.fill(shape, phones).pk
    if connection.vendor == "sqlite":
        connection.close()  # The next one has the usual cache.
    else:  # InnoDB does this by itself, some seconds later.
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE TABLE {', '.join(connection.introspection.table_names())}")
    return values


def copies(model, count, differences=lambda n: {}):
    first = model._base_manager.order_by("pk").values().first()
    del first["id"]
    before = model._base_manager.order_by("pk").last().pk
    model._base_manager.bulk_create((model(**first | differences(n)) for n in range(count)), 500)
    return list(model._base_manager.filter(pk__gt=before).order_by("pk"))


def account(number):
    return str(13_000_000 + number * 7)


def fleet(shape):
    groups = copies(Group, shape.groups, lambda n: {"name": f"Rack {n}"})
    own = {"enabled": True, "model": "Pixel 7", "android_version": "14"}
    phones = copies(Device, shape.phones, lambda n: own | {"name": f"p{n}", "serial": f"S{n}", "fingerprint": f"F{n}"})
    for number, group in enumerate(groups):
        group.devices.add(*phones[number :: len(groups)])
    copies(StateChange, 40 * len(phones), lambda n: {"device_id": phones[n % len(phones)].pk})
    copies(Candidate, 10 * shape.scale, lambda n: {"serial": f"found-{n}", "known_as_id": None})
    return phones


def jobs(shape, phones):
    now, scale = clock.now(), shape.scale
    others = [
        load(check_in_job(name=f"Job {n}", key=f"job-{n}", roster=[*map(account, range(n, n + 40))]), allow_copy=True)
        for n in range(shape.jobs - 2)
    ]
    for number in range(5 * scale):
        actions.save(document.from_data({"name": f"Action {number}", "steps": [{"press_key": "back"}] * 5}))
    count = shape.accounts
    first = load(check_in_job(roster=[*map(account, range(count))]))
    kept = first.revisions.count()
    copies(Revision, 20 * scale, lambda n: {"number": kept + 1 + n})
    work_list = sheet_editing.list_called("Sample list")
    copies(SheetRow, 4 * count, lambda n: {"sheet_id": work_list.pk, "key": f"item {n}", "values": {"note": "早"}})

    def on_phone(n):
        return {"device_id": phones[n % count % len(phones)].pk, "identity": account(n % count)}

    def entry(n):
        at, who = now - timedelta(days=n // count), on_phone(n)
        scope = Scope(first.key, "", who["identity"], first.period(at))
        times = {"claimed_at": at, "acted_at": at, "counts_at": at, "period_end": scope.period.end}
        state = "open" if n % 41 == 0 else "in_doubt" if n % 499 == 1 else "done"
        return who | times | {"scope_key": scope.key, "period": f"{at:%Y-%m-%d}", "state": state}

    copies(SeenIdentity, count, on_phone)
    copies(LedgerEntry, count * DAYS, entry)

    def run(n):
        """Every day each phone runs the first job and four others."""
        turn, at = n // len(phones), now - timedelta(days=DAYS - 1 - n // len(phones) // 5)
        job = others[n * 13 % len(others)] if turn % 5 else first
        ended = {"status": "success" if n % 23 else "failed", "unfinished": None, "finished_pass": bool(n % 23)}
        times = dict.fromkeys(["queued_at", "started_at", "finished_at"], at)
        place = {"job_id": job.pk, "revision_id": job.revision_id, "device_id": phones[n % len(phones)].pk}
        return place | ended | times

    runs = copies(Run, len(phones) * 5 * DAYS, run)
    rows = Rows(steps := len(runs) * STEPS_PER_RUN)
    of_run = rows.over("n", STEPS_PER_RUN)
    rows.copy(
        StepRecord.objects.get(),
        steps,
        run_id=f"{runs[0].pk} + {of_run}",
        job_id=f"1 + {of_run} % {len(others)}",
        device_id=f"{phones[0].pk} + {of_run} % {len(phones)}",
        position=f"n % {STEPS_PER_RUN}",
        path=rows.text("", f"1 + n % {STEPS_PER_RUN}"),
        started_at=rows.ago(rows.over(f"({steps} - n) * {DAYS * 86400}", steps)),
    )
    rows.run("DROP TABLE numbers")
    statistics.tally_steps()


def monitor(scale):
    task, now, posts = Task.objects.get(), clock.now(), range(500 * scale)
    for number in range(3 * scale):
        task_editing.save(Task(name=f"Task {number}", platform="sample"))
    task_editing.add_targets(task, "\n".join(f"creator{n}" for n in range(20 * scale)))
    for day in range(10):
        seen = {"observed_at": (now - timedelta(days=9 - day)).isoformat()}
        push(task, *(post(f"p{n}", n + day * (n % 90), creator_id=f"creator{n // 25}", **seen) for n in posts))
    push(task, *(comment(f"c{n}", f"p{n // 4}") for n in range(4 * len(posts))))


def library(shape, phones):
    scale = shape.scale
    apps = copies(App, shape.apps, lambda n: {"package": f"com.example.app{n}", "label": f"App {n}"})
    copies(
        Asset,
        20 * scale,
        lambda n: {"app_id": apps[n % len(apps)].pk, "version_code": n + 1, "sha256": f"{n + 2:064x}"},
    )
    copies(Subscription, len(apps), lambda n: {"app_id": apps[n].pk})
    copies(Feed, 3 * scale, lambda n: {"name": f"Feed {n}"})
    copies(Release, 100 * scale, lambda n: {"key": f"release {n}"})
    planning.refresh()
    past = {"rollout_id": None, "active": None, "state": "done"}
    copies(Install, 40 * len(phones), lambda n: past | {"device_id": phones[n % len(phones)].pk})


def records(scale):
    copies(AuditEntry, 5000 * scale)
    copies(Change, 5000 * scale, lambda n: {"position": None})
    copies(Notice, 2000 * scale, lambda n: {"key": f"notice {n}", "routed": True})
    copies(Message, 500 * scale, lambda n: {"uid": uuid.uuid4(), "state": "sent"})
    closed = {"closed_at": clock.now()}
    copies(InboxItem, 300 * scale, lambda n: {"cause": n, "cause_key": f"cause {n}"} | (closed if n % 15 else {}))
    copies(Conversation, 30 * scale, lambda n: {"job_key": f"assistant-{n}"})
    copies(Turn, 40 * scale)
    others = list(Job.objects.exclude(pk=1))
    copies(Recipe, len(others), lambda n: {"job_id": others[n].pk, "request": f"Check in to app {n}"})
