"""Register the admin pages for phones, with their bulk actions."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import get_object_or_404, redirect
from django.template.loader import render_to_string
from django.urls import URLPattern
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from core import cards, clock
from core.access.actors import current_actor
from core.admin import panel
from core.phrases import UserError
from core.tabular.admin import ImportExportAdmin
from core.templatetags.panel import badge
from devices import pool, scrcpy
from devices.admin import forms
from devices.admin.helpers import form_page, to_results, with_note
from devices.discovery import hardware_ids
from devices.health import exposure, probes, selftest
from devices.models import Device, DeviceTask, State
from devices.resources import PhoneResource
from devices.tasks import bulk, device_tasks, operations
from devices.tasks.device_tasks import Operation
from devices.wall import views as wall

HISTORY_SHOWN = 10
# Actions for which a phone's page has a field or a card of its own.
NOT_BUTTONS = ("join", "leave", "number", "enable", "disable", "allow_exposed_server", "forbid_exposed_server")


class StateFilter(admin.SimpleListFilter):
    """A filter by state, which hides retired phones unless they are asked for."""

    title = _("state")
    parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[str, Any]]:
        return [*State.choices, ("reserved", _("Reserved")), ("attention", _("Needs attention"))]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        if self.value() == State.RETIRED:
            return queryset.exclude(retired_at=None)
        phones = queryset.in_pool()
        if self.value() == "reserved":
            return phones.reserved()
        if self.value() == "attention":
            return phones.needing_attention()
        return phones.in_state(self.value()) if self.value() else phones


@admin.register(Device)
class DeviceAdmin(ImportExportAdmin):
    resource_class = PhoneResource
    form = forms.DeviceForm
    list_display = ["phone", "condition", "address", "battery", "in_groups", "enabled"]
    list_filter = [StateFilter, "enabled", "groups", "host"]
    list_before_template = "devices/toolbar.html"
    change_form_outer_before_template = "devices/phone.html"
    view_on_site = False
    search_fields = ["name", "serial", "fingerprint", "model", "note"]
    fields = ["name", "enabled", "groups", "values", "note"]
    autocomplete_fields = ["groups"]

    def extra_urls(self) -> list[URLPattern]:
        return [
            *super().extra_urls(),
            *wall.urls(self),
            self.route("pair/", self.pair, operations.ADD),
            self.route("results/<uuid:batch>/", self.results, "devices.view_device", methods=["GET"]),
            self.route("<int:device_id>/replace/", self.replace, "devices.delete_device"),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Device]:
        return Device.objects.with_status().prefetch_related("groups").order_by("pk")

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        allowed = [action for action in bulk.all_actions().values() if request.user.has_perm(action.permission)]
        if not scrcpy.capable_hosts():
            allowed = [action for action in allowed if action.perform is not operations.SCRCPY]
        return {action.name: (_list_action(action), action.name, action.label) for action in allowed}

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Offer no Delete: runs and the ledger refer to a phone, so it is retired instead."""
        return False

    def save_model(self, request: HttpRequest, obj: Device, form: Any, change: bool) -> None:
        # The other columns are the host's, which may have moved the phone since this one was read.
        obj.save(update_fields=["name", "enabled", "values", "note"])

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        device = kwargs["obj"]
        history = list(device.state_changes.order_by("pk"))
        share = probes.availability(history, clock.now())
        state, reason = device.status
        buttons = {} if device.retired_at else self.get_actions(request)
        if not (device.is_reserved_by(current_actor().name) and device.host in scrcpy.capable_hosts()):
            buttons.pop(operations.SCRCPY.name, None)
        context |= {
            "phone": device,
            "state": state,
            "reason": reason,
            "weakness": hardware_ids.weak_id_warning(device),
            "availability": None if share is None else f"{share:.1%}",
            "history": history[::-1][:HISTORY_SHOWN],
            "self_test": selftest.as_text(device) if device.self_test else "",
            "in_the_form": NOT_BUTTONS,
            "exposure_is_allowed": exposure.is_allowed(device),
            "exposure_risk": exposure.RISK,
            "cards": cards.PHONE_PAGE.render(request, device),
            "buttons": buttons.values(),
        }
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.display(description=_("phone"), ordering="name")
    def phone(self, device: Device) -> str:
        return with_note(device, device.model)

    @admin.display(description=_("state"), ordering="state")
    def condition(self, device: Device) -> str:
        state, reason = device.status
        return with_note(badge(state, state.label), reason)

    @admin.display(description=_("address"), ordering="serial")
    def address(self, device: Device) -> str:
        return with_note(device.serial, device.host)

    @admin.display(description=_("battery"), ordering="battery_level")
    def battery(self, device: Device) -> str:
        return render_to_string("devices/battery.html", {"phone": device})

    @admin.display(description=pgettext_lazy("of phones", "groups"))
    def in_groups(self, device: Device) -> str:
        return ", ".join(group.name for group in device.groups.all())

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> Any:
        return panel.guarded(self._add, operations.ADD)(request)

    def _add(self, request: HttpRequest) -> HttpResponseBase:
        form = forms.AddForm(request.POST or None)
        if form.is_valid():
            group = form.cleaned_data.pop("group")
            form.cleaned_data["groups"] = [group.name] if group else []
        return self._ask_host(request, form, operations.ADD_PHONE)

    def pair(self, request: HttpRequest) -> HttpResponseBase:
        return self._ask_host(request, forms.PairForm(request.POST or None), operations.PAIR)

    def _ask_host(self, request: HttpRequest, form: forms.OnHostForm, operation: Operation) -> HttpResponseBase:
        if form.is_valid():
            try:
                answer = operations.ask_host(operation, form.cleaned_data.pop("host", ""), **form.cleaned_data)
            except UserError as problem:
                form.add_error(None, str(problem))
            else:
                (messages.warning if answer.data["to_do"] else messages.success)(request, str(answer.message))
                return redirect("admin:devices_device_changelist")
        return form_page(request, operation.label, form)

    def replace(self, request: HttpRequest, device_id: int) -> HttpResponseBase:
        old, form = get_object_or_404(Device, pk=device_id), forms.ReplaceForm(request.POST or None)
        form.fields["new"].queryset = Device.objects.in_pool().exclude(pk=old.pk).order_by("-pk")  # type: ignore[attr-defined]
        if not form.is_valid():
            return form_page(request, _("Replace"), form, phones=[old])
        successor = pool.replace(old, **form.cleaned_data)
        messages.success(request, _("The phone was replaced."))
        return HttpResponseRedirect(successor.get_absolute_url())

    def results(self, request: HttpRequest, batch: UUID) -> HttpResponseBase:
        rows = bulk.results(batch)
        name = rows[0].operation
        done, failed = (
            sum(row.status == end for row in rows) for end in (DeviceTask.Status.DONE, DeviceTask.Status.FAILED)
        )
        title = (bulk.all_actions().get(name) or device_tasks.operations[name]).label
        counts = {"done": done, "failed": failed, "left": len(rows) - done - failed}
        rows.sort(key=lambda row: row.status != DeviceTask.Status.FAILED)
        return panel.page(request, "devices/results.html", title, rows=rows, **counts)


def _list_action(action: bulk.Action) -> Any:
    def perform(model_admin: DeviceAdmin, request: HttpRequest, chosen: QuerySet[Device]) -> HttpResponseBase:
        phones, confirmed = list(chosen), "confirmed" in request.POST
        form = action.form(request.POST if confirmed else None)
        if (form.fields or action.asks_first) and not form.is_valid():
            return form_page(request, action.label, form, phones=phones, action=action.name)
        return to_results(action.start(phones, {name: request.POST.get(name) for name in form.fields}))

    return perform
