"""Provide the ModelAdmin base classes and the view helpers that every app's admin uses."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from django.apps import apps
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db import models
from django.http import Http404, HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import Resolver404, URLPattern, path, resolve, reverse
from django.utils.decorators import method_decorator
from django.utils.functional import Promise, cached_property
from django.utils.html import strip_tags
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.safestring import SafeString
from django.utils.text import capfirst
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods
from unfold import admin as unfold

from core.access import audit
from core.access.actors import Forbidden, current_actor
from core.phrases import NotFound, UserError, phrase
from core.secrets.vault import scrub

View = Callable[..., HttpResponseBase]

MAX_COUNT = 10_000


def guarded(view: View, permission: str, *, methods: Sequence[str] = ("GET", "POST")) -> View:
    """Restrict a view to staff with `permission`. A `UserError` becomes a message on the page they came from."""

    @wraps(view)
    def checked(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not request.user.has_perm(permission):
            raise PermissionDenied
        return require_http_methods(list(methods))(_showing_user_errors(view))(request, *args, **kwargs)

    checked.permission = permission  # type: ignore[attr-defined]
    return admin.site.admin_view(checked)


def may_open(link: str) -> bool:
    """Tell whether the current user has the permission for a page, so that no link leads them to a refusal."""
    try:
        view = resolve(urlsplit(link).path).func
    except Resolver404:
        return False
    if hasattr(view, "permission"):
        return current_actor().has_perm(view.permission)
    return not hasattr(view, "model_admin") or _may_view(view.model_admin.model)


def _may_view(model: Any) -> bool:
    names = (f"{model._meta.app_label}.{verb}_{model._meta.model_name}" for verb in ("view", "change"))
    return any(map(current_actor().has_perm, names))


def page(request: HttpRequest, template: str, title: str | Promise, **context: object) -> TemplateResponse:
    """Render a template that extends `panel/page.html` or `admin/base_site.html`, with the sidebar and header."""
    frame = {} if is_update(request) else admin.site.each_context(request)
    return TemplateResponse(request, template, {**frame, "title": title, **context})


def is_update(request: HttpRequest) -> bool:
    """Tell whether an open page is asking for its live parts."""
    return "X-Fragment" in request.headers


def back(request: HttpRequest) -> HttpResponseRedirect:
    """Redirect to the page that the user came from."""
    referrer = request.headers.get("Referer", "")
    would_loop = request.method == "GET" and referrer == request.build_absolute_uri()
    if would_loop or not url_has_allowed_host_and_scheme(referrer, request.get_host()):
        referrer = reverse("admin:index")
    return HttpResponseRedirect(referrer)


def done(request: HttpRequest, outcome: str | Promise) -> HttpResponseRedirect:
    """Show a success message, and redirect back."""
    messages.success(request, str(outcome))
    return back(request)


def whole_number(text: str | None) -> int:
    """Parse an integer from a hidden field or an address. Anything else is 0, which is no record's id or version."""
    return int(text) if text and text.isdecimal() and len(text) < 19 else 0


