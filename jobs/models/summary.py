"""Define the daily summary."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from core import clock
from notify.models import Channel


class DailySummary(models.Model):
    """A message with every job's count and the names of the missing, sent to one channel each day."""

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="+", verbose_name=_("channel"))
    time = models.TimeField(_("time"), help_text=_("In the site's time zone, such as 21:00."))
    owner = models.CharField(
        _("owner"), max_length=200, blank=True, help_text=_("Only this owner's accounts. Leave it empty for all.")
    )
    # It is next sent at the first `time` after this.
    handled_until = models.DateTimeField(default=clock.now, editable=False)

    class Meta:
        verbose_name = _("daily summary")
        verbose_name_plural = _("daily summaries")
        ordering = ["time", "pk"]

    def __str__(self) -> str:
        return f"{self.channel} {self.time:%H:%M} {self.owner}".strip()
