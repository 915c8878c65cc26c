"""Serve the on-phone store. Its token is part of each address, and opens nothing else."""

import secrets
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Annotated, Any, Literal

from django.http import FileResponse, HttpRequest, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_POST
from pydantic import BaseModel, Field, ValidationError

from core import clock
from core.db.ids import Id
from core.phrases import NotFound, UserError, phrase, verbatim
from devices.models import Device
from library import preferences
from library.models import App, Asset, Install, Inventory
from library.packages import assets, releases
from library.rollouts import desired_state, install_log

MOST_LINES_A_MINUTE = 600
APK = "application/vnd.android.package-archive"

View = Callable[..., HttpResponseBase]


class TooMany(UserError):
    pass


class Report(BaseModel):
    file: Id
    result: Literal["installed", "failed"]
    phone: Annotated[str, Field(max_length=200)] = ""
    message: Annotated[str, Field(max_length=500)] = ""


def reset_token() -> None:
    """Turn the store on with a new token, which shuts out whoever has the old address."""
    preferences.STORE_TOKEN.set(secrets.token_hex(16))


def turn_off() -> None:
    preferences.STORE_TOKEN.reset()


def address() -> str:
    """Return the path of the store's page, or "" while it is off."""
    token = preferences.STORE_TOKEN.get()
    return reverse("store:page", args=[token]) if token else ""


def _with_token(view: View) -> View:
    @wraps(view)
    def checked(request: HttpRequest, token: str, **arguments: Any) -> HttpResponseBase:
        expected = preferences.STORE_TOKEN.get()
        if not (expected and constant_time_compare(token, expected)):
            return _refusal(phrase("The store is off, or its address has changed. Scan its QR code again."), 403)
        try:
            return view(request, token, **arguments)
        except UserError as problem:
            return _refusal(problem, 429 if isinstance(problem, TooMany) else 404)

    return csrf_exempt(never_cache(checked))


def _refusal(why: object, status: int) -> JsonResponse:
    return JsonResponse({"detail": str(why)}, status=status, json_dumps_params={"ensure_ascii": False})


def _on_offer() -> list[Asset]:
    """List each app's newest file for every ABI."""
    apps = App.objects.filter(in_store=True)
    return [build for app in apps for build in releases.newest(desired_state.builds_of(app))]


def _offered(asset_id: int) -> Asset:
    if asset := Asset.objects.usable().filter(pk=asset_id, app__in_store=True).first():
        return asset
    raise NotFound(phrase("There is no such file."))


@_with_token
@require_GET
def page(request: HttpRequest, token: str) -> HttpResponseBase:
    return render(request, "library/store.html", {"builds": _on_offer(), "token": token})


@_with_token
@require_GET
def apps(request: HttpRequest, token: str) -> HttpResponseBase:
    fields = ("version_code", "version_name", "min_sdk", "abis", "size", "sha256")
    items = [
        {
            "file": build.pk,
            "package": build.item,
            "name": str(build.app),
            **{name: getattr(build, name) for name in fields},
            "url": request.build_absolute_uri(reverse("store:download", args=[token, build.pk])),
        }
        for build in _on_offer()
    ]
    return JsonResponse({"items": items})


@_with_token
@require_GET
def download(request: HttpRequest, token: str, asset_id: int) -> HttpResponseBase:
    asset = _offered(asset_id)
    file = assets.open_file(asset)
    try:
        _log(_phone(request, ""), asset, action=Install.Action.DOWNLOAD, state=Install.State.DONE)
    except UserError:
        file.close()
        raise
    name, kind = f"{asset.item}-{asset.version_code}.{asset.extension}", "application/zip" if asset.splits else APK
    return FileResponse(file, as_attachment=True, filename=name, content_type=kind)


@_with_token
@require_POST
def report(request: HttpRequest, token: str) -> HttpResponseBase:
    try:
        told = Report.model_validate_json(request.body)
    except ValidationError as error:
        return _refusal("; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()), 422)
    phone, state = (
        _phone(request, told.phone),
        Install.State.DONE if told.result == "installed" else Install.State.FAILED,
    )
    line = _log(phone, _offered(told.file), state=state, message=verbatim(told.message))
    # Anybody with the token can say this, so it changes no slot: a scan does.
    Inventory.objects.filter(device=phone).update(due_at=None)
    return JsonResponse({"id": line.pk}, status=201)


def _phone(request: HttpRequest, reference: str) -> Device | None:
    if reference.strip():
        return Device.objects.get_by_name(reference)
    at_that_address = Device.objects.in_pool().filter(serial__startswith=f"{request.META.get('REMOTE_ADDR')}:")[:2]
    return at_that_address[0] if len(at_that_address) == 1 else None


def _log(phone: Device | None, asset: Asset, **fields: Any) -> Install:
    recent = Install.objects.filter(way=Install.Way.STORE, at__gt=clock.now() - timedelta(minutes=1))
    if recent.count() >= MOST_LINES_A_MINUTE:
        raise TooMany(phrase("The store is busy. Try again in a minute."))
    install_log.write(
        line := install_log.draft(phone.pk if phone else None, asset.item, asset, way=Install.Way.STORE, **fields)
    )
    return line


app_name = "store"
urlpatterns = [
    path("<str:token>/", page, name="page"),
    path("<str:token>/apps", apps, name="apps"),
    path("<str:token>/files/<int:asset_id>", download, name="download"),
    path("<str:token>/installs", report, name="report"),
]
