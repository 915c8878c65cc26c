"""Provide the template tags and filters of `{% load job_pages %}`."""

from collections.abc import Iterable

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext

from core.templatetags.panel import tone
from devices.models import Group
from jobs.models import Job
from jobs.progress.board import ProgressStatus
from jobs.publishing import stalls
from jobs.scheduling import queueing

register = template.Library()

_IN_THE_BAR = (ProgressStatus.DONE, ProgressStatus.WORKING, ProgressStatus.IN_DOUBT, ProgressStatus.MISSING)


@register.simple_tag
def progress_bar(counts: dict[str, int]) -> str:
    """Draw a job's progress bar. Whoever is missing is the part that is not filled yet."""
    parts = (("" if part == ProgressStatus.MISSING else tone(part), counts[part]) for part in _IN_THE_BAR)
    spans = format_html_join("", '<span class="{}" style="flex-grow: {}"></span>', parts)
    return format_html('<div class="ac-bar" aria-hidden="true">{}</div>', spans)


@register.filter
def step_title(type_name: str) -> str:
    """Return a step type's translated title, or its name if the log has outlived the type."""
    from jobs.steps.base import step_types  # Building the step classes would slow the start of every command.

    return gettext(step_types[type_name].title) if type_name in step_types else type_name


@register.inclusion_tag("jobs/without_phones.html")
def jobs_left_without_phones(groups: Group | Iterable[Group]) -> dict[str, list[Job]]:
    """Warn on the page that asks before groups are deleted."""
    return {"jobs": stalls.left_without_phones([groups] if isinstance(groups, Group) else groups)}


@register.simple_tag
def run_query(job: Job) -> str:
    """Tie Run to what the page shows, for a job that has no ledger to stop a second run from acting again."""
    return f"?seen={queueing.version_of_runs(job)}" if job.spec.run_warnings else ""
