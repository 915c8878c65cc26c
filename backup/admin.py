"""Serve the Backups pages: make, download, preview and restore."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.translation import gettext_lazy as _
from unfold import widgets

from backup import background, backup_store, maintenance, preferences
from backup.background import BackgroundTask, TaskState
from backup.format import passphrase
from backup.models import Restore
from core.access import audit
from core.admin import panel
from core.phrases import UserError, phrase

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
    """The Backups pages, for superusers only: a backup holds every password hash, and a restore replaces every user."""

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("", self.changelist, PERMISSION, methods=["GET"]),
            self.route("make/", self.make, PERMISSION, methods=["POST"]),
            self.route("download/<str:name>", self.download, PERMISSION, methods=["GET"]),
            self.route("discard/<str:name>", self.discard, PERMISSION, methods=["POST"]),
            self.route("preview/", self.preview, PERMISSION, methods=["POST"]),
            self.route("task/<str:token>/", self.task, PERMISSION, methods=["GET"]),
            self.route("task/<str:token>/restore/", self.apply, PERMISSION, methods=["POST"]),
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
            backups=backup_store.list_backups(),
            folder=backup_store.folder(),
            form=BackupForm(),
            upload=UploadForm(use_required_attribute=False),
            unacknowledged=list(Restore.objects.unacknowledged().order_by("-pk")),
        )

    def make(self, request: HttpRequest) -> HttpResponse:
        form = BackupForm(request.POST)
        if not form.is_valid():
            raise UserError(phrase("The passphrase holds a character that can't be used."))
        chosen = form.cleaned_data
        passphrase.check(chosen["passphrase"])
        largest = None if chosen["large_files"] else preferences.LARGEST_FILE_MB.get() * 10**6
        options = {"logs": chosen["logs"], "largest_file": largest, "passphrase": chosen["passphrase"]}
        return _start_and_redirect(BackgroundTask.new(), TaskState(verb="backup"), **options)

    def download(self, request: HttpRequest, name: str) -> FileResponse:
        path = backup_store.find(name)
        audit.record(phrase("Downloaded a backup"), name)
        return FileResponse(path.open("rb"), as_attachment=True)

    def discard(self, request: HttpRequest, name: str) -> HttpResponse:
        backup_store.find(name).unlink()
        audit.record(phrase("Deleted a backup"), name)
        return _redirect_to_list()

    def preview(self, request: HttpRequest) -> HttpResponse:
        upload = request.FILES.get("file")
        if upload is None:
            if not request.POST.get("name"):
                raise UserError(phrase("Choose a backup file first."))
            source = backup_store.find(request.POST["name"])
            return _start_and_redirect(BackgroundTask.new(), TaskState(verb="preview", source=source))
        if (upload.size or 0) > background.MAX_UPLOAD_BYTES:
            raise UserError(
                phrase("An upload may have 1 GB. Copy a larger one to %(folder)s.", folder=backup_store.folder())
            )
        task = BackgroundTask.new()
        return _start_and_redirect(task, TaskState(verb="preview", source=task.stage(upload)))

    def task(self, request: HttpRequest, token: str) -> HttpResponse:
        try:
            state = BackgroundTask.find(token).read()
        except UserError as problem:
            messages.error(request, str(problem))
            return _redirect_to_list()
        if state.finished and not state.error and state.verb != "preview":
            messages.success(request, _("The backup is made.") if state.verb == "backup" else _("Restored."))
            return _redirect_to_list()
        title = _("Back up") if state.verb == "backup" else _("Restore")
        context = {"opts": self.opts, "state": state, "token": token, "form": RestoreForm()}
        return panel.page(request, "backup/task.html", title, **context)

    def apply(self, request: HttpRequest, token: str) -> HttpResponse:
        task = BackgroundTask.find(token)
        last = task.read()
        # Only after a preview, and not again on a second click.
        if last.preview and last.finished and (last.verb == "preview" or last.error):
            state = TaskState(verb="restore", source=last.source, preview=last.preview)
            return _start_and_redirect(task, state, passphrase=request.POST.get("passphrase", ""))
        return redirect("admin:backup_restore_task", token)

    def resume(self, request: HttpRequest, restore_id: int) -> HttpResponse:
        maintenance.resume(restore_id)
        return _redirect_to_list()


def _start_and_redirect(task: BackgroundTask, state: TaskState, **options: Any) -> HttpResponse:
    task.start(state, **options)
    return redirect("admin:backup_restore_task", task.token)


def _redirect_to_list() -> HttpResponse:
    return redirect("admin:backup_restore_changelist")
