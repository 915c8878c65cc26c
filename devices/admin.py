from django.contrib import admin

from core import panel
from devices.models import Device, Group


@admin.register(Device)
class DeviceAdmin(panel.ModelAdmin):
    list_display = ["__str__", "serial", "model", "fingerprint", "enabled"]
    list_filter = ["enabled", "groups"]
    search_fields = ["name", "serial", "fingerprint", "note"]
    readonly_fields = ["model", "fingerprint", "android_id"]


@admin.register(Group)
class GroupAdmin(panel.ModelAdmin):
    list_display = ["name", "description"]
    search_fields = ["name"]
