"""Write the entry by which a system runs a Python script for one user: a Run key, a systemd unit or a LaunchAgent."""

import getpass
import plistlib
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import platformdirs

from core.phrases import Phrase, UserError, phrase

UNIT = """\
[Unit]
Description=AutoControl

[Service]
ExecStart=:/usr/bin/env {command}
Restart=on-failure
RestartSec=10
# Only serve gets the signal, so that it can stop its workers in order.
KillMode=mixed
TimeoutStopSec=60

[Install]
WantedBy=default.target
"""


class Entry:
    """An entry that takes effect at the next start. None of these methods starts or stops anything now."""

    place: Path | str

    def write(self, script: Path) -> None:
        """Create the entry, or point it at this Python."""
        raise NotImplementedError

    def remove(self) -> None:
        raise NotImplementedError

    def exists(self) -> bool:
        raise NotImplementedError

    def enable(self) -> None:
        """Do whatever the system needs besides the entry."""

    def is_enabled(self) -> bool:
        return self.exists()

    def when(self) -> Phrase:
        return phrase("AutoControl starts when you log on to this computer, with no window.")


class SystemdUnit(Entry):
    LINGERING = Path("/var/lib/systemd/linger")
    place: Path

    def __init__(self, name: str) -> None:
        self.place = platformdirs.user_config_path() / "systemd" / "user" / f"{name}.service"
        self._link = self.place.parent / "default.target.wants" / self.place.name

    def write(self, script: Path) -> None:
        self._link.parent.mkdir(parents=True, exist_ok=True)
        command = " ".join(map(_quote_for_systemd, [sys.executable, str(script)]))
        self.place.write_text(UNIT.format(command=command), encoding="utf-8")

    def remove(self) -> None:
        self._link.unlink(missing_ok=True)
        self.place.unlink(missing_ok=True)

    def exists(self) -> bool:
        return self.place.exists()

    def enable(self) -> None:
        try:
            # Lingering starts a user's units at boot. Where it is refused, `when` says so.
            subprocess.run(["loginctl", "--no-ask-password", "enable-linger"], capture_output=True, check=False)
        except FileNotFoundError:
            raise UserError(phrase("This needs systemd, which this computer does not have.")) from None
        # The link that `systemctl --user enable` makes. That needs the user's bus, which su and cron don't give.
        self._link.unlink(missing_ok=True)
        self._link.symlink_to(self.place)

    def is_enabled(self) -> bool:
        return self._link.exists()

    def when(self) -> Phrase:
        if (self.LINGERING / getpass.getuser()).exists():
            return phrase("AutoControl starts with this computer, before anybody logs on.")
        return phrase(
            "AutoControl runs only while you are logged on. To start it at boot: sudo loginctl enable-linger %(user)s",
            user=getpass.getuser(),
        )


class LaunchAgent(Entry):
    place: Path

    def __init__(self, name: str) -> None:
        self.place = Path.home() / "Library" / "LaunchAgents" / f"{name}.plist"

    def write(self, script: Path) -> None:
        agent = {
            "Label": self.place.stem,
            "ProgramArguments": [sys.executable, str(script)],
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ExitTimeOut": 60,
            "ProcessType": "Interactive",  # Or macOS would throttle its processor and disk.
            "StandardErrorPath": str(script.parent / "logs" / "autostart.log"),
        }
        self.place.parent.mkdir(parents=True, exist_ok=True)
        self.place.write_bytes(plistlib.dumps(agent))
        self.place.chmod(0o644)  # launchd refuses one that others may write to.

    def remove(self) -> None:
        self.place.unlink(missing_ok=True)

    def exists(self) -> bool:
        return self.place.exists()


if sys.platform == "win32":
    import winreg

    class RunKey(Entry):
        RUN = r"Software\Microsoft\Windows\CurrentVersion\Run"
        # Where Task Manager and Settings record an entry that the user has disabled: its first byte is then odd.
        APPROVED = r"Software\Microsoft\Windows\CurrentVersion\Explorer\StartupApproved\Run"
        LONGEST_COMMAND = 260

        def __init__(self, name: str) -> None:
            self._name = name
            self.place = rf"HKEY_CURRENT_USER\{self.RUN}\{name}"

        def write(self, script: Path) -> None:
            command = f'"{Path(sys.executable).with_name("pythonw.exe")}" "{script}"'
            if len(command) > self.LONGEST_COMMAND:
                raise UserError(phrase("Windows can't start so long a path. Move AutoControl to a shorter one."))
            if self._read(self.RUN) != command:  # Antivirus programs ask about each write.
                with winreg.CreateKey(winreg.HKEY_CURRENT_USER, self.RUN) as key:
                    winreg.SetValueEx(key, self._name, 0, winreg.REG_SZ, command)

        def remove(self) -> None:
            self._delete(self.RUN)
            self._delete(self.APPROVED)

        def exists(self) -> bool:
            return self._read(self.RUN) is not None

        def enable(self) -> None:
            self._delete(self.APPROVED)

        def is_enabled(self) -> bool:
            approval = self._read(self.APPROVED)
            return self.exists() and not (isinstance(approval, bytes) and approval[0] % 2)

        def _read(self, path: str) -> object:
            with suppress(FileNotFoundError), winreg.OpenKey(winreg.HKEY_CURRENT_USER, path) as key:
                return winreg.QueryValueEx(key, self._name)[0]
            return None

        def _delete(self, path: str) -> None:
            with (
                suppress(FileNotFoundError),
                winreg.OpenKey(winreg.HKEY_CURRENT_USER, path, access=winreg.KEY_SET_VALUE) as key,
            ):
                winreg.DeleteValue(key, self._name)


def for_this_system(name: str) -> Entry:
    if sys.platform == "win32":
        return RunKey(name)
    return LaunchAgent(name) if sys.platform == "darwin" else SystemdUnit(name)


def _quote_for_systemd(word: str) -> str:
    return '"{}"'.format(word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("%", "%%"))
