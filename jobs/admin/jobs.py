"""Show the job list, and handle the buttons that start, stop and archive a job."""

from django.contrib import admin
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern
from django.utils.translation import gettext as _

from core.admin import panel
from dedup import corrections
from jobs.admin import board, board_buttons, revisions, stepping_in
from jobs.admin.stepping_in import report_started
from jobs.models import Job
from jobs.progress import progress_cache
from jobs.publishing import saving
from jobs.scheduling import pausing, queueing

PER_PAGE = 50


@admin.register(Job)
class JobAdmin(panel.CustomPagesAdmin):
    search_fields = ["name"]

    def extra_urls(self) -> list[URLPattern]:
        buttons = {
            "jobs.run_job": [run, run_missing, stop, resume],
            "jobs.change_job": [
                enable,
                disable,
                archive,
                board_buttons.excuse,
                board_buttons.retire,
                board_buttons.expect,
                revisions.publish,
                revisions.discard,
                revisions.roll_back,
            ],
            "dedup.change_ledgerentry": [
                board_buttons.forget,
                board_buttons.confirm,
                board_buttons.settle,
                board_buttons.clear,
                board_buttons.mark_done,
                board_buttons.undo_done,
            ],
        }
        return [
            self.route("", changelist, "jobs.view_job", methods=["GET"]),
            *stepping_in.urls(self),
            self.route("<int:job_id>/board/", board.board, "jobs.view_job", methods=["GET"]),
            self.route("<int:job_id>/export/", board.export, "jobs.view_job", methods=["GET"]),
            self.route("<int:job_id>/phones/", board.phones, "jobs.view_job", methods=["GET"]),
            self.route("<int:job_id>/calendar/", board.calendar, "jobs.view_job", methods=["GET"]),
            self.route("<int:job_id>/history/", revisions.history, "jobs.view_job", methods=["GET"]),
            self.route("<int:job_id>/draft/", revisions.draft, "jobs.change_job"),
            self.route("<int:job_id>/pacing/", revisions.pacing, "jobs.view_job"),
            *(
                self.route(f"<int:job_id>/{view.__name__}/", view, permission, methods=["POST"])
                for permission, views in buttons.items()
                for view in views
            ),
        ]


def changelist(request: HttpRequest) -> HttpResponse:
    archived, words = "archived" in request.GET, request.GET.get("q", "").strip()[:200]
    jobs = Job.objects.filter(archived_at__isnull=not archived, name__icontains=words).select_related("revision")
    page = Paginator(jobs, PER_PAGE).get_page(request.GET.get("page"))
    rows = progress_cache.summaries(page, is_refresh=panel.is_update(request))
    behind = any(row.behind for row in rows)
    return panel.page(
        request, "jobs/list.html", _("Jobs"), page=page, rows=rows, behind=behind, archived=archived, words=words
    )


def run(request: HttpRequest, job_id: int) -> HttpResponse:
    return _start(request, job_id, only_missing=False)


def run_missing(request: HttpRequest, job_id: int) -> HttpResponse:
    return _start(request, job_id, only_missing=True)


def _start(request: HttpRequest, job_id: int, *, only_missing: bool) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id)
    report_started(request, queueing.run_now(job, only_missing=only_missing, seen=request.GET.get("seen")))
    return panel.back(request)


def stop(request: HttpRequest, job_id: int) -> HttpResponse:
    count = queueing.stop(get_object_or_404(Job, pk=job_id))
    return panel.done(request, _("Runs told to stop: %(count)d") % {"count": count})


def resume(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id)
    pausing.resume(job)
    return panel.done(request, _("%(job)s is no longer paused.") % {"job": job})


def enable(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id)
    if job.archived_at and "archived" not in request.GET:
        raise corrections.out_of_date()
    saving.set_state(job, enabled=True)
    return panel.done(request, _("%(job)s is enabled.") % {"job": job})


def disable(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id)
    saving.set_state(job, enabled=False, archived=bool(job.archived_at))
    return panel.done(request, _("%(job)s is disabled. It won't run until you enable it.") % {"job": job})


def archive(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id)
    saving.set_state(job, enabled=False, archived=True)
    return panel.done(request, _("%(job)s is archived. Its ledger and its runs are kept.") % {"job": job})
