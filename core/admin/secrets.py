"""Manage secrets in the admin."""

from django.contrib import admin

from core.admin import panel
from core.encrypted import EncryptedField
from core.models import Secret


@admin.register(Secret)
class SecretAdmin(panel.ModelAdmin):
    list_display = ["name", "value", "note", "changed_at"]
    sortable_by = ["name", "changed_at"]
    search_fields = ["name", "note"]
    # A space at either end can be part of a password.
    formfield_overrides = {EncryptedField: {"strip": False}}
