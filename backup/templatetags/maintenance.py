"""Provide the template tag of `{% load maintenance %}`."""

from django import template
from django.db import DatabaseError

from backup import maintenance

register = template.Library()


@register.simple_tag(takes_context=True)
def jobs_hold(context: template.Context) -> maintenance.Hold | None:
    """Return what holds all jobs back, asking the database once for a request."""
    known = vars(context.get("request") or context)
    if "jobs_hold" not in known:
        try:
            known["jobs_hold"] = maintenance.current_hold()
        except DatabaseError:  # The banner also heads the page that explains a broken database.
            return None
    hold: maintenance.Hold | None = known["jobs_hold"]
    return hold
