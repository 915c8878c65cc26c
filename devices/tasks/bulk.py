"""Apply one action to many phones, with a result for each. A higher app adds its actions in its `operations.py`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from uuid import UUID, uuid4

from django import forms
from django.utils.translation import gettext_lazy as _

from core import startup
from core.access import audit
from core.access.actors import Forbidden, current_actor
from core.phrases import NotFound, Phrase, UserError, phrase
from devices import numbering, pool, reservations
from devices.health import exposure
from devices.models import Candidate, Device, DeviceTask, Group
from devices.models.device_task import Status
from devices.models.host import heard_hosts
from devices.tasks import device_tasks, operations
from devices.tasks.device_tasks import Operation

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

Results = Mapping[Device, Phrase | UserError]

_actions: dict[str, "Action"] = {}


@dataclass(frozen=True)
class Action:
    """A bulk action. `perform` is an operation for each phone's host, or a function of the phones and form values."""

    name: str
    label: "StrOrPromise"
    permission: str
    perform: Operation | Callable[..., Results]
    form: type[forms.Form] = forms.Form
    asks_first: bool = False

    def __post_init__(self) -> None:
        if _actions.setdefault(self.name, self) is not self:
            raise ValueError(f"Two bulk actions are named {self.name!r}.")

    def start(self, devices: Sequence[Device], typed: Mapping[str, Any]) -> UUID:
        """Start the action, and return the id of the batch whose tasks hold the results."""
        current_actor().require(self.permission)
        form, batch, perform = self.form(typed), uuid4(), self.perform
        if unknown := sorted(typed.keys() - form.fields.keys()):
            raise UserError(phrase("%(action)s takes no %(name)s.", action=self.name, name=unknown[0]))
        for name, errors in form.errors.items():
            raise UserError(phrase("%(name)s: %(reason)s", name=name, reason=" ".join(map(str, errors))))
        if isinstance(perform, Operation):
            for device in devices:
                _send(perform, device, batch, **form.cleaned_data)
            names = [str(device) for device in devices]
            audit.record(phrase("Sent an action to phones"), self.name, after={"phones": names})
        else:
            results = perform(devices, **form.cleaned_data)
            DeviceTask.objects.bulk_create(
                _finished_task(self.name, device, batch, result) for device, result in results.items()
            )
        return batch


def all_actions() -> dict[str, Action]:
    """Return the actions by name, with those of every app's `operations.py`."""
    startup.discover("operations")
    return _actions


def get_action(name: str) -> Action:
    if name in (actions := all_actions()):
        return actions[name]
    raise NotFound(phrase("There is no action “%(name)s”. Actions: %(known)s.", name=name, known=", ".join(actions)))


def results(batch: UUID) -> list[DeviceTask]:
    rows = DeviceTask.objects.filter(batch=batch)
    rows.end_abandoned()
    if found := list(rows.defer("content").order_by("pk")):
        return found
    raise NotFound(phrase("There are no such results. They are kept for a day."))


def accept(candidates: Iterable[Candidate]) -> UUID:
    """Add discovered phones to the pool. Each is added by its own host, which reads its hardware ids again."""
    batch = uuid4()
    for candidate in candidates:
        _send(operations.ADD_PHONE, candidate.host, batch, address=candidate.serial)
    return batch


def scan_from_every_host(ranges: Sequence[str] = ()) -> UUID:
    """Have each host scan these subnets or, with none, those of the settings."""
    batch = uuid4()
    if not (hosts := sorted(set(heard_hosts()))):
        raise UserError(phrase("No worker is running. Start “autocontrol serve”."))
    for host in hosts:
        _send(operations.SCAN, host, batch, ranges=list(ranges) or None)
    return batch


def for_each_device(verb: Callable[..., Phrase]) -> Callable[..., Results]:
    """Turn a function of one phone into an action's `perform`."""

    def perform(devices: Sequence[Device], **values: Any) -> Results:
        outcomes: dict[Device, Phrase | UserError] = {}
        for device in devices:
            try:
                outcomes[device] = verb(device, **values)
            except UserError as problem:
                outcomes[device] = problem
        return outcomes

    return perform


def _send(operation: Operation, target: Device | str, batch: UUID, **arguments: Any) -> None:
    try:
        operation.send(target, batch=batch, **arguments)
    except Forbidden:
        raise
    except UserError as problem:
        _finished_task(operation.name, target, batch, problem, arguments).save()


