from django.apps import AppConfig, apps
from django.db import connection
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate
from django.utils.module_loading import autodiscover_modules
from django.utils.translation import gettext_lazy as _


class CoreConfig(AppConfig):
    name = "core"
    verbose_name = _("System")

    def ready(self) -> None:
        from core import startup
        from core.access import logins  # noqa: F401
        from core.access.roles import Role, grant
        from core.db import environment_stamp
        from core.secrets import scrubbing

        scrubbing.filter_every_log()
        autodiscover_modules("preferences")
        grant(Role.TASKS, "core.view_secret", "core.add_secret", "core.change_secret")
        grant(Role.LOGS, "core.view_auditentry")

        startup.register(environment_stamp.check)
        connection_created.connect(environment_stamp.check_first_connection)
        # The signal is sent once for each app, and only after the last do all the permissions exist.
        last_app = [app for app in apps.get_app_configs() if app.models_module][-1]
        post_migrate.connect(_after_migrate, sender=last_app)


def _after_migrate(**_signal: object) -> None:
    from core import site_settings
    from core.access import roles
    from core.db import environment_stamp
    from core.models import ReadyGroup

    site_settings.forget()
    environment_stamp.check()
    if ReadyGroup._meta.db_table in connection.introspection.table_names():
        roles.sync()
