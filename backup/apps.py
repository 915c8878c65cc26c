from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules
from django.utils.translation import gettext_lazy as _


class BackupConfig(AppConfig):
    name = "backup"
    verbose_name = _("Backups")

    def ready(self) -> None:
        from core import startup
        from core.worker import periodic, services

        autodiscover_modules("backup_hooks")
        services.pause_while("backup.maintenance.restore_is_running")
        startup.register("backup.upgrades.refuse_newer_database")
        startup.register("backup.restore.files.finish_interrupted")
        startup.before_upgrade("backup.upgrades.back_up")
        periodic.register("backup.backup_store.make_daily", cron="40 2 * * *")
        periodic.register("backup.background.purge", cron="*/10 * * * *")
