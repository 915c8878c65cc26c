from accounts import states
from accounts.models import AccountList
from core import clock


def make():
    staff = AccountList.objects.create(name="Sample accounts")
    states.set_state(staff.accounts.create(identity="10001", added_at=clock.now()), "paused")
