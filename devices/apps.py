from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class DevicesConfig(AppConfig):
    name = "devices"
    verbose_name = _("Phones")

    def ready(self) -> None:
        from core import roles, services

        services.register("devices.connections.close_idle")

        viewing = ("devices.view_device", "devices.view_group")
        editing = (f"devices.{verb}_{model}" for verb in ("add", "change", "delete") for model in ("device", "group"))
        roles.grant(roles.Role.DEVICES, *viewing, *editing, "devices.control_device")
        roles.grant(roles.Role.TASKS, *viewing)
        roles.grant(roles.Role.READ_ONLY, *viewing)
