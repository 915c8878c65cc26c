"""Serve the Move in page: take the older system's files or its MySQL login, preview, and then import."""

import json
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo, available_timezones

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_post_parameters

from autocontrol.legacy_import import importer, source
from core import clock
from core.admin import held_uploads, panel
from core.phrases import UserError, phrase
from jobs.models import Job


class SourceForm(forms.Form):
    server = forms.RegexField(r"^[\w.:\[\]-]+$", label=_("Server"), max_length=260, required=False)
    database = forms.CharField(label=_("Database"), initial="auto_control", max_length=64, required=False)
    user = forms.CharField(label=_("User"), max_length=128, required=False)
    password = forms.CharField(
        label=_("Password"), required=False, strip=False, widget=forms.PasswordInput({"autocomplete": "new-password"})
    )

    def address(self) -> str:
        if not self.is_valid():
            raise UserError(phrase("Write the server as its name or address, such as 192.168.1.20:3306."))
        user, password, name = (quote(self.cleaned_data[key], safe="") for key in ("user", "password", "database"))
        return f"mysql://{user}:{password}@{server}/{name}" if (server := self.cleaned_data["server"]) else ""


@sensitive_post_parameters("password")
def move_in(request: HttpRequest) -> HttpResponse:
    shown: dict[str, Any] = {"zone": request.POST.get("zone") or str(clock.zone())}
    form = SourceForm(request.POST if "server" in request.POST else None)
    if request.method == "POST":
        try:
            _preview_or_import(request, form, shown)
        except UserError as problem:
            shown["problem"] = problem
    zones = sorted(available_timezones())
    return panel.page(request, "legacy_import/move_in.html", _("Move in"), form=form, zones=zones, **shown)


def _preview_or_import(request: HttpRequest, form: SourceForm, shown: dict[str, Any]) -> None:
    if shown["zone"] not in available_timezones():
        raise UserError(phrase("Choose the time zone of the older system's clock."))
    token = request.POST.get("upload", "")
    held = json.loads(held_uploads.fetch(request, token)) if token else _chosen_source(request, form)
    # A server is read again, for the marks that were made since the preview.
    tables = source.read([held]) if isinstance(held, str) else held
    jobs_here = {str(job.pk): job for job in Job.objects.exclude(key__startswith=importer.KEY_PREFIX).order_by("name")}
    names = importer.new_jobs(tables)
    into = {old_id: job for old_id in names if (job := jobs_here.get(request.POST.get(f"into-{old_id}", "")))}
    old_jobs = [{"id": old_id, "name": name, "into": into.get(old_id)} for old_id, name in names.items()]
    preview = not token or "preview" in request.POST
    report = importer.move_in(tables, ZoneInfo(shown["zone"]), into=into, preview=preview)
    shown["report"] = report
    if preview:
        shown["upload"] = token or held_uploads.hold(request, json.dumps(held, default=str).encode())
        shown |= {"old_jobs": old_jobs, "jobs_here": list(jobs_here.values())}
    else:
        held_uploads.discard(request, token)


def _chosen_source(request: HttpRequest, form: SourceForm) -> source.Tables | str:
    files, address = request.FILES.getlist("files"), form.address() if form.is_bound else ""
    if bool(files) == bool(address):
        raise UserError(phrase("Either choose the files, or fill in the MySQL server."))
    return address or source.read_uploads(files)
