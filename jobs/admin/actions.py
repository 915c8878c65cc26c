"""Show custom actions and step defaults in the admin."""

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.admin import panel
from core.templatetags.panel import icon, when, with_subtitle
from jobs.models import Action, StepDefault
from jobs.publishing import actions, step_defaults


@admin.register(Action)
class ActionAdmin(panel.ReadOnlyAdmin):
    """The list of custom actions. `editor.admin` adds the pages that add and change one."""

    list_display = ["title", "app", "used_by", "saved"]
    search_fields = ["name", "description"]

    def get_urls(self) -> list[URLPattern]:
        """Leave out the stock pages for one action: saving and deleting must go through `publishing.actions`."""
        return [*self.extra_urls(), *(url for url in super().get_urls() if url.name == "jobs_action_changelist")]

    def extra_urls(self) -> list[URLPattern]:
        return [self.route("<int:action_id>/delete/", self.delete, "jobs.delete_action", methods=["POST"])]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("jobs.add_action")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Action]:
        return Action.objects.prefetch_related("jobs", "callers")

    @admin.display(description=gettext_lazy("Name"), ordering="name")
    def title(self, action: Action) -> str:
        name = format_html('<span class="ac-row">{}{}</span>', icon(action.icon), action)
        return with_subtitle(name, Truncator(action.description).chars(120))

    @admin.display(description=gettext_lazy("Used by"))
    def used_by(self, action: Action) -> str:
        return ", ".join(action.users) or "—"

    @admin.display(description=gettext_lazy("Saved"), ordering="updated_at")
    def saved(self, action: Action) -> str:
        return f"{when(action.updated_at)} · {action.author}"

    def delete(self, request: HttpRequest, action_id: int) -> HttpResponse:
        actions.delete(get_object_or_404(Action, pk=action_id))
        messages.success(request, _("The action was deleted."))
        return redirect("admin:jobs_action_changelist")


@admin.register(StepDefault)
class StepDefaultAdmin(panel.CustomPagesAdmin):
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
        count = len(step_defaults.set_for(step_type, values))
        messages.success(request, _("Saved. Jobs that got a new revision: %(count)d.") % {"count": count})
        return redirect("admin:jobs_stepdefault_changelist")
