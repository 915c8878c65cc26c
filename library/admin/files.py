"""Register the admin pages for apps, files and media sets, with upload and download."""

from typing import Any

from django.conf import settings
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import filesizeformat
from django.urls import URLPattern, reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from unfold.admin import TabularInline

from core.access import audit
from core.access.actors import current_actor
from core.admin import panel
from core.phrases import NotFound, UserError, phrase
from devices.models import Device, Group
from library import pulled, store
from library.admin.subscriptions import Replanning
from library.models import App, Asset, MediaSet
from library.operations import TAKE_APP
from library.packages import assets, releases
from library.rollouts import planning, plans

MOST_FILES_NAMED = 10


class Versions(TabularInline):
    model = Asset
    verbose_name_plural = _("versions")
    fields = ["version_name", "version_code", "min_sdk", "processors", "held", "presence", "keep"]
    readonly_fields = fields[:-1]
    ordering = ["-version_code"]
    hide_title = True
    max_num = 0

    @admin.display(description=_("processors"))
    def processors(self, asset: Asset) -> str:
        return ", ".join(asset.abis) or "—"


@admin.register(App)
class AppAdmin(Replanning):
    list_display = ["title", "package", "latest", "in_store", "button"]
    list_before_template = "library/toolbar.html"
    search_fields = ["package", "label", "name"]
    readonly_fields = ["package", "label", "signer"]
    inlines = [Versions]
    view_on_site = False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        return [name for name in self.list_display if name != "button" or request.user.has_perm(plans.PERMISSION)]

    def get_queryset(self, request: HttpRequest) -> QuerySet[App]:
        return App.objects.prefetch_related("assets")

    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("<int:app_id>/install/", self.install, plans.PERMISSION),
            self.route("store/", self.store, "library.change_app"),
        ]

    @admin.display(description=_("app"))
    def title(self, app: App) -> str:
        icon = format_html('<img src="{}" alt="" width="28" height="28">', app.icon) if app.icon else ""
        return format_html('<span class="ac-row">{}{}</span>', icon, app)

    @admin.display(description=_("latest"))
    def latest(self, app: App) -> str:
        trusted = [each for each in app.assets.all() if not each.held]
        return ", ".join(each.version for each in releases.one_of_each(releases.newest(trusted))) or "—"

    @admin.display(description=_("phones"))
    def button(self, app: App) -> str:
        link = reverse("admin:library_app_install", args=[app.pk])
        return format_html('<a class="ac-button" href="{}">{}</a>', link, _("Install…"))

    def install(self, request: HttpRequest, app_id: int) -> HttpResponse:
        app = get_object_or_404(App, pk=app_id)
        if request.method == "POST":
            phones = plans.select_phones(list(filter(None, [request.POST.get("group", "")])))
            return redirect(plans.install_now(app, phones, request.POST.get("version", "")))
        versions = {each.version_code: each.version_name for each in releases.one_of_each(app.assets.usable())}
        title = _("Install %(app)s") % {"app": app}
        return panel.page(request, "library/install.html", title, versions=versions, groups=Group.objects.all())

    def store(self, request: HttpRequest) -> HttpResponse:
        if request.method == "POST" and "show" not in request.POST:
            store.turn_off() if "off" in request.POST else store.reset_token()
            return redirect("admin:library_app_store")
        path = store.address()
        context: dict[str, Any] = {"is_on": bool(path)}
        # The address is a secret that a phone has to be given, so it is shown only when asked for, and on record.
        if path and "show" in request.POST:
            import segno

            audit.record(phrase("Showed the store's address"), "")
            link = settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)
            is_local = any(f"//{name}" in link for name in ("localhost", "127.", "[::1]"))
            context |= {
                "link": link,
                "is_local": is_local,
                "code": segno.make(link).svg_data_uri(scale=6, light="white"),
            }
        return panel.page(request, "library/store_code.html", _("On-phone store"), **context)


