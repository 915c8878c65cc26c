"""Store phones, their groups and the history of their state."""

import re
from datetime import timedelta
from typing import Self

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Exists, F, OuterRef, Q
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from core import clock
from core.models import Worker
from core.phrases import NotFound, Phrase, PhraseField, phrase
from devices.models.host import heard_hosts, not_running, working_hosts

# Time for a host to restart, or for another to take its network phones. After it, their runs fail and say why.
WAIT_FOR_HOST = timedelta(seconds=60)
MOST_VALUES = 200
LONGEST_VALUE = 10_000


class State(models.TextChoices):
    UNKNOWN = "unknown", _("Unknown")
    ONLINE = "online", _("Online")
    OFFLINE = "offline", _("Offline")
    UNAUTHORIZED = "unauthorized", _("Unauthorized")
    UNRESPONSIVE = "unresponsive", _("Unresponsive")
    # These two are shown and never stored.
    BUSY = "busy", _("Busy")
    RETIRED = "retired", _("Retired")


FAILING = (State.OFFLINE, State.UNAUTHORIZED, State.UNRESPONSIVE)


def validate_values(values: object) -> None:
    if not isinstance(values, dict) or len(values) > MOST_VALUES:
        raise ValidationError(_("Give at most %(limit)s names, each with its text."), params={"limit": MOST_VALUES})
    for name, text in values.items():
        if not re.fullmatch(r"[^\W\d]\w{0,63}", name):
            raise ValidationError(
                _("“%(name)s” can't be a name. Use up to 64 letters, digits and _, and start with a letter."),
                params={"name": name[:80]},
            )
        if not isinstance(text, str) or len(text) > LONGEST_VALUE:
            raise ValidationError(
                _("The value of %(name)s must be text of at most %(limit)s characters."),
                params={"name": name, "limit": LONGEST_VALUE},
            )


class Group(models.Model):
    name = models.CharField(_("name"), max_length=80, unique=True)
    description = models.TextField(_("description"), blank=True)

    class Meta:
        verbose_name = _("phone group")
        verbose_name_plural = _("phone groups")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class DeviceQuerySet(models.QuerySet["Device"]):
    def in_pool(self) -> Self:
        return self.filter(retired_at=None)

    def on_host(self, host: str) -> Self:
        return self.filter(host__in=["", host])

    def reserved(self) -> Self:
        return self.filter(reserved_until__gt=clock.now())

    def free_for(self, worker: Worker) -> Self:
        """Filter to the phones on which this worker may start something now.

        Offline phones are among them, and so are those of a host that is gone: their runs fail, with the reason.
        """
        reachable = Q(host__in=["", worker.host]) | ~Q(host__in=working_hosts(WAIT_FOR_HOST))
        return self.filter(reachable, lease=None).exclude(reserved_until__gt=clock.now())

    def in_state(self, state: str) -> Self:
        """Filter to the phones whose `status` is this one."""
        if state == State.RETIRED:
            return self.exclude(retired_at=None)
        watched, busy = Q(host="") | Q(host__in=heard_hosts()), Q(lease__isnull=False) & ~Q(state__in=FAILING)
        if state == State.BUSY:
            return self.in_pool().filter(watched, busy)
        stored = watched & Q(state=state) & ~busy
        return self.in_pool().filter(stored | ~watched if state == State.UNKNOWN else stored)

    def needing_attention(self) -> Self:
        unwatched = ~Q(host="") & ~Q(host__in=heard_hosts())
        return self.filter(Q(state__in=FAILING) | Q(battery_alarm__gt=0) | unwatched, enabled=True)

    def with_status(self) -> Self:
        """Fetch what `Device.status` needs in the same query."""
        running = Exists(heard_hosts().filter(host=OuterRef("host")))
        return self.select_related("lease").annotate(host_is_running=running)

    def get_by_name(self, reference: str) -> "Device":
        """Find a phone by its name, address or fingerprint."""
        likeliest = self.order_by(F("retired_at").desc(nulls_first=True), F("seen_at").desc(nulls_last=True))
        for field in ("name", "serial", "fingerprint"):
            if device := likeliest.filter(**{field: reference.strip()}).first():
                return device
        raise NotFound(phrase("No phone has the name or address “%(name)s”.", name=reference))


