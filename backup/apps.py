from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules
from django.utils.translation import gettext_lazy as _


class BackupConfig(AppConfig):
    name = "backup"
    verbose_name = _("Backups")

    def ready(self) -> None:
        from core import services, startup, upkeep

        autodiscover_modules("restoring")
        services.pause_while("backup.hold.restore_is_running")
        startup.register("backup.upgrades.refuse_newer_database")
        startup.register("backup.files.finish_interrupted")
        startup.before_upgrade("backup.upgrades.back_up")
        upkeep.register("backup.shelf.make_daily", cron="40 2 * * *")
        upkeep.register("backup.errands.purge", cron="*/10 * * * *")
