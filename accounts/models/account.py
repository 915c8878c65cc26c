"""Store account lists, their accounts, and each change of an account's state."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any, Self

from django.db import models
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact, IsNull
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from accounts import headings
from accounts.models.sheet import BaseRow, BaseSheet, RowQuerySet
from core.encrypted import EncryptedField
from core.phrases import NotFound, PhraseField, UserError, phrase
from core.secrets.scrubbing import MASK
from dedup import identities
from devices.models import Device

MOST_AT_ONCE = 10_000


class AccountState(models.TextChoices):
    """Only an active account acts. A signed-out one is still expected, and so counts as missing."""

    ACTIVE = "active", pgettext_lazy("account", "Active")
    PAUSED = "paused", pgettext_lazy("account", "Paused")
    SIGNED_OUT = "signed_out", pgettext_lazy("account", "Signed out")
    RETIRED = "retired", pgettext_lazy("account", "Retired")


# The states in which an account is not missing.
NOT_EXPECTED = (AccountState.PAUSED, AccountState.RETIRED)


class AccountListQuerySet(models.QuerySet["AccountList"]):
    def shared(self) -> Self:
        """Select the lists that a job can name, leaving out rosters and deleted lists."""
        return self.exclude(name=None)

    def visible(self) -> Self:
        """Select the shared lists, and the rosters that are in force."""
        in_use = AccountList.objects.filter(uses__isnull=False, uses__ended_at=None)
        return self.filter(models.Q(name__isnull=False) | models.Q(pk__in=in_use.values("pk")))

    def get_by_name(self, name: str) -> "AccountList":
        if found := self.filter(name=name.strip()).first():
            return found
        known = ", ".join(map(str, self.shared().order_by("name")[:20])) or "—"
        raise NotFound(phrase("There is no account list named “%(name)s”. Lists: %(known)s.", name=name, known=known))

    def job_names(self) -> defaultdict[int, list[str]]:
        """Name the jobs that use each list now. `uses` is the relation that `jobs.AccountListUse` gives it."""
        in_use = self.filter(uses__isnull=False, uses__ended_at=None).order_by("uses__job__name")
        names = defaultdict(list)
        for list_id, name in in_use.values_list("pk", "uses__job__name"):
            names[list_id].append(name)
        return names

    def with_size(self) -> Any:
        return self.annotate(size=models.Count("accounts", filter=models.Q(accounts__present=True)))


class AccountList(BaseSheet):
    """A named list that jobs share, or one job's roster. A deleted list loses its name, and stays for past boards."""

    key_column, resource_path = "identity", "accounts.resources.AccountResource"
    add_permission, change_permission = "accounts.add_accountlist", "accounts.change_account"

    # The key and the name of the job whose roster this is. A roster has no name of its own.
    job_key = models.CharField(max_length=120, unique=True, null=True, blank=True, editable=False)
    roster_of = models.CharField(max_length=120, blank=True, editable=False)
    # The further columns that are not in `columns`, because their cells are in each account's `secrets`.
    secret_columns = models.JSONField(default=list, editable=False)
    # See `accounts.cell_cipher`.
    cell_key = EncryptedField(blank=True, editable=False)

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
        return self.job_key is not None

    @property
    def all_columns(self) -> list[str]:
        return [*self.columns, *self.secret_columns]

    def get_column(self, heading: str) -> str:
        if column := self.find_column(heading):
            return column
        raise NotFound(phrase("%(list)s has no column “%(column)s”.", list=self, column=heading[:60]))

    def get_plain_column(self, heading: str) -> str:
        if (column := self.get_column(heading)) in self.secret_columns:
            raise UserError(phrase("“%(name)s” is a secret column, so it can't be searched.", name=column))
        return column

    def job_names(self) -> list[str]:
        return AccountList.objects.filter(pk=self.pk).job_names()[self.pk]

    def current_rows(self) -> "AccountQuerySet":
        return Account.objects.current().filter(account_list=self.pk or 0).select_related("device").order_by("pk")

    def get_account(self, identity: str) -> "Account":
        """Find an account by its identity, however it is spelled. Raises `NotFound`."""
        return self.get_accounts([identity]).get()

    def get_accounts(self, given: Collection[str]) -> "AccountQuerySet":
        """Select accounts by their identities, however they are spelled. Raises `NotFound` unless all are there."""
        if len(given) > MOST_AT_ONCE:
            raise UserError(phrase("Name at most %(limit)s accounts at once.", limit=MOST_AT_ONCE))
        wanted = {identities.normalise(identity) for identity in given}
        found = self.current_rows().filter(identity__in=wanted)
        if unknown := wanted - {*found.values_list("identity", flat=True)}:
            raise NotFound(phrase("%(list)s has no account “%(account)s”.", list=self, account=min(unknown)))
        return found


