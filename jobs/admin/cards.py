"""Build the dashboard's cards about jobs, runs and steps."""

from functools import partial
from heapq import nlargest
from typing import Any

from django.db.models import Count
from django.http import HttpRequest

from core import cards
from core.admin import panel
from core.admin.changelist import filtered_url
from jobs.models import Job, Run, StepRecord
from jobs.models.run import Status
from jobs.progress import progress_cache, statistics
from jobs.progress.rows import EXPECTED

MOST_JOBS = 50
TOP = 5

_runs_link = partial(filtered_url, "admin:jobs_run_changelist")
_steps_link = partial(filtered_url, "admin:jobs_steprecord_changelist")


@cards.register("jobs/cards/today.html", permission="jobs.view_run", order=55)
def runs_today(request: HttpRequest) -> dict[str, Any] | None:
    if not Run.objects.exists():
        return None
    midnight = statistics.days()[-1].start
    counts: dict[Status, tuple[int, str]] = {}
    # A run that began yesterday and is still at work belongs to today's picture.
    for statuses, since in ([Status.RUNNING, Status.QUEUED], None), ([Status.SUCCESS, Status.FAILED], midnight):
        runs = Run.objects.filter(status__in=statuses, **({"queued_at__gte": since} if since else {}))
        found = dict(runs.values_list("status").annotate(Count("pk")))
        counts |= {status: (found.get(status, 0), _runs_link(status=status.value, since=since)) for status in statuses}
    return {"counts": counts}


@cards.register("jobs/cards/progress.html", permission="jobs.view_job", order=20)
def progress(request: HttpRequest) -> dict[str, Any] | None:
    rows, more = _boards(request)
    counts = progress_cache.count_accounts(rows)
    figures = [row.figures for row in rows if row.figures]
    is_whole = len(figures) == len(rows) and not more
    context = {
        "rows": rows,
        "behind": any(row.behind for row in rows),
        "more": more,
        "is_counted": len(figures) == len(rows),
        "counts": counts,
        "stats": [(status, counts[status]) for status in EXPECTED],
        "expected": sum(counts[status] for status in EXPECTED),
        "is_day_off": is_whole and all(each.is_day_off for each in figures),
        "complete": is_whole and all(each.complete for each in figures),
    }
    return context if rows else None


@cards.register("jobs/cards/report.html", permission="jobs.view_job", order=35)
def report(request: HttpRequest) -> dict[str, Any] | None:
    rows = [row for row in _boards(request)[0] if row.figures and row.figures.expected_count]
    return {"rows": rows} if rows else None


def _boards(request: HttpRequest) -> tuple[list[progress_cache.CachedBoard], bool]:
    """Return the jobs' figures, and whether there are more jobs. The cards of one request share them."""
    if "job_boards" not in vars(request):
        jobs = list(Job.objects.in_use().select_related("revision")[: MOST_JOBS + 1])
        rows = progress_cache.summaries(jobs[:MOST_JOBS], is_refresh=panel.is_update(request))
        vars(request)["job_boards"] = rows, len(jobs) > MOST_JOBS
    boards: tuple[list[progress_cache.CachedBoard], bool] = vars(request)["job_boards"]
    return boards


@cards.register("jobs/cards/coming.html", permission="jobs.view_job", order=50)
def coming(request: HttpRequest) -> dict[str, Any] | None:
    jobs = Job.objects.in_use()
    return {"jobs": jobs.exclude(next_slot_at=None).order_by("next_slot_at")[:TOP]} if jobs.exists() else None


@cards.register("jobs/cards/success.html", permission="jobs.view_run", order=60)
def success(request: HttpRequest) -> dict[str, Any] | None:
    by_status = {status.value: statistics.runs_by_day(status) for status in (Status.FAILED, Status.SUCCESS)}
    totals = {status: sum(counts.values()) for status, counts in by_status.items()}
    if not any(totals.values()):
        return None
    periods = list(by_status[Status.SUCCESS])
    tallest = max(sum(counts[day] for counts in by_status.values()) for day in periods)
    columns = {
        day: [
            {
                "status": Status(status),
                "count": counts[day],
                "percent": round(85 * counts[day] / tallest),
                "link": _runs_link(status=status, since=day.start, until=day.end),
            }
            for status, counts in by_status.items()
            if counts[day]
        ]
        for day in periods
    }
    return {
        "columns": columns,
        # Rounded down: one failure is never 100%.
        "percent": 100 * totals[Status.SUCCESS] // sum(totals.values()),
        "totals": totals,
        "links": {status: _runs_link(status=status, since=periods[0].start) for status in by_status},
    }


@cards.register("jobs/cards/steps.html", permission="jobs.view_steprecord", order=70)
def steps(request: HttpRequest) -> dict[str, Any] | None:
    if not (found := statistics.steps()):
        return None
    slowest = nlargest(TOP, (step for step in found if step.successes), key=lambda step: step.average_ms)
    missed = nlargest(TOP, (step for step in found if step.misses), key=lambda step: step.misses)
    jobs = Job.objects.select_related("revision").in_bulk({step.job_id for step in slowest + missed})
    since = statistics.days()[0].start

    def row(figures: statistics.StepFigures, result: str) -> dict[str, Any]:
        job = jobs.get(figures.job_id)
        step = next((node.step for node in job.spec.nodes if node.path == figures.path), None) if job else None
        link = _steps_link(job=figures.job_id, step=figures.path, result=result, since=since)
        return {"figures": figures, "job": job or "", "step": step, "link": link}

    return {
        "slowest": [row(step, StepRecord.Result.OK.value) for step in slowest],
        "missed": [row(step, StepRecord.Result.MISS.value) for step in missed],
    }
