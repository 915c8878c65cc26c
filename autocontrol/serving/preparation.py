"""Check and migrate the database, and schedule the periodic tasks, before `serve` starts its processes.

This runs in a child that then ends, so that the supervisor keeps neither the migrations nor the tasks' modules.
"""

import logging
import time
from collections.abc import Iterator

from django.conf import settings
from django.core import checks
from django.db import Error, connection
from django.utils import translation
from django.utils.translation import gettext as _
from django_q.models import OrmQ

from autocontrol import admin_user
from autocontrol.autostart import switch as autostart
from autocontrol.serving import periodic_tasks
from autocontrol.serving.django_q_internals import HOST_QUEUE
from core import clock, startup
from core.db import executor
from core.models import Deployment, Worker
from core.monitoring import diagnosis
from core.phrases import UserError, phrase, verbatim
from core.worker import periodic, services
from devices.driver import adb_devices

logger = logging.getLogger(__name__)


def prepare(language: str, web: bool) -> tuple[list[str], set[str]] | Exception:
    """Return the lines to print and the paths of the light tasks, or else an error that the command can explain."""
    translation.activate(language)
    try:
        lines = list(_prepare(web=web))
    except Exception as error:
        cause = diagnosis.problem_behind(error) or error
        if isinstance(cause, UserError):
            return UserError(cause.phrase)  # A subclass may not survive pickling.
        logger.exception("The site could not be prepared")
        return error if isinstance(error, Error | OSError) else RuntimeError(f"{type(error).__name__}: {error}")
    finally:
        connection.close()
    return lines, {task.path for task in periodic.discover().values() if task.light}


def _prepare(*, web: bool) -> Iterator[str]:
    # The checks that a site's own settings can fail. The rest are about the code, and would load all of it here.
    messages = checks.run_checks(tags=[checks.Tags.compatibility, checks.Tags.database], databases=["default"])
    if errors := [message for message in messages if message.is_serious() and not message.is_silenced()]:
        raise UserError(verbatim(errors[0]))
    startup.prepare(upgrade=True)
    _refuse_duplicate_host_name()
    if web:
        _adopt_time_zone()
        admin_user.create_first_admin()
    yield _("Time zone: %(zone)s") % {"zone": clock.zone().key}
    executor.retry_on_database_error(OrmQ.objects.filter(key=HOST_QUEUE).delete)
    executor.retry_on_database_error(periodic_tasks.sync)
    executor.retry_on_database_error(periodic_tasks.enqueue_startup_tasks)
    # The panel works without either, and adb can be installed meanwhile.
    for optional in (autostart.point_at_this_copy, adb_devices):
        try:
            optional()
        except UserError as problem:
            yield _("Warning: %(warning)s") % {"warning": problem}


def _refuse_duplicate_host_name() -> None:
    """Refuse a name that another host uses: each would take the other's worker for a dead one of its own."""
    heartbeats = Worker.objects.alive(clock.now()).filter(host=settings.HOST_NAME).values_list("heartbeat_at")
    if connection.vendor != "sqlite" and (before := set(heartbeats.all())):
        time.sleep(2 * services.BEAT_SECONDS)
        if set(heartbeats.all()) - before:
            raise UserError(
                phrase(
                    "Another computer already uses this database under the name %(name)s. "
                    "Give this one its own with AUTOCONTROL_HOST.",
                    name=settings.HOST_NAME,
                )
            )


def _adopt_time_zone() -> None:
    deployment = Deployment.objects.current()
    if settings.TIME_ZONE_IS_EXPLICIT and deployment.time_zone != settings.TIME_ZONE:
        logger.info("The time zone changes from %s to %s", deployment.time_zone, settings.TIME_ZONE)
        deployment.time_zone = settings.TIME_ZONE
        deployment.save(update_fields=["time_zone"])
        clock.forget()
