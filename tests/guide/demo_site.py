"""Serve the demo from a throw-away folder, with its simulated phones in this process, where a scene can reach them."""

import os
from contextlib import contextmanager
from dataclasses import dataclass

from django.conf import settings

from autocontrol.demo import farm
from simulator import Costs, World
from tests.support.databases import FileDatabase
from tests.support.site import Site


@dataclass
class Demo:
    world: World
    site: Site


@contextmanager
def serve_demo():
    """Start what `demo --empty` starts."""
    with farm.simulated_phones(Costs(launch=0.08, transition=0.03)) as world:
        farm.reset_site(world)
        site = Site(settings.DATA_DIR, FileDatabase(settings.DATA_DIR))
        site.env["ANDROID_ADB_SERVER_PORT"] = os.environ["ANDROID_ADB_SERVER_PORT"]
        try:
            # Any argument keeps `--bind` out, which would take the switch off the page that lets colleagues in.
            yield Demo(world, site.serve("--traceback"))
        finally:
            site.kill_everything()
