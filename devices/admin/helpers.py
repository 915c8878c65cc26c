"""Build the cells, form pages and redirects that the phones' admin pages share."""

from uuid import UUID

from django.http import HttpRequest, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.functional import Promise
from django.utils.html import format_html

from core.admin import panel


def with_note(text: object, note: object) -> str:
    return format_html('{}<span class="ac-small" style="max-width:24rem;white-space:normal">{}</span>', text, note)


def form_page(request: HttpRequest, title: str | Promise, form: object, **context: object) -> TemplateResponse:
    return panel.page(request, "devices/form.html", title, form=form, **context)


def to_results(batch: UUID) -> HttpResponseRedirect:
    return HttpResponseRedirect(reverse("admin:devices_device_results", args=[batch]))
