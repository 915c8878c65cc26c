"""Store which accounts the phones have shown, and what is wrong with an account on its phone."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from accounts.models.account import Account, AccountList
from dedup import identities
from devices.models import Device


class Sighting(models.Model):
    """An account that a phone showed to a job of this list. The list need not have it."""

    account_list = models.ForeignKey(AccountList, models.CASCADE, related_name="sightings")
    identity = models.CharField(max_length=identities.MAX_LENGTH)
    device = models.ForeignKey(Device, models.CASCADE, related_name="+")
    # The apps that the job opens. What one app lists says nothing of another's accounts, or of its second copy's.
    apps = models.CharField(max_length=200, blank=True)
    seen_at = models.DateTimeField()

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["account_list", "identity", "device", "apps"], name="account_sighting_once")
        ]

    def __str__(self) -> str:
        return self.identity


class IgnoredAccount(models.Model):
    """An account on the phones that a person does not want in the list."""

    account_list = models.ForeignKey(AccountList, models.CASCADE, related_name="ignored")
    identity = models.CharField(max_length=identities.MAX_LENGTH)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["account_list", "identity"], name="account_ignored_once")]

    def __str__(self) -> str:
        return self.identity


class Problem(models.Model):
    """Something wrong that a job found with an account. It stays until it is over, so that it is reported once."""

    class Kind(models.TextChoices):
        VANISHED = "vanished", _("No longer on its phone")
        SIGNED_OUT = "signed_out", _("Found signed out")

    account = models.ForeignKey(Account, models.CASCADE, related_name="problems")
    kind = models.CharField(max_length=10, choices=Kind)
    device_name = models.CharField(max_length=255)
    since = models.DateTimeField()
    reported = models.BooleanField(default=False)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["account", "kind"], name="account_problem_once")]

    def __str__(self) -> str:
        return self.kind
