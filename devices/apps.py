from importlib import import_module

from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules
from django.utils.translation import gettext_lazy as _


class DevicesConfig(AppConfig):
    name = "devices"
    verbose_name = _("Phones")

    def ready(self) -> None:
        from core.access import roles
        from core.monitoring import metrics
        from core.worker import periodic, services

        import_module("devices.tasks.bulk")
        import_module("devices.wall.control")
        import_module("devices.tasks.operations")
        autodiscover_modules("operations")
        services.register("devices.connections.close_idle")
        services.register("devices.tasks.worker.serve")
        services.register("devices.health.worker.serve")
        services.register("devices.wall.camera.serve")
        services.register("devices.health.leftover_servers.serve")
        services.register("devices.discovery.worker.track")
        services.register("devices.discovery.worker.notice")
        services.register("devices.discovery.worker.scan")
        periodic.register("devices.tasks.device_tasks.purge", cron="41 * * * *")
        periodic.register("devices.wall.frames.purge", cron="* * * * *")
        periodic.register("devices.health.probes.purge_history", cron="43 4 * * *")
        periodic.register("devices.discovery.candidates.purge", cron="44 4 * * *")
        metrics.register("devices.health.probes.fleet_metrics")

        viewing = [f"devices.view_{model}" for model in ("device", "group", "candidate", "host")]
        editing = (f"devices.{verb}_{model}" for verb in ("add", "change", "delete") for model in ("device", "group"))
        roles.grant(roles.Role.DEVICES, *viewing, *editing, "devices.control_device", "devices.delete_host")
        roles.grant(roles.Role.TASKS, "devices.view_device", "devices.view_group")
        roles.grant(roles.Role.READ_ONLY, *viewing)
