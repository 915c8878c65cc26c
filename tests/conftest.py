import os
import re

import pytest
from hypothesis import HealthCheck, settings

from core import clock, secrets, startup

pytest_plugins = [
    "tests.support.adb",
    "tests.support.browser",
    "tests.support.farm",
    "tests.support.fleet",
    "tests.support.steps",
    "tests.support.site",
]

DATABASE_FIXTURES = {"db", "transactional_db", "live_server", "make_site", "migrated_database"}
# Slow tests that are about something other than the database. CI runs them, and the browser's, on SQLite alone.
NOT_ABOUT_THE_DATABASE = re.compile(
    r"tests/(test_access|autocontrol/test_(cli|packaging|translations)|core/test_api_contract"
    r"|jobs/test_(steps\w*|maestro)|devices/test_(vision|wall)|assistant/test_mcp)\.py|.*::test_the_demo_"
    r"|tests/autocontrol/test_serve\.py::(?!.*database)|.*::test_a_lost_reply_a_crashed_server"
)

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def _no_time_zone_from_an_earlier_test():
    clock.forget()


@pytest.fixture(autouse=True)
def _no_secrets_from_an_earlier_test():
    secrets.forget()


@pytest.fixture(autouse=True, scope="session")
def _no_adb_server_left_behind():
    from tests.support.adb import stop_adb_started_by_the_product

    port = os.environ["ANDROID_ADB_SERVER_PORT"]
    yield
    stop_adb_started_by_the_product(port)


def pytest_sessionstart():
    startup.load_everything()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "page" in item.fixturenames or NOT_ABOUT_THE_DATABASE.match(item.nodeid):
            continue
        if item.get_closest_marker("django_db") or DATABASE_FIXTURES.intersection(item.fixturenames):
            item.add_marker("database")
