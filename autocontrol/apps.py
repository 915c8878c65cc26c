from django.apps import AppConfig

from core import cards
from core.worker import periodic


class AutoControlConfig(AppConfig):
    name = "autocontrol"

    def ready(self) -> None:
        cards.register(
            "autocontrol.dashboard.phones", "dashboard/phones.html", permission="devices.view_device", order=40
        )
        cards.register(
            "autocontrol.dashboard.inbox", "dashboard/inbox.html", permission="notify.view_inboxitem", order=30
        )
        periodic.register("core.worker.services.purge_workers", cron="10 4 * * *")
        periodic.register("autocontrol.serving.schedules.purge_leftovers", cron="15 4 * * *")
