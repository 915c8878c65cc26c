from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class DedupConfig(AppConfig):
    name = "dedup"
    verbose_name = _("Ledger")

    def ready(self) -> None:
        from core.access import roles

        roles.grant(roles.Role.TASKS, "dedup.view_ledgerentry", "dedup.change_ledgerentry")
        roles.grant(roles.Role.READ_ONLY, "dedup.view_ledgerentry")
