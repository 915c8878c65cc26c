"""Check and migrate the database, and import the site, when a process starts."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils.module_loading import autodiscover_modules, module_has_submodule
from filelock import FileLock

from core.db import integrity
from core.phrases import UserError, phrase

LOCK_WAIT_SECONDS = 600

_checks: list[Callable[[], None]] = []
_before_upgrade: list[Callable[[], None]] = []


def register(function: Callable[[], None]) -> None:
    """Add, from `AppConfig.ready`, a check that raises a `UserError` when the database must be left alone.

    It runs before any migration, so the tables that it reads may be missing or old.
    """
    _checks.append(function)


def before_upgrade(function: Callable[[], None]) -> None:
    """Add a function to run before a database that is in use is migrated. A `UserError` prevents the upgrade."""
    _before_upgrade.append(function)


def check() -> None:
    integrity.check()
    for function in _checks:
        function()


def prepare(*, upgrade: bool = False) -> None:
    """Check the database, and migrate an empty one. One that is in use is migrated only with `upgrade`."""
    with alone():
        check()
        executor = MigrationExecutor(connection)
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            return
        if executor.loader.applied_migrations and not upgrade:
            raise UserError(phrase("The database is older than this version. Start `autocontrol serve` to upgrade it."))
        for function in _before_upgrade if executor.loader.applied_migrations else ():
            function()
        call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
        integrity.mark_in_use()


@contextmanager
def loading() -> Iterator[None]:
    """Turn off garbage collection around imports. What they make lives for good, and it takes a quarter of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@cache
def discover(*modules: str) -> None:
    """Import these modules of every app that has them, once, so that they register what they declare."""
    autodiscover_modules(*modules)


def load_admin() -> None:
    """Import every app's `admin`, as `admin.autodiscover` does.

    django-import-export's is left out. It registers nothing, and loads openpyxl and numpy, which take 13 MB.
    """
    for app in apps.get_app_configs():
        if app.name != "import_export" and module_has_submodule(app.module, "admin"):
            import_module(f"{app.name}.admin")


@cache
@loading()
def load_everything() -> None:
    """Import the whole site before threads start: a package that two import at once can be seen half loaded."""
    import_module(settings.ROOT_URLCONF)
    discover("monitoring")


@contextmanager
def alone() -> Iterator[None]:
    """Hold the site-wide lock that keeps out every other process that is setting the database up."""
    if connection.vendor == "sqlite":
        with FileLock(settings.DATA_DIR / "run" / "set-up.lock"):
            yield
        return
    name = "CONCAT('autocontrol:', LEFT(DATABASE(), 50))"  # Named locks are shared by a server's databases.
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT GET_LOCK({name}, %s)", [LOCK_WAIT_SECONDS])
        if not cursor.fetchone()[0]:
            raise UserError(phrase("Another computer is still upgrading the database. Try again when it has finished."))
    try:
        yield
    finally:
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT RELEASE_LOCK({name})")
