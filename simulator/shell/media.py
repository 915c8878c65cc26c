"""Simulate the media scanner, and the gallery's index as `content query` shows it."""

import re
from urllib.parse import unquote

from simulator.costs import spend
from simulator.shell.process import Failed, Process, program

SCAN_FILE = "android.intent.action.MEDIA_SCANNER_SCAN_FILE"


def hear_broadcast(process: Process) -> None:
    path = unquote(process.option("-d") or "").removeprefix("file://")
    if process.option("-a") == SCAN_FILE and process.phone.files.get(path):
        process.phone.gallery.add(path)


@program("content")
async def content(process: Process) -> None:
    phone = process.phone
    await spend(phone.costs.input_tool)
    if process.args[0] != "query" or not (process.option("--uri") or "").startswith("content://media/"):
        raise Failed("Error while accessing provider")
    wanted = re.fullmatch(r"_display_name='(.*)'", process.option("--where") or "")
    names = [path.rpartition("/")[2] for path in sorted(phone.gallery) if phone.files.get(path)]
    rows = [name for name in names if not wanted or name == wanted[1]]
    process.print(*[f"Row: {number} _display_name={name}" for number, name in enumerate(rows)] or ["No result found."])
