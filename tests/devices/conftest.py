import pytest

from core import site_settings
from core.worker import services
from devices.discovery import worker as discovery
from devices.health import worker as health

WATCHING = [health.serve, discovery.track, discovery.identify_queued, discovery.scan]


@pytest.fixture(autouse=True)
def _no_settings_from_an_earlier_test():
    site_settings.forget()
    yield
    site_settings.forget()


@pytest.fixture
def world_and_pool(db, monkeypatch):
    """Simulated phones and a database, with no worker."""
    from simulator import World

    with World() as world:
        monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(world.serve_adb_server()))
        yield world


@pytest.fixture
def _watching(monkeypatch):
    """Adds the health and discovery workers, with short intervals, to whatever services a worker is given."""
    for name, seconds in {
        "health.worker.TICK_SECONDS": 0.02,
        "health.worker.PROBE_EVERY_SECONDS": 0.15,
        "health.worker.FIRST_RETRY_SECONDS": 0.05,
        "health.worker.LAST_RETRY_SECONDS": 0.2,
        "health.worker.RELOAD_SECONDS": 0.05,
        "health.worker.SAVE_SECONDS": 0.05,
        "health.worker.REPORT_SECONDS": 0.1,
        "health.worker.TAKE_OVER_AFTER_SECONDS": 0.05,
        "discovery.worker.WAKE_SECONDS": 0.05,
        "discovery.worker.ADB_RETRY_SECONDS": 0.05,
        "discovery.worker.NO_ADB_RETRY_SECONDS": 0.05,
        "tasks.worker.IDLE_POLL_SECONDS": 0.02,
    }.items():
        monkeypatch.setattr(f"devices.{name}", seconds)
    # A test that stops its simulated adb server must not get a real one in its place.
    monkeypatch.setattr("devices.driver.transport._start_server", lambda port: None)
    work = services.work

    monkeypatch.setattr(services, "work", lambda should_stop, only: work(should_stop, [*only, *WATCHING]))


@pytest.fixture
def watched(_watching, fleet):
    """The `fleet`, with health and discovery running."""
    return fleet
