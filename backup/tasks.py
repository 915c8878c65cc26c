"""Schedule the daily backup, and the removal of the files that the backup pages leave."""

from django.utils.translation import gettext_noop as _

from backup import background, backup_store
from core.worker import periodic

periodic.register(backup_store.make_daily, _("Make the daily backup"), cron="40 2 * * *")
periodic.register(background.purge, _("Delete temporary backup files"), cron="*/10 * * * *", light=True)
