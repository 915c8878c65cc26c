"""Store the installation's time zone and environment stamp."""

from django.conf import settings
from django.db import models
from django.utils.translation import gettext_lazy as _


class DeploymentQuerySet(models.QuerySet["Deployment"]):
    def current(self) -> "Deployment":
        return self.get_or_create(pk=1, defaults={"time_zone": settings.TIME_ZONE})[0]


class Deployment(models.Model):
    """The one row that describes this installation to every host."""

    time_zone = models.CharField(_("time zone"), max_length=64)
    # The environment stamp. It is empty until a process with DEPLOY_ENV migrates the database.
    environment = models.CharField(max_length=10, blank=True)
    stamp_id = models.UUIDField(null=True, blank=True)
    stamped_at = models.DateTimeField(null=True, blank=True)

    objects = DeploymentQuerySet.as_manager()

    def __str__(self) -> str:
        return self.time_zone
