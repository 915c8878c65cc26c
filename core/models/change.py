"""Store the change feed."""

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models


class Change(models.Model):
    """One row of the change feed. It gets its position only once it is committed: see `core.changes`."""

    position = models.BigIntegerField(null=True, unique=True)
    at = models.DateTimeField()
    kind = models.CharField(max_length=50)
    object_id = models.CharField(max_length=200)
    data = models.JSONField(encoder=DjangoJSONEncoder)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.kind} {self.object_id}"


class ChangeFeed(models.Model):
    """The one row that says how far the feed is numbered and purged. Whoever numbers holds its lock."""

    numbered_to = models.BigIntegerField(default=0)
    purged_to = models.BigIntegerField(default=0)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.purged_to}-{self.numbered_to}"
