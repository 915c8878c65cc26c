"""Provide the template tags of `{% load manual %}`, which link to the help."""

from typing import Any

from django import template

from autocontrol.help import files, topics

register = template.Library()
register.simple_tag(files.page_url, name="help_url")


@register.inclusion_tag("help/link.html", takes_context=True)
def help_link(context: template.Context) -> dict[str, Any]:
    """Link to the current page's help: the context's `help_topic`, or else its entry in `topics.TOPICS`."""
    match = getattr(context.get("request"), "resolver_match", None)
    topic = context.get("help_topic") or topics.topic_of(getattr(match, "url_name", None) or "")
    return {"url": topic and files.page_url(topic)}
