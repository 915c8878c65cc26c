"""Serve the REST API for phones, found phones, groups and hosts."""

from datetime import datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Query, Router, Schema, Status
from pydantic import Field

from core.api.rest import Id, IdempotencyKey, Text, idempotently, needs, paginated
from core.phrases import NotFound, phrase
from devices import hosts, pool
from devices.discovery import candidates
from devices.models import Candidate, Device, Group, Host, State
from devices.tasks import bulk, operations

router = Router(tags=["phones"])

Name = Annotated[str, Field(max_length=80)]
Names = Annotated[list[Name], Field(max_length=100)]
# Not the enum itself: the API's description names a type by its class, and the ledger has a `State` too.
PhoneState = Annotated[str, Field(json_schema_extra={"enum": [*State.values]}, pattern=f"^({'|'.join(State.values)})$")]
Ids = Annotated[list[Id], Field(min_length=1, max_length=5000)]


class DeviceOut(Schema):
    id: int
    name: str | None
    serial: str
    spare_serial: str
    host: str
    fingerprint: str | None
    model: str
    state: PhoneState
    reason: Text = Field(description="The cure for its state, or what it is doing.")
    enabled: bool
    note: str
    groups: list[Text]
    values: dict[str, str]
    android_version: str
    screen_size: str
    free_storage: int | None
    battery_level: int | None
    battery_charging: bool | None
    battery_temperature: float | None
    reservation: Text
    seen_at: datetime | None
    server_exposure: Text = Field(description="Why its automation server can't be kept private. Empty if it can.")
    allow_exposed_server: bool = Field(
        description="Set by the actions `allow_exposed_server` and `forbid_exposed_server`."
    )

    @staticmethod
    def resolve_state(device: Device) -> str:
        return device.status[0].value

    @staticmethod
    def resolve_reason(device: Device) -> str:
        return str(device.status[1])


class DeviceIn(Schema):
    address: str = Field(max_length=200)
    name: Name = ""
    groups: Names = []
    host: str = Field("", max_length=100, description="By default, the one that serves the API.")


class DeviceEdit(Schema):
    name: Name = ""
    enabled: bool = True
    note: str = Field("", max_length=10_000)
    groups: Names = []
    values: dict[str, str] = {}


class ReplaceIn(Schema):
    new_id: Id
    keep_ledger: bool


class PhoneActionIn(Schema):
    action: str = Field(max_length=60)
    device_ids: Ids
    arguments: dict[str, str | int] = {}


class FoundIn(Schema):
    ids: Ids


class PhoneResultOut(Schema):
    device_id: int | None
    subject: str
    status: Literal["waiting", "running", "done", "failed"]
    message: Text


class PhoneBatchOut(Schema):
    batch: UUID = Field(description="Follow it at /device-actions/{batch}.")


class FoundOut(Schema):
    id: int
    host: str
    serial: str
    source: str
    model: str
    fingerprint: str
    known_as_id: int | None
    to_do: Text
    ignored: bool
    first_seen_at: datetime
    last_seen_at: datetime


class PhoneGroupOut(Schema):
    id: int
    name: str
    description: str


class HostOut(Schema):
    name: str
    system: str
    is_running: bool
    heard_at: datetime | None
    phones: int
    adb_trouble: Text


@router.get("/devices", auth=needs("read"), response=list[DeviceOut])
@paginated(oldest_first=True)
def list_devices(request: HttpRequest, state: PhoneState | None = None, group: Name = "") -> QuerySet[Device]:
    """List phones. Retired ones are listed only with `state=retired`."""
    devices = Device.objects.in_state(state) if state else Device.objects.in_pool()
    return (devices.filter(groups__name=group) if group else devices).with_status().prefetch_related("groups")


@router.post("/devices", auth=needs("write"), response=DeviceOut)
def add_device(request: HttpRequest, body: DeviceIn) -> Device:
    """Connect to a phone and put it in the pool. One that is there already gets this address, and keeps its name."""
    answer = operations.ask_host(operations.ADD_PHONE, body.host, **body.model_dump(exclude={"host"}))
    return Device.objects.get(pk=answer.data["id"])


