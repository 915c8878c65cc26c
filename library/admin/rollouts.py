"""Register the admin pages for rollouts and the install log."""

from django.contrib import admin
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.translation import gettext_lazy as _

from core.admin import panel
from core.templatetags.panel import badge
from library.models import Install, Rollout
from library.rollouts import plans, waiting


@admin.register(Rollout)
class RolloutAdmin(panel.CustomPagesAdmin):
    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("", self.changelist, "library.view_rollout", methods=["GET"]),
            self.route("<int:rollout_id>/", self.detail, "library.view_rollout", methods=["GET"]),
            self.route("<int:rollout_id>/approve/", self.approve, plans.PERMISSION, methods=["POST"]),
            self.route("<int:rollout_id>/<str:verb>/", self.steer, plans.PERMISSION, methods=["POST"]),
        ]

    def changelist(self, request: HttpRequest) -> HttpResponse:
        page = Paginator(Rollout.objects.order_by("-pk"), 25).get_page(request.GET.get("page"))
        rows = [(rollout, _counts(rollout)) for rollout in page]
        return panel.page(request, "library/rollouts.html", _("Rollouts"), page=page, rows=rows)

    def detail(self, request: HttpRequest, rollout_id: int) -> HttpResponse:
        rollout = plans.find(rollout_id)
        lines = rollout.installs.select_related("device__lease").order_by("pk")
        page = Paginator(lines, 100).get_page(request.GET.get("page"))
        rows = [(line, (line.device and waiting.obstacle(line, line.device)) or line.message) for line in page]
        removals = lines.filter(action=Install.Action.UNINSTALL).count()
        context = {"rollout": rollout, "page": page, "rows": rows, "counts": _counts(rollout), "removals": removals}
        return panel.page(request, "library/rollout.html", str(rollout), **context)

    def approve(self, request: HttpRequest, rollout_id: int) -> HttpResponse:
        plans.approve(rollout_id, request.POST.get("digest", ""))
        return panel.done(request, str(_("Approved. One phone goes first.")))

    def steer(self, request: HttpRequest, rollout_id: int, verb: str) -> HttpResponse:
        if verb not in plans.VERBS:
            raise Http404
        return panel.done(request, plans.VERBS[verb](rollout_id).get_state_display())


def _counts(rollout: Rollout) -> list[tuple[Install.State, int]]:
    return [(Install.State(state), count) for state, count in plans.count_by_state(rollout).items() if count]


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
