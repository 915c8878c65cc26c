from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.translation import gettext_lazy as _
from unfold import widgets

from backup import errands, hold, passphrase, preferences, shelf
from backup.errands import Errand, State
from backup.models import Restore
from core import audit, panel
from core.phrases import Problem, phrase

PERMISSION = "backup.manage_backups"


def _passphrase_field(help_text: Any) -> forms.CharField:
    widget = widgets.UnfoldAdminPasswordWidget({"autocomplete": "new-password"})
    return forms.CharField(label=_("Passphrase"), help_text=help_text, required=False, strip=False, widget=widget)


def _switch(label: Any) -> forms.BooleanField:
    return forms.BooleanField(label=label, initial=True, required=False, widget=widgets.UnfoldBooleanSwitchWidget)


class BackupForm(forms.Form):
    logs = _switch(_("With the step log"))
    large_files = _switch(_("With large files"))
    passphrase = _passphrase_field(_("Optional. With it, secrets can be restored on another machine."))


class UploadForm(forms.Form):
    file = forms.FileField(label=_("Backup file"), widget=widgets.UnfoldAdminFileFieldWidget({"accept": ".zip"}))


class RestoreForm(forms.Form):
    passphrase = _passphrase_field(_("Without it, the secrets must be entered again."))


@admin.register(Restore)
class BackupAdmin(panel.ModelAdmin):
    """A backup holds every password hash and a restore replaces every user, so no permission is enough."""

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("", self.changelist, PERMISSION, methods=["GET"]),
            self.route("make/", self.make, PERMISSION, methods=["POST"]),
            self.route("download/<str:name>", self.download, PERMISSION, methods=["GET"]),
            self.route("discard/<str:name>", self.discard, PERMISSION, methods=["POST"]),
            self.route("preview/", self.preview, PERMISSION, methods=["POST"]),
            self.route("errand/<str:token>/", self.errand, PERMISSION, methods=["GET"]),
            self.route("errand/<str:token>/restore/", self.apply, PERMISSION, methods=["POST"]),
            self.route("resume/<int:restore_id>/", self.resume, PERMISSION, methods=["POST"]),
        ]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(getattr(request.user, "is_superuser", False))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def route(self, pattern: str, view: panel.View, permission: str, **options: Any) -> URLPattern:
        def for_superusers(request: HttpRequest, **values: Any) -> Any:
            if not self.has_view_permission(request):
                raise PermissionDenied
            return view(request, **values)

        for_superusers.__name__ = view.__name__
        return super().route(pattern, for_superusers, permission, **options)

    def changelist(self, request: HttpRequest) -> HttpResponse:
        return panel.page(
            request,
            "backup/list.html",
            _("Backups"),
            opts=self.opts,
            backups=shelf.listed(),
            folder=shelf.folder(),
            form=BackupForm(),
            upload=UploadForm(use_required_attribute=False),
            unseen=list(Restore.objects.unseen().order_by("-pk")),
        )

    def make(self, request: HttpRequest) -> HttpResponse:
        form = BackupForm(request.POST)
        if not form.is_valid():
            raise Problem(phrase("The passphrase holds a character that can't be used."))
        chosen = form.cleaned_data
        passphrase.check(chosen["passphrase"])
        largest = None if chosen["large_files"] else preferences.LARGEST_FILE_MB.get() * 10**6
        options = {"logs": chosen["logs"], "largest_file": largest, "passphrase": chosen["passphrase"]}
        return _started(Errand.new(), State(verb="backup"), **options)

    def download(self, request: HttpRequest, name: str) -> FileResponse:
        path = shelf.find(name)
        audit.record(phrase("Downloaded a backup"), name)
        return FileResponse(path.open("rb"), as_attachment=True)

    def discard(self, request: HttpRequest, name: str) -> HttpResponse:
        shelf.find(name).unlink()
        audit.record(phrase("Deleted a backup"), name)
        return _to_the_list()

    def preview(self, request: HttpRequest) -> HttpResponse:
        upload = request.FILES.get("file")
        if upload is None:
            if not request.POST.get("name"):
                raise Problem(phrase("Choose a backup file first."))
            source = shelf.find(request.POST["name"])
            return _started(Errand.new(), State(verb="preview", source=source))
        if (upload.size or 0) > errands.LARGEST_UPLOAD:
            raise Problem(phrase("An upload may have 1 GB. Copy a larger one to %(folder)s.", folder=shelf.folder()))
        errand = Errand.new()
        return _started(errand, State(verb="preview", source=errand.stage(upload)))

    def errand(self, request: HttpRequest, token: str) -> HttpResponse:
        try:
            state = Errand.find(token).read()
        except Problem as problem:
            messages.error(request, str(problem))
            return _to_the_list()
        if state.finished and not state.error and state.verb != "preview":
            messages.success(request, _("The backup is made.") if state.verb == "backup" else _("Restored."))
            return _to_the_list()
        title = _("Back up") if state.verb == "backup" else _("Restore")
        context = {"opts": self.opts, "state": state, "token": token, "form": RestoreForm()}
        return panel.page(request, "backup/errand.html", title, **context)

    def apply(self, request: HttpRequest, token: str) -> HttpResponse:
        errand = Errand.find(token)
        last = errand.read()
        # Only after a preview, and not again on a second click.
        if last.seen and last.finished and (last.verb == "preview" or last.error):
            state = State(verb="restore", source=last.source, seen=last.seen)
            return _started(errand, state, passphrase=request.POST.get("passphrase", ""))
        return redirect("admin:backup_restore_errand", token)

    def resume(self, request: HttpRequest, restore_id: int) -> HttpResponse:
        hold.resume(restore_id)
        return _to_the_list()


def _started(errand: Errand, state: State, **options: Any) -> HttpResponse:
    errand.start(state, **options)
    return redirect("admin:backup_restore_errand", errand.token)


def _to_the_list() -> HttpResponse:
    return redirect("admin:backup_restore_changelist")
