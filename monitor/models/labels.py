"""Store aliases and tags. They name things by platform and id, so tasks share them, and they outlive a task."""

from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _

from monitor.models.task import KEY_LENGTH, Mode


class Alias(models.Model):
    platform = models.CharField(max_length=32)
    kind = models.CharField(max_length=8, choices=Mode)
    key = models.CharField(max_length=KEY_LENGTH)
    text = models.CharField(max_length=128)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["platform", "kind", "key"], name="monitor_alias_once")]

    def __str__(self) -> str:
        return self.text


class Tag(models.Model):
    class Colour(models.TextChoices):
        CYAN = "cyan", _("Cyan")
        PINK = "pink", _("Pink")
        GREEN = "green", _("Green")
        ORANGE = "orange", _("Orange")
        MUTED = "muted", _("Grey")

    name = models.CharField(_("name"), max_length=32, unique=True)
    colour = models.CharField(_("colour"), max_length=8, choices=Colour, default=Colour.CYAN)
    position = models.PositiveIntegerField(_("position"), blank=True, help_text=_("Leave it empty to come last."))

    class Meta:
        verbose_name = _("tag")
        verbose_name_plural = _("tags")
        ordering = ["position", "pk"]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        if self.position is None:
            self.position = (Tag.objects.aggregate(last=models.Max("position"))["last"] or 0) + 1
        super().save(*args, **kwargs)


class Tagging(models.Model):
    platform = models.CharField(max_length=32)
    post_key = models.CharField(max_length=KEY_LENGTH)
    tag = models.ForeignKey(Tag, models.CASCADE, related_name="taggings")

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["platform", "post_key", "tag"], name="monitor_tagging_once")]

    def __str__(self) -> str:
        return f"{self.post_key}: {self.tag}"
