"""Build the sidebar and each section's tabs, in the order of an operator's day. Icons are Material Symbols."""

from dataclasses import dataclass
from typing import Any

from django.apps import apps
from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.functional import Promise
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from core.access.apikeys import EVERYTHING


@dataclass(frozen=True)
class Tab:
    title: str | Promise
    link: str
    badge: int = 0


@dataclass(frozen=True)
class Records:
    """A model's list, for those whom its admin lets in."""

    model: str
    title: Promise | None = None

    def tab(self, request: HttpRequest) -> Tab | None:
        model = apps.get_model(self.model)
        pages = admin.site.get_model_admin(model)
        if not pages.has_view_or_change_permission(request):
            return None
        link = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        badge = pages.badge(request) if hasattr(pages, "badge") else None
        return Tab(self.title or capfirst(str(model._meta.verbose_name_plural)), link, badge or 0)


@dataclass(frozen=True)
class Page:
    """Any other page, by the name of its URL."""

    url_name: str
    title: Promise
    permission: str = ""

    def tab(self, request: HttpRequest) -> Tab | None:
        if self.permission and not request.user.has_perm(self.permission):
            return None
        return Tab(self.title, reverse(self.url_name))


@dataclass(frozen=True)
class Section:
    """A sidebar entry. It leads to the first of its pages that the user may open."""

    title: Promise
    icon: str
    pages: list[Records | Page]


SECTIONS = [
    Section(_("Overview"), "home", [Page("admin:index", _("Overview"))]),
    Section(
        _("Inbox"),
        "inbox",
        [
            Records("notify.InboxItem"),
            Page("admin:jobs_run_causes", _("Failures and doubts"), "jobs.view_job"),
        ],
    ),
    Section(
        _("Jobs"),
        "checklist",
        [
            Records("jobs.Job"),
            Records("jobs.Run"),
            Records("jobs.StepRecord"),
            Records("jobs.Sheet"),
            Records("jobs.Calendar"),
            Records("jobs.Watcher"),
            Records("jobs.Action"),
            Records("jobs.StepDefault"),
        ],
    ),
    Section(_("Accounts"), "groups", [Records("accounts.Account"), Records("accounts.AccountList")]),
    Section(
        _("Phones"),
        "smartphone",
        [
            Records("devices.Device"),
            Page("admin:devices_device_wall", _("Phone wall"), "devices.control_device"),
            Records("devices.Candidate"),
            Records("devices.Group"),
            Records("devices.Host"),
            Records("jobs.ScreenLock"),
        ],
    ),
    Section(_("Reports"), "summarize", [Records("jobs.DailySummary", _("Reports")), Records("dedup.LedgerEntry")]),
    Section(
        _("Apps and media"),
        "apps",
        [
            Records("library.Slot"),
            Records("library.App"),
            Records("library.Asset"),
            Records("library.MediaSet"),
            Records("library.Feed"),
            Records("library.Subscription"),
            Records("library.Rollout"),
            Records("library.Grant"),
            Records("library.Install"),
        ],
    ),
    Section(
        _("Watch posts"), "monitoring", [Records("monitor.Task"), Records("monitor.Event"), Records("monitor.Tag")]
    ),
    Section(
        _("Assistant"), "auto_awesome", [Records("assistant.Conversation", _("Assistant")), Records("assistant.Recipe")]
    ),
    Section(
        _("Alerts"), "notifications", [Records("notify.Notice"), Records("notify.Channel"), Records("notify.Message")]
    ),
    Section(
        _("Administration"),
        "settings",
        [
            Records("core.Setting"),
            Page("start_and_sharing", _("Start and sharing"), EVERYTHING),
            Records("auth.User"),
            Records("auth.Group"),
            Records("core.Secret"),
            Records("core.ApiKey"),
            Records("backup.Restore"),
            Page("move_in", _("Move in"), EVERYTHING),
            Records("core.AuditEntry", _("Audit log")),
            Records("django_q.Schedule"),
            Records("django_q.Failure"),
        ],
    ),
]


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    """Return the entries in unfold's format. Each also has its `tabs`, which panel/section_tabs.html draws."""
    allowed = [(section, [tab for page in section.pages if (tab := page.tab(request))]) for section in SECTIONS]
    # One page's address may begin with another's, as all begin with the overview's.
    above = [tab for _section, tabs in allowed for tab in tabs if request.path.startswith(tab.link)]
    current = max(above, key=lambda tab: len(tab.link), default=None)
    items = [
        {
            "title": section.title,
            "icon": section.icon,
            "link": tabs[0].link,
            "badge": sum(tab.badge for tab in tabs),
            "active": current in tabs,
            "tabs": tabs,
            "current_tab": current,
        }
        for section, tabs in allowed
        if tabs
    ]
    return [{"items": items}]
