from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class DevicesConfig(AppConfig):
    name = "devices"
    verbose_name = _("Phones")

    def ready(self) -> None:
        from core.access import roles

        viewing = [f"devices.view_{model}" for model in ("device", "group", "candidate", "host")]
        editing = (f"devices.{verb}_{model}" for verb in ("add", "change", "delete") for model in ("device", "group"))
        roles.grant(roles.Role.DEVICES, *viewing, *editing, "devices.control_device", "devices.delete_host")
        roles.grant(roles.Role.TASKS, "devices.view_device", "devices.view_group")
        roles.grant(roles.Role.READ_ONLY, *viewing)