class Device(models.Model):
    # Blank names and fingerprints are NULL: that is the one way to exempt them from a unique index on both databases.
    name = models.CharField(_("name"), max_length=80, unique=True, null=True, blank=True)
    enabled = models.BooleanField(_("enabled"), default=True, help_text=_("Jobs leave a disabled phone alone."))
    note = models.TextField(_("note"), blank=True)
    groups = models.ManyToManyField(
        Group, verbose_name=pgettext_lazy("of phones", "groups"), related_name="devices", blank=True
    )
    values = models.JSONField(_("values"), default=dict, blank=True, validators=[validate_values])
    created_at = models.DateTimeField(_("added"), auto_now_add=True)
    # A retired phone is also disabled, so whatever asks for enabled phones leaves it out.
    retired_at = models.DateTimeField(_("retired"), null=True, blank=True, editable=False)

    # Where it last answered. Not unique: an address passes to another phone, and two hosts may each have an emulator.
    host = models.CharField(_("host"), max_length=100, blank=True)
    serial = models.CharField(_("address"), max_length=200, db_index=True, help_text=_("A USB serial, or IP:port."))
    spare_serial = models.CharField(_("second address"), max_length=200, blank=True, editable=False)

    fingerprint = models.CharField(_("fingerprint"), max_length=120, unique=True, null=True, blank=True)
    # The serial number of a phone that has no fingerprint because other phones report the same one.
    shared_serial = models.CharField(_("shared serial number"), max_length=120, blank=True, editable=False)
    android_id = models.CharField(_("Android ID"), max_length=64, blank=True)
    model = models.CharField(_("model"), max_length=120, blank=True)
    android_version = models.CharField(_("Android version"), max_length=20, blank=True, editable=False)
    screen_size = models.CharField(_("screen size"), max_length=20, blank=True, editable=False)
    free_storage = models.PositiveBigIntegerField(_("free storage"), null=True, editable=False)

    state = models.CharField(_("state"), max_length=12, choices=State.choices, default=State.UNKNOWN, editable=False)
    state_reason = PhraseField(_("what to do"))
    state_since = models.DateTimeField(_("since"), null=True, editable=False)
    seen_at = models.DateTimeField(_("last seen"), null=True, editable=False)

    battery_level = models.PositiveSmallIntegerField(_("battery"), null=True, editable=False)
    battery_charging = models.BooleanField(_("charging"), null=True, editable=False)
    battery_temperature = models.FloatField(_("temperature"), null=True, editable=False)
    # The worst that has been announced since the battery last recovered: 0 nothing, 1 low, 2 critical.
    battery_alarm = models.PositiveSmallIntegerField(default=0, editable=False)

    reserved_by = models.CharField(_("reserved by"), max_length=200, blank=True, editable=False)
    reserved_until = models.DateTimeField(_("reserved until"), null=True, editable=False)

    may_show_secret = models.BooleanField(default=False, editable=False)  # See `devices.screen.privacy`.

    # How its on-phone server was exposed at its last start, and what a person decided. See `devices.health.exposure`.
    server_exposure = PhraseField(_("why its server is exposed"))
    allow_exposed_server = models.BooleanField(_("may run an exposed server"), default=False, editable=False)

    self_test = models.JSONField(_("self-test"), default=list, editable=False)
    self_tested_at = models.DateTimeField(_("last self-test"), null=True, editable=False)

    objects = DeviceQuerySet.as_manager()
    host_is_running: bool | None = None  # Set by `with_status`.

    class Meta:
        verbose_name = _("phone")
        verbose_name_plural = _("phones")
        ordering = ["pk"]
        permissions = [("control_device", _("Can reserve, restart and operate phones"))]
        constraints = [models.CheckConstraint(name="device_state", condition=Q(state__in=State.values))]

    def __str__(self) -> str:
        return self.name or self.serial

    def get_absolute_url(self) -> str:
        return reverse("admin:devices_device_change", args=[self.pk])

    @property
    def is_identified(self) -> bool:
        return bool(self.fingerprint or self.android_id or self.shared_serial)

    @property
    def reservation(self) -> Phrase:
        """Describe the current reservation, or return the empty phrase."""
        if not self.reserved_until or self.reserved_until <= clock.now():
            return Phrase()
        until = f"{self.reserved_until.astimezone(clock.zone()):%m-%d %H:%M}"
        return phrase("Reserved by %(person)s until %(time)s.", person=self.reserved_by, time=until)

    def is_reserved_by(self, person: str) -> bool:
        return bool(self.reservation) and self.reserved_by == person[:200]

    @property
    def status(self) -> tuple[State, Phrase]:
        """Return the state to show, with its remedy or with what the phone is doing."""
        if self.retired_at:
            return State.RETIRED, Phrase()
        running = self.host_is_running
        if self.host and not (heard_hosts().filter(host=self.host).exists() if running is None else running):
            return State.UNKNOWN, not_running(self.host)
        if self.state in FAILING:
            return State(self.state), self.state_reason
        if lease := getattr(self, "lease", None):
            return State.BUSY, lease.purpose
        return State(self.state), self.reservation


class StateChange(models.Model):
    device = models.ForeignKey(Device, models.CASCADE, related_name="state_changes")
    state = models.CharField(_("state"), max_length=12, choices=State.choices)
    reason = PhraseField(_("reason"))
    at = models.DateTimeField(_("time"))

    class Meta:
        default_permissions = ()
        constraints = [models.CheckConstraint(name="state_change_state", condition=Q(state__in=State.values))]

    def __str__(self) -> str:
        return self.get_state_display()
