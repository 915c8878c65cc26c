"""One migrated database for a whole test run. Each pytest-xdist worker, and each site, starts from a copy."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from django.conf import settings
from filelock import FileLock

from tests.support.databases import FileDatabase, ServerDatabase, new_database
from tests.support.site import Site

# The process that starts the run sets it, and the workers inherit it.
FOLDER = "AUTOCONTROL_TEST_TEMPLATE"


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        os.environ[FOLDER] = folder = tempfile.mkdtemp(prefix="autocontrol-template-")
        config.add_cleanup(lambda: _remove(Path(folder)))


def _existing(folder):
    if (record := folder / "database-name").exists():
        name = record.read_text()
        return ServerDatabase(os.environ["DATABASE_URL"], name) if name else FileDatabase(folder)
    return None


def _remove(folder):
    if database := _existing(folder):
        database.drop()
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def migrated_database():
    folder = Path(os.environ[FOLDER])
    with FileLock(folder / "lock"):
        if not _existing(folder):
            database = new_database(folder)
            Site(folder, database).command("migrate", "--skip-checks")
            (folder / "database-name").write_text(getattr(database, "name", ""))
    return _existing(folder)


@pytest.fixture(scope="session")
def django_db_keepdb():
    return True


@pytest.fixture(scope="session")
def django_db_modify_db_settings(migrated_database):
    """Put a copy where Django expects its test database, which it then keeps."""
    name = settings.DATABASES["default"]["TEST"]["NAME"]
    if isinstance(migrated_database, FileDatabase):
        shutil.copy(migrated_database.file, name)
        yield
    else:
        (database := ServerDatabase(os.environ["DATABASE_URL"], name)).copy(migrated_database)
        yield
        database.drop()