def _finished_task(
    name: str, target: Device | str, batch: UUID, result: Phrase | UserError, arguments: Mapping[str, Any] | None = None
) -> DeviceTask:
    task = device_tasks.build_task(name, target, batch, arguments)
    task.arguments, task.finished_at = {}, task.asked_at
    task.status, task.message = (
        (Status.FAILED, result.phrase) if isinstance(result, UserError) else (Status.DONE, result)
    )
    return task


class GroupForm(forms.Form):
    group = forms.CharField(label=_("Group"), max_length=80, widget=forms.TextInput({"list": "suggestions"}))

    def suggestions(self) -> list[str]:
        return list(Group.objects.values_list("name", flat=True))


class NumberForm(forms.Form):
    prefix = forms.CharField(  # type: ignore[assignment]  # A form keeps its fields apart from its own `prefix`.
        label=_("Prefix"),
        max_length=70,
        strip=False,
        required=False,
        help_text=_("With A-, the phones are named A-01, A-02 and so on, in the order above. Their old names go."),
    )
    start = forms.IntegerField(label=_("First number"), min_value=0, max_value=999_999, initial=1, required=False)


class ReserveForm(forms.Form):
    minutes = forms.IntegerField(
        label=_("For (minutes)"),
        min_value=1,
        max_value=reservations.LONGEST_MINUTES,
        initial=reservations.DEFAULT_MINUTES,
        required=False,
    )


def _join(device: Device, group: str) -> Phrase:
    (joined,) = pool.get_or_create_groups([group])
    pool.edit(device, groups=[*device.groups.values_list("name", flat=True), joined.name])
    return phrase("In %(group)s.", group=joined)


def _leave(device: Device, group: str) -> Phrase:
    known = list(Group.objects.values_list("name", flat=True))
    if (group := pool.match_group_name(group, known)) not in known:
        raise NotFound(phrase("There is no group named “%(name)s”.", name=group))
    pool.edit(device, groups=list(device.groups.exclude(name=group).values_list("name", flat=True)))
    return phrase("Not in %(group)s.", group=group)


def _number(devices: Sequence[Device], prefix: str, start: int | None) -> Results:
    old_names = list(map(str, devices))
    numbering.number(devices, prefix, 1 if start is None else start)
    return {device: phrase("It was %(name)s.", name=name) for device, name in zip(devices, old_names, strict=True)}


def _enable(device: Device) -> Phrase:
    pool.edit(device, enabled=True)
    return phrase("Enabled.")


def _disable(device: Device) -> Phrase:
    pool.edit(device, enabled=False)
    return phrase("Disabled.")


def _reserve(device: Device, minutes: int | None) -> Phrase:
    reservations.reserve(device, minutes or reservations.DEFAULT_MINUTES)
    return device.reservation


def _release(device: Device) -> Phrase:
    return phrase("Released.") if reservations.release(device) else phrase("It was not reserved.")


def _retire(device: Device) -> Phrase:
    pool.retire(device)
    return phrase("Retired.")


CHANGE = "devices.change_device"

for _operation in (operations.WAKE, operations.IDENTIFY, operations.SELF_TEST, operations.SCRCPY):
    Action(_operation.name, _operation.label, _operation.permission, _operation)
for _operation in (operations.REBOOT, operations.MOVE_TO_WIFI):
    Action(_operation.name, _operation.label, _operation.permission, _operation, asks_first=True)
Action("reserve", _("Reserve"), operations.CONTROL, for_each_device(_reserve), ReserveForm)
Action("release", _("Release"), operations.CONTROL, for_each_device(_release))
Action("join", _("Put in a group"), CHANGE, for_each_device(_join), GroupForm)
Action("leave", _("Take out of a group"), CHANGE, for_each_device(_leave), GroupForm)
Action("number", _("Number the phones"), CHANGE, _number, NumberForm)
Action("enable", _("Enable"), CHANGE, for_each_device(_enable))
Action("disable", _("Disable"), CHANGE, for_each_device(_disable))
Action(
    "allow_exposed_server",
    _("Allow an exposed automation server"),
    CHANGE,
    for_each_device(exposure.allow),
    asks_first=True,
)
Action("forbid_exposed_server", _("Forbid an exposed automation server"), CHANGE, for_each_device(exposure.forbid))
Action("retire", _("Retire"), "devices.delete_device", for_each_device(_retire), asks_first=True)
