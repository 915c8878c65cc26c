from devices.models.device import Device, Group
from devices.models.lease import Lease

__all__ = ["Device", "Group", "Lease"]
