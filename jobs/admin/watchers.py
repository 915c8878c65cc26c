"""Manage pop-up watchers in the admin, and switch on the ready-made ones."""

from typing import Any

from django.contrib import admin
from django.db import models
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern
from django.utils.text import Truncator
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.widgets import UnfoldAdminTextareaWidget

from core.admin import panel
from core.phrases import UserError, phrase
from jobs.models import RunPicture, Watcher


@admin.register(Watcher)
class WatcherAdmin(panel.ModelAdmin):
    list_display = ["name", "enabled", "says", "taps", "app"]
    list_filter = ["enabled"]
    search_fields = ["name", "shows", "button"]
    formfield_overrides = {models.TextField: {"widget": UnfoldAdminTextareaWidget({"rows": 2})}}
    change_list_template = "jobs/watchers/list.html"

    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("common/", common, "jobs.add_watcher", methods=["POST"]),
            self.route("from-screen/<int:picture_id>/", from_screen, "jobs.add_watcher", methods=["POST"]),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        from jobs.popups import offers  # It builds the step classes, which would slow every command.

        common = {key: rule for key, rule in offers.common_rules().items() if not offers.stored_twin(rule)}
        return super().changelist_view(request, {"common": common, **(extra_context or {})})

    @admin.display(description=gettext_lazy("the pop-up says"))
    def says(self, watcher: Watcher) -> str:
        return Truncator(watcher.shows).chars(80)

    @admin.display(description=gettext_lazy("tap the button"))
    def taps(self, watcher: Watcher) -> str:
        return Truncator(watcher.button).chars(80) or _("Press Back")


def common(request: HttpRequest) -> HttpResponse:
    from jobs.popups import offers

    if not (offer := offers.common_rules().get(request.GET.get("rule", ""))):
        raise Http404
    return _switch_on(request, offer)


def from_screen(request: HttpRequest, picture_id: int) -> HttpResponse:
    offered = offers_of(get_object_or_404(RunPicture, pk=picture_id))
    if not (offer := next((rule for _label, rule in offered if rule.button == request.GET.get("button")), None)):
        raise UserError(phrase("That screen is no longer kept, or its button has become a job's commit step."))
    return _switch_on(request, offer)


def offers_of(picture: RunPicture) -> list[tuple[str, Watcher]]:
    from jobs.popups import offers

    return offers.rules_for(screen) if (screen := picture.screen()) else []


def _switch_on(request: HttpRequest, offer: Watcher) -> HttpResponse:
    from jobs.popups import offers

    name = offers.switch_on(offer).name
    return panel.done(request, _("The pop-up rule “%(name)s” is on, for every job's next run.") % {"name": name})
