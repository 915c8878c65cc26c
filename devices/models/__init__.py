"""Define the models for phones, hosts and leases."""

from devices.models.candidate import Candidate, Source
from devices.models.device import Device, Group, State, StateChange
from devices.models.device_task import DeviceTask
from devices.models.frame import Frame
from devices.models.host import Host
from devices.models.lease import Lease
from devices.models.transcript import Transcript

__all__ = [
    "Candidate",
    "Device",
    "DeviceTask",
    "Frame",
    "Group",
    "Host",
    "Lease",
    "Source",
    "State",
    "StateChange",
    "Transcript",
]
