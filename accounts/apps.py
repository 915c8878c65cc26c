from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class AccountsConfig(AppConfig):
    name = "accounts"
    verbose_name = _("Accounts")

    def ready(self) -> None:
        from core.access import roles

        viewing = ("accounts.view_accountlist", "accounts.view_account")
        editing = [f"accounts.{verb}_accountlist" for verb in ("add", "change", "delete")]
        roles.grant(roles.Role.TASKS, *viewing, *editing, "accounts.change_account")
        roles.grant(roles.Role.READ_ONLY, *viewing)
