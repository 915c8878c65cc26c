"""Manage secrets in the admin."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest
from django.utils.translation import gettext as _

from core.admin import panel
from core.encrypted import EncryptedField
from core.models import Secret
from core.secrets import vault


class SecretForm(forms.ModelForm):
    def clean_name(self) -> str:
        old, new = self.instance.name, self.cleaned_data["name"]
        if old and old.lower() != new.lower() and (usage := vault.usage(old)):
            advice = _("%(usage)s Add a secret with the new name, change those to use it, and then delete this one.")
            raise forms.ValidationError(advice, params={"usage": usage})
        return new


@admin.register(Secret)
class SecretAdmin(panel.ModelAdmin):
    form = SecretForm
    list_display = ["name", "value", "note", "changed_at"]
    sortable_by = ["name", "changed_at"]
    search_fields = ["name", "note"]
    # A space at either end can be part of a password.
    formfield_overrides = {EncryptedField: {"strip": False}}

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Name what uses the secrets, on the page that asks before one or several are deleted."""
        if not request.POST.get("post"):
            for usage in filter(None, (vault.usage(secret.name) for secret in objs)):
                messages.warning(request, str(usage))
        return super().get_deleted_objects(objs, request)
