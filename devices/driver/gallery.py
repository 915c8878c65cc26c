"""List and index the pictures and videos in our folder of a phone's gallery."""

import time
from urllib.parse import quote

from core.phrases import phrase
from core.worker import timeouts
from devices.driver.commands import Command
from devices.driver.errors import Refused
from devices.driver.phone import Phone
from devices.driver.read_only import ReadOnlyDevice

FOLDER = "/sdcard/DCIM/AutoControl"
INDEX_SECONDS = 10


def file_names(read_only_device: ReadOnlyDevice) -> set[str]:
    paths = read_only_device.read([Command.LIST_FILES(prefix=f"{FOLDER}/")])[0]
    return {name.strip() for name in paths.split(f"{FOLDER}/")[1:]} - {"*"}


def scan_file(phone: Phone, name: str) -> None:
    """Have the media scanner index a file of `FOLDER`, whose name holds no quote. Doing it again does no harm."""
    phone.run(Command.SCAN_MEDIA(url=f"file://{quote(f'{FOLDER}/{name}')}"))
    deadline = timeouts.now() + INDEX_SECONDS
    while "No result found" in phone.read(Command.FIND_MEDIA(where=f"_display_name='{name}'")).output:
        if timeouts.now() > deadline:
            raise Refused(phrase("%(name)s is on the phone, but its gallery does not list it.", name=name))
        phone.checkpoint()
        time.sleep(0.5)
