"""Store apps, their files, and media sets."""

import re
from pathlib import PurePosixPath
from typing import Self

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from core.phrases import NotFound, PhraseField, phrase


class AppQuerySet(models.QuerySet["App"]):
    def get_by_name(self, package: str) -> "App":
        if app := self.filter(package=package.strip()).first():
            return app
        raise NotFound(phrase("The library has no app %(package)s. Add its APK first.", package=package))


class App(models.Model):
    package = models.CharField(_("package"), max_length=255, unique=True, editable=False)
    # Apart from the name, so that a new version can change the one and never the other.
    label = models.CharField(_("its own label"), max_length=200, blank=True, editable=False)
    name = models.CharField(_("name"), max_length=200, blank=True, help_text=_("Shown in place of the app's label."))
    note = models.TextField(_("note"), blank=True)
    in_store = models.BooleanField(_("in the on-phone store"), default=True)
    icon = models.TextField(blank=True, editable=False, help_text="A small PNG, as a data: address.")
    signer = models.CharField(_("trusted signer"), max_length=64, blank=True, editable=False)

    objects = AppQuerySet.as_manager()

    class Meta:
        verbose_name = _("app")
        verbose_name_plural = _("apps")
        ordering = ["package"]

    def __str__(self) -> str:
        return self.name or self.label or self.package

    def get_absolute_url(self) -> str:
        return reverse("admin:library_app_change", args=[self.pk])


class AssetQuerySet(models.QuerySet["Asset"]):
    def usable(self) -> Self:
        return self.filter(held=False).exclude(presence=Asset.Presence.MISSING)

    def newest_first(self) -> Self:
        return self.order_by("-version_code", "-pk")

    def get_media(self, name: str) -> "Asset":
        if asset := self.filter(Q(name=name) | Q(sha256=name), app=None).usable().order_by("pk").last():
            return asset
        raise NotFound(phrase("The library has no picture or video %(name)s.", name=name))


class Asset(models.Model):
    """One file: a build of an app, or with no app, a picture or a video."""

    class Presence(models.TextChoices):
        PRESENT = "ok", _("Stored")
        SUSPECTED = "unknown", _("May be missing")
        MISSING = "missing", _("Lost")

    sha256 = models.CharField("SHA-256", max_length=64, unique=True, editable=False)
    name = models.CharField(_("name"), max_length=200)
    keep = models.BooleanField(_("keep"), default=False, help_text=_("Never prune this version."))
    extension = models.CharField(_("type"), max_length=10, editable=False)
    size = models.PositiveBigIntegerField(_("size"), editable=False)
    stored_as = models.CharField(max_length=200, editable=False)
    origin = PhraseField(_("source"))
    added_at = models.DateTimeField(_("added"), editable=False)
    held = models.BooleanField(_("waits for a decision"), default=False, editable=False)
    presence = models.CharField(_("file"), max_length=8, choices=Presence, default=Presence.PRESENT, editable=False)
    checked_at = models.DateTimeField(null=True, editable=False)

    app = models.ForeignKey(App, models.CASCADE, "assets", verbose_name=_("app"), null=True, editable=False)
    version_code = models.BigIntegerField(_("version code"), null=True, editable=False)
    version_name = models.CharField(_("version"), max_length=100, blank=True, editable=False)
    min_sdk = models.PositiveIntegerField(_("minimum SDK"), default=0, editable=False)
    abis = models.JSONField(_("processors"), default=list, editable=False)
    signer = models.CharField(_("signer"), max_length=64, blank=True, editable=False)
    # After a change of key, each signature scheme may have its own.
    all_signers = models.JSONField(default=list, editable=False)
    # Of a bundle: the member that holds each split, the base being "", and the expansion files.
    splits = models.JSONField(default=dict, editable=False)
    expansions = models.JSONField(default=list, editable=False)

    objects = AssetQuerySet.as_manager()

    class Meta:
        verbose_name = _("file")
        verbose_name_plural = _("files")

    def __str__(self) -> str:
        return f"{self.app} {self.version}" if self.app else self.name

    @property
    def version(self) -> str:
        return f"{self.version_name} ({self.version_code})".strip() if self.app_id else ""

    @property
    def item(self) -> str:
        """Return its key in a slot: the package, or else its id. No package name starts with a digit."""
        return self.app.package if self.app else str(self.pk)

    @property
    def gallery_ending(self) -> str:
        return f"-{self.sha256[:12]}.{self.extension}"

    @property
    def gallery_name(self) -> str:
        return re.sub(r"[^\w-]", "_", PurePosixPath(self.name).stem)[:50] + self.gallery_ending


class MediaSet(models.Model):
    name = models.CharField(_("name"), max_length=80, unique=True)
    assets = models.ManyToManyField(
        Asset, "media_sets", verbose_name=_("pictures and videos"), limit_choices_to={"app": None}, blank=True
    )

    class Meta:
        verbose_name = _("media set")
        verbose_name_plural = _("media sets")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name
