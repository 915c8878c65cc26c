from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules
from django.utils.translation import gettext_lazy as _


class NotifyConfig(AppConfig):
    name = "notify"
    verbose_name = _("Alerts")

    def ready(self) -> None:
        from core.access.roles import Role, grant

        autodiscover_modules("notifications")
        for role in Role:
            grant(role, "notify.view_inboxitem")
        # No ready role may change a channel: it decides where the alerts of every app go.
        for role in (Role.LOGS, Role.READ_ONLY):
            grant(role, "notify.view_channel", "notify.view_notice", "notify.view_message")
