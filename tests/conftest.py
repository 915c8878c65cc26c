import os
import re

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
]

DATABASE_FIXTURES = {"db", "transactional_db", "live_server", "make_site", "migrated_database"}
# What CI repeats on MariaDB: races, locks, constraints, raw SQL and the promise from end to end.
ABOUT_THE_DATABASE = re.compile(
    r"tests/(dedup/|backup/test_(round_trip|no_repeat)|backup/test_upgrades.*::test_every_migration|end_to_end/test_soak"
    r"|end_to_end/test_main_job.*::test_ten_runs|end_to_end/test_crashes.*::test_killing_the_worker"
    r"|autocontrol/test_serve.*::.*database|autocontrol/test_watches|end_to_end/test_slow_host"
    r"|core/test_(?!marker|pages|api_contract)|devices/test_(pool|pages)|library/test_(assets|feeds|store)"
    r"|jobs/test_(api|board|edits_repeat_nobody|import_export|long_imports|pacing|pages|reporting"
    r"|queueing|revisions|rosters|saving|schedules|step_log)\.py"
    r"|monitor/test_(files|ingest|pages)|notify/test_(channels|delivery|races)|autocontrol/test_(dashboard|moving_in))"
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


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "page" in item.fixturenames or not ABOUT_THE_DATABASE.match(item.nodeid):
            continue
        if item.get_closest_marker("django_db") or DATABASE_FIXTURES.intersection(item.fixturenames):
            item.add_marker("database")