class Cell(models.Func):
    """The text of a further column. Django's own key lookups take a heading such as “2027” for a position."""

    function, output_field = "JSON_EXTRACT", models.TextField()

    def __init__(self, column: str) -> None:
        super().__init__("values", models.Value(f"$.{json.dumps(column)}"))

    def as_mysql(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, template="JSON_UNQUOTE(%(function)s(%(expressions)s))", **context)


class AccountQuerySet(RowQuerySet["Account"]):
    def with_cell(self, column: str, text: str) -> Self:
        """Select the accounts that have exactly this text in a further column. An empty cell is not stored."""
        return self.filter(Exact(Cell(column), text) if text else IsNull(Cell(column), True))

    def by_locked_list(self) -> Iterator[tuple[AccountList, Self]]:
        """Yield each of the current accounts' lists, locked, with its share of them. Call it in a transaction."""
        accounts = self.current().select_related(None)
        for account_list in AccountList.objects.filter(pk__in=accounts.values("account_list")).order_by("pk"):
            account_list.lock()
            yield account_list, accounts.filter(account_list=account_list)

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
    # By column, the cells that `accounts.cell_cipher` has encrypted.
    secrets = models.JSONField(default=dict, editable=False)
    # When a secret was last set or typed.
    secret_used_at = models.DateTimeField(null=True, editable=False, db_index=True)
    # Only such accounts go when the job's file no longer names them.
    from_file = models.BooleanField(_("from the job's file"), default=False)

    objects = AccountQuerySet.as_manager()

    class Meta:
        verbose_name = _("account")
        verbose_name_plural = _("accounts")
        default_permissions = ("view", "change")
        constraints = [
            models.UniqueConstraint(fields=["account_list", "present", "identity"], name="account_once"),
            models.CheckConstraint(name="account_state", condition=models.Q(state__in=AccountState.values)),
        ]

    def get_absolute_url(self) -> str:
        return reverse("admin:accounts_account_page", args=[self.pk])

    @property
    def label(self) -> str:
        return f"{self.identity} ({self.name})" if self.name else self.identity

    def mark_removed(self, now: datetime) -> None:
        super().mark_removed(now)
        self.secrets, self.secret_used_at = {}, None

    @property
    def shown_values(self) -> dict[str, str]:
        """The further cells, with the mask for each secret one."""
        return {**self.values, **dict.fromkeys(self.secrets, MASK)}

    def shown_cell(self, column: str) -> str:
        return MASK if column in self.secrets else super().shown_cell(column)

    def own_cells(self) -> dict[str, str]:
        return super().own_cells() | ({"phone": str(self.device)} if self.device_id else {})

    def cell(self, column: str) -> str:
        """Look up a cell that is not secret. The owner and the state are found under any of their headings."""
        if (cell := super().cell(column)) or self.account_list.find_column(column):
            return cell
        return self.owner if headings.is_owner(column) else self.state if headings.is_state(column) else ""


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
        constraints = [
            models.CheckConstraint(name="account_change_state", condition=models.Q(state__in=AccountState.values))
        ]

    def __str__(self) -> str:
        return f"{self.previous} → {self.state}"
