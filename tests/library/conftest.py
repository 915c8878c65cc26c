import pytest

from core.worker import services
from library.rollouts import installer, scanning

SERVICES = [installer.serve, scanning.serve]


@pytest.fixture(autouse=True)
def _own_files(settings, tmp_path):
    settings.MEDIA_ROOT, settings.DATA_DIR = tmp_path / "files", tmp_path


@pytest.fixture
def _with_the_library(monkeypatch):
    """Has the `fleet` fixture's worker run the library's services too, without their pauses."""
    work = services.work

    monkeypatch.setattr(services, "work", lambda should_stop, only: work(should_stop, [*only, *SERVICES]))
    for name, seconds in {"POLL_SECONDS": 0.02, "PLAN_SECONDS": 0, "SETTLE_SECONDS": 0, "RETRY_SECONDS": 0.1}.items():
        monkeypatch.setattr(installer, name, seconds)
    monkeypatch.setattr(scanning, "POLL_SECONDS", 0.05)
    monkeypatch.setattr("devices.driver.install_prompts.PROMPT_AFTER_SECONDS", 0)


@pytest.fixture
def phones(_with_the_library, fleet):
    return fleet
