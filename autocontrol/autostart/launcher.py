"""Start AutoControl as autostart.json beside this file says. `autocontrol autostart on` puts both in the data folder.

Windows' Run key takes a short command and no variables, and a unit or a plist is no place for a database's password.
"""

import json
import os
import subprocess
import sys
from pathlib import Path


def main() -> None:
    here = Path(__file__).resolve()
    stored = json.loads(here.with_suffix(".json").read_text(encoding="utf-8"))
    command = [stored["python"], "-m", "autocontrol", "serve", *stored["arguments"]]
    os.environ.update(stored["variables"], AUTOCONTROL_DATA=str(here.parent))
    os.chdir(stored["program"])
    if sys.platform == "win32":
        # With a hidden console, which the children share. With none, each call to adb.exe would flash one.
        with (here.parent / "logs" / "autostart.log").open("wb") as log:
            subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, creationflags=subprocess.CREATE_NO_WINDOW
            )
    else:
        os.execv(command[0], command)


if __name__ == "__main__":
    main()