def _showing_user_errors(view: View) -> View:
    @wraps(view)
    def reported(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        try:
            return view(request, *args, **kwargs)
        except Forbidden as problem:
            raise PermissionDenied(str(problem)) from problem
        except UserError as problem:
            if isinstance(problem, NotFound) and request.method == "GET":
                raise Http404(str(problem)) from problem
            messages.error(request, scrub(str(problem)))
            return back(request)

    return reported


class ModelAdmin(unfold.ModelAdmin):
    """A ModelAdmin that records edits in the audit log, and shows a `UserError` from a view or action as a message."""

    # Turn it off where saving and deleting call verbs that write their own entries.
    audit_edits = True

    @property
    def readonly_preprocess_fields(self) -> dict[str, Callable[[str], str]]:
        """Have unfold name a related record without linking to it, where the user may not open it."""
        hidden = [field for field in self.opts.fields if field.is_relation and not _may_view(field.related_model)]
        return {field.name: lambda html: SafeString(strip_tags(html)) for field in hidden}

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Leave out the rows of many-to-many tables, which Django lists as “Job_groups object (3)”."""
        listed, counts, lacking, protected = super().get_deleted_objects(objs, request)
        tables = [model._meta for model in apps.get_models(include_auto_created=True) if model._meta.auto_created]
        for table in tables:
            counts.pop(table.verbose_name_plural, None)
        prefixes = tuple(f"{capfirst(str(table.verbose_name))}: " for table in tables)
        return _without(prefixes, listed), counts, lacking, protected

    def extra_urls(self) -> list[URLPattern]:
        """Return the custom views, each made by `route`."""
        return []

    def route(
        self, pattern: str, view: View, permission: str, *, methods: Sequence[str] = ("GET", "POST")
    ) -> URLPattern:
        """Route to a guarded view under this model's pages, named `admin:<app>_<model>_<the view's name>`."""
        name = f"{self.opts.app_label}_{self.opts.model_name}_{view.__name__}"
        callback = guarded(view, permission, methods=methods)
        callback.model_admin = self  # type: ignore[attr-defined]  # As on Django's own views.
        return path(pattern, callback, name=name)

    def get_urls(self) -> list[URLPattern]:
        stock = super().get_urls()
        for url in stock:
            url.callback = _showing_user_errors(url.callback)
        return [*self.extra_urls(), *stock]

    @method_decorator(sensitive_post_parameters())
    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return super().changeform_view(request, *args, **kwargs)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        """Head a refused edit with the record as it is stored, and with why: the field may be far down the page."""
        form = context["adminform"].form
        if form.errors and (record := context["original"]):
            record.refresh_from_db()
            context["subtitle"] = str(record)
            errors = [
                *form.non_field_errors(),
                *(f"{field.label}: {error}" for field in form for error in field.errors),
            ]
            messages.error(
                request, scrub(str(phrase("Nothing was saved. %(errors)s", errors=" ".join(map(str, errors)))))
            )
        return super().render_change_form(request, context, *args, **kwargs)

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> Any:
        instance = super().save_form(request, form, change)
        if change and self.audit_edits:
            instance._before_edit = _stored_snapshot(instance)
        return instance

    def save_formset(self, request: HttpRequest, form: Any, formset: Any, change: bool) -> None:
        if not self.audit_edits:
            super().save_formset(request, form, formset, change)
            return
        edited = [row.instance for row in formset.initial_forms if row.has_changed()]
        before = {instance.pk: _stored_snapshot(instance) for instance in edited}
        for row in formset.deleted_forms:
            if row.instance.pk in before:
                audit.record(phrase("Deleted"), row.instance, before=before[row.instance.pk])
        super().save_formset(request, form, formset, change)
        for instance in formset.new_objects:
            audit.record(phrase("Added"), instance, after=audit.snapshot(instance))
        for instance, _fields in formset.changed_objects:
            audit.record_edit(phrase("Changed"), instance, before[instance.pk])

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        if self.audit_edits:
            audit.record(phrase("Added"), obj, after=audit.snapshot(obj))
        return super().log_addition(request, obj, message)

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        if hasattr(obj, "_before_edit"):
            audit.record_edit(phrase("Changed"), obj, obj._before_edit)
        return super().log_change(request, obj, message)

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        if self.audit_edits:
            for instance in queryset:
                audit.record(phrase("Deleted"), instance, before=audit.snapshot(instance))
        return super().log_deletions(request, queryset)


def _without(prefixes: tuple[str, ...], tree: list[Any]) -> list[Any]:
    """Filter a nested list of lines."""
    kept = (_without(prefixes, item) if isinstance(item, list) else item for item in tree)
    return [item for item in kept if item and not (isinstance(item, str) and item.startswith(prefixes))]


def _stored_snapshot(instance: models.Model) -> dict[str, object]:
    # Validating a form has already put the new values on its instance.
    return audit.snapshot(type(instance)._base_manager.get(pk=instance.pk))


class CappedPaginator(Paginator):
    """A paginator that stops counting at `MAX_COUNT`, as millions take seconds. Older rows are reached by filtering."""

    @cached_property
    def count(self) -> int:
        return self.object_list.order_by().values("pk")[:MAX_COUNT].count()  # type: ignore[attr-defined]


class ReadOnlyAdmin(ModelAdmin):
    """A ModelAdmin whose rows are changed only by its own actions and views."""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class LogAdmin(ReadOnlyAdmin):
    """A long log, newest first. Filter it only by fields with choices, dates or a `SimpleListFilter`."""

    paginator = CappedPaginator
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    ordering: Sequence[str] = ["-pk"]
    sortable_by: Sequence[str] = []


class CustomPagesAdmin(LogAdmin):
    """A ModelAdmin with none of the stock pages. Its `extra_urls` include a `changelist`, for the sidebar."""

    def get_urls(self) -> list[URLPattern]:
        return self.extra_urls()
