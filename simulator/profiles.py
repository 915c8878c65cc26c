"""Define named phone models. docs/developers/phone-commands.md has the sources of their differences."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from simulator.screen.demo_app import PACKAGE
from simulator.screen.system_ui import SYSTEM_UI

if TYPE_CHECKING:
    from simulator.phone import Phone

CLONE_USER, SECURE_FOLDER_USER = 999, 150


@dataclass(frozen=True)
class Profile:
    release: str = "13"
    sdk: int = 33
    manufacturer: str = "Simulated"
    # MIUI's dual apps: a second demo app in `CLONE_USER`, and a chooser between the two.
    dual_apps: bool = False
    # Samsung's `SECURE_FOLDER_USER`, which the shell may not touch.
    secure_folder: bool = False
    # Lookups answer for the old screen until a dump.
    stale_cache: bool = False
    # The serial number, and so the Android ID, of every emulator that was cloned from one image.
    shared_serial: str | None = None

    @property
    def listed_by_port(self) -> bool:
        """Tell whether adb lists the phone at its TCP address as well as by its name."""
        return self.shared_serial is not None

    def apply(self, phone: Phone) -> None:
        """Give a new phone this profile's version, maker and users."""
        phone.properties |= {
            "ro.build.version.release": self.release,
            "ro.build.version.sdk": str(self.sdk),
            "ro.product.brand": self.manufacturer.lower(),
            "ro.product.manufacturer": self.manufacturer,
        }
        phone.display.stale_cache = self.stale_cache
        phone.has_keys = self.shared_serial is None
        if self.dual_apps:
            phone.users[CLONE_USER] = "XSpace"
            for name in (PACKAGE, SYSTEM_UI):
                phone.packages[name].users.add(CLONE_USER)
            phone.display.add_copy(CLONE_USER, [f"9{account}" for account in phone.app.accounts])
        if self.secure_folder:
            phone.users[SECURE_FOLDER_USER] = "Secure Folder"


DEFAULT_PROFILE = "android-13"
PROFILES = {
    "android-7": Profile("7.1.2", 25),
    DEFAULT_PROFILE: Profile(),
    "android-17": Profile("17", 37, stale_cache=True),
    "xiaomi-clone": Profile("10", 29, "Xiaomi", dual_apps=True),
    "samsung-secure-folder": Profile("14", 34, "samsung", secure_folder=True, stale_cache=True),
    "cloned-emulator": Profile("12", 32, shared_serial="C10E0001"),
}
