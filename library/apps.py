from typing import Any

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class LibraryConfig(AppConfig):
    name = "library"
    verbose_name = _("Library")

    def ready(self) -> None:
        from core.access import roles
        from devices.signals import handsets_exchanged

        handsets_exchanged.connect(_forget_phones)
        edited = ("app", "asset", "mediaset", "feed", "subscription", "grant")
        viewing = [f"library.view_{model}" for model in (*edited, "slot", "rollout", "install")]
        editing = (f"library.{verb}_{model}" for verb in ("add", "change", "delete") for model in edited)
        phones = ("devices.view_device", "devices.view_group")
        roles.grant(roles.Role.APPS, *viewing, *editing, *phones, "library.run_rollout")
        roles.grant(roles.Role.LOGS, "library.view_install")
        roles.grant(roles.Role.READ_ONLY, *viewing)


def _forget_phones(phones: Any, **_signal: object) -> None:
    from library.rollouts import replacement  # It loads the driver, which every command would then wait for.

    replacement.forget(phones)
