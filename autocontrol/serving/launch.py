"""Start the site: lock the data folder, migrate, run the supervisor and report that it is ready."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack

from django.conf import settings
from django.core import checks
from django.db import connection
from django.utils.translation import gettext as _
from django_q.models import OrmQ
from filelock import FileLock, Timeout

from autocontrol import admin_user
from autocontrol.serving import periodic_tasks
from autocontrol.serving.address import Address
from autocontrol.serving.django_q_internals import HOST_QUEUE
from autocontrol.serving.supervisor import Supervisor
from core import clock, startup
from core.db import executor
from core.models import Deployment, Worker
from core.phrases import UserError, phrase, verbatim
from core.worker import lock_files, services
from devices.driver import adb_devices

Write = Callable[[str], object]

logger = logging.getLogger(__name__)


def serve(bind: str | None, *, write: Write, on_ready: Callable[[Supervisor], None] = lambda supervisor: None) -> None:
    """Run until Ctrl-C, SIGTERM or `supervisor.stop()`. With no `bind` there is no web server."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(lock_files.SERVING, timeout=0.5))
        except Timeout:
            raise UserError(
                phrase("AutoControl is already running with the data folder %(folder)s", folder=settings.DATA_DIR)
            ) from None
        address = None if bind is None else Address.parse(bind).resolve()
        write(_("Data folder: %(folder)s") % {"folder": settings.DATA_DIR})
        _prepare(write, web=address is not None)
        supervisor = Supervisor(address)

        def ready() -> None:
            _report_ready(write, address)
            _warn_if_adb_is_missing(write)
            on_ready(supervisor)

        # What the supervisor has to repair is worth showing to whoever watches the terminal.
        logging.getLogger("autocontrol.serving").addHandler(logging.StreamHandler())
        supervisor.run(ready)
    write(_("Stopped."))


def _prepare(write: Write, *, web: bool) -> None:
    # The checks that a site's own settings can fail. The rest are about the code, and would load all of it here.
    messages = checks.run_checks(tags=[checks.Tags.compatibility, checks.Tags.database], databases=["default"])
    if errors := [message for message in messages if message.is_serious() and not message.is_silenced()]:
        raise UserError(verbatim(errors[0]))
    startup.prepare(upgrade=True)
    _refuse_duplicate_host_name()
    if web:
        _adopt_time_zone()
        if password := admin_user.create_first_admin():
            write(
                _("User: %(username)s\nPassword: %(password)s")
                % {"username": admin_user.FIRST_ADMIN, "password": password}
            )
            write(_("The password is shown only now. `autocontrol reset-password` makes a new one."))
    write(_("Time zone: %(zone)s") % {"zone": clock.zone().key})
    executor.retry_on_database_error(OrmQ.objects.filter(key=HOST_QUEUE).delete)
    executor.retry_on_database_error(periodic_tasks.sync)
    executor.retry_on_database_error(periodic_tasks.enqueue_startup_tasks)
    connection.close()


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


def _report_ready(write: Write, address: Address | None) -> None:
    """Print the addresses. “Ready on” is never translated: scripts wait for it."""
    if address is None:
        write(f"Ready on {settings.HOST_NAME}, with no web server")
    elif settings.BEHIND_HTTPS:
        write(_("Your proxy should forward to %(url)s") % {"url": f"http://{address.local}"})
        write(f"Ready on {settings.PUBLIC_URL}")
    else:
        for other in address.from_other_machines():
            write(_("From another PC: %(url)s") % {"url": f"http://{other}"})
        write(f"Ready on http://{address.local}")


def _warn_if_adb_is_missing(write: Write) -> None:
    """Warn, and go on: the panel works without it, and it can be installed meanwhile."""
    try:
        adb_devices()
    except UserError as problem:
        write(_("Warning: %(warning)s") % {"warning": problem})
