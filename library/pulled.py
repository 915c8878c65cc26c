"""Store and list the files that `pull_file` copies from phones. Each name starts with its run's or trial's id."""

from datetime import timedelta
from typing import IO, Any

from django.core.files import File
from django.core.files.storage import default_storage

from core import clock
from core.phrases import NotFound, phrase
from library import preferences

FOLDER = "pulled"


def save(name: str, content: "File[Any]") -> str:
    return default_storage.save(f"{FOLDER}/{name}", content).removeprefix(f"{FOLDER}/")


def names() -> list[str]:
    """List the stored files, the newest run's first, and those of trials last."""
    found = default_storage.listdir(FOLDER)[1] if default_storage.exists(FOLDER) else []
    return sorted(found, key=lambda name: (name[0].isdecimal(), name.find("_"), name), reverse=True)


def open_file(name: str) -> IO[bytes]:
    if name not in names():
        raise NotFound(phrase("There is no such file."))
    return default_storage.open(f"{FOLDER}/{name}")


def purge() -> None:
    before = clock.now() - timedelta(days=preferences.LOG_DAYS.get())
    for path in (f"{FOLDER}/{name}" for name in names()):
        if default_storage.get_modified_time(path) < before:
            default_storage.delete(path)
