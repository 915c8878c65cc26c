from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern

from core import panel
from jobs.board import Board
from jobs.models import Job


@admin.register(Job)
class JobAdmin(panel.LogAdmin):
    list_display = ["name", "enabled", "next_slot_at"]

    def extra_urls(self) -> list[URLPattern]:
        return [self.route("<int:job_id>/board/", self.board, "jobs.view_job", methods=["GET"])]

    def board(self, request: HttpRequest, job_id: int) -> HttpResponse:
        job = get_object_or_404(Job, pk=job_id)
        return panel.page(request, "jobs/board.html", job.name, board=Board(job))
