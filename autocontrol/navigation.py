"""Build the sidebar, grouped by what the user came to do. Icons are Material Symbols, which unfold ships."""

from dataclasses import dataclass
from typing import Any

from django.apps import apps
from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.functional import Promise
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _


@dataclass(frozen=True)
class Records:
    """A model's list, for those whom its admin lets in."""

    model: str
    icon: str
    title: Promise | None = None

    def item(self, request: HttpRequest) -> dict[str, Any] | None:
        model = apps.get_model(self.model)
        pages = admin.site.get_model_admin(model)
        if not pages.has_view_or_change_permission(request):
            return None
        link = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        title = self.title or capfirst(model._meta.verbose_name_plural)
        badge = pages.badge(request) if hasattr(pages, "badge") else None
        # unfold would light up any link that the address begins with.
        others = (reverse(e.url_name) for _title, entries in SECTIONS for e in entries if isinstance(e, Page))
        off = {"active": False} if request.path != link and request.path in others else {}
        return {"title": title, "icon": self.icon, "link": link, "badge": badge, **off}


@dataclass(frozen=True)
class Page:
    """Any other page, by the name of its URL."""

    url_name: str
    icon: str
    title: Promise
    permission: str = ""

    def item(self, request: HttpRequest) -> dict[str, Any] | None:
        if self.permission and not request.user.has_perm(self.permission):
            return None
        return {"title": self.title, "icon": self.icon, "link": reverse(self.url_name)}


SECTIONS: list[tuple[Promise | None, list[Records | Page]]] = [
    (
        None,
        [
            Page("admin:index", "home", _("Overview")),
            Records("notify.InboxItem", "inbox"),
        ],
    ),
    (
        _("Run jobs"),
        [
            Records("jobs.Job", "checklist"),
            Records("assistant.Conversation", "auto_awesome", _("Assistant")),
            Records("assistant.Recipe", "menu_book"),
            Records("accounts.AccountList", "groups"),
            Records("accounts.Account", "account_circle"),
            Records("jobs.Sheet", "list_alt"),
            Records("jobs.Calendar", "calendar_month"),
            Records("jobs.Action", "bolt"),
            Records("jobs.StepDefault", "tune"),
            Records("jobs.Watcher", "block"),
        ],
    ),
    (
        _("See what happened"),
        [
            Records("jobs.DailySummary", "summarize", _("Reports")),
            Records("jobs.Run", "play_circle"),
            Records("jobs.StepRecord", "list"),
            Records("dedup.LedgerEntry", "fact_check"),
        ],
    ),
    (
        _("Manage phones"),
        [
            Records("devices.Device", "smartphone"),
            Page("admin:devices_device_wall", "grid_view", _("Phone wall"), "devices.control_device"),
            Records("devices.Candidate", "radar"),
            Records("devices.Group", "workspaces"),
            Records("devices.Host", "dns"),
            Records("jobs.ScreenLock", "pin"),
        ],
    ),
    (
        _("Watch posts"),
        [
            Records("monitor.Task", "monitoring"),
            Records("monitor.Event", "trending_up"),
            Records("monitor.Tag", "sell"),
        ],
    ),
    (
        _("Apps and media"),
        [
            Records("library.Slot", "grid_on"),
            Records("library.App", "apps"),
            Records("library.Asset", "folder"),
            Records("library.MediaSet", "photo_library"),
            Records("library.Feed", "rss_feed"),
            Records("library.Subscription", "rule"),
            Records("library.Rollout", "rocket_launch"),
            Records("library.Grant", "verified"),
            Records("library.Install", "install_mobile"),
        ],
    ),
    (
        _("Stay informed"),
        [
            Records("notify.Notice", "notifications"),
            Records("notify.Channel", "forum"),
            Records("notify.Message", "outgoing_mail"),
        ],
    ),
    (
        _("Administration"),
        [
            Records("auth.User", "person"),
            Records("auth.Group", "group"),
            Records("core.Setting", "settings"),
            Records("core.Secret", "password"),
            Records("core.ApiKey", "key"),
            Records("backup.Restore", "backup"),
            Records("django_q.Schedule", "schedule"),
            Records("django_q.Failure", "error"),
            Records("core.AuditEntry", "history", _("Audit log")),
        ],
    ),
]


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    return [
        {"title": title, "items": items}
        for title, entries in SECTIONS
        if (items := [item for entry in entries if (item := entry.item(request))])
    ]
