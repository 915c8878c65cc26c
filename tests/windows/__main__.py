"""Run the checks on the zip in dist/, under Wine: `python -m tests.windows [NAME…]`.

`zip` plays a user, from outside. The others are those of checks.py, and run on the zip's Python.
"""

import os
import subprocess
import sys

from tests.support.databases import FileDatabase
from tests.support.site import Site
from tests.windows import wine
from windows import build

# That Python takes its search path from nowhere but its own folder.
RUN_CHECKS = (
    "import os, runpy, sys; sys.path.append(os.getcwd()); runpy.run_module('tests.windows.checks', {}, '__main__')"
)


def run_user_checks():
    options = ["--noconftest", "-o", "addopts=", "--disable-plugin-autoload", "-v", "--durations=0", "--tb=short"]
    # In a process of its own, because this one has read TEST_SLOWDOWN already.
    return subprocess.call(
        [sys.executable, "-m", "pytest", *options, "tests/windows/zip_checks.py"], cwd=build.CHECKOUT
    )


def run_inner_checks(names):
    folder = wine.empty_folder("Auto Control 检查")
    app = wine.extract(build.ZIP, folder)
    build.copy_checkout(folder, "tests", "fixtures", "manage.py")
    build.install_wheels(folder, "pytest")
    wine.compile_python(folder)
    (migrated := folder / "migrated").mkdir()
    Site(migrated, FileDatabase(migrated)).command("migrate", "--skip-checks")
    process = wine.start(wine.windows_path(app / "python.exe"), "-c", RUN_CHECKS, *names, cwd=folder)
    while printed := process.stdout.read1():
        os.write(sys.stdout.fileno(), printed)
    return process.wait()


def main(names):
    inner = [name for name in names if name != "zip"]
    statuses = []
    with wine.running():
        if "zip" in names or not names:
            statuses.append(run_user_checks())
        if inner or not names:
            statuses.append(run_inner_checks(inner))
    return any(statuses)


if __name__ == "__main__":
    os.environ["TEST_SLOWDOWN"] = wine.ENVIRONMENT["TEST_SLOWDOWN"]
    sys.exit(main(sys.argv[1:]))
