"""The pages of custom actions and of step defaults."""

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.translation import gettext as _

from core.admin import panel
from jobs.models import Action, StepDefault
from jobs.publishing import actions, step_defaults

PER_PAGE = 100


@admin.register(Action)
class ActionAdmin(panel.OwnPages):
    search_fields = ["name"]

    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("", self.changelist, "jobs.view_action", methods=["GET"]),
            self.route("<int:action_id>/delete/", self.delete, "jobs.delete_action", methods=["POST"]),
        ]

    def changelist(self, request: HttpRequest) -> HttpResponse:
        words = request.GET.get("q", "").strip()[:200]
        found = Action.objects.filter(Q(name__icontains=words) | Q(description__icontains=words))
        page = Paginator(found.prefetch_related("jobs", "callers"), PER_PAGE).get_page(request.GET.get("page"))
        return panel.page(request, "jobs/actions/list.html", _("Custom actions"), page=page, words=words)

    def delete(self, request: HttpRequest, action_id: int) -> HttpResponse:
        actions.delete(get_object_or_404(Action, pk=action_id))
        messages.success(request, _("The action was deleted."))
        return redirect("admin:jobs_action_changelist")


@admin.register(StepDefault)
class StepDefaultAdmin(panel.OwnPages):
    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("", self.changelist, "jobs.view_stepdefault", methods=["GET"]),
            self.route("save/", self.save, "jobs.change_stepdefault", methods=["POST"]),
        ]

    def changelist(self, request: HttpRequest) -> HttpResponse:
        return panel.page(request, "jobs/actions/defaults.html", _("Step defaults"), types=step_defaults.describe())

    def save(self, request: HttpRequest) -> HttpResponse:
        step_type = request.POST.get("step-type", "")
        values = {key: request.POST.get(key, "").strip() for key in step_defaults.options_of(step_type)}
        _say_saved(request, len(step_defaults.set_for(step_type, values)))
        return redirect("admin:jobs_stepdefault_changelist")


def _say_saved(request: HttpRequest, jobs: int) -> None:
    messages.success(request, _("Saved. Jobs that got a new revision: %(count)d.") % {"count": jobs})
