"""For a benchmark that runs the site's code in its own process."""

import json
import os
import shutil
import tempfile
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import django
import psutil
from django.conf import settings
from django.db import connection

from tests.support.mariadb import MariaDB

TODAY = datetime.now(UTC).date()
FOR_FILLING = ["--innodb-buffer-pool-size=4G", "--innodb-log-file-size=1G", "--innodb-doublewrite=0"]


@contextmanager
def empty_site():
    """Django, on a database that is dropped afterwards. Import the models inside the block."""
    _set_up_django()
    own_name = connection.settings_dict["NAME"]
    connection.creation.create_test_db(verbosity=0, serialize=False)
    try:
        yield
    finally:
        connection.creation.destroy_test_db(own_name, verbosity=0)


def add_database_options(parser):
    parser.add_argument("--mariadb", action="store_true", help="on a MariaDB of its own, with the stock settings")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the database there, for today's next runs")


@contextmanager
def filled_site(options, name, fill):
    """Django, on a database that `fill` has filled. Yields what `fill` returned, which must fit in JSON."""
    with ExitStack() as stack:
        if options.keep or options.mariadb:
            folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="benchmark-")))
            yield stack.enter_context(_kept_site(folder, name, fill, mariadb=options.mariadb))
        else:
            stack.enter_context(empty_site())
            yield fill()


@contextmanager
def stopwatch():
    """Yield a list that gets the milliseconds by the clock, then those of CPU, with a MariaDB of our own counted in."""
    servers = psutil.Process().children() if connection.vendor == "mysql" else []

    def read():
        return time.perf_counter(), time.process_time() + sum(sum(server.cpu_times()[:2]) for server in servers)

    spent, before = [], read()
    yield spent
    spent += [round((after - start) * 1000) for after, start in zip(read(), before, strict=True)]


@contextmanager
def _kept_site(folder, name, fill, *, mariadb):
    """Fill the database once a day, since its rows are dated from today. Later runs apply any new migrations."""
    home = folder.resolve() / f"{name}-{'mariadb' if mariadb else 'sqlite'}"
    filled = home / f"filled-{TODAY}"
    if not filled.exists():
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir(parents=True)
    with ExitStack() as stack:
        server = mariadb and stack.enter_context(_KeptMariaDB(home / "data"))
        os.environ["DATABASE_URL"] = server.url if server else ""
        _set_up_django()
        connection.settings_dict["TEST"]["NAME"] = "kept" if server else str(home / "site.sqlite3")
        if filled.exists():
            shutil.copytree(home / "files", settings.DATA_DIR, dirs_exist_ok=True)
        connection.creation.create_test_db(verbosity=0, serialize=False, keepdb=True)
        stack.callback(connection.close)
        if not filled.exists():
            result = json.dumps(fill())
            connection.close()
            shutil.copytree(settings.DATA_DIR, home / "files")
            filled.write_text(result)
            if server:
                server.restart_with_stock_settings()
        yield json.loads(filled.read_text())


class _KeptMariaDB(MariaDB):
    def __init__(self, data):
        super().__init__(stock=True)
        self.is_new = not data.exists()
        self.stock_options = [f"--datadir={data}" if "--datadir" in each else each for each in self.options]
        self.options = self.stock_options + (FOR_FILLING if self.is_new else [])

    def __enter__(self):
        if self.is_new:
            return super().__enter__()
        self.start()
        return self

    def restart_with_stock_settings(self):
        self.stop()
        self.options = self.stock_options
        self.start()


def _set_up_django():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.support.settings"
    django.setup()
