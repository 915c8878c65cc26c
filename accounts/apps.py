from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class AccountsConfig(AppConfig):
    name = "accounts"
    verbose_name = _("Accounts")

    def ready(self) -> None:
        from accounts import secret_columns, signals
        from accounts.presence import problems
        from core.access import roles

        signals.state_changed.connect(problems.end_with_state)
        from core.secrets import encrypted_columns

        encrypted_columns.register_store(in_use=secret_columns.recently_used, renew=secret_columns.renew_keys)

        viewing = ("accounts.view_accountlist", "accounts.view_account")
        editing = [f"accounts.{verb}_accountlist" for verb in ("add", "change", "delete")]
        roles.grant(roles.Role.TASKS, *viewing, *editing, "accounts.change_account")
        roles.grant(roles.Role.READ_ONLY, *viewing)
