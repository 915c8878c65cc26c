"""Note the accounts that a phone has shown: follow those that moved, and notice those that are gone."""

from collections import defaultdict
from collections.abc import Collection

from django.db import transaction

from accounts.models import Account, AccountList, AccountState, Problem, Sighting
from accounts.presence import found, problems
from core import changes, clock
from core.access import audit
from core.db import bulk
from core.phrases import phrase
from devices.models import Device

_KEY = ("account_list", "identity", "device", "apps")


@transaction.atomic
def note_shown(
    account_list: AccountList, device: Device, apps: str, shown: Collection[str], *, whole_list: Collection[str] = ()
) -> None:
    """Note the accounts that one run saw. `whole_list` is all that the phone has, if its list was read to the end."""
    account_list.lock()
    now, accounts = clock.now(), account_list.current_rows().select_related(None)
    rows = [(account_list.pk, identity, device.pk, apps, now) for identity in sorted(shown)]
    bulk.insert(Sighting, [*_KEY, "seen_at"], rows, unique=_KEY)
    known = list(accounts.filter(identity__in=shown).only("identity", "device"))
    _move(account_list, [account for account in known if account.device_id != device.pk], device)
    problems.end(Problem.objects.filter(account__in=known, kind=Problem.Kind.VANISHED))
    gone = 0
    if whole_list:
        present = {*shown, *whole_list}
        gone, _ = account_list.sightings.filter(device=device, apps=apps).exclude(identity__in=present).delete()
        _look_elsewhere(account_list, list(accounts.filter(device=device).exclude(identity__in=present)), device)
    if gone or len(known) < len(shown):
        found.update_inbox(account_list)


def _look_elsewhere(account_list: AccountList, absent: list[Account], device: Device) -> None:
    """Give each account that its phone no longer lists to the phone that showed it last, or note it as vanished."""
    others = account_list.sightings.filter(identity__in=[each.identity for each in absent], device__retired_at=None)
    last_shown_by = {each.identity: each.device for each in others.select_related("device").order_by("seen_at")}
    moving = defaultdict(list)
    for account in absent:
        if other := last_shown_by.get(account.identity):
            moving[other].append(account)
        elif account.state == AccountState.ACTIVE:
            problems.begin(account, Problem.Kind.VANISHED, device)
    for other, accounts in moving.items():
        if other != device:
            _move(account_list, accounts, other)


def _move(account_list: AccountList, accounts: list[Account], device: Device) -> None:
    if not accounts:
        return
    Account.objects.filter(pk__in=[account.pk for account in accounts]).update(device=device)
    account_list.mark_changed()
    changes.publish_all("account", {each.pk: {"list": account_list.pk, "phone": device.pk} for each in accounts})
    names = [account.identity for account in accounts[:100]]
    audit.record(phrase("Found accounts on a phone"), account_list, after={"phone": device, "accounts": names})
