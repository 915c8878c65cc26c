"""Name the columns of exports. An exported table can be uploaded again under the same headings."""

from typing import Any

from django.conf import settings
from django.utils import translation
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from monitor.models.content import CREATOR_METRICS, METRICS

_COUNTS = METRICS | CREATOR_METRICS
HEADINGS: dict[str, Any] = {
    **_COUNTS,
    **{f"raw_{name}": format_lazy(_("{count} as shown"), count=label) for name, label in _COUNTS.items()},
    "post_id": _("Post id"),
    "comment_id": _("Comment id"),
    "parent_id": _("In reply to"),
    "profile_key": _("Creator's key"),
    "title": pgettext_lazy("post", "Title"),
    "content": pgettext_lazy("comment", "Content"),
    "alias": _("Alias"),
    "tags": _("Tags"),
    "url": _("Link"),
    "creator_name": _("Creator"),
    "creator_alias": _("Creator's alias"),
    "published_at": pgettext_lazy("time", "Published"),
    "first_seen_at": _("First seen"),
    "observed_at": _("Time of reading"),
    "replies": _("Replies"),
    "growth": _("Growth"),
    "is_exact": _("Exact counts"),
    "before": pgettext_lazy("count", "Before"),
    "after": _("Now"),
    "before_at": _("Earlier reading"),
    "after_at": _("Latest reading"),
    "hours": _("Hours between them"),
}


def in_every_language(name: str) -> list[str]:
    headings = []
    for language, _label in settings.LANGUAGES if name in HEADINGS else []:
        with translation.override(language):
            headings.append(str(HEADINGS[name]))
    return headings
