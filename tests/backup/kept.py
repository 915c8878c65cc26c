"""`python -m tests.backup.kept` writes the backup that every later release must restore.

Run it for a new format. Once a format is released, never write its file again.
"""

import os
from pathlib import Path

PASSPHRASE = "kept for later releases"
FOLDER = Path(__file__).with_name("formats")

if __name__ == "__main__":
    import django

    os.environ.update(DJANGO_SETTINGS_MODULE="tests.support.settings", DATABASE_URL="")
    django.setup()
    from django.conf import settings

    from backup.format import manifest, writing
    from core import startup
    from tests.backup import contents

    settings.HOST_NAME = "example"
    startup.prepare()
    contents.fill()
    writing.write(FOLDER / f"format-{manifest.FORMAT}.zip", writing.Options(passphrase=PASSPHRASE))
