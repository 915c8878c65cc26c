"""Show django-q2's schedules and failed tasks, read-only.

Whoever could edit a schedule or resubmit a task could call any Python function, and `serve` rewrites the schedules.
"""

import django_q.admin  # noqa: F401  Registers the stock pages, which these replace.
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django_q.models import Failure, OrmQ, Schedule, Success

from core.admin import panel
from core.secrets.vault import scrub

admin.site.unregister([Failure, OrmQ, Schedule, Success])


@admin.register(Schedule)
class ScheduleAdmin(panel.ReadOnlyAdmin):
    list_display = fields = ["title", "cron", "next_run"]
    list_display_links = None
    ordering = ["next_run"]

    @admin.display(description=_("name"))
    def title(self, schedule: Schedule) -> str:
        return gettext(schedule.name) if schedule.name else schedule.func


@admin.register(Failure)
class FailureAdmin(panel.ReadOnlyAdmin):
    list_display = ["title", "stopped", "error"]
    fields = ["title", "function", "started", "stopped", "traceback"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Failure]:
        return super().get_queryset(request).defer("args", "kwargs")

    @admin.display(description=_("name"))
    def title(self, task: Failure) -> str:
        # A periodic task's group is its name. A host's own tasks have their queue there.
        return gettext(task.group) if task.group and task.group != task.cluster else task.func

    @admin.display(description=_("Function"))
    def function(self, task: Failure) -> str:
        return format_html('<code class="ac-code">{}</code>', task.func)

    @admin.display(description=_("error"))
    def error(self, task: Failure) -> str:
        return Truncator(scrub(str(task.result)).partition(" : Traceback")[0]).chars(120)

    @admin.display(description=_("error"))
    def traceback(self, task: Failure) -> str:
        return format_html('<pre class="ac-code whitespace-pre-wrap">{}</pre>', scrub(str(task.result)))
