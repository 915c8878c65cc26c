"""Define the inbox item."""

from pathlib import PurePosixPath
from typing import Self

from django.core.files.storage import default_storage
from django.db import models
from django.utils.translation import gettext_lazy as _

from core import clock
from core.encrypted import EncryptedField
from core.phrases import PhraseField

# Only formats that can't hold a script.
PICTURE_TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".webp": "image/webp"}


class InboxItemQuerySet(models.QuerySet["InboxItem"]):
    def open(self) -> Self:
        return self.filter(closed_at=None)

    def close(self, *, choice: str = "", by: str = "") -> int:
        return self.open().update(closed_at=clock.now(), choice=choice, settled_by=by)


class InboxItem(models.Model):
    """A matter that needs a person. If it is closed with no choice, its cause went away."""

    kind = models.CharField(_("kind"), max_length=50)
    cause = models.TextField(_("cause"))
    cause_key = models.CharField(max_length=64, editable=False)
    # Two openers of one cause both pick the next round, and the unique index lets one in. A key that is freed on
    # closing would do the same, but MariaDB deadlocks on unique values that come and go.
    round = models.PositiveIntegerField(default=1, editable=False)
    text = PhraseField(_("text"))
    link = models.TextField(_("link"), blank=True)
    picture = models.TextField(_("picture"), blank=True)
    data = models.JSONField(default=dict, blank=True)
    opened_at = models.DateTimeField(_("opened"))
    closed_at = models.DateTimeField(_("closed"), null=True, blank=True)
    choice = models.CharField(_("choice"), max_length=50, blank=True)
    # What the person typed, such as a code. Whoever asked for it erases it after use.
    answer = EncryptedField(blank=True, editable=False)
    settled_by = models.CharField(_("settled by"), max_length=200, blank=True)

    objects = InboxItemQuerySet.as_manager()

    class Meta:
        verbose_name = _("inbox item")
        verbose_name_plural = _("inbox")
        default_permissions = ["view"]
        constraints = [models.UniqueConstraint(fields=["cause_key", "round"], name="one_item_per_cause_and_round")]
        indexes = [models.Index(fields=["closed_at", "kind"])]

    def __str__(self) -> str:
        return str(self.text)

    @property
    def takes_answer(self) -> bool:
        return self.closed_at is None and bool(self.data.get("takes_answer"))

    @property
    def picture_type(self) -> str | None:
        return PICTURE_TYPES.get(PurePosixPath(self.picture).suffix.lower())

    @property
    def has_picture(self) -> bool:
        return bool(self.picture_type) and default_storage.exists(self.picture)
