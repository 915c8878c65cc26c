"""Start the site: lock the data folder, migrate, run the supervisor and report that it is ready."""

import logging
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, nullcontext

from django.conf import settings
from django.core import checks
from django.db import connection
from django.utils import translation
from django.utils.translation import gettext as _
from django_q.models import OrmQ
from filelock import FileLock, Timeout

from autocontrol import admin_user, password_links
from autocontrol.autostart import switch as autostart
from autocontrol.serving import periodic_tasks, running, sharing, switches
from autocontrol.serving.address import AUTOMATIC, Address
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
    """Run until Ctrl-C, SIGTERM, `stop` or `supervisor.stop()`. With no `bind` there is no web server."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(lock_files.SERVING, timeout=0.5))
        except Timeout:
            raise running.AlreadyRunning(
                phrase("AutoControl is already running with the data folder %(folder)s", folder=settings.DATA_DIR)
            ) from None
        running.STOP_REQUEST.unlink(missing_ok=True)
        server = running.Server(bind)
        server.save()
        address = None if bind is None else _choose_address(bind, write)
        write(_("Data folder: %(folder)s") % {"folder": settings.DATA_DIR})
        with address.listen() if address else nullcontext():  # Or a second site that starts now would choose it too.
            _prepare(write, web=address is not None)
        supervisor = Supervisor(address)
        language = translation.get_language() or settings.LANGUAGE_CODE

        def ready() -> None:
            translation.activate(language)  # Each thread has its own.
            server.listening, server.is_ready = str(address or ""), True
            server.save()
            threading.Thread(target=switches.follow, args=[supervisor, server], name="switches", daemon=True).start()
            report_ready(write, server)
            _warn_if_adb_is_missing(write)
            on_ready(supervisor)

        # What the supervisor has to repair is worth showing to whoever watches the terminal.
        logging.getLogger("autocontrol.serving").addHandler(logging.StreamHandler())
        supervisor.run(ready)
    write(_("Stopped."))


def first_page(server: running.Server) -> str:
    """Return what to open in the browser: the panel, or on a new site the link at which its password is chosen."""
    admin = admin_user.awaiting_first_password()
    return password_links.create(admin, server.url) if admin else server.url


def report_ready(write: Write, server: running.Server) -> None:
    """Print the addresses. “Ready on” is never translated: scripts wait for it."""
    if server.address is None:
        write(f"Ready on {settings.HOST_NAME}, with no web server")
        return
    if settings.BEHIND_HTTPS:
        write(_("Your proxy should forward to %(url)s") % {"url": f"http://{server.address.local}"})
    for url in sharing.urls(server):
        write(_("From another PC: %(url)s") % {"url": url})
    if admin := admin_user.awaiting_first_password():
        if sys.stdout.isatty():
            words = {"username": admin.username, "link": password_links.create(admin, server.url)}
            write(_("Choose a password for %(username)s at this link. It works once:\n%(link)s") % words)
        else:  # This goes to a file or a service's journal, which others may read.
            write(_("No password has been set yet. `autocontrol reset-password --link` gives a link to choose one."))
    write(f"Ready on {server.url}")


def _choose_address(bind: str, write: Write) -> Address:
    if bind != AUTOMATIC:
        return Address.parse(bind).resolve()
    usual = sharing.usual_address()
    if settings.PUBLIC_URL:  # A proxy or a name leads to this very port.
        return usual.resolve()
    address = usual.or_next_free()
    if address.port != usual.port:
        words = {"usual": usual.port, "port": address.port}
        write(_("Port %(usual)s is not free, so AutoControl uses %(port)s this time.") % words)
    return address


def _prepare(write: Write, *, web: bool) -> None:
    # The checks that a site's own settings can fail. The rest are about the code, and would load all of it here.
    messages = checks.run_checks(tags=[checks.Tags.compatibility, checks.Tags.database], databases=["default"])
    if errors := [message for message in messages if message.is_serious() and not message.is_silenced()]:
        raise UserError(verbatim(errors[0]))
    startup.prepare(upgrade=True)
    _refuse_duplicate_host_name()
    try:
        autostart.point_at_this_copy()
    except UserError as problem:
        write(_("Warning: %(warning)s") % {"warning": problem})
    if web:
        _adopt_time_zone()
        admin_user.create_first_admin()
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


def _warn_if_adb_is_missing(write: Write) -> None:
    """Warn, and go on: the panel works without it, and it can be installed meanwhile."""
    try:
        adb_devices()
    except UserError as problem:
        write(_("Warning: %(warning)s") % {"warning": problem})
