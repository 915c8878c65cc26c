"""Configure Django. Nothing here needs editing: docs/reference/install.md lists the environment variables."""

import hashlib
import secrets
import socket
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from django.utils.translation import gettext_lazy

from autocontrol import PACKAGES, environment
from autocontrol.environment import BASE_DIR, variable

# This installation

DATA_DIR = environment.open_data_folder()
HOST_NAME = environment.host_name(DATA_DIR, socket.gethostname())
SECRET_KEY = variable("AUTOCONTROL_SECRET_KEY") or environment.read_or_create(
    DATA_DIR / "secret-key", secrets.token_urlsafe(48)
)
DEBUG = False
DEPLOY_ENV = variable("DEPLOY_ENV")
DEPLOY_DATABASE = variable("DEPLOY_DATABASE")

DATABASES = {"default": environment.database(variable("DATABASE_URL"), DATA_DIR)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# django-q2 declares an index with a condition, which MySQL leaves out at no cost to us.
# Django also warns of unique text over 255 characters, where InnoDB takes 768.
SILENCED_SYSTEM_CHECKS = ["models.W037", "mysql.W003"]

# Apps and pages

INSTALLED_APPS = [
    "autocontrol",
    "unfold",
    "unfold.contrib.filters",
    "unfold.contrib.forms",
    "unfold.contrib.import_export",
    "django.contrib.admin.apps.SimpleAdminConfig",  # The URLs load the pages, which most commands have no use for.
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
    "django_q",
    "core",
    "backup",
    "notify",
    "devices",
    "dedup",
    "accounts",
    "jobs",
    "editor",
    "monitor",
    "library",
    "assistant",
    # After our apps, whose `import` and `export` commands take the place of its own.
    "import_export",
]
# Without these, any member of staff may import and export.
IMPORT_EXPORT_IMPORT_PERMISSION_CODE = "change"
IMPORT_EXPORT_EXPORT_PERMISSION_CODE = "view"
MIDDLEWARE = [
    "core.monitoring.health.middleware",
    "autocontrol.middleware.known_hosts_only",
    "autocontrol.middleware.api_urls",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "autocontrol.middleware.site_time_zone",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "core.access.actors.middleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "autocontrol.urls"
API_URLCONF = "autocontrol.api_urls"
WSGI_APPLICATION = "autocontrol.wsgi.application"
# Only its files, for the API's page. As an installed app, it would load pydantic and django.test in every process.
_NINJA = Path(find_spec("ninja").origin).parent  # type: ignore[arg-type, union-attr]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates", _NINJA / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
UNFOLD = {
    "SITE_TITLE": "AutoControl",
    "SITE_HEADER": "AutoControl",
    "SITE_SYMBOL": "smartphone",
    "SITE_URL": None,
    "SHOW_LANGUAGES": True,
    "DASHBOARD_CALLBACK": "autocontrol.dashboard.get_context",
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": lambda request: "/static/core/icon.svg"}],
    "STYLES": [lambda request: "/static/core/panel.css"],
    "SCRIPTS": [lambda request: "/static/core/panel.js"],
    "SIDEBAR": {"navigation": "autocontrol.navigation.sidebar"},
}

STATIC_URL = "/static/"
STATICFILES_DIRS = [_NINJA / "static"]
WHITENOISE_USE_FINDERS = True  # Straight from each app's folder, so there is no collectstatic step.
MEDIA_ROOT = DATA_DIR / "files"
DATA_UPLOAD_MAX_NUMBER_FILES = 1000
# A database server may have several hosts, and it is the one thing that they are sure to share.
_FILES_ON_DISK = "sqlite" in DATABASES["default"]["ENGINE"] or variable("AUTOCONTROL_FILES")
if variable("AUTOCONTROL_FILES"):
    MEDIA_ROOT = Path(variable("AUTOCONTROL_FILES")).expanduser().resolve()
STORAGES = {
    "default": {
        "BACKEND": "django.core.files.storage.FileSystemStorage"
        if _FILES_ON_DISK
        else "core.db.file_storage.DatabaseStorage"
    },
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
FIXTURE_DIRS = [BASE_DIR / "fixtures"]

# Language and time

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
LANGUAGE_COOKIE_AGE = 365 * 24 * 3600
LOCALE_PATHS = [BASE_DIR / "autocontrol" / "locale"]
USE_TZ = True
# Only the first value of the site's zone, which the database keeps: see core.clock.zone.
TIME_ZONE = environment.time_zone(variable("TIME_ZONE"))
TIME_ZONE_IS_EXPLICIT = bool(variable("TIME_ZONE"))

# Access

PUBLIC_URL = environment.public_url(variable("AUTOCONTROL_URL"))
# Django's list can't say "any IP address", so autocontrol.middleware.known_hosts_only does its work.
ALLOWED_HOSTS = ["*"]
KNOWN_HOSTS = [".localhost", socket.gethostname(), f"{socket.gethostname()}.local", urlsplit(PUBLIC_URL).hostname or ""]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []

BEHIND_HTTPS = PUBLIC_URL.startswith("https:")
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = BEHIND_HTTPS
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = BEHIND_HTTPS
SECURE_HSTS_SECONDS = 30 * 24 * 3600 if BEHIND_HTTPS else 0
# Browsers ignore this header, with a warning, on plain HTTP from another PC.
SECURE_CROSS_ORIGIN_OPENER_POLICY = "same-origin" if BEHIND_HTTPS else None

# Browsers share cookies between ports, and the demo runs beside the real site.
SESSION_COOKIE_NAME = "demo-sessionid" if DATA_DIR.name == "demo" else "sessionid"
LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"
PASSWORD_RESET_TIMEOUT = 24 * 3600  # Of a link from autocontrol.password_links.
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
# By both, so that one person's typing locks out neither their office nor their namesake at another address.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = "core.preferences.login_attempts"
AXES_COOLOFF_TIME = "core.preferences.lockout"
AXES_LOCKOUT_CALLABLE = "core.access.logins.locked_out"
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = AXES_VERBOSE = AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False

# Background work

SHORT_TASK_WORKERS = 2
Q_CLUSTER = {
    # A queue for each key: a host would throw away the tasks that another key has signed.
    "name": f"autocontrol-{hashlib.sha256(SECRET_KEY.encode()).hexdigest()[:8]}",
    "label": gettext_lazy("Background work"),
    "orm": "default",
    "broker_class": "autocontrol.serving.django_q_internals.Broker",
    "workers": 2,  # Only for `qcluster`. The cluster of `serve` has its own rule.
    "recycle": 0,  # Never: it would end the host's services too.
    "guard_cycle": 1,
    "poll": 3,  # Only for the tasks that another process queues.
    "timeout": 30 * 60,
    "retry": 10 * 365 * 24 * 3600,  # Our broker never delivers twice, but django-q2 wants this above the timeout.
    "save_limit": -1,
    "catch_up": False,
    "scheduler": False,  # `serve` calls it, in the time zone that the site has at that moment.
}

LOG_FILE = DATA_DIR / "logs" / "autocontrol.log"
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "line": {
            "format": "%(asctime)s %(levelname)s %(name)s[%(process)d] %(message)s",
            "datefmt": "%Y-%m-%d %H:%M:%S%z",
        }
    },
    "handlers": {
        "file": {
            # The standard rotating handler loses lines between processes, and can't rename an open file on Windows.
            "class": "concurrent_log_handler.ConcurrentRotatingFileHandler",
            "filename": str(LOG_FILE),
            "maxBytes": 10_000_000,
            "backupCount": 5,
            "encoding": "utf-8",
            "formatter": "line",
        }
    },
    # Libraries log whole URLs, tokens included, below WARNING.
    "root": {"handlers": ["file"], "level": "WARNING"},
    "loggers": {"waitress.queue": {"level": "ERROR"}, **{package: {"level": "INFO"} for package in PACKAGES}},
}