@router.get("/devices/{device_id}", auth=needs("read"), response=DeviceOut)
def get_device(request: HttpRequest, device_id: Id) -> Device:
    return get_object_or_404(Device, pk=device_id)


@router.patch("/devices/{device_id}", auth=needs("write"), response=DeviceOut)
def edit_device(request: HttpRequest, device_id: Id, body: DeviceEdit) -> Device:
    """Edit a phone. Only the fields that are given change."""
    device = get_object_or_404(Device, pk=device_id)
    pool.edit(device, **body.model_dump(exclude_unset=True))
    return device


@router.post("/devices/{device_id}/replace", auth=needs("write"), response=DeviceOut)
def replace_device(request: HttpRequest, device_id: Id, body: ReplaceIn) -> Device:
    """Replace a phone with another, and return the record that stays in the pool."""
    old, new = get_object_or_404(Device, pk=device_id), get_object_or_404(Device, pk=body.new_id)
    return pool.replace(old, new, keep_ledger=body.keep_ledger)


@router.get("/devices/{device_id}/screenshot", auth=needs("write"))
def get_screenshot(request: HttpRequest, device_id: Id, size: Query[Annotated[int, Field(ge=0, le=4000)]] = 0) -> Any:
    """Take a JPEG screenshot, also during a run. `size` limits its longer side."""
    answer = operations.SCREENSHOT.ask(get_object_or_404(Device, pk=device_id), longest_side=size)
    return HttpResponse(answer.content, content_type="image/jpeg")


@router.post("/device-actions", auth=needs("write"), response=PhoneBatchOut)
def start_action(request: HttpRequest, body: PhoneActionIn, key: IdempotencyKey = None) -> Any:
    """Start a bulk action of the panel, such as `wake`, `reserve` (`minutes`) or `number` (`prefix`, `start`)."""
    devices = _all_of(Device, body.device_ids)
    return idempotently(
        request, key, lambda: {"batch": str(bulk.get_action(body.action).start(devices, body.arguments))}
    )


@router.get("/device-actions/{batch}", auth=needs("read"), response=list[PhoneResultOut])
def get_results(request: HttpRequest, batch: UUID) -> Any:
    return bulk.results(batch)


@router.get("/found-devices", auth=needs("read"), response=list[FoundOut])
@paginated(oldest_first=True)
def list_found(request: HttpRequest, ignored: bool = False) -> QuerySet[Candidate]:
    return Candidate.objects.filter(ignored=ignored)


@router.post("/found-devices/scan", auth=needs("write"), response=PhoneBatchOut)
def scan(request: HttpRequest) -> Any:
    """Have every host scan the subnets of the settings."""
    return {"batch": bulk.scan_from_every_host()}


@router.post("/found-devices/accept", auth=needs("write"), response=PhoneBatchOut)
def accept(request: HttpRequest, body: FoundIn) -> Any:
    return {"batch": bulk.accept(_all_of(Candidate, body.ids))}


@router.post("/found-devices/ignore", auth=needs("write"), response={204: None})
def ignore(request: HttpRequest, body: FoundIn) -> Status[None]:
    candidates.ignore(_all_of(Candidate, body.ids))
    return Status(204, None)


@router.get("/device-groups", auth=needs("read"), response=list[PhoneGroupOut])
@paginated(oldest_first=True)
def list_groups(request: HttpRequest) -> QuerySet[Group]:
    return Group.objects.all()


@router.get("/hosts", auth=needs("read"), response=list[HostOut])
def list_hosts(request: HttpRequest) -> QuerySet[Host]:
    return hosts.overview()


def _all_of(model: type[Device] | type[Candidate], ids: list[int]) -> list[Any]:
    rows = model.objects.in_bulk(ids)
    if missing := sorted(set(ids) - rows.keys()):
        raise NotFound(phrase("There is no phone with the id %(id)s.", id=missing[0]))
    return [rows[pk] for pk in dict.fromkeys(ids)]
