"""Render the wall's page, and answer its script's requests."""

import base64
from typing import Annotated, Any

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, reverse
from django.utils.translation import gettext as _
from pydantic import BaseModel, Field

from core.access.actors import current_actor
from core.admin import panel
from core.admin.json_views import Id, json_view
from core.phrases import NotFound, phrase
from core.templatetags.panel import tone
from devices import reservations
from devices.models import Device, DeviceTask, Frame, Group, State
from devices.wall import control, frames

MOST_VISIBLE = 300


class Look(BaseModel):
    # The tiles in view, each with the digest of the picture that it shows.
    tiles: Annotated[dict[Id, str], Field(max_length=MOST_VISIBLE)]
    large: bool = False
    gestures: Annotated[list[Id], Field(max_length=100)] = []


class OnPhone(BaseModel):
    phone: Id

    @property
    def device(self) -> Device:
        if device := Device.objects.in_pool().filter(pk=self.phone).first():
            return device
        raise NotFound(phrase("That phone has left the pool."))


class Touch(OnPhone):
    gesture: control.Gesture


def urls(pages: panel.ModelAdmin) -> list[URLPattern]:
    return [
        pages.route("wall/", wall, control.PERMISSION, methods=["GET"]),
        *(pages.route(f"wall/{view.__name__}/", view, control.PERMISSION, methods=["POST"]) for view in _ASKED),
    ]


def wall(request: HttpRequest) -> HttpResponse:
    phones = Device.objects.in_pool().prefetch_related("groups").order_by("name", "serial")
    group, search = panel.whole_number(request.GET.get("group")), request.GET.get("q", "").replace("\0", "").strip()
    if group:
        phones = phones.filter(groups=group)
    if search:
        phones = phones.filter(Q(name__icontains=search) | Q(serial__icontains=search))
    # A phone has one tile, under the first of its groups.
    sections: dict[str, list[Device]] = {}
    for phone in phones:
        names = [each.name for each in phone.groups.all() if group in (0, each.pk)]
        sections.setdefault(names[0] if names else "", []).append(phone)
    setup = {
        "urls": {view.__name__: reverse(f"admin:devices_device_{view.__name__}") for view in _ASKED},
        "unreachable": _("The server does not answer, or you were signed out. Reload the page."),
        "mostVisible": MOST_VISIBLE,
    }
    return panel.page(
        request,
        "devices/wall.html",
        _("Phone wall"),
        sections=sorted(sections.items(), key=lambda section: (not section[0], section[0])),
        groups=Group.objects.all(),
        group=group,
        search=search,
        setup=setup,
    )


@json_view(Look)
def look(asked: Look) -> dict[str, Any]:
    devices = list(Device.objects.in_pool().with_status().filter(pk__in=asked.tiles))
    shown = frames.watch(devices, large=asked.large and len(devices) == 1)
    tiles = {device.pk: _tile(device, shown[device.pk]) for device in devices}
    for pk, (digest, picture) in frames.pictures(shown, asked.tiles).items():
        tiles[pk] |= {"digest": digest, "picture": base64.b64encode(picture).decode()}
    mine = DeviceTask.objects.filter(
        pk__in=asked.gestures, operation=control.GESTURE.name, asked_by=current_actor().name
    )
    return {"tiles": tiles, "ended": {task.pk: str(task.message) for task in mine if task.finished_at}}


@json_view(OnPhone)
def take_over(asked: OnPhone) -> dict[str, Any]:
    control.take(asked.device)
    return {}


@json_view(OnPhone)
def let_go(asked: OnPhone) -> dict[str, Any]:
    reservations.release_own(asked.device, control.RESERVED_MINUTES)
    return {}


@json_view(Touch)
def touch(asked: Touch) -> dict[str, Any]:
    return {"gesture": control.send(asked.device, asked.gesture).pk}


def _tile(device: Device, frame: Frame) -> dict[str, Any]:
    state, reason = device.status
    blurred = _("Blurred, because a secret may be on its screen.") if device.may_show_secret else ""
    is_live = state in (State.ONLINE, State.BUSY)
    return {
        "state": str(state.label),
        "tone": tone(state),
        "live": is_live,
        "battery": "" if device.battery_level is None else f"{device.battery_level}%",
        "batteryLow": bool(device.battery_alarm),
        "note": " · ".join(str(each) for each in (reason or frame.problem, blurred) if each),
        "step": str(frame.activity) if state == State.BUSY else "",
    }


_ASKED = (look, take_over, let_go, touch)
