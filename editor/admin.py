"""Add the editor's pages to the admin of jobs and of custom actions, which know nothing of it."""

from django.contrib import admin
from django.urls import URLPattern

from editor.forms import action_page, job_page
from editor.inspector import views as inspector
from editor.models import PERMISSION
from editor.trials import pages as rehearsals
from editor.wizard import views as wizard
from jobs.admin.actions import ActionAdmin
from jobs.admin.jobs import JobAdmin
from jobs.models import Action, Job

admin.site.unregister([Job, Action])


@admin.register(Job)
class JobAdminWithEditor(JobAdmin):
    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("add/", job_page.add, "jobs.add_job"),
            self.route("wizard/", wizard.wizard, "jobs.add_job", methods=["GET"]),
            self.route("wizard/move/", wizard.wizard_move, "jobs.add_job", methods=["POST"]),
            self.route("<int:job_id>/change/", job_page.change, "jobs.view_job"),
            self.route("<int:job_id>/download/", job_page.download, "jobs.view_job", methods=["GET"]),
            *(
                self.route(f"inspector/{view.__name__}/", view, PERMISSION, methods=["POST"])
                for view in inspector.VIEWS
            ),
            *rehearsals.urls(self),
            *super().extra_urls(),
        ]


@admin.register(Action)
class ActionAdminWithEditor(ActionAdmin):
    def extra_urls(self) -> list[URLPattern]:
        return [
            self.route("add/", action_page.add, "jobs.add_action"),
            self.route("<int:action_id>/change/", action_page.change, "jobs.view_action"),
            *super().extra_urls(),
        ]
