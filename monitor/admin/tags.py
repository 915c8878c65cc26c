"""List and edit tags."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from core.admin import panel
from monitor.models import Tag


@admin.register(Tag)
class TagAdmin(panel.ModelAdmin):
    list_display = ["shown", "colour", "position"]

    class Media:
        css = {"all": ["monitor/monitor.css"]}

    def get_deleted_objects(
        self, objs: Any, request: HttpRequest
    ) -> tuple[list[str], dict[str, int], set[str], list[str]]:
        # Django's own would list each use of the tag, under the name of its table.
        counts = {str(_("Posts that lose the tag")): sum(tag.taggings.count() for tag in objs)}
        return [str(tag) for tag in objs], counts, set(), []

    @admin.display(description=_("name"), ordering="name")
    def shown(self, tag: Tag) -> str:
        return format_html('<span class="ac-badge mo-{}">{}</span>', tag.colour, tag.name)
