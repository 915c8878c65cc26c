"""Copy an app from a phone into the library."""

import tempfile
from pathlib import PurePosixPath
from zipfile import ZipFile, ZipInfo

from django.utils.translation import gettext_lazy as _

from core.db import executor
from core.phrases import phrase
from devices.driver import Phone
from devices.driver.package_manager import PackageManager
from devices.models import Device
from devices.tasks.device_tasks import Answer, Operation
from library.packages import assets


def _take_app(phone: Phone, device: Device, package: str) -> Answer:
    limit = executor.call(assets.largest_bytes)
    paths = sorted(PackageManager(phone).apks_of(package))
    with tempfile.TemporaryFile() as file:
        if len(paths) == 1:
            phone.pull(paths[0], file, limit)
        else:
            # With no dates in it, the same app from another phone is the same file.
            with ZipFile(file, "w") as bundle:
                for path in paths:
                    with bundle.open(ZipInfo(PurePosixPath(path).name), "w", force_zip64=True) as member:
                        limit -= phone.pull(path, member, limit)
        # On a connection of this thread's own, which the task closes: storing a large file would hold up the shared.
        name = f"{package}.{'apk' if len(paths) == 1 else 'xapk'}"
        asset, _is_new = assets.add(file, name, phrase("Taken from %(phone)s", phone=device))
    return Answer(phrase("%(file)s is in the library.", file=asset), {"id": asset.pk})


TAKE_APP = Operation("take_app", _("Take an app from a phone"), "library.add_asset", _take_app, seconds=900)
