"""Store custom actions and step defaults."""

import json
from typing import Any

from django.db import models
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from core.phrases import NotFound, phrase
from jobs.models.job import Job


class ActionQuerySet(models.QuerySet["Action"]):
    def get_by_name(self, name: str) -> "Action":
        if action := self.filter(name=name.strip()).first():
            return action
        known = ", ".join(self.values_list("name", flat=True)[:20]) or "—"
        raise NotFound(phrase("There is no action named “%(name)s”. Actions: %(known)s.", name=name, known=known))


class Action(models.Model):
    """A named list of steps. A job's revision holds its own copy of each one that it calls."""

    # From `source`, for lists and searches.
    name = models.CharField(_("name"), max_length=120, unique=True)
    icon = models.CharField(_("icon"), max_length=60)
    description = models.TextField(_("description"), blank=True)
    app = models.CharField(_("app"), max_length=255, blank=True)
    aliases = models.JSONField(_("aliases"), default=list, blank=True)
    preconditions = models.JSONField(_("preconditions"), default=list, blank=True)

    source = models.TextField()
    version = models.PositiveIntegerField(_("version"), default=0)
    author = models.CharField(_("author"), max_length=200, blank=True)
    updated_at = models.DateTimeField(_("saved"))
    source_request = models.TextField(_("request that it was made from"), blank=True)
    hits = models.PositiveIntegerField(_("times chosen for a request"), default=0)

    # Directly or through other actions.
    jobs = models.ManyToManyField(Job, related_name="actions")
    callers = models.ManyToManyField("self", symmetrical=False, related_name="calls")

    objects = ActionQuerySet.as_manager()

    class Meta:
        verbose_name = _("custom action")
        verbose_name_plural = _("custom actions")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("admin:jobs_action_change", args=[self.pk])

    @property
    def users(self) -> list[str]:
        return [*map(str, self.jobs.all()), *map(str, self.callers.all())]

    @property
    def definition(self) -> dict[str, Any]:
        """The action's file, as data."""
        return dict(json.loads(self.source))


class StepDefault(models.Model):
    """The options of one step type that differ from the factory's settings."""

    step_type = models.CharField(_("step type"), max_length=60, unique=True)
    values = models.JSONField(default=dict)

    class Meta:
        verbose_name = _("step default")
        verbose_name_plural = _("step defaults")
        default_permissions = ("view", "change")

    def __str__(self) -> str:
        return self.step_type
