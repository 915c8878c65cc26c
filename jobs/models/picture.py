"""Store the screens that runs keep: failures, `screenshot` steps and proofs."""

from typing import TYPE_CHECKING

from django.db import models
from django.db.models.fields.files import FieldFile
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from core.phrases import Phrase, PhraseField
from jobs.progress import failure_reasons

if TYPE_CHECKING:
    from devices.screen.dump import Screen


def is_stored(file: FieldFile) -> bool:
    """Tell whether this host has the file."""
    return bool(file.name and file.storage.exists(file.name))


class Kind(models.TextChoices):
    FAILURE = "failure", _("Failed")
    SCREENSHOT = "screenshot", _("Screenshot")
    PROOF = "proof", _("Proof")


class RunPicture(models.Model):
    """One masked screen. It has no foreign keys, because a proof may outlast its run."""

    Kind = Kind

    run_id = models.BigIntegerField(db_index=True)
    kind = models.CharField(max_length=12, choices=Kind.choices)
    # Whose turn it was: an account, or a loop's item. Empty outside any.
    account = models.CharField(max_length=200, blank=True)
    path = models.CharField(max_length=120, blank=True)
    # A failure's reason, a step's label or a block's name.
    caption = PhraseField()
    # The ledger entry that a proof is for.
    scope_key = models.CharField(max_length=64, blank=True, db_index=True)
    # An app that forbids screenshots leaves a failure with only its hierarchy.
    image = models.FileField(blank=True)
    hierarchy = models.FileField(blank=True)
    # A proof's, in bytes.
    size = models.PositiveIntegerField(default=0)
    taken_at = models.DateTimeField()

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["kind", "taken_at", "size"])]

    def __str__(self) -> str:
        return f"#{self.run_id} {self.path}"

    def get_absolute_url(self) -> str:
        return reverse("admin:jobs_run_picture", args=[self.pk])

    @property
    def headline(self) -> Phrase:
        return failure_reasons.headline(self.caption)

    def screen(self) -> "Screen | None":
        """Parse the stored hierarchy, if this host has it."""
        from devices.screen.dump import Screen  # Building the selector's classes would slow every command.

        if not is_stored(self.hierarchy):
            return None
        with self.hierarchy.open("rb") as file:
            return Screen.parse(file.read().decode())
