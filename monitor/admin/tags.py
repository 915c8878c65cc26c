"""List and edit tags."""

from django.contrib import admin
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from core.admin import panel
from monitor.models import Tag


@admin.register(Tag)
class TagAdmin(panel.ModelAdmin):
    list_display = ["shown", "colour", "position"]

    class Media:
        css = {"all": ["monitor/monitor.css"]}

    @admin.display(description=_("name"), ordering="name")
    def shown(self, tag: Tag) -> str:
        return format_html('<span class="ac-badge mo-{}">{}</span>', tag.colour, tag.name)
