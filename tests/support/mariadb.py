"""A throw-away server. `python -m tests.support.mariadb [--stock] COMMAND…` runs a command with DATABASE_URL set to it.

It does not wait for the disk, unless `--stock` leaves it with MariaDB's own settings.
"""

import getpass
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.ports import free_port
from tests.support.waiting import wait_until

SERVER = shutil.which("mariadbd", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
QUICK = ["--innodb-log-file-size=16M", "--innodb-flush-log-at-trx-commit=2", "--debug-no-sync", "--max-connections=500"]


class MariaDB:
    def __init__(self, *, stock=False):
        self.folder = Path(tempfile.mkdtemp(prefix="mariadb-"))
        self.port = free_port()
        self.url = f"mysql://root@127.0.0.1:{self.port}/autocontrol"
        self.options = [
            "--no-defaults",
            f"--datadir={self.folder / 'data'}",
            f"--tmpdir={self.folder}",  # A server that starts deletes the temporary tables that it finds there.
            f"--user={getpass.getuser()}",
            *([] if stock else QUICK),
            "--skip-name-resolve",
        ]

    def __enter__(self):
        install = ["mariadb-install-db", *self.options, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(install, check=True, capture_output=True)
        self.start()
        # The worst default that a user's database could have.
        self._ask("CREATE DATABASE autocontrol CHARACTER SET latin1").check_returncode()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        where = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder / 'socket'}"]
        command = [SERVER, *self.options, *where]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        wait_until(lambda: self._ask("SELECT 1").returncode == 0, "MariaDB to answer", every=0.2)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def _ask(self, sql):
        client = ["mariadb", "--no-defaults", "-uroot", "-h127.0.0.1", f"-P{self.port}", "-e", sql]
        return subprocess.run(client, capture_output=True)


if __name__ == "__main__":
    stock = sys.argv[1] == "--stock"
    with MariaDB(stock=stock) as server:
        sys.exit(subprocess.run(sys.argv[1 + stock :], env={**os.environ, "DATABASE_URL": server.url}).returncode)
