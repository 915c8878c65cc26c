"""Show inbox items as cards, and settle them."""

from typing import Any

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponseBase, JsonResponse
from django.urls import URLPattern
from django.utils.decorators import method_decorator
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_post_parameters

from core.access.actors import Forbidden
from core.admin import panel
from core.phrases import UserError
from core.secrets.vault import scrub
from notify import inbox
from notify.models import InboxItem
from notify.models.inbox import InboxItemQuerySet

PER_PAGE = 30
# Each item also needs the permission of its kind.
PERMISSION = "notify.view_inboxitem"


@admin.register(InboxItem)
class InboxAdmin(panel.LogAdmin):
    def get_urls(self) -> list[URLPattern]:
        # None of the stock pages: they know nothing of the kinds' permissions.
        return [
            self.route("", self.changelist, PERMISSION, methods=["GET"]),
            self.route("closed/", self.closed, PERMISSION, methods=["GET"]),
            self.route("<int:item_id>/picture/", self.picture, PERMISSION, methods=["GET"]),
            self.route("<int:item_id>/settle/", self.settle, PERMISSION, methods=["POST"]),
        ]

    def badge(self, request: HttpRequest) -> int:
        return inbox.visible().open().count()

    def changelist(self, request: HttpRequest) -> HttpResponseBase:
        return _cards(request, inbox.visible().open(), history=False)

    def closed(self, request: HttpRequest) -> HttpResponseBase:
        return _cards(request, inbox.history(), history=True)

    def picture(self, request: HttpRequest, item_id: int) -> HttpResponseBase:
        return inbox.picture_response(inbox.find(item_id))

    @method_decorator(sensitive_post_parameters("answer"))
    def settle(self, request: HttpRequest, item_id: int) -> HttpResponseBase:
        item, refusal = inbox.find(item_id), ""
        try:
            inbox.settle(item, request.POST.get("choice", ""), request.POST.get("answer", ""))
        except Forbidden:
            raise
        except UserError as problem:
            refusal = scrub(str(problem))
        item.refresh_from_db()
        outcome = " · ".join(filter(None, [refusal, inbox.outcome_label(item), item.settled_by]))
        if request.headers.get("Accept") == "application/json":
            return JsonResponse({"closed": bool(item.closed_at), "outcome": outcome, "open": self.badge(request)})
        messages.add_message(request, messages.ERROR if refusal else messages.SUCCESS, outcome)
        return panel.back(request)


def _cards(request: HttpRequest, items: InboxItemQuerySet, *, history: bool) -> HttpResponseBase:
    page = Paginator(items, PER_PAGE).get_page(request.GET.get("page"))
    cards = [_card(item) for item in page]
    return panel.page(request, "notify/inbox.html", _("Inbox"), page=page, cards=cards, history=history)


def _card(item: InboxItem) -> dict[str, Any]:
    kind = inbox.kinds[item.kind]
    return {
        "item": item,
        "label": kind.label,
        "closes_by_itself": not kind.choices,
        "choices": inbox.choices_for(item),
        "outcome": inbox.outcome_label(item),
    }
