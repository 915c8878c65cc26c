"""The entry point of the supervisor's children: `SUPERVISOR_PID cluster` or `SUPERVISOR_PID web HOST:PORT`."""

import logging
import sys

import django

from autocontrol.serving import parent_watchdog
from core import startup


def main(supervisor: str, role: str, bind: str = "") -> None:
    parent_watchdog.hold(int(supervisor))
    with startup.loading():
        django.setup()
    try:
        if role == "web":
            from autocontrol.serving import web

            web.run(bind)
        else:
            from autocontrol.serving import cluster

            cluster.run(int(supervisor))
    except Exception:
        logging.getLogger("autocontrol").exception("The %s process failed", role)
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
