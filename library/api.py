"""Serve the REST API for the library's files, scans and rollouts."""

from datetime import datetime
from typing import Annotated, Any, Literal

from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Field, File, Router, Schema, UploadedFile

from core.access.actors import current_actor
from core.api.rest import Id, IdempotencyKey, Text, idempotently, needs, paginated
from core.phrases import phrase
from library.models import App, Asset, Install, Rollout, Slot
from library.packages import assets
from library.rollouts import planning, plans, scanning

router = Router(tags=["library"])

Name = Annotated[str, Field(max_length=255)]


class AssetOut(Schema):
    id: int
    name: str
    package: str | None = Field(None, alias="app.package")
    version_code: int | None
    version_name: str
    min_sdk: int
    abis: list[str]
    signer: str
    sha256: str
    size: int
    held: bool


class SlotOut(Schema):
    id: int
    device_id: int
    item: str = Field(description="A package name, or the id of a picture or a video.")
    state: str
    version_code: int | None
    reason: Text


class RolloutOut(Schema):
    id: int
    title: Text
    state: str
    digest: str = Field(description="Names the plan's exact content. An approval must quote it.")
    approved_by: str
    created_at: datetime
    finished_at: datetime | None


class InstallOut(Schema):
    id: int
    rollout_id: int | None
    device_id: int | None
    asset_id: int | None
    way: str
    action: str
    item: str
    subject: str
    from_code: int | None
    state: str
    message: Text
    at: datetime


class RolloutIn(Schema):
    package: Name
    version: Name = ""
    groups: list[Name] = Field([], max_length=100)
    devices: list[Name] = Field([], max_length=1000)


class RolloutStartedOut(Schema):
    id: int


class RolloutApprovalIn(Schema):
    digest: Name


class LibraryRetryOut(Schema):
    phones: int


class LibraryScanIn(Schema):
    read_only: bool


@router.get("/library/files", auth=needs("read"), response=list[AssetOut])
@paginated()
def list_files(request: HttpRequest, package: Name = "") -> QuerySet[Asset]:
    return Asset.objects.select_related("app").filter(**{"app__package": package} if package else {})


@router.post("/library/files", auth=needs("write"), response=AssetOut)
def add_file(request: HttpRequest, file: File[UploadedFile]) -> Asset:
    """Add an APK, an xapk or apks bundle, a picture or a video. The same bytes again give the same file."""
    assert file.file
    return assets.add(file.file, file.name or "", phrase("Added by %(person)s", person=current_actor().name))[0]


@router.get("/library/slots", auth=needs("read"), response=list[SlotOut])
@paginated(oldest_first=True)
def list_slots(request: HttpRequest, device_id: Id | None = None) -> QuerySet[Slot]:
    return Slot.objects.filter(**{"device": device_id} if device_id is not None else {})


@router.post("/library/scan", auth=needs("write"), response=LibraryScanIn)
def scan(request: HttpRequest, body: LibraryScanIn) -> LibraryScanIn:
    scanning.start(read_only=body.read_only)
    return body


@router.post("/library/retry", auth=needs("write"), response=LibraryRetryOut)
def retry(request: HttpRequest) -> dict[str, int]:
    """Plan the subscriptions' failed installs again. What a person cancelled stays cancelled."""
    return {"phones": planning.try_again()}


@router.get("/rollouts", auth=needs("read"), response=list[RolloutOut])
@paginated()
def list_rollouts(request: HttpRequest) -> QuerySet[Rollout]:
    return Rollout.objects.all()


@router.post("/rollouts", auth=needs("write"), response=RolloutStartedOut)
def install(request: HttpRequest, body: RolloutIn, key: IdempotencyKey = None) -> Any:
    """Install an app now. With no groups and no devices, on every enabled phone."""

    def start() -> dict[str, int]:
        phones = plans.select_phones(body.groups, body.devices)
        return {"id": plans.install_now(App.objects.get_by_name(body.package), phones, body.version).pk}

    return idempotently(request, key, start)


@router.get("/rollouts/{rollout_id}", auth=needs("read"), response=RolloutOut)
def get_rollout(request: HttpRequest, rollout_id: Id) -> Rollout:
    return plans.find(rollout_id)


@router.post("/rollouts/{rollout_id}/approve", auth=needs("write"), response=RolloutOut)
def approve(request: HttpRequest, rollout_id: Id, body: RolloutApprovalIn) -> Rollout:
    return plans.approve(rollout_id, body.digest)


@router.post("/rollouts/{rollout_id}/{verb}", auth=needs("write"), response=RolloutOut)
def steer(request: HttpRequest, rollout_id: Id, verb: Literal["pause", "resume", "cancel", "allow"]) -> Rollout:
    """Steer a rollout. `allow` lifts its cancel, or its override of a subscription."""
    return planning.VERBS[verb](rollout_id)


@router.get("/installs", auth=needs("read"), response=list[InstallOut])
@paginated()
def list_installs(request: HttpRequest, rollout_id: Id | None = None, device_id: Id | None = None) -> QuerySet[Install]:
    """List the install log. With `rollout_id`, list the lines of that plan."""
    asked = {"rollout": rollout_id, "device": device_id}
    return Install.objects.filter(**{name: value for name, value in asked.items() if value is not None})
