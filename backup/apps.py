from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules
from django.utils.translation import gettext_lazy as _


class BackupConfig(AppConfig):
    name = "backup"
    verbose_name = _("Backups")

    def ready(self) -> None:
        from backup import upgrades
        from backup.restore import files
        from core import startup

        autodiscover_modules("backup_hooks")
        startup.register(upgrades.refuse_newer_database)
        startup.register(files.finish_interrupted)
        startup.before_upgrade(upgrades.back_up)
