"""The recipes, with the review's advice for a person to confirm."""

from django.contrib import admin
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern
from django.utils.translation import gettext as _

from assistant.authoring import recipes
from assistant.models import Advice, Recipe
from core.admin import panel

PER_PAGE = 50


@admin.register(Recipe)
class RecipeAdmin(panel.CustomPagesAdmin):
    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("", changelist, "assistant.view_recipe", methods=["GET"]),
            self.route("<int:recipe_id>/keep/", keep, "assistant.change_recipe", methods=["POST"]),
            self.route("<int:recipe_id>/remove/", remove, "assistant.delete_recipe", methods=["POST"]),
        ]

    def badge(self, request: HttpRequest) -> int | None:
        return Recipe.objects.filter(advice=Advice.DELETE, confirmed=False).count() or None


def changelist(request: HttpRequest) -> HttpResponse:
    listed = Recipe.objects.select_related("job").order_by("confirmed", "score", "-pk")
    page = Paginator(listed, PER_PAGE).get_page(request.GET.get("page"))
    return panel.page(request, "assistant/recipes.html", _("Experience"), page=page)


def keep(request: HttpRequest, recipe_id: int) -> HttpResponse:
    recipes.keep(get_object_or_404(Recipe, pk=recipe_id))
    return panel.done(request, _("The request is kept."))


def remove(request: HttpRequest, recipe_id: int) -> HttpResponse:
    recipes.delete(get_object_or_404(Recipe, pk=recipe_id))
    return panel.done(request, _("The request was forgotten. Its job stays."))
