"""Expose the WSGI application."""

import os
from contextlib import suppress

from django.core.wsgi import get_wsgi_application

from core import startup
from core.db import integrity

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "autocontrol.settings")
application = get_wsgi_application()
with suppress(integrity.BrokenDatabase):  # The panel is needed to say so.
    startup.check()
startup.load_everything()
