"""Store account lists, their accounts, and each change of an account's state."""

from datetime import datetime
from typing import Any, Self

from django.db import models
from django.db.models.functions import Coalesce
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from accounts.models.sheet import BaseRow, BaseSheet, RowQuerySet
from core.encrypted import EncryptedField
from core.phrases import NotFound, PhraseField, phrase
from dedup import identities
from devices.models import Device


class AccountState(models.TextChoices):
    """Only an active account acts. A signed-out one is still expected, and so counts as missing."""

    ACTIVE = "active", pgettext_lazy("account", "Active")
    PAUSED = "paused", pgettext_lazy("account", "Paused")
    SIGNED_OUT = "signed_out", pgettext_lazy("account", "Signed out")
    RETIRED = "retired", pgettext_lazy("account", "Retired")


class AccountListQuerySet(models.QuerySet["AccountList"]):
    def shared(self) -> Self:
        """Select the lists that a job can name, leaving out rosters and deleted lists."""
        return self.exclude(name=None)

    def get_by_name(self, name: str) -> "AccountList":
        if found := self.filter(name=name.strip()).first():
            return found
        known = ", ".join(map(str, self.shared().order_by("name")[:20])) or "—"
        raise NotFound(phrase("There is no account list named “%(name)s”. Lists: %(known)s.", name=name, known=known))

    def with_size(self) -> Any:
        return self.annotate(size=models.Count("accounts", filter=models.Q(accounts__present=True)))


class AccountList(BaseSheet):
    """A named list that jobs share, or one job's roster. A deleted list loses its name, and stays for past boards."""

    key_column = "identity"

    # The name of the job whose roster this is. A roster has no name of its own.
    roster_of = models.CharField(max_length=120, blank=True, editable=False)
    # Those of `columns` whose cells are in each account's `secrets`, and not in its `values`.
    secret_columns = models.JSONField(default=list, editable=False)

    objects = AccountListQuerySet.as_manager()

    class Meta:
        verbose_name = _("account list")
        verbose_name_plural = _("account lists")

    def __str__(self) -> str:
        if self.is_roster:
            return str(phrase("Roster of %(job)s", job=self.roster_of))
        return self.name or str(phrase("A deleted list"))

    def get_absolute_url(self) -> str:
        return f"{reverse('admin:accounts_account_changelist')}?list={self.pk}"

    @property
    def is_roster(self) -> bool:
        return bool(self.roster_of)

    def current_rows(self) -> "AccountQuerySet":
        return Account.objects.current().filter(account_list=self.pk or 0).select_related("device").order_by("pk")

    def get_account(self, identity: str) -> "Account":
        """Find an account by its identity, however it is spelled. Raises `NotFound`."""
        if found := self.current_rows().filter(identity=identities.normalise(identity)).first():
            return found
        raise NotFound(phrase("%(list)s has no account “%(account)s”.", list=self, account=identity))


class AccountQuerySet(RowQuerySet["Account"]):
    def with_state_at(self, moment: datetime | None) -> Any:
        """Annotate `state_then`: the state at that moment or, with None, now."""
        if moment is None:
            return self.annotate(state_then=models.F("state"))
        later = StateChange.objects.filter(account=models.OuterRef("pk"), at__gt=moment).order_by("at", "pk")
        return self.annotate(state_then=Coalesce(models.Subquery(later.values("previous")[:1]), "state"))


class Account(BaseRow):
    key_field, sheet_field = "identity", "account_list"

    account_list = models.ForeignKey(
        AccountList, models.CASCADE, related_name="accounts", verbose_name=_("account list")
    )
    identity = models.CharField(_("account"), max_length=identities.MAX_LENGTH)
    owner = models.CharField(_("owner"), max_length=200, blank=True)
    device = models.ForeignKey(
        Device, models.SET_NULL, null=True, blank=True, related_name="accounts", verbose_name=_("phone")
    )
    state = models.CharField(_("state"), max_length=10, choices=AccountState.choices, default=AccountState.ACTIVE)
    # A JSON object of the cells in its list's secret columns.
    secrets = EncryptedField(blank=True, editable=False)
    # Only such accounts go when the job's file no longer names them.
    from_file = models.BooleanField(_("from the job's file"), default=False)

    objects = AccountQuerySet.as_manager()

    class Meta:
        verbose_name = _("account")
        verbose_name_plural = _("accounts")
        default_permissions = ("view", "change")
        constraints = [models.UniqueConstraint(fields=["account_list", "present", "identity"], name="account_once")]

    def get_absolute_url(self) -> str:
        return reverse("admin:accounts_account_change", args=[self.pk])

    def own_cells(self) -> dict[str, str]:
        return super().own_cells() | {"owner": self.owner, "phone": str(self.device or "")}


class StateChange(models.Model):
    """A change of an account's state. From these, a past period's board knows the states that it ended with."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="state_changes")
    at = models.DateTimeField()
    previous = models.CharField(max_length=10, choices=AccountState.choices)
    state = models.CharField(max_length=10, choices=AccountState.choices)
    by = models.CharField(max_length=200)
    reason = PhraseField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.previous} → {self.state}"
