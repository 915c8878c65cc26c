"""Keep the states of accounts through a restore."""

from collections import defaultdict
from collections.abc import Iterator

from accounts import states
from accounts.models import Account, AccountList, AccountState
from backup import hooks
from core.db import bulk
from core.phrases import phrase

hooks.preview_edits("accounts.AccountList")
hooks.preview_edits("accounts.Account", fields=["name", "values", "secrets", "owner", "device", "present"])
hooks.preview_history("accounts.DailyValue", "recorded_at")


@hooks.around_restore
def keep_states(restoring: hooks.RestoreContext) -> Iterator[None]:
    """Give today's states to the accounts that are active in the backup, so that none starts acting again."""
    lists, today = AccountList.objects.in_bulk(), defaultdict(list)
    inactive = Account.objects.current().exclude(state=AccountState.ACTIVE)
    for list_id, state, identity in inactive.values_list("account_list", "state", "identity"):
        today[lists[list_id], state].append(identity)
    yield
    count = 0
    for (before, state), identities in today.items():
        restored = AccountList.objects.filter(name=before.name, job_key=before.job_key).first()
        if not restored and restoring.same_deployment:  # It has been renamed or shared since.
            restored = AccountList.objects.filter(pk=before.pk).first()
        for batch in bulk.batched(identities) if restored else ():
            some = Account.objects.filter(account_list=restored, identity__in=batch)
            count += states.set_state(some, state, only_from=[AccountState.ACTIVE])
    if count:
        finding = phrase("Accounts that stay paused, signed out or retired, as they are today: %(count)s.", count=count)
        restoring.findings.append(finding)
