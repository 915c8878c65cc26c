from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class MonitorConfig(AppConfig):
    name = "monitor"
    verbose_name = _("Monitor")

    def ready(self) -> None:
        from core.access import roles

        viewing = ("monitor.view_task", "monitor.view_event", "monitor.view_tag")
        editing = (f"monitor.{verb}_{model}" for verb in ("add", "change", "delete") for model in ("task", "tag"))
        roles.grant(roles.Role.MONITOR, *viewing, *editing, "monitor.change_event", "monitor.run_task")
        roles.grant(roles.Role.READ_ONLY, *viewing)
        roles.grant(roles.Scope.RUN, "monitor.run_task")
