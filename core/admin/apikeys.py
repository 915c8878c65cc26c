"""Create, list and revoke API keys in the admin."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.translation import gettext_lazy as _
from unfold import widgets

from core.access import apikeys
from core.admin import panel
from core.models import ApiKey
from core.phrases import UserError


class NewKeyForm(forms.Form):
    name = ApiKey._meta.get_field("name").formfield(widget=widgets.UnfoldAdminTextInputWidget)
    scopes = forms.MultipleChoiceField(
        label=_("Scopes"),
        help_text=_("Only the scopes that your own permissions cover are offered."),
        widget=widgets.UnfoldAdminCheckboxSelectMultipleWidget,
    )
    days = forms.IntegerField(
        label=_("Expires after, in days"),
        help_text=_("Leave it empty for a key that lasts until it is revoked."),
        required=False,
        widget=widgets.UnfoldAdminIntegerFieldWidget,
    )

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.POST if request.method == "POST" else None)
        offered = apikeys.scopes_within(request.user.has_perm)
        self.fields["scopes"].choices = [(scope.value, scope.label) for scope in offered]  # type: ignore[attr-defined]


@admin.register(ApiKey)
class ApiKeyAdmin(panel.ModelAdmin):
    list_display = fields = ["name", "prefix", "scope_names", "state", "owner", "expires_at", "last_used_at"]
    list_select_related = ["owner"]
    actions = ["revoke"]

    def extra_urls(self) -> list[URLPattern]:
        return [self.route("add/", self.add, "core.add_apikey")]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ApiKey]:
        keys = ApiKey.objects.all()
        return keys if request.user.has_perm(apikeys.EVERYTHING) else keys.filter(owner=request.user.pk)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_revoke_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("core.add_apikey")

    def add(self, request: HttpRequest) -> HttpResponse:
        form, token = NewKeyForm(request), ""
        if form.is_valid():
            try:
                token = apikeys.create(**form.cleaned_data)[1]
            except UserError as problem:
                form.add_error(None, str(problem))
        # Shown in this reply, because a redirect would have to keep the key in a cookie or the session.
        return panel.page(request, "core/new_key.html", _("New API key"), form=form, token=token, opts=self.opts)

    @admin.action(description=_("Revoke"), permissions=["revoke"])
    def revoke(self, request: HttpRequest, keys: QuerySet[ApiKey]) -> None:
        self.message_user(request, _("Keys revoked: %(count)d") % {"count": sum(map(apikeys.revoke, keys))})

    @admin.display(description=_("scopes"))
    def scope_names(self, key: ApiKey) -> str:
        return ", ".join(key.scopes)

    @admin.display(description=_("state"))
    def state(self, key: ApiKey) -> str:
        return str(apikeys.state(key).label)
