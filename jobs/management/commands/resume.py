from argparse import Namespace

from django.utils.translation import gettext as _

from backup import maintenance
from backup.models import Restore
from core.management import base
from jobs.scheduling import site_pause


class Command(base.Command):
    def declare(self) -> None:
        self.verb(None, self.resume)

    def resume(self, options: Namespace) -> None:
        restores = list(Restore.objects.unacknowledged().order_by("pk"))
        report = self.warn(finding for restore in restores for finding in restore.report)
        if restores:
            maintenance.resume(restores[-1].pk)
        resumed = site_pause.resume() or bool(restores)
        text = _("Jobs may start again.") if resumed else _("Jobs were not paused.")
        self.report(site_pause.describe() | {"resumed": resumed, "report": report}, text)
