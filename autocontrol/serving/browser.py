"""Open a page in the user's browser."""

import sys
import webbrowser

from django.utils.html import format_html

from autocontrol import environment
from core.worker import lock_files

REDIRECT = lock_files.FOLDER / "open.html"


def open_page(url: str) -> None:
    """Open `url` if there is a desktop. A fragment is taken for a secret, and kept from the computer's other users."""
    if sys.platform == "linux":
        # With no desktop, Python would start a text browser in this terminal.
        if not any(map(environment.variable, ["DISPLAY", "WAYLAND_DISPLAY", "BROWSER"])):
            return
        if "#" in url:  # Every user can read the browser's command line there.
            environment.write_private(REDIRECT, format_html('<meta http-equiv="refresh" content="0;url={}">', url))
            url = REDIRECT.as_uri()
    webbrowser.open(url)
