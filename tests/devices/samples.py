from django.conf import settings

from core import clock
from devices.health import probes
from devices.models import Candidate, Device, Group, Host, State
from devices.tasks import bulk


def make():
    device = Device.objects.create(name="shelf 1", serial="shelf-1", values={"city": "上海"}, battery_level=50)
    device.groups.add(Group.objects.create(name="shelf"))
    probes.set_state(device, State.ONLINE)
    Host.objects.create(name=settings.HOST_NAME)
    seen = {"first_seen_at": clock.now(), "last_seen_at": clock.now()}
    Candidate.objects.create(host=settings.HOST_NAME, serial="found", source="usb", known_as=device, **seen)
    # Disabled, so that the other apps' sample jobs have only their own phones.
    return {"batch": str(bulk.get_action("disable").start([device], {}))}
