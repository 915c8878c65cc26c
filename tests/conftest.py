import gc
import os

import pytest
from django.utils import translation
from hypothesis import HealthCheck, settings

from core import clock, startup
from core.secrets import vault

pytest_plugins = [
    "tests.support.adb",
    "tests.support.browser",
    "tests.support.farm",
    "tests.support.fleet",
    "tests.support.steps",
    "tests.support.site",
    "tests.support.migrated",
]

# A test that uses one of these starts processes, a browser or simulated phones, and so gets the marker `slow`.
SLOW_FIXTURES = {"adb_server", "fleet", "live_server", "make_site", "page"}

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def _no_time_zone_from_an_earlier_test():
    clock.forget()


@pytest.fixture(autouse=True)
def _no_secrets_from_an_earlier_test():
    vault.forget()


@pytest.fixture(autouse=True)
def _no_language_from_an_earlier_test():
    translation.deactivate()


@pytest.fixture(autouse=True, scope="session")
def _no_adb_server_left_behind():
    from tests.support.adb import stop_adb_started_by_the_product

    port = os.environ["ANDROID_ADB_SERVER_PORT"]
    yield
    stop_adb_started_by_the_product(port)


def pytest_sessionstart():
    startup.load_everything()


def pytest_collection_finish():
    # The modules and the collected tests live to the end, and each full collection would search them again.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")
        if "page" in item.fixturenames:
            item.add_marker("browser")
