"""List the recipes with the review's advice, for a person to keep or delete."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from assistant.authoring import recipes
from assistant.models import Advice, Recipe
from core.admin import panel
from core.templatetags.panel import with_subtitle


@admin.register(Recipe)
class RecipeAdmin(panel.ModelAdmin):
    list_display = ["__str__", "job_link", "hits", "score", "review"]
    list_display_links = None
    list_filter = ["advice"]
    list_select_related = ["job"]
    list_before_template = "assistant/recipes_intro.html"
    search_fields = ["request"]
    ordering = ["confirmed", "score", "-pk"]
    fields = readonly_fields = ["request", "job", "hits", "score", "review"]
    actions = ["keep"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def badge(self, request: HttpRequest) -> int | None:
        return Recipe.objects.filter(advice=Advice.DELETE, confirmed=False).count() or None

    @admin.display(description=_("Job"), ordering="job__name")
    def job_link(self, recipe: Recipe) -> str:
        return format_html('<a class="ac-link" href="{}">{}</a>', recipe.job.get_absolute_url(), recipe.job)

    @admin.display(description=_("Advice"), ordering="advice")
    def review(self, recipe: Recipe) -> Any:
        return with_subtitle(recipe.get_advice_display(), recipe.reason) if recipe.advice else _("Not reviewed yet.")

    @admin.action(description=_("Keep"), permissions=["change"])
    def keep(self, request: HttpRequest, chosen: QuerySet[Recipe]) -> None:
        for recipe in chosen:
            recipes.keep(recipe)
        self.message_user(request, _("Requests kept: %(count)d") % {"count": len(chosen)})
