"""Provide the template tags and filters of `{% load panel %}`."""

from datetime import datetime

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext as _

from core import clock
from core.db import integrity
from core.db.integrity import StorageProblem
from core.models import Worker
from core.monitoring import diagnosis

register = template.Library()

# A word has one colour on every page. Any other word is grey.
_TONES = {
    "good": ["done", "success", "ok", "online", "active"],
    "bad": ["missing", "failed", "miss", "error", "offline", "unresponsive", "signed_out"],
    "warn": ["in_doubt", "unknown", "interrupted", "expired", "cap", "paused", "proposed", "unauthorized"],
    "busy": ["working", "running", "queued", "claimed", "acting", "busy"],
}
_TONE_OF = {word: name for name, words in _TONES.items() for word in words}


@register.filter
def tone(status: str) -> str:
    return f"ac-{_TONE_OF.get(status, 'quiet')}"


@register.simple_tag
def badge(status: str, label: object) -> str:
    return format_html('<span class="ac-badge {}">{}</span>', tone(status), label)


def with_subtitle(title: object, subtitle: object) -> str:
    return format_html('{}<span class="ac-small">{}</span>', title, subtitle)


@register.simple_tag
def icon(name: str) -> str:
    return format_html('<span class="material-symbols-outlined" aria-hidden="true">{}</span>', name)


@register.filter
def when(moment: datetime | None, precision: str = "minutes") -> str:
    """Format a time in the site's zone, with its date unless that is today. `precision` may be "seconds"."""
    if not moment:
        return ""
    zone = timezone.get_current_timezone()
    local = moment.astimezone(zone)
    time = local.time().isoformat(precision)
    return time if local.date() == clock.now().astimezone(zone).date() else f"{local.date()} {time}"


@register.filter
def grouped(number: float) -> str:
    return f"{number:,}"


@register.filter
def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return ""
    if milliseconds < 1000:
        return _("%(count)d ms") % {"count": milliseconds}
    if milliseconds < 60_000:
        return _("%(count).1f s") % {"count": milliseconds / 1000}
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    return _("%(minutes)d min %(seconds)d s") % {"minutes": minutes, "seconds": seconds}


@register.simple_tag
def storage_problems() -> list[StorageProblem]:
    return diagnosis.problems()


@register.simple_tag
def worker_is_missing() -> bool:
    """Tell whether no worker runs, unless the database or the disk already explains that."""
    return not (Worker.objects.alive(clock.now()).exists() or integrity.is_broken() or diagnosis.disk_problem())
