"""Serve the demo from a throw-away folder, with its simulated phones in this process, where a scene can reach them."""

import os
from contextlib import contextmanager
from dataclasses import dataclass

from django.conf import settings
from django.contrib.auth.models import User
from django.db import connections

from autocontrol.admin_user import FIRST_ADMIN
from autocontrol.demo import farm
from simulator import Costs, World
from tests.support.databases import FileDatabase
from tests.support.site import Site

PASSWORD = "only for the pictures"


@dataclass
class Demo:
    world: World
    site: Site


@contextmanager
def serve_demo():
    """Start what `demo --empty` starts."""
    with farm.simulated_phones(Costs(launch=0.08, transition=0.03)) as world:
        farm.reset_site(world)
        User.objects.create_superuser(FIRST_ADMIN, password=PASSWORD)
        site = Site(settings.DATA_DIR, FileDatabase(settings.DATA_DIR))
        site.env["ANDROID_ADB_SERVER_PORT"] = os.environ["ANDROID_ADB_SERVER_PORT"]
        try:
            yield Demo(world, site.serve())
        finally:
            site.kill_everything()
            connections.close_all()
