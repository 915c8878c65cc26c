"""Save and purge the screenshots and hierarchy dumps of runs, without secrets."""

import io
import logging
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone

from core.secrets.scrubbing import MASK
from core.secrets.vault import scrub
from devices.driver import Phone, PhoneError
from devices.driver.read_only import to_jpeg
from devices.screen.dump import Element, Screen
from jobs.models import Run

FOLDER = "runs"
PROOFS_FOLDER = "proofs"
# Enough to read, at a third of the bytes.
PROOF_PIXELS, PROOF_QUALITY = 1280, 75
_NAMES_A_PASSWORD = re.compile("passw|pwd|密码", re.IGNORECASE)

logger = logging.getLogger(__name__)


@dataclass
class Artifacts:
    """The file names of a failure's screenshot and dump. Either is empty if the phone would not give it."""

    screenshot: str = ""
    hierarchy: str = ""


def capture(phone: Phone, run: Run) -> Artifacts:
    artifacts, picture, screen = Artifacts(), None, None
    with suppress(PhoneError):  # An app can forbid screenshots and still have a hierarchy.
        picture = phone.screenshot()
    try:
        with suppress(PhoneError):
            screen = phone.screen()
        if picture:
            artifacts.screenshot = _save(run, ".jpg", painted_over(picture, screen))
        if screen:
            artifacts.hierarchy = _save(run, ".xml", scrub(screen.rewritten(public_text)).encode())
    except OSError as error:
        logger.warning("Run %s: could not keep the screen: %s", run.pk, error)
    return artifacts


def keep_screenshot(phone: Phone, run: Run, number: int) -> str:
    return _save(run, f"_{number}.jpg", painted_over(phone.screenshot(), phone.screen()))


def keep_proof(phone: Phone, run: Run) -> tuple[str, int]:
    """Save a proof, and return its file's name and size."""
    picture = to_jpeg(painted_over(phone.screenshot(), phone.screen()), run.device.serial, PROOF_QUALITY, PROOF_PIXELS)
    name = f"{PROOFS_FOLDER}/{timezone.now():%Y-%m-%d}/{run.pk}.jpg"
    return default_storage.save(name, ContentFile(picture)), len(picture)


def public_text(element: Element) -> str:
    """Return an element's text without secrets. A password field's is hidden whole, even when the app shows it."""
    is_field = "EditText" in element.class_name and element.text != element.hint
    named = is_field and _NAMES_A_PASSWORD.search(f"{element.short_id} {element.hint} {element.desc}")
    return MASK if element.text and (named or "password" in element.states) else scrub(element.text)


def painted_over(picture: bytes, screen: Screen | None) -> bytes:
    private = [each.bounds for each in (screen.elements if screen else []) if public_text(each) != each.text]
    if not private:
        return picture
    from PIL import Image

    image, painted = Image.open(io.BytesIO(picture)).convert("RGB"), io.BytesIO()
    for bounds in private:
        image.paste("black", bounds)
    image.save(painted, "JPEG", quality=80)
    return painted.getvalue()


def _save(run: Run, ending: str, content: bytes) -> str:
    return default_storage.save(
        f"{FOLDER}/{run.queued_at:%Y-%m-%d}/{run.pk or run.trial_id}{ending}", ContentFile(content)
    )


def purge(folder: str = FOLDER, *, before: datetime, keep_runs: set[int | None]) -> None:
    days = default_storage.listdir(folder)[0] if default_storage.exists(folder) else []
    for day in (day for day in days if day < f"{before:%Y-%m-%d}"):
        names = default_storage.listdir(f"{folder}/{day}")[1]
        old = [name for name in names if (run := re.match(r"\d+", name)) and int(run[0]) not in keep_runs]
        for name in old:
            default_storage.delete(f"{folder}/{day}/{name}")
        if len(old) == len(names):
            default_storage.delete(f"{folder}/{day}")
