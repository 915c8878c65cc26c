"""Store the pop-up watchers that apply to every job."""

from typing import TYPE_CHECKING

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

if TYPE_CHECKING:
    from jobs.steps.watchers import WatcherRule


class WatcherManager(models.Manager["Watcher"]):
    def rules(self) -> list["WatcherRule"]:
        return [watcher.rule() for watcher in self.filter(enabled=True)]


class Watcher(models.Model):
    """A pop-up that is dismissed in every job."""

    name = models.CharField(_("name"), max_length=120, unique=True)
    enabled = models.BooleanField(_("enabled"), default=True)
    shows = models.CharField(
        _("the pop-up says"),
        max_length=200,
        blank=True,
        help_text=_("Part of its text. If this is empty, the button alone is enough."),
    )
    button_text = models.CharField(_("tap the button that says"), max_length=200, blank=True)
    button_id = models.CharField(
        _("tap the button with the id"),
        max_length=200,
        blank=True,
        help_text=_("With no button given, Back is pressed."),
    )
    app = models.CharField(
        _("only in the app"),
        max_length=255,
        blank=True,
        validators=[RegexValidator(r"\A[A-Za-z0-9_.]+\Z", _("Enter a package name such as com.example.demo."))],
        help_text=_("A package name. If this is empty, any app."),
    )
    limit = models.PositiveIntegerField(
        _("times in one run"), default=20, validators=[MinValueValidator(1), MaxValueValidator(10_000)]
    )

    objects = WatcherManager()

    class Meta:
        verbose_name = _("pop-up watcher")
        verbose_name_plural = _("pop-up watchers")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if not (self.shows or self.button_text or self.button_id):
            raise ValidationError(_("Give the pop-up's text, its button, or both."))

    def rule(self) -> "WatcherRule":
        from devices.screen.selectors import Selector  # Building these classes would slow the start of every command.
        from jobs.steps.watchers import WatcherRule

        button = popup = None
        if self.button_text:
            described = Selector(desc=self.button_text, id=self.button_id or None)
            button = Selector(text=self.button_text, id=self.button_id or None, fallbacks=(described,))
        elif self.button_id:
            button = Selector(id=self.button_id)
        if self.shows:
            popup = Selector(text_contains=self.shows, fallbacks=(Selector(desc_contains=self.shows),))
        return WatcherRule.model_construct(
            label=self.name,
            el=popup or button or Selector(),
            tap=button,
            press=None if button else "back",
            app=self.app or None,
            limit=self.limit,
        )