@admin.register(Asset)
class AssetAdmin(Replanning):
    list_display = ["name", "app", "version", "weight", "presence", "origin", "added_at"]
    list_select_related = ["app"]
    list_filter = ["app", "presence", "held"]
    list_before_template = "library/toolbar.html"
    search_fields = ["name", "app__package", "sha256"]
    readonly_fields = ["app", "version", "min_sdk", "signer", "sha256", "weight", "origin", "added_at", "link"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("upload/", self.upload, "library.add_asset"),
            self.route("take/", self.take, "library.add_asset", methods=["POST"]),
            self.route("pulled/", self.pulled, "library.add_asset", methods=["GET"]),
            self.route("<int:asset_id>/download/", self.download, "library.view_asset", methods=["GET"]),
        ]

    @admin.display(description=_("version"), ordering="version_code")
    def version(self, asset: Asset) -> str:
        return asset.version

    @admin.display(description=_("size"), ordering="size")
    def weight(self, asset: Asset) -> str:
        return filesizeformat(asset.size)

    @admin.display(description=_("file"))
    def link(self, asset: Asset) -> str:
        link = reverse("admin:library_asset_download", args=[asset.pk])
        return format_html('<a class="ac-link" href="{}">{}</a>', link, _("Download"))

    def upload(self, request: HttpRequest) -> HttpResponse:
        if request.method == "GET":
            most = settings.DATA_UPLOAD_MAX_NUMBER_FILES
            context = {"sets": MediaSet.objects.all(), "phones": Device.objects.in_pool(), "most": most}
            return panel.page(request, "library/upload.html", _("Add to the library"), **context)
        media_set = MediaSet.objects.filter(pk=panel.whole_number(request.POST.get("set"))).first()
        origin = phrase("Added by %(person)s", person=current_actor().name)
        stored = []
        for upload in request.FILES.getlist("files"):
            try:
                stored.append(
                    assets.add(upload.file or upload, upload.name or "", origin, media_set=media_set, plan=False)
                )
            except UserError as problem:
                messages.error(request, str(problem))
        planning.refresh()
        _report_upload(request, stored)
        return redirect("admin:library_asset_changelist")

    def take(self, request: HttpRequest) -> HttpResponse:
        phone = get_object_or_404(Device, pk=panel.whole_number(request.POST.get("phone")))
        messages.success(request, str(TAKE_APP.ask(phone, package=request.POST.get("package", "").strip()).message))
        return redirect("admin:library_asset_changelist")

    def download(self, request: HttpRequest, asset_id: int) -> FileResponse:
        asset = get_object_or_404(Asset, pk=asset_id)
        try:
            return FileResponse(assets.open_file(asset), as_attachment=True, filename=asset.name)
        except NotFound as gone:  # The record is there, so its page can say what to do.
            raise UserError(gone.phrase) from gone

    def pulled(self, request: HttpRequest) -> HttpResponse | FileResponse:
        if name := request.GET.get("name"):
            return FileResponse(pulled.open_file(name), as_attachment=True, filename=name)
        return panel.page(request, "library/pulled.html", _("Files copied from phones"), names=pulled.names()[:1000])


def _report_upload(request: HttpRequest, stored: list[tuple[Asset, bool]]) -> None:
    if len(stored) > MOST_FILES_NAMED:
        new = sum(is_new for _asset, is_new in stored)
        text = _("Files added: %(new)d. Already in the library: %(known)d.")
        messages.success(request, text % {"new": new, "known": len(stored) - new})
    else:
        for asset, is_new in stored:
            text = _("Added %(file)s.") if is_new else _("%(file)s is in the library already.")
            messages.success(request, text % {"file": asset})
    for asset, _is_new in stored:
        if asset.held:
            why = _("Its signer has changed, so it waits in the inbox.")
            messages.warning(request, f"{asset}: {why}")


@admin.register(MediaSet)
class MediaSetAdmin(Replanning):
    list_display = ["name"]
    search_fields = ["name"]
    filter_horizontal = ["assets"]
