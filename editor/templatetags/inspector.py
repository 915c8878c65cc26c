"""Provide the tag that gives the inspector's template its context."""

from typing import Any

from django import template
from django.http import HttpRequest

register = template.Library()


@register.simple_tag
def inspector(request: HttpRequest) -> dict[str, Any]:
    from editor.inspector import page  # Whatever renders any template loads this module, commands included.

    return page.context(request)
