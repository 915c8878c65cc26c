"""Serve the API's routes for keys, the change feed, the audit log, settings and secrets."""

from datetime import datetime
from typing import Annotated, Any

from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Field, Router, Schema, Status
from pydantic import StrictBool, StrictFloat, StrictInt

from core import changes, site_settings
from core.access import apikeys
from core.api.rest import Id, Limit, Text, needs, paginated
from core.encrypted import LONGEST
from core.models import AuditEntry, Secret
from core.secrets import vault

router = Router(tags=["system"])


class KeyOut(Schema):
    name: str
    scopes: list[str]
    expires_at: datetime | None


class ChangeOut(Schema):
    cursor: int = Field(alias="position")
    at: datetime
    kind: str
    id: str = Field(alias="object_id")
    data: dict[str, Any]


class CursorOut(Schema):
    cursor: int


class ChangesOut(CursorOut):
    items: list[ChangeOut]


class AuditOut(Schema):
    id: int
    at: datetime
    actor: str
    route: str
    action: Text
    target_type: str
    target_id: str
    target: str
    before: Any
    after: Any


class SettingOut(Schema):
    name: str
    label: str
    help: str
    value: Any
    default: Any


class SettingIn(Schema):
    value: StrictBool | StrictInt | StrictFloat | str | list[str]


class SecretOut(Schema):
    name: str
    note: str
    changed_at: datetime


class SecretIn(Schema):
    value: Annotated[str, Field(max_length=LONGEST)]


@router.get("/key", auth=needs("read"), response=KeyOut)
def this_key(request: HttpRequest) -> dict[str, Any]:
    """The key that made this request, and what it may do."""
    key = request.auth  # type: ignore[attr-defined]
    return {"name": key.name, "scopes": apikeys.effective_scopes(key), "expires_at": key.expires_at}


@router.get("/changes", auth=needs("read"), response=ChangesOut)
def list_changes(request: HttpRequest, cursor: Id | None = None, limit: Limit = 100) -> dict[str, Any]:
    """What changed after `cursor`, oldest first. Pass the reply's `cursor` next time. 410 means that it is too old."""
    items, next_cursor = changes.read(cursor, limit)
    return {"items": items, "cursor": next_cursor}


@router.get("/changes/latest", auth=needs("read"), response=CursorOut)
def latest_cursor(request: HttpRequest) -> dict[str, int]:
    """The cursor to follow the feed from now on."""
    return {"cursor": changes.latest()}


@router.get("/audit", auth=needs("admin"), response=list[AuditOut])
@paginated()
def list_audit_entries(request: HttpRequest) -> QuerySet[AuditEntry]:
    return AuditEntry.objects.all()


@router.get("/settings", auth=needs("admin"), response=list[SettingOut])
def list_settings(request: HttpRequest) -> list[dict[str, Any]]:
    return [preference.describe() for _name, preference in sorted(site_settings.registry.items())]


@router.put("/settings/{setting}", auth=needs("admin"), response=SettingOut)
def change_setting(request: HttpRequest, setting: str, body: SettingIn) -> dict[str, Any]:
    preference = site_settings.get_by_name(setting)
    preference.set(body.value)
    return preference.describe()


@router.get("/secrets", auth=needs("write"), response=list[SecretOut])
@paginated(oldest_first=True)
def list_secrets(request: HttpRequest) -> QuerySet[Secret]:
    """The names that jobs can refer to. Nothing gives a value back."""
    return Secret.objects.all()


@router.put("/secrets/{secret_name}", auth=needs("write"), response=SecretOut)
def set_secret(request: HttpRequest, secret_name: str, body: SecretIn) -> Secret:
    return vault.store(secret_name, body.value)


@router.delete("/secrets/{secret_name}", auth=needs("admin"), response={204: None})
def delete_secret(request: HttpRequest, secret_name: str, force: bool = False) -> Status[None]:
    """Refused while a job, a custom action or a screen lock uses it, unless `force` is true."""
    vault.delete(secret_name, force=force)
    return Status(204, None)
