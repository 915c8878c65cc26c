"""Cache the posts' cover pictures, whose links expire within days."""

import io
import logging
import time
import warnings

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db.models import F, QuerySet

from core.http.fetch_errors import NotFetched, Refused
from core.phrases import phrase
from monitor.models import Post, Task
from monitor.preferences import CACHE_COVERS

MAX_BYTES = 10 * 1024**2
MAX_PIXELS = 40_000_000
SECONDS_EACH = 10
SECONDS_IN_ALL = 45
MOST_AT_ONCE = 500
SIZE = (480, 480)

logger = logging.getLogger(__name__)


def due() -> QuerySet[Post]:
    return Post.objects.filter(cover_tries_left__gt=0) if CACHE_COVERS.get() else Post.objects.none()


def cache_due() -> None:
    deadline = time.monotonic() + SECONDS_IN_ALL
    for post in due().order_by("-cover_tries_left", "-pk")[:MOST_AT_ONCE]:
        if time.monotonic() > deadline:
            break
        untried = Post.objects.filter(pk=post.pk, cover_tries_left=post.cover_tries_left)
        if untried.update(cover_tries_left=F("cover_tries_left") - 1):
            _cache(post)


def remove_all(task: Task) -> None:
    for name in task.posts.exclude(cover="").values_list("cover", flat=True).iterator():
        default_storage.delete(name)


def _cache(post: Post) -> None:
    from core.http.fetching import fetch

    same = Post.objects.filter(pk=post.pk)
    try:
        with fetch(post.cover_url, max_bytes=MAX_BYTES, seconds=SECONDS_EACH) as download:
            picture = _thumbnail(download.read())
    except NotFetched as problem:
        logger.info("No cover for the post %s: %s", post.key, problem)
        if isinstance(problem, Refused):
            same.filter(cover_url=post.cover_url).update(cover_tries_left=0)
        return
    name = default_storage.save(f"covers/{post.task_id}/{post.pk}.jpg", ContentFile(picture))
    if not same.update(cover=name, cover_tries_left=0):
        default_storage.delete(name)


def _thumbnail(content: bytes) -> bytes:
    """Re-encode a picture as a small JPEG, so that what the panel serves is a picture and nothing else."""
    from PIL import Image, ImageOps

    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(content), formats=["JPEG", "PNG", "WEBP", "GIF"])
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        image.thumbnail(SIZE)
        drawn = io.BytesIO()
        ImageOps.exif_transpose(image).convert("RGB").save(drawn, "JPEG", quality=85)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise Refused(phrase("It is not a picture of a usual kind and size.")) from None
    return drawn.getvalue()
