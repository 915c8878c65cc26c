"""Register the admin pages for rollouts and the install log."""

from django.contrib import admin
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import URLPattern
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from core.admin import panel
from core.templatetags.panel import badge, when
from library.models import Install, Rollout
from library.rollouts import planning, plans, waiting


@admin.register(Rollout)
class RolloutAdmin(panel.CustomPagesAdmin):
    list_display = ["name", "state_badge", "phones", "planned"]
    list_display_links = None
    list_per_page = 25
    show_full_result_count = True  # Or the header would show a count, which the live update leaves behind.
    change_list_template = "library/rollout_list.html"

    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("", self.changelist, "library.view_rollout", methods=["GET"]),
            self.route("<int:rollout_id>/", self.detail, "library.view_rollout", methods=["GET"]),
            self.route("<int:rollout_id>/approve/", self.approve, plans.PERMISSION, methods=["POST"]),
            self.route("<int:rollout_id>/<str:verb>/", self.steer, plans.PERMISSION, methods=["POST"]),
        ]

    @admin.display(description=_("Rollout"))
    def name(self, rollout: Rollout) -> str:
        return format_html('<a class="ac-name" href="{}">{}</a>', rollout.get_absolute_url(), rollout)

    @admin.display(description=_("State"))
    def state_badge(self, rollout: Rollout) -> str:
        return badge(rollout.state, rollout.get_state_display())

    @admin.display(description=_("Phones"))
    def phones(self, rollout: Rollout) -> str:
        return render_to_string("library/counts.html", {"counts": _counts(rollout)})

    @admin.display(description=_("Planned"))
    def planned(self, rollout: Rollout) -> str:
        return when(rollout.created_at)

    def changelist(self, request: HttpRequest) -> HttpResponse:
        return self.changelist_view(request, {"title": _("Rollouts")})

    def detail(self, request: HttpRequest, rollout_id: int) -> HttpResponse:
        rollout = plans.find(rollout_id)
        lines = rollout.installs.select_related("device__lease").order_by("pk")
        page = Paginator(lines, 100).get_page(request.GET.get("page"))
        rows = [(line, (line.device and waiting.obstacle(line, line.device)) or line.message) for line in page]
        removals = lines.filter(action=Install.Action.UNINSTALL).count()
        holds_back = Rollout.objects.with_decisions().filter(pk=rollout.pk).exists()
        context = {"rollout": rollout, "page": page, "rows": rows, "counts": _counts(rollout), "removals": removals}
        return panel.page(request, "library/rollout.html", str(rollout), holds_back=holds_back, **context)

    def approve(self, request: HttpRequest, rollout_id: int) -> HttpResponse:
        plans.approve(rollout_id, request.POST.get("digest", ""))
        return panel.done(request, str(_("Approved. One phone goes first.")))

    def steer(self, request: HttpRequest, rollout_id: int, verb: str) -> HttpResponse:
        if verb not in planning.VERBS:
            raise Http404
        state = planning.VERBS[verb](rollout_id).get_state_display()
        return panel.done(request, _("Subscriptions may plan it again.") if verb == "allow" else state)


def _counts(rollout: Rollout) -> list[tuple[Install.State, int]]:
    return [(Install.State(state), count) for state, count in plans.count_phones_by_state(rollout).items() if count]


@admin.register(Install)
class InstallAdmin(panel.LogAdmin):
    list_display = ["at", "device", "action", "subject", "result", "way", "message"]
    list_select_related = ["device"]
    list_filter = ["state", "way", "action"]
    search_fields = ["item", "device__name"]
    fields = ["at", "device", "action", "subject", "from_code", "state", "way", "message"]

    @admin.display(description=_("state"))
    def result(self, install: Install) -> str:
        return badge(install.state, install.get_state_display())
