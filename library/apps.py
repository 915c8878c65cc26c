from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class LibraryConfig(AppConfig):
    name = "library"
    verbose_name = _("Library")

    def ready(self) -> None:
        from core import cards
        from core.access import roles
        from core.worker import periodic, services

        for service in ("rollouts.installer", "rollouts.scanning", "feeds.polling"):
            services.register(f"library.{service}.serve")
        # Phones join and leave groups, and grants expire, without the library being told.
        periodic.register("library.rollouts.planning.refresh_in_background", cron="* * * * *")
        for minute, chore in enumerate(
            ("packages.assets.prune", "rollouts.install_log.purge", "pulled.purge", "feeds.downloading.purge"), 51
        ):
            periodic.register(f"library.{chore}", cron=f"{minute} 4 * * *")
        cards.register("library.admin.drift.card", "library/card.html", permission="library.view_slot")

        edited = ("app", "asset", "mediaset", "feed", "subscription", "grant")
        viewing = [f"library.view_{model}" for model in (*edited, "slot", "rollout", "install")]
        editing = (f"library.{verb}_{model}" for verb in ("add", "change", "delete") for model in edited)
        phones = ("devices.view_device", "devices.view_group")
        roles.grant(roles.Role.APPS, *viewing, *editing, *phones, "library.run_rollout")
        roles.grant(roles.Role.LOGS, "library.view_install")
        roles.grant(roles.Role.READ_ONLY, *viewing)
