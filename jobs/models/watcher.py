"""Store the pop-up watchers that apply to every job."""

from functools import lru_cache
from typing import TYPE_CHECKING

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from core.db import plain_sql
from core.phrases import UserError

if TYPE_CHECKING:
    from jobs.steps.watchers import WatcherRule

# Room for a small inline picture.
MAX_LENGTH = 100_000


class WatcherManager(models.Manager["Watcher"]):
    def rules(self) -> list["WatcherRule"]:
        """Return the enabled watchers' rules. Every run asks."""
        rows = plain_sql.rows("SELECT name, shows, button, app, `limit` FROM jobs_watcher WHERE enabled ORDER BY name")
        return [_rule(name, shows, button, app, limit) for name, shows, button, app, limit in rows if shows or button]


class Watcher(models.Model):
    """A pop-up that is dismissed in every job."""

    name = models.CharField(_("name"), max_length=120, unique=True)
    enabled = models.BooleanField(_("enabled"), default=True)
    shows = models.TextField(
        _("the pop-up says"),
        max_length=MAX_LENGTH,
        blank=True,
        help_text=_("Part of its text, or a selector such as {id: advert}. If this is empty, the button is enough."),
    )
    button = models.TextField(
        _("tap the button"),
        max_length=MAX_LENGTH,
        blank=True,
        help_text=_(
            "Its words, with any countdown left out: “Skip” also fits “Skip 5”. Or a selector such as {id: close}. "
            "If this is empty, Back is pressed."
        ),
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
        from jobs.popups import syntax  # Building the selector's classes would slow the start of every command.

        if not (self.shows or self.button):
            raise ValidationError(_("Give the pop-up's text, its button, or both."))
        for field, read in ("shows", syntax.popup_selector), ("button", syntax.button_selector):
            try:
                selector = read(typed) if (typed := getattr(self, field)) else None
            except UserError as problem:
                raise ValidationError({field: str(problem)}) from problem
            except ValueError as error:  # Words that are too long for a selector.
                raise ValidationError({field: _("Give only a few of its words.")}) from error
            if selector and selector.variables():
                raise ValidationError({field: _("A watcher can't use variables.")})
            if selector and field == "button" and selector.looks_at_toasts:
                raise ValidationError({field: _("A toast can't be tapped.")})

    def rule(self) -> "WatcherRule":
        return _rule(self.name, self.shows, self.button, self.app, self.limit)


@lru_cache(maxsize=256)
def _rule(name: str, shows: str, button: str, app: str, limit: int) -> "WatcherRule":
    from jobs.popups import syntax
    from jobs.steps.watchers import WatcherRule

    popup = syntax.popup_selector(shows) if shows else None
    tap = syntax.button_selector(button) if button else None
    return WatcherRule.model_construct(
        label=name, el=popup or tap, tap=tap, press=None if tap else "back", app=app or None, limit=limit
    )
