from typing import Any

from django.apps import AppConfig
from django.db import connection
from django.db.models.signals import post_migrate
from django.utils.translation import gettext_lazy as _


class JobsConfig(AppConfig):
    name = "jobs"
    verbose_name = _("Jobs")

    def ready(self) -> None:
        from accounts import signals
        from core.access import roles
        from core.secrets import vault
        from dedup import doubts
        from devices.models.lease import phone_borrowed
        from jobs import secret_users
        from jobs.progress import doubt_owners
        from jobs.runner import questions
        from jobs.sheets import list_changes

        signals.accounts_imported.connect(list_changes.start_roster)
        signals.column_made_secret.connect(_hide_new_secret_column)
        phone_borrowed.connect(questions.note_borrowed)
        doubts.owner_finders.append(doubt_owners.owner_of)
        vault.user_finders.append(secret_users.find)

        viewing = ("jobs.view_job", "jobs.view_run", "jobs.view_steprecord")
        roles.grant(roles.Role.TASKS, *viewing, "jobs.add_job", "jobs.change_job", "jobs.run_job")
        roles.grant(roles.Role.LOGS, "jobs.view_run", "jobs.view_steprecord")
        roles.grant(roles.Role.READ_ONLY, *viewing)
        data = ("jobs.view_sheet", "jobs.view_action", "jobs.view_stepdefault")
        edits = [f"jobs.{verb}_{model}" for verb in ("add", "change", "delete") for model in ("sheet", "action")]
        roles.grant(roles.Role.TASKS, *data, *edits, "jobs.change_stepdefault")
        roles.grant(roles.Role.READ_ONLY, *data)
        roles.grant(roles.Scope.RUN, "jobs.run_job")
        verbs = ("view", "add", "change", "delete")
        roles.grant(roles.Role.TASKS, *(f"jobs.{verb}_watcher" for verb in verbs))
        roles.grant(roles.Role.DEVICES, *(f"jobs.{verb}_screenlock" for verb in verbs))
        roles.grant(roles.Role.READ_ONLY, "jobs.view_watcher", "jobs.view_screenlock")
        roles.grant(roles.Role.TASKS, *(f"jobs.{verb}_calendar" for verb in verbs))
        roles.grant(roles.Role.TASKS, *(f"jobs.{verb}_dailysummary" for verb in verbs))
        roles.grant(roles.Role.READ_ONLY, "jobs.view_calendar", "jobs.view_dailysummary")
        post_migrate.connect(_add_ready_made_calendar, sender=self)


def _hide_new_secret_column(account_list: Any, **_signal: object) -> None:
    from jobs.sheets import draft_secrets  # It loads pydantic, which the supervisor and most commands never need.

    draft_secrets.hide_new_secret_column(account_list)


def _add_ready_made_calendar(**_signal: object) -> None:
    from jobs.models import Calendar

    if Calendar._meta.db_table in connection.introspection.table_names():
        Calendar.objects.ensure_one()
