"""Start the site: lock the data folder, migrate, run the supervisor and report that it is ready."""

import logging
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, nullcontext

from django.conf import settings
from django.utils import translation
from django.utils.translation import gettext as _
from filelock import FileLock, Timeout

from autocontrol import admin_user, password_links
from autocontrol.serving import child, running, sharing, switches
from autocontrol.serving.address import AUTOMATIC, Address
from autocontrol.serving.supervisor import Supervisor
from core import clock
from core.phrases import phrase
from core.worker import lock_files

Write = Callable[[str], object]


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
        language = translation.get_language() or settings.LANGUAGE_CODE
        with address.listen() if address else nullcontext():  # Or a second site that starts now would choose it too.
            prepared = child.call("autocontrol.serving.preparation.prepare", language, address is not None)
        if isinstance(prepared, Exception):
            raise prepared
        lines, light_tasks = prepared
        for line in lines:
            write(line)
        clock.forget()
        supervisor = Supervisor(address, light_tasks)

        def ready() -> None:
            translation.activate(language)  # Each thread has its own.
            server.listening, server.is_ready = str(address or ""), True
            server.save()
            threading.Thread(target=switches.follow, args=[supervisor, server], name="switches", daemon=True).start()
            report_ready(write, server)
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
