from accounts import states
from accounts.models import AccountList
from accounts.presence import found, problems, sightings
from accounts.values import recording
from core import clock
from devices.models import Device


def make():
    staff = AccountList.objects.create(name="Sample accounts")
    states.set_state(staff.accounts.create(identity="10001", added_at=clock.now()), "paused")
    account = staff.accounts.create(identity="10002", added_at=clock.now())
    recording.record(account, "points", recording.as_number("120"))
    phone = Device.objects.order_by("pk").first()
    sightings.note_shown(staff, phone, "com.example.demo", {"10002", "10003", "10004"})
    found.ignore(staff, ["10004"])
    problems.mark_signed_out(account, phone, "Sample job")
