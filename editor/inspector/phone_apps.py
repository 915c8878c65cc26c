"""List a phone's apps, for a person to pick from."""

from django.utils.translation import gettext_lazy as _

from devices.driver import package_manager
from devices.driver.read_only import ReadOnlyDevice
from devices.models import Device
from devices.tasks.device_tasks import Access, Answer, Operation
from editor.models import PERMISSION


def read(read_only_device: ReadOnlyDevice, device: Device) -> Answer:
    installed, system = package_manager.list_packages(read_only_device)
    return Answer(data={"installed": installed, "system": system})


LIST_APPS = Operation("list_apps", _("List the apps"), PERMISSION, read, Access.LOOK, seconds=30)
