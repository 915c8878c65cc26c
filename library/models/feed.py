"""Store release feeds and the files that they have offered."""

import re
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from core.encrypted import EncryptedField
from core.phrases import PhraseField
from library.models.asset import App, Asset, MediaSet


def validate_address(address: str) -> None:
    try:
        parts = urlsplit(address)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValidationError(_("Give a complete address that starts with https:// or http://."))


class Feed(models.Model):
    class Kind(models.TextChoices):
        GITHUB = "github", _("GitHub releases")
        RSS = "rss", _("RSS or Atom")
        DIRECT = "direct", _("One file's address")

    name = models.CharField(_("name"), max_length=80, unique=True)
    kind = models.CharField(_("kind"), max_length=8, choices=Kind, default=Kind.GITHUB)
    address = models.CharField(
        _("address"),
        max_length=1000,
        validators=[validate_address],
        help_text=_("Such as https://github.com/OWNER/NAME. Write {token} where a key belongs."),
    )
    token = EncryptedField(
        _("token"), blank=True, help_text=_("It takes the place of {token}, or else is sent as a bearer token.")
    )
    pattern = models.CharField(_("file names"), max_length=200, blank=True, help_text=_("Only these: *arm64*.apk"))
    prereleases = models.BooleanField(_("take pre-releases"), default=False)
    app = models.ForeignKey(
        App, models.SET_NULL, verbose_name=_("app"), null=True, blank=True, help_text=_("The first download sets it.")
    )
    media_set = models.ForeignKey(
        MediaSet,
        models.CASCADE,
        verbose_name=_("media set"),
        null=True,
        blank=True,
        help_text=_("Choose one for a feed of pictures and videos."),
    )
    every_minutes = models.PositiveIntegerField(
        _("check every (minutes)"), default=360, validators=[MinValueValidator(5), MaxValueValidator(525_600)]
    )
    enabled = models.BooleanField(_("enabled"), default=True)

    # The headers of a conditional request.
    conditions = models.JSONField(default=dict, editable=False)
    due_at = models.DateTimeField(_("next check"), null=True, editable=False)
    quiet_until = models.DateTimeField(null=True, editable=False)
    checked_at = models.DateTimeField(_("last check"), null=True, editable=False)
    failures = models.PositiveIntegerField(default=0, editable=False)
    problem = PhraseField(_("problem"))

    class Meta:
        verbose_name = _("feed")
        verbose_name_plural = _("feeds")

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("admin:library_feed_change", args=[self.pk])

    def clean(self) -> None:
        if re.search(r"//[^/]*(?<!\{token\})@|[?&](passkey|\w*token|api_?key)=(?!\{token\})", self.address):
            raise ValidationError(_("Put the key or password under Token, and write {token} in its place."))
        if self.app_id and self.media_set_id:
            raise ValidationError(_("Choose an app or a media set, not both."))


class ReleaseState(models.TextChoices):
    WAITING = "queued", _("Waiting")
    STORED = "done", _("Stored")
    PASSED = "passed", _("A newer one was there")
    REFUSED = "failed", _("Refused")


class Release(models.Model):
    """A file that a feed has offered, however often."""

    State = ReleaseState

    feed = models.ForeignKey(Feed, models.CASCADE, "releases")
    key = models.CharField(max_length=64)
    title = models.CharField(_("title"), max_length=200)
    name = models.CharField(_("file"), max_length=200)
    # As the feed gave it, but with {token} in place of the token.
    address = models.TextField()
    sha256 = models.CharField(max_length=64, blank=True)
    state = models.CharField(_("state"), max_length=8, choices=State)
    problem = PhraseField(_("problem"))
    tries = models.PositiveIntegerField(default=0)
    # What the server called the file when the partial download began.
    validator = models.CharField(max_length=200, blank=True)
    asset = models.ForeignKey(Asset, models.SET_NULL, null=True)
    first_seen_at = models.DateTimeField(_("first seen"))
    last_seen_at = models.DateTimeField(_("last seen"))

    class Meta:
        verbose_name = _("release")
        verbose_name_plural = _("releases")
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["feed", "key"], name="one_release_for_all_sightings"),
            models.CheckConstraint(name="release_state", condition=models.Q(state__in=ReleaseState.values)),
        ]

    def __str__(self) -> str:
        return self.title
