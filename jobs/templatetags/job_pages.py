"""Provide the template tags and filters of `{% load job_pages %}`."""

from collections.abc import Iterable
from functools import lru_cache

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext

from core.templatetags.panel import tone
from dedup.periods import Period
from devices.models import Group
from jobs.models import Job
from jobs.models.steplog import ACCOUNT_TYPE
from jobs.progress.rows import EXPECTED, ProgressStatus
from jobs.publishing import stalls
from jobs.scheduling import queueing

register = template.Library()


@register.simple_tag
def progress_bar(counts: dict[str, int]) -> str:
    """Draw a job's progress bar. Whoever is missing is the part that is not filled yet."""
    parts = (("" if part == ProgressStatus.MISSING else tone(part), counts[part]) for part in EXPECTED)
    spans = format_html_join("", '<span class="{}" style="flex-grow: {}"></span>', parts)
    return format_html('<div class="ac-bar" aria-hidden="true">{}</div>', spans)


@register.simple_tag
def calendar_cells(cells: Iterable[tuple[str, str]]) -> str:
    """Draw a row's statuses, each given with its label. A loop in the template would be most of the page's time."""
    return format_html_join("", "<td>{}</td>", ((_calendar_sign(*cell),) for cell in cells))


@lru_cache
def _calendar_sign(status: str, label: str) -> str:
    sign = '<span class="job-day job-{} {}" role="img" title="{}"></span>'
    return format_html(sign, status, tone(status), label) if status else ""


@register.filter
def how_often(period: Period) -> str:
    """Name a chore's own period, or give its cooldown."""
    if not period.cooldown:
        return period.label if period.end else str(period.reset.label)
    minutes = period.cooldown.total_seconds() / 60
    if minutes % 60:
        return gettext("Cooldown: %(count)s min") % {"count": f"{minutes:.4g}"}
    return gettext("Cooldown: %(count)s h") % {"count": f"{minutes / 60:.0f}"}


@register.filter
def step_title(type_name: str) -> str:
    """Return a step type's translated title, or its name if the log has outlived the type."""
    from jobs.steps.base import step_types  # Building the step classes would slow the start of every command.

    if type_name == ACCOUNT_TYPE:
        return gettext("Account")
    return gettext(step_types[type_name].title) if type_name in step_types else type_name


@register.inclusion_tag("jobs/without_phones.html")
def jobs_left_without_phones(groups: Group | Iterable[Group]) -> dict[str, list[Job]]:
    """Warn on the page that asks before groups are deleted."""
    return {"jobs": stalls.left_without_phones([groups] if isinstance(groups, Group) else groups)}


@register.simple_tag
def run_query(job: Job) -> str:
    """Tie Run to what the page shows, for a job that has no ledger to stop a second run from acting again."""
    return f"?seen={queueing.version_of_runs(job)}" if job.spec.run_warnings else ""
