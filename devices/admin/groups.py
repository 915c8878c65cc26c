"""Register the admin page for phone groups."""

from django.contrib import admin
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from core.tabular.admin import ImportExportAdmin
from devices.admin.forms import GroupForm
from devices.models import Group
from devices.resources import GroupResource


@admin.register(Group)
class GroupAdmin(ImportExportAdmin):
    resource_class = GroupResource
    form = GroupForm
    list_before_template = "devices/group_toolbar.html"
    list_display = ["name", "phones", "description"]
    search_fields = ["name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Group]:
        return Group.objects.annotate(size=Count("devices", filter=Q(devices__retired_at=None))).order_by("name")

    @admin.display(description=_("phones"), ordering="size")
    def phones(self, group: Group) -> str:
        link = reverse("admin:devices_device_changelist", query={"groups__id__exact": group.pk})
        return format_html('<a class="ac-link" href="{}">{}</a>', link, group.size)  # type: ignore[attr-defined]
