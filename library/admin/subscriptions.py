"""Register the admin pages for subscriptions, auto-approvals and feeds."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from unfold.admin import TabularInline

from core.admin import panel
from library import notifications
from library.feeds import access, polling
from library.models import Asset, Feed, Grant, Release, Subscription
from library.rollouts import planning


class Replanning(panel.ModelAdmin):
    """A ModelAdmin that refreshes the rollout plans after every change."""

    def save_related(self, *args: Any, **kwargs: Any) -> None:
        super().save_related(*args, **kwargs)
        planning.refresh()

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        super().delete_model(request, obj)
        planning.refresh()

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        super().delete_queryset(request, queryset)
        planning.refresh()


@admin.register(Subscription)
class SubscriptionAdmin(Replanning):
    list_display = ["phones", "rule", "app", "pinned", "media_set"]
    list_select_related = ["group", "app", "pinned__app", "media_set"]

    def get_field_queryset(self, db: Any, db_field: Any, request: Any) -> Any:
        is_version = db_field.name == "pinned"
        return Asset.objects.select_related("app") if is_version else super().get_field_queryset(db, db_field, request)

    @admin.display(description=_("phones"), ordering="group__name")
    def phones(self, subscription: Subscription) -> object:
        return subscription.group or _("All phones")


@admin.register(Grant)
class GrantAdmin(Replanning):
    list_display = ["__str__", "used", "expires_at", "in_force"]
    list_select_related = ["group", "app"]

    @admin.display(description=_("used"))
    def used(self, grant: Grant) -> str:
        return f"{grant.spent} / {grant.budget}"

    @admin.display(description=_("in force"), boolean=True)
    def in_force(self, grant: Grant) -> bool:
        return grant.is_in_force


class Releases(TabularInline):
    model = Release
    fields = readonly_fields = ["title", "name", "state", "problem", "first_seen_at", "last_seen_at"]
    ordering = ["-pk"]
    per_page = 20
    hide_title = True
    can_delete = False
    max_num = 0

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("library.view_feed")


class FeedForm(forms.ModelForm):
    def clean(self) -> None:
        """Require the token again for a new host, or an editor could read it by naming a server of their own."""
        now = Feed(kind=self.cleaned_data.get("kind", ""), address=self.cleaned_data.get("address", ""))
        is_kept = self.instance.token and "token" not in self.changed_data
        if is_kept and now.address and access.has_moved(self.instance, now):
            self.add_error("token", _("The address has another host now. Enter the token again, or remove it."))
        super().clean()


@admin.register(Feed)
class FeedAdmin(panel.ModelAdmin):
    form = FeedForm
    list_display = ["name", "kind", "app", "enabled", "checked_at", "due_at", "problem"]
    list_select_related = ["app"]
    search_fields = ["name"]
    view_on_site = False
    actions = ["check_now"]

    def get_readonly_fields(self, request: HttpRequest, obj: Feed | None = None) -> list[str]:
        return ["checked_at", "due_at", "problem"] if obj else []

    def get_inlines(self, request: HttpRequest, obj: Feed | None) -> list[Any]:
        return [Releases] if obj else []

    def save_model(self, request: HttpRequest, obj: Feed, form: Any, change: bool) -> None:
        obj.due_at, obj.conditions, obj.failures = None, {}, 0
        super().save_model(request, obj, form, change)
        notifications.FEED_DOWN.close(str(obj.pk))

    @admin.action(description=_("Check now"), permissions=["change"])
    def check_now(self, request: HttpRequest, feeds: QuerySet[Feed]) -> None:
        for feed in feeds:
            polling.check_soon(feed)
        self.message_user(request, _("Feeds that will be checked in a moment: %(count)d") % {"count": len(feeds)})
