"""Edit and test alert channels in the admin."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from unfold.decorators import display
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget, UnfoldAdminTextareaWidget

from core.admin import panel
from core.phrases import UserError
from notify import channels, owners
from notify.admin.logs import wrapped
from notify.events import events
from notify.models import Channel
from notify.models.channel import ChannelState

# Of a state that is missing here, unfold would show the stored value.
STATE_COLOURS = {
    ChannelState.OFF: "",
    ChannelState.READY: "success",
    ChannelState.RETRYING: "warning",
    ChannelState.HALTED: "danger",
    ChannelState.TEST_FAILED: "danger",
}


class ChannelForm(forms.ModelForm):
    events = forms.MultipleChoiceField(
        label=_("Events"),
        choices=lambda: [(event.name, event.label) for event in events.values()],
        widget=UnfoldAdminCheckboxSelectMultipleWidget,
        required=False,
        help_text=_("Events that a later release adds are ticked from the start."),
    )
    owners = forms.CharField(
        label=_("Only for these owners"),
        widget=UnfoldAdminTextareaWidget({"rows": 3}),
        required=False,
        help_text=_(
            "One name on each line, as in the account list. The channel then gets only what concerns their accounts. "
            "Leave it empty to get everything."
        ),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["events"] = [name for name in events if name not in self.instance.muted_events]
        self.initial["owners"] = "\n".join(self.instance.owners)

    def clean_owners(self) -> list[str]:
        try:
            return owners.cleaned(self.cleaned_data["owners"].splitlines())
        except UserError as problem:
            raise forms.ValidationError(str(problem)) from None

    def clean(self) -> None:
        super().clean()
        channels.mute_all_but(self.instance, self.cleaned_data.get("events", []))


@admin.register(Channel)
class ChannelAdmin(panel.ModelAdmin):
    form = ChannelForm
    audit_edits = False
    list_display = ["name", "service", "for_owners", "state", "waiting", "last_error"]
    readonly_fields = ["last_error"]

    def extra_urls(self) -> list[URLPattern]:
        return [self.route("<int:channel_id>/test/", self.test, "notify.change_channel", methods=["POST"])]

    def get_fields(self, request: HttpRequest, obj: Channel | None = None) -> list[str]:
        fields = ["name", "service", "url", "secret", "keyword", "language", "owners", "events", "enabled"]
        if obj and not self.has_change_permission(request, obj):
            fields = ["name", "service", "language", "for_owners", "enabled"]
        return [*self.readonly_fields, *fields] if obj and obj.error else fields

    def get_list_display(self, request: HttpRequest) -> list[str]:
        return [*self.list_display, "test_button"] if self.has_change_permission(request) else self.list_display

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, str]:
        return {"language": request.LANGUAGE_CODE}

    def save_model(self, request: HttpRequest, obj: Channel, form: ChannelForm, change: bool) -> None:
        channels.save(obj)
        if warning := owners.unknown_warning(obj.owners):
            self.message_user(request, str(warning), "warning")

    def get_deleted_objects(
        self, objs: Any, request: HttpRequest
    ) -> tuple[list[str], dict[str, int], set[str], list[str]]:
        # The delivery log goes with its channel. Nobody may delete from it, so Django's own answer would be a refusal.
        return [str(channel) for channel in objs], {str(self.opts.verbose_name_plural): len(objs)}, set(), []

    def delete_model(self, request: HttpRequest, obj: Channel) -> None:
        channels.remove(obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Channel]) -> None:
        for channel in queryset:
            channels.remove(channel)

    @display(description=_("state"), label=STATE_COLOURS)
    def state(self, channel: Channel) -> tuple[str, str]:
        return channel.state, str(channel.state.label)

    @admin.display(description=_("owners"))
    def for_owners(self, channel: Channel) -> str:
        return wrapped(", ".join(channel.owners) or _("Everything"))

    @admin.display(description=_("alerts waiting"))
    def waiting(self, channel: Channel) -> int:
        return channel.waiting()

    @admin.display(description=_("last error"))
    def last_error(self, channel: Channel) -> str:
        return wrapped(channel.error)

    @admin.display(description=_("Test"))
    def test_button(self, channel: Channel) -> str:
        return format_html(
            '<button type="submit" formmethod="post" formaction="{}" formnovalidate class="{}">{}</button>',
            reverse("admin:notify_channel_test", args=[channel.pk]),
            "border border-base-200 cursor-pointer dark:border-base-700 font-medium px-3 py-1 rounded-default "
            "whitespace-nowrap",
            _("Send a test"),
        )

    def test(self, request: HttpRequest, channel_id: int) -> HttpResponseBase:
        channels.send_test(get_object_or_404(Channel, pk=channel_id))
        self.message_user(request, _("The service took the test message. Check that it has arrived."), "success")
        return panel.back(request)
