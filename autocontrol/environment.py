"""Turn environment variables and the data folder into settings, and say what is wrong with them."""

import io
import os
import re
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import environ
import platformdirs
import tzlocal
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock

BASE_DIR = Path(__file__).resolve().parent.parent
LONGEST_HOST_NAME = 90

# In any case, as Windows takes them. Other programs' variables, such as http_proxy, keep theirs.
_OUR_NAME = re.compile("AUTOCONTROL_|DATABASE_URL|TIME_ZONE|DEPLOY_|ANDROID_", re.IGNORECASE)
_ALSO_READ = re.compile("ADBUTILS_ADB_PATH|(https?|all|no)_proxy", re.IGNORECASE)
# Taken before any `.env` file is read.
_GIVEN = frozenset(os.environ)
# A comment begins at a “#” after a space, so one inside a password stays.
_ENV_LINE = re.compile(
    r"""(?:(?:export|set)\s+)?(?P<name>\w+)\s*[=＝]\s*?(?P<value>|".*?"|'.*?'|[^\s"'].*?)(?:\s+#.*)?""", re.IGNORECASE
)


def variable(name: str) -> str:
    """Read an environment variable. An empty one counts as not set, so a process can overrule `.env`."""
    return os.environ.get(name, "").strip()


def given_names() -> list[str]:
    """Return the names of our variables, and the proxy's, that this process was started with."""
    return sorted(name for name in _GIVEN if _OUR_NAME.match(name) or _ALSO_READ.fullmatch(name))


def open_data_folder() -> Path:
    """Make the data folder and read the `.env` files: the checkout's, then the folder's own."""
    # Never the working directory's: that may be another project's, with another project's DATABASE_URL.
    if (BASE_DIR / "manage.py").exists():
        _read_env_file(BASE_DIR / ".env")
    folder = Path(variable("AUTOCONTROL_DATA") or platformdirs.user_data_dir("autocontrol", appauthor=False))
    folder = folder.expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in ("logs", "run"):
            (folder / name).mkdir(exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(
            f"The data folder {folder} can't be used: {error.strerror}. Set AUTOCONTROL_DATA to another one."
        ) from error
    _read_env_file(folder / ".env")
    return folder


def switch_to_demo_site() -> None:
    """Point this process and its children at the demo's data folder. Call it before Django starts."""
    folder = open_data_folder() / "demo"
    os.environ.update(AUTOCONTROL_DATA=str(folder), DATABASE_URL="", AUTOCONTROL_URL="", DEPLOY_ENV="")
    os.environ["AUTOCONTROL_NO_AUTOSTART"] = "1"


def write_private(path: Path, text: str) -> None:
    """Write a file that only its owner may read, whole or not at all."""
    draft = path.with_suffix(".new")
    with open(draft, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def read_or_create(path: Path, first_value: str) -> str:
    """Read a file that only its owner may read. The first process to ask writes `first_value` there."""
    if not path.exists():
        with FileLock(path.parent / "run" / "first-start.lock"):
            if not path.exists():
                write_private(path, first_value + "\n")
    if value := path.read_text(encoding="utf-8-sig").strip():
        return value
    raise ImproperlyConfigured(f"{path} is empty. Restore it from a copy, or delete it to have a new one made.")


def host_name(folder: Path, machine_name: str) -> str:
    """Return this host's stored name. Phones belong to a host by name, and a laptop's can change with its network."""
    name = variable("AUTOCONTROL_HOST") or read_or_create(folder / "host-name", machine_name[:LONGEST_HOST_NAME])
    if len(name) > LONGEST_HOST_NAME:
        raise ImproperlyConfigured(f"AUTOCONTROL_HOST is longer than {LONGEST_HOST_NAME} characters.")
    return name


def time_zone(given: str) -> str:
    if not given:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ZoneInfo(tzlocal.get_localzone_name() or "UTC").key
        except (LookupError, ValueError):
            return "UTC"
    try:
        return ZoneInfo(given).key
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise ImproperlyConfigured(
            f"TIME_ZONE is {given!r}, which is not a time zone. Use a name such as Asia/Shanghai or Europe/Berlin."
        ) from error


def public_url(given: str) -> str:
    try:
        parts = urlsplit(given.rstrip("/"))
        if not given or (parts.scheme in {"http", "https"} and parts.hostname and not parts.path):
            return parts.geturl()
    except ValueError:
        pass
    shown = re.sub(r".*@", "…@", given)  # It may have a password.
    raise ImproperlyConfigured(f"AUTOCONTROL_URL is {shown!r}. It should look like https://phones.example.com.")


def database(url: str, folder: Path) -> dict[str, Any]:
    if not url:
        return _sqlite(folder / "autocontrol.sqlite3")
    # The URL holds a password, so the message never repeats it.
    malformed = ImproperlyConfigured(
        "DATABASE_URL should look like mysql://USER:PASSWORD@HOST:3306/NAME or sqlite:////path/to/file. "
        "In a password, write / as %2F, # as %23 and ? as %3F."
    )
    scheme, _, rest = url.partition("://")
    if scheme not in {"mysql", "mariadb", "sqlite"}:
        raise malformed
    try:
        config = environ.Env.db_url_config(url if scheme == "sqlite" else f"mysql://{rest}")
    except ValueError:
        raise malformed from None
    if config.get("NAME") in {None, "", ":memory:"}:
        raise malformed
    return _sqlite(folder / config["NAME"]) if scheme == "sqlite" else _mysql(config)


def _sqlite(file: Path) -> dict[str, Any]:
    options = {
        # A deferred transaction that comes to write fails at once on a busy database, whatever the timeout.
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        # FULL, because a ledger entry must survive a power cut.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    }
    return {"ENGINE": "django.db.backends.sqlite3", "NAME": str(file), "OPTIONS": options, "CONN_MAX_AGE": 60}


def _mysql(config: dict[str, Any]) -> dict[str, Any]:
    if find_spec("MySQLdb") is None:
        raise ImproperlyConfigured(
            "DATABASE_URL names MySQL or MariaDB, but their driver is not installed. Run: pip install mysqlclient"
        )
    options = {
        "connect_timeout": 5,
        **config.get("OPTIONS", {}),
        "charset": "utf8mb4",
        "isolation_level": "read committed",
        "init_command": "SET sql_mode='STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'",
    }
    return {**config, "ENGINE": "autocontrol.mysql", "OPTIONS": options, "CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True}


def _read_env_file(path: Path) -> None:
    """Hand django-environ each line as NAME=value. Any other it would drop, and log with its password."""
    if not path.is_file():
        return
    try:
        text = path.read_text(encoding="utf-8-sig")  # Notepad may add a byte order mark.
    except UnicodeDecodeError:
        raise ImproperlyConfigured(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    lines = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        if not (found := _ENV_LINE.fullmatch(line)) or not found["name"].isascii():
            raise ImproperlyConfigured(
                f"Line {number} of {path} can't be read. Write it as NAME=value, with any quotes closed, "
                "or begin it with # if it is a comment."
            )
        name = found["name"].upper() if _OUR_NAME.match(found["name"]) else found["name"]
        lines.append(f"{name}={found['value']}")
    environ.Env.read_env(io.StringIO("\n".join(lines)))
