"""List and edit tasks, their targets and runs, and take uploads."""

from contextlib import nullcontext
from functools import partial
from typing import Any

from django.contrib import admin, messages
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.access import audit
from core.admin import panel
from core.phrases import UserError, phrase
from core.templatetags.panel import badge, when, with_subtitle
from monitor import change_log, task_editing
from monitor.admin import content
from monitor.admin.form import TaskForm
from monitor.ingest import task_runs
from monitor.models import Target, Task
from monitor.models.task import Status, Trigger
from monitor.sources import files
from monitor.templatetags.monitor_pages import as_status

RUNS_PER_PAGE = 30


@admin.register(Task)
class TaskAdmin(panel.ModelAdmin):
    form = TaskForm
    audit_edits = False
    view_on_site = False
    change_list_template = "monitor/tasks.html"
    list_display = ["task", "last_run", "latest_data", "next_run", "unread"]
    list_display_links = None
    # The stock bulk delete would bypass `task_editing.remove`.
    actions = None
    search_fields = ["name"]
    fieldsets = [
        (None, {"fields": ["name", "platform", "mode", "pasted", "enabled"]}),
        (
            gettext_lazy("Collecting"),
            {
                "fields": [
                    "source",
                    "job",
                    "repeat",
                    "minutes",
                    "days",
                    "times",
                    "window_size",
                    "comment_limit",
                    "timeout",
                ]
            },
        ),
        (gettext_lazy("Alerts"), {"fields": ["notify_new_posts", "notify_changes", "notify_failures", "report"]}),
    ]
    conditional_fields = {
        "job": "source == 'job'",
        "repeat": "source != 'files'",
        "timeout": "source != 'files'",
        "comment_limit": "source != 'files'",
        "minutes": "source != 'files' && repeat == 'every'",
        "days": "source != 'files' && repeat == 'weekly'",
        "times": "source != 'files' && (repeat == 'daily' || repeat == 'weekly')",
    }

    def extra_urls(self) -> list[URLPattern]:
        pages: dict[str, panel.View] = {
            **{f"<int:task_id>/{view.__name__}/": view for view in (targets, runs, *content.TASK_PAGES)},
            "posts/<int:post_id>/": content.post,
            "posts/<int:post_id>/cover/": content.cover,
            "creators/<int:creator_id>/": content.creator,
        }
        buttons = {
            **{f"<int:task_id>/{view.__name__}/": view for view in (upload, add_targets, content.send_report)},
            "targets/<int:target_id>/change/": change_target,
            "targets/<int:target_id>/remove/": remove_target,
            "posts/<int:post_id>/label/": content.label_post,
            "creators/<int:creator_id>/label/": content.label_creator,
        }
        return [
            *(self.route(path, view, "monitor.view_task", methods=["GET"]) for path, view in pages.items()),
            *(self.route(path, view, "monitor.change_task", methods=["POST"]) for path, view in buttons.items()),
            self.route("<int:task_id>/run/", run, "monitor.run_task", methods=["POST"]),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return super().changelist_view(request, {"title": _("Monitor tasks")})

    @admin.display(description=gettext_lazy("Task"), ordering="name")
    def task(self, task: Task) -> str:
        link = format_html('<a class="ac-name" href="{}">{}</a>', task.get_absolute_url(), task)
        details = [task.platform, task.get_source_display(), *([] if task.enabled else [_("Disabled")])]
        return with_subtitle(link, " · ".join(details))

    @admin.display(description=gettext_lazy("Last run"))
    def last_run(self, task: Task) -> str:
        run = task.runs.order_by("pk").last()
        return with_subtitle(badge(as_status(run.status), run.get_status_display()), run.reason) if run else "—"

    @admin.display(description=gettext_lazy("Latest data"), ordering="observed_to")
    def latest_data(self, task: Task) -> str:
        return when(task.observed_to) or "—"

    @admin.display(description=gettext_lazy("Next run"), ordering="next_run_at")
    def next_run(self, task: Task) -> str:
        return when(task.next_run_at) or "—"

    @admin.display(description=gettext_lazy("Unread"))
    def unread(self, task: Task) -> str:
        count = change_log.unread_count(task.events.all())
        link = reverse("admin:monitor_event_changelist", query={"task": task.pk, "unread": 1})
        return format_html('<a class="ac-badge ac-busy" href="{}">{}</a>', link, count) if count else "0"

    def get_fieldsets(self, request: HttpRequest, obj: Task | None = None) -> Any:
        read_only = obj and not self.has_change_permission(request, obj)
        return [(None, {"fields": task_editing.SETTINGS})] if read_only else self.fieldsets

    def save_model(self, request: HttpRequest, obj: Task, form: TaskForm, change: bool) -> None:
        task_editing.save(obj, form.cleaned_data["pasted"])

    def response_add(self, request: HttpRequest, obj: Task, post_url_continue: str | None = None) -> HttpResponse:
        return redirect(obj) if "_save" in request.POST else super().response_add(request, obj, post_url_continue)

    def response_post_save_change(self, request: HttpRequest, obj: Task) -> HttpResponseRedirect:
        return HttpResponseRedirect(obj.get_absolute_url())

    def get_deleted_objects(
        self, objs: Any, request: HttpRequest
    ) -> tuple[list[str], dict[str, int], set[str], list[str]]:
        # Django's own would load every snapshot to list it.
        counts = {_("Posts"): sum(t.posts.count() for t in objs), _("Comments"): sum(t.comments.count() for t in objs)}
        return [str(task) for task in objs], counts, set(), []

    def delete_model(self, request: HttpRequest, obj: Task) -> None:
        task_editing.remove(obj)


def targets(request: HttpRequest, task_id: int) -> HttpResponse:
    task = get_object_or_404(Task, pk=task_id)
    return content.task_page(request, task, "targets", targets=task.targets.order_by("pk"))


def add_targets(request: HttpRequest, task_id: int) -> HttpResponse:
    task, pasted = get_object_or_404(Task, pk=task_id), request.POST.get("pasted", "")
    try:
        count = task_editing.add_targets(task, pasted)
    except UserError as problem:  # Shown here, so that what was pasted is not lost.
        messages.error(request, str(problem))
        return content.task_page(request, task, "targets", targets=task.targets.order_by("pk"), pasted=pasted)
    messages.success(request, _("New targets: %(count)d") % {"count": count})
    return redirect("admin:monitor_task_targets", task.pk)


def change_target(request: HttpRequest, target_id: int) -> HttpResponse:
    target = get_object_or_404(Target, pk=target_id)
    task_editing.change_target(target, enabled="enabled" in request.POST, label=request.POST.get("label", ""))
    messages.success(request, _("Saved."))
    return redirect("admin:monitor_task_targets", target.task_id)


def remove_target(request: HttpRequest, target_id: int) -> HttpResponse:
    target = get_object_or_404(Target, pk=target_id)
    task_editing.remove_target(target)
    messages.success(request, _("The target is removed. Its posts are kept."))
    return redirect("admin:monitor_task_targets", target.task_id)


def runs(request: HttpRequest, task_id: int) -> HttpResponse:
    task = get_object_or_404(Task, pk=task_id)
    page = panel.CappedPaginator(task.runs.order_by("-pk"), RUNS_PER_PAGE).get_page(request.GET.get("page"))
    return content.task_page(request, task, "runs", page=page, busy=task.runs.unfinished().exists())


def run(request: HttpRequest, task_id: int) -> HttpResponse:
    task_editing.run_now(get_object_or_404(Task, pk=task_id))
    return redirect("admin:monitor_task_runs", task_id)


def upload(request: HttpRequest, task_id: int) -> HttpResponse:
    task, uploads = get_object_or_404(Task, pk=task_id), request.FILES.getlist("files")
    if not uploads:
        raise UserError(phrase("Choose one or more files first."))
    audit.record(phrase("Uploaded files"), task, after=[file.name for file in uploads])
    chosen = [files.File(file.name or "", partial(_opened, file)) for file in uploads]
    finished = task_runs.ingest(task, files.read(chosen, task.platform), Trigger.UPLOAD)
    if finished.went_well:
        counts = {"records": finished.records, "posts": finished.new_posts, "comments": finished.new_comments}
        messages.success(request, _("Records: %(records)d. New posts: %(posts)d. New comments: %(comments)d.") % counts)
    if finished.status != Status.SUCCESS:
        messages.add_message(request, messages.WARNING if finished.went_well else messages.ERROR, str(finished.reason))
    return redirect("admin:monitor_task_runs", task.pk)


def _opened(file: UploadedFile) -> Any:
    """Rewind an upload and keep it open: it is read twice, and Django closes it."""
    file.seek(0)
    return nullcontext(getattr(file.file, "file", file.file))
