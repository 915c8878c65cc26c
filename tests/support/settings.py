"""The product's settings, pointed away from the user's own data folder, database and adb server."""

import atexit
import os
import shutil
import tempfile

from tests.support.ports import free_port

_folder = tempfile.mkdtemp(prefix="autocontrol-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)

# An empty value also keeps a developer's .env from supplying one.
os.environ.setdefault("DATABASE_URL", "")
os.environ.update(
    AUTOCONTROL_DATA=_folder,
    AUTOCONTROL_ENCRYPTION_KEYS="",
    DEPLOY_ENV="",
    DEPLOY_DATABASE="",
    AUTOCONTROL_FILES="",
    AUTOCONTROL_HOST="",
    AUTOCONTROL_NO_AUTOSTART="1",
    AUTOCONTROL_SECRET_KEY="",
    AUTOCONTROL_URL="",
    ANDROID_ADB_SERVER_PORT=str(free_port()),
    LANGUAGE="en",
    TIME_ZONE="UTC",
)

from autocontrol.settings import *  # noqa: E402, F403
from autocontrol.settings import DATA_DIR, DATABASES, KNOWN_HOSTS  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    # In a file, because threads can't share a database in memory as they share the real one.
    DATABASES["default"]["TEST"] = {"NAME": str(DATA_DIR / "test.sqlite3")}
else:
    DATABASES["default"]["TEST"] = {"NAME": f"test_autocontrol_{os.getpid()}"}

KNOWN_HOSTS.append("testserver")
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # Or every test client would list all static files first.
