"""Offer the accounts that phones show and a list lacks, for a person to accept or ignore."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from django.db import transaction
from django.urls import reverse

from accounts import notifications, states
from accounts.models import AccountList, IgnoredAccount, Sighting
from accounts.sheets import editing
from core.access import audit
from core.db import bulk
from core.phrases import NotFound, phrase
from dedup import identities
from devices.models import Device
from notify.models import InboxItem

PERMISSION = "accounts.change_accountlist"


class FoundAccount(NamedTuple):
    identity: str
    device: Device
    seen_at: datetime
    ignored: bool

    def to_data(self) -> dict[str, object]:
        return {"identity": self.identity, "phone": str(self.device), "seen_at": self.seen_at, "ignored": self.ignored}


def find(account_list: AccountList, *, ignored: bool | None = False) -> list[FoundAccount]:
    """List the accounts that wait for a decision, or the ignored ones, or with None both."""
    new = account_list.sightings.exclude(identity__in=account_list.current_rows().values("identity"))
    rows = new.order_by("identity", "seen_at").values_list("identity", "device", "seen_at")
    latest = {identity: (device_id, seen_at) for identity, device_id, seen_at in rows}
    devices = Device.objects.in_bulk({device_id for device_id, _seen_at in latest.values()})
    unwanted = set(account_list.ignored.values_list("identity", flat=True))
    return [
        FoundAccount(identity, devices[device_id], seen_at, identity in unwanted)
        for identity, (device_id, seen_at) in latest.items()
        if ignored in (None, identity in unwanted)
    ]


@transaction.atomic
def accept(account_list: AccountList, chosen: Collection[str] | None) -> int:
    """Add found accounts to the list, and count them. None stands for all that wait."""
    accepted = _choose(account_list, chosen)
    if accepted:
        editing.put_rows(account_list, [{"identity": each.identity} for each in accepted])
        phones = {each.identity: each.device for each in accepted}
        added = [account for account in account_list.current_rows().filter(device=None) if account.identity in phones]
        for account in added:
            account.device = phones[account.identity]
        bulk.update(added, "device_id")
        account_list.ignored.filter(identity__in=account_list.current_rows().values("identity")).delete()
    update_inbox(account_list)
    return len(accepted)


@transaction.atomic
def ignore(account_list: AccountList, chosen: Collection[str] | None) -> int:
    """Stop offering found accounts, and count them. None stands for all that wait."""
    names = [each.identity for each in _choose(account_list, chosen) if not each.ignored]
    if names:
        bulk.insert(IgnoredAccount, ["account_list", "identity"], [(account_list.pk, name) for name in names])
        audit.record(phrase("Ignored accounts"), account_list, after={"accounts": names[:100]})
    update_inbox(account_list)
    return len(names)


def update_inbox(account_list: AccountList) -> None:
    """Open, reword or close the list's one item."""
    is_in_use = AccountList.objects.visible().filter(pk=account_list.pk).exists()
    names = [each.identity for each in find(account_list)] if is_in_use else []
    if not names:
        notifications.FOUND.close(str(account_list.pk))
        return
    text = phrase(
        "%(list)s: the phones have accounts that are not in the list, and so do not act: %(names)s",
        list=account_list,
        names=states.some_of(names),
    )
    link = reverse("admin:accounts_account_found", args=[account_list.pk])
    notifications.FOUND.open(str(account_list.pk), text, link=link)


def update_open_items() -> None:
    """Bring the open items up to date with imports, and with sightings that have expired."""
    causes = InboxItem.objects.open().filter(kind=notifications.FOUND.name).values_list("cause", flat=True)
    for account_list in AccountList.objects.filter(pk__in=list(causes)):
        update_inbox(account_list)


def _choose(account_list: AccountList, chosen: Collection[str] | None) -> list[FoundAccount]:
    audit.current_actor().require(PERMISSION)
    account_list.lock()
    if chosen is None:
        return find(account_list)
    wanted = set(map(identities.normalise, chosen))
    seen = Sighting.objects.filter(account_list=account_list).values_list("identity", flat=True)
    if unknown := wanted.difference(seen):
        raise NotFound(phrase("No phone has shown “%(account)s”. Nothing was changed.", account=min(unknown)))
    return [each for each in find(account_list, ignored=None) if each.identity in wanted]
