from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class JobsConfig(AppConfig):
    name = "jobs"
    verbose_name = _("Jobs")

    def ready(self) -> None:
        from core import cards
        from core.access import roles
        from core.monitoring import health, metrics
        from core.worker import periodic, services

        services.register("jobs.runner.dispatcher.serve")
        services.register("jobs.scheduling.scheduler.serve")
        periodic.register("jobs.tasks.purge_logs", cron="13 4 * * *", at_start=True)
        periodic.register("jobs.tasks.purge_ledger", cron="23 4 * * *")
        periodic.register("jobs.progress.statistics.tally_steps", cron="* * * * *", at_start=True)

        cards.register("jobs.admin.cards.runs_today", "jobs/cards/today.html", permission="jobs.view_run", order=10)
        cards.register("jobs.admin.cards.progress", "jobs/cards/progress.html", permission="jobs.view_job", order=20)
        cards.register("jobs.admin.cards.coming", "jobs/cards/coming.html", permission="jobs.view_job", order=50)
        cards.register("jobs.admin.cards.success", "jobs/cards/success.html", permission="jobs.view_run", order=60)
        cards.register("jobs.admin.cards.steps", "jobs/cards/steps.html", permission="jobs.view_steprecord", order=70)
        health.register("scheduler", "jobs.scheduling.scheduler.keeps_up")
        metrics.register("jobs.progress.metrics.of_runs")
        metrics.register("jobs.progress.metrics.of_progress")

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
