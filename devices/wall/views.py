"""Render the wall's page, and answer its script's requests."""

import base64
from typing import Annotated, Any
from uuid import UUID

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
from devices import reservations, scrcpy
from devices.models import Device, DeviceTask, Frame, Group, State
from devices.tasks import operations
from devices.wall import control, dragging, frames

MOST_VISIBLE = 300


class Look(BaseModel):
    # The tiles in view, each with the digest of the picture that it shows.
    tiles: Annotated[dict[Id, str], Field(max_length=MOST_VISIBLE)]
    large: bool = False


class OnPhone(BaseModel):
    phone: Id

    @property
    def device(self) -> Device:
        if device := Device.objects.in_pool().filter(pk=self.phone).first():
            return device
        raise NotFound(phrase("That phone has left the pool."))


class Touch(OnPhone):
    gesture: control.Gesture
    key: UUID | None = None


class Follow(dragging.Stroke):
    gesture: Id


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
        "tooSlow": _("The phone has fallen behind, so the rest was not sent."),
        "released": _("The phone was released, so jobs may start on it again."),
        "longestText": control.LONGEST_TEXT,
        "longestDrag": dragging.LONGEST_SECONDS,
        "takeAtOnce": panel.whole_number(request.GET.get("phone")),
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
        scrcpy_hosts=scrcpy.capable_hosts(),
        scrcpy_minutes=reservations.DEFAULT_MINUTES,
    )


@json_view(Look)
def look(asked: Look) -> dict[str, Any]:
    devices = list(Device.objects.in_pool().with_status().filter(pk__in=asked.tiles))
    shown = frames.watch(devices, large=asked.large and len(devices) == 1)
    tiles = {device.pk: _tile(device, shown[device.pk]) for device in devices}
    for pk, (digest, picture) in frames.pictures(shown, asked.tiles).items():
        tiles[pk] |= {"digest": digest, "picture": base64.b64encode(picture).decode()}
    return {"tiles": tiles}


@json_view(OnPhone)
def take_over(asked: OnPhone) -> dict[str, Any]:
    control.take(asked.device)
    return {}


@json_view(OnPhone)
def renew(asked: OnPhone) -> dict[str, Any]:
    """Keep a phone that is in hand. One that was released meanwhile stays released."""
    if (device := asked.device).is_reserved_by(current_actor().name):
        control.take(device)
    return {}


@json_view(OnPhone)
def let_go(asked: OnPhone) -> dict[str, Any]:
    reservations.release_own(asked.device, control.RESERVED_MINUTES)
    return {}


@json_view(Touch)
def touch(asked: Touch) -> dict[str, Any]:
    return {"gesture": control.send(asked.device, asked.gesture, asked.key).pk}


@json_view(Follow)
def follow(asked: Follow) -> dict[str, Any]:
    """Say whether a gesture has ended, and pass on how a drag has gone on."""
    mine = DeviceTask.objects.filter(pk=asked.gesture, asked_by=current_actor().name)
    mine.end_abandoned()
    if not (task := mine.first()):
        raise NotFound(phrase("There are no such results. They are kept for a day."))
    if asked.path and not task.finished_at:
        dragging.extend(task, dragging.Stroke(path=asked.path, lifted=asked.lifted))
    return {"ended": bool(task.finished_at), "problem": str(task.message) if task.status == task.Status.FAILED else ""}


@json_view(OnPhone)
def open_scrcpy(asked: OnPhone) -> dict[str, Any]:
    # The person now turns to another window, and this page would let the phone go.
    reservations.extend(device := asked.device, reservations.DEFAULT_MINUTES)
    return {"gesture": operations.SCRCPY.send(device).pk}


def _tile(device: Device, frame: Frame) -> dict[str, Any]:
    state, reason = device.status
    blurred = _("Blurred, because a secret may be on its screen.") if device.may_show_secret else ""
    is_live = state in (State.ONLINE, State.BUSY)
    return {
        "state": str(state.label),
        "tone": tone(state),
        "live": is_live,
        "lent": hasattr(device, "lease") and device.lease.is_lent,
        "mine": device.is_reserved_by(current_actor().name),
        "battery": "" if device.battery_level is None else f"{device.battery_level}%",
        "batteryLow": bool(device.battery_alarm),
        "note": " · ".join(str(each) for each in (reason or frame.problem, blurred) if each),
        "step": str(frame.activity) if state == State.BUSY else "",
    }


_ASKED = (look, take_over, renew, let_go, touch, follow, open_scrcpy)
