"""Store files in the database, in chunks."""

from django.db import models


class StoredFile(models.Model):
    """A file of `core.db.file_storage.DatabaseStorage`. It gets its name last, so that nobody reads half of one."""

    name = models.CharField(max_length=500, unique=True, null=True, blank=True)
    size = models.PositiveBigIntegerField(default=0)
    saved_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name or ""


class FileChunk(models.Model):
    file = models.ForeignKey(StoredFile, models.CASCADE, related_name="chunks")
    number = models.PositiveIntegerField()
    content = models.BinaryField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["file", "number"], name="one_chunk_per_place")]

    def __str__(self) -> str:
        return f"{self.file_id}:{self.number}"
