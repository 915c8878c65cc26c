import pytest

from core import site_settings
from core.worker import services
from devices.discovery import worker as discovery
from devices.health import worker as health

WATCHING = [health.serve, discovery.track, discovery.notice, discovery.scan]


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
    """Adds the watcher and the lookout, with short intervals, to whatever services a worker is given."""
    for name, seconds in {
        "watcher.TICK_SECONDS": 0.02,
        "watcher.PROBE_EVERY_SECONDS": 0.15,
        "watcher.FIRST_RETRY_SECONDS": 0.05,
        "watcher.LAST_RETRY_SECONDS": 0.2,
        "watcher.RELOAD_SECONDS": 0.05,
        "watcher.SAVE_SECONDS": 0.05,
        "watcher.REPORT_SECONDS": 0.1,
        "watcher.TAKE_OVER_AFTER_SECONDS": 0.05,
        "lookout.WAKE_SECONDS": 0.05,
        "lookout.ADB_RETRY_SECONDS": 0.05,
        "lookout.NO_ADB_RETRY_SECONDS": 0.05,
        "task_runner.IDLE_POLL_SECONDS": 0.02,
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
