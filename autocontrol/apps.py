from django.apps import AppConfig

from core import upkeep


class AutoControlConfig(AppConfig):
    name = "autocontrol"

    def ready(self) -> None:
        upkeep.register("core.services.purge_workers", cron="10 4 * * *")
        upkeep.register("autocontrol.serving.chores.purge_leftovers", cron="15 4 * * *")
