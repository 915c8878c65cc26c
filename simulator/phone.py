"""Simulate one phone, with its state, its records and the controls that tests use."""

from __future__ import annotations

import asyncio
import functools
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Concatenate, Literal, ParamSpec, TypeVar

from simulator import faults
from simulator.adb.adbd import Adbd
from simulator.adb.streams import Stream
from simulator.automator.server import Server
from simulator.costs import spend
from simulator.faults import Fault, Hook, JavaError, NoReply
from simulator.hardware import Battery, Files, Installer, Package, Storage, default_properties
from simulator.profiles import Profile
from simulator.records import Event, Log, Request
from simulator.screen.demo_app import PACKAGE
from simulator.screen.display import Display
from simulator.screen.input import Input
from simulator.screen.nodes import Point
from simulator.screen.system_ui import KEYBOARD, LAUNCHER, SYSTEM_UI, Popup
from simulator.shell.android import BROWSER
from simulator.shell.real import RealShell

if TYPE_CHECKING:
    from simulator.world import World

P = ParamSpec("P")
R = TypeVar("R")
PERMISSIONS = ("CAMERA", "POST_NOTIFICATIONS", "ACCESS_FINE_LOCATION", "RECORD_AUDIO")


def from_any_thread(method: Callable[Concatenate[Phone, P], R]) -> Callable[Concatenate[Phone, P], R]:
    @functools.wraps(method)
    def call(phone: Phone, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return phone.world.call(lambda: method(phone, *args, **kwargs))

    return call


class Phone:
    def __init__(
        self,
        world: World,
        serial: str,
        *,
        accounts: Sequence[str],
        signed_out: Sequence[str],
        fingerprint: str,
        model: str,
        ip: str,
        plugged: bool,
        profile: Profile,
    ) -> None:
        self.world, self.serial, self.ip = world, serial, ip
        self.costs, self.profile = world.costs, profile
        self.events: Log[Event] = Log(world.keep)
        self.requests: Log[Request] = Log(world.keep)
        self.commands: Log[list[str]] = Log(world.keep)

        self.properties = default_properties(fingerprint, model)
        self.battery, self.storage, self.files = Battery(), Storage(), Files()
        self.installer = Installer()
        self.real_shell: RealShell | None = None
        self.gallery: set[str] = set()
        self.users = {0: "Owner"}
        self.packages = {
            PACKAGE: Package(permissions={f"android.permission.{name}": False for name in PERMISSIONS}),
            LAUNCHER: Package(".Launcher", system=True),
            BROWSER: Package(".BrowserActivity", system=True),
            "com.android.settings": Package(".Settings", system=True),
            SYSTEM_UI: Package(None, system=True),
        }
        self.settings = {
            "system": {"accelerometer_rotation": "1", "user_rotation": "0", "screen_brightness": "128"},
            "secure": {"default_input_method": f"{KEYBOARD}/.LatinIME", "android_id": fingerprint.lower()},
            "global": {"adb_enabled": "1"},
        }
        # Output to give in place of a command's own, by its words or by the program's name alone.
        self.canned: dict[str, str] = {}
        self.clipboard: str | None = None
        self.toast: str | None = None
        self.refuses_input: Literal["silently", "exception"] | None = None
        self.boot_seconds = 0.5
        self.mdns = False
        self.has_keys, self.displays = True, 1

        self.display = Display(self, accounts, signed_out)
        self.app = self.display.app
        self.input = Input(self)
        self.server: Server | None = None
        self.logcat: Log[str] = Log(world.keep)
        # How it defeats the dex that closes the on-phone server: see simulator/shell/automator.py.
        self.server_flaw: Literal["rejects_dex", "listens_everywhere", "hides_sockets", "keeps_logging"] | None = None
        self.adbd = Adbd(self)
        self.streams: set[Stream] = set()
        self.plugged, self.link_up, self.authorized = plugged, True, True
        self.pairing: tuple[str, str] | None = None
        self.thawed = asyncio.Event()
        self.thawed.set()
        self._hooks: list[Hook] = []
        profile.apply(self)

    def __repr__(self) -> str:
        return f"<simulated phone {self.serial}>"

    @property
    def fingerprint(self) -> str:
        return self.properties.get("ro.serialno", "")

    @property
    def sdk(self) -> int:
        """Return the API level, such as 37 for Android 17."""
        return int(self.properties.get("ro.build.version.sdk") or self.profile.sdk)

    @property
    def has_old_adbd(self) -> bool:
        """Tell whether adbd is from before Android 7, with no optional features and packets of 4 KiB."""
        return self.sdk < 24

    @property
    def address(self) -> str | None:
        return self.adbd.address

    @property
    def server_running(self) -> bool:
        return self.server is not None

    def listen(self, host: str = "127.0.0.1", port: int = 0) -> str:
        """Open adbd's port and return its address. Any earlier address stops answering."""
        return self.world.run(self.adbd.listen(host, port))

    @from_any_thread
    def unlisten(self) -> None:
        self.adbd.unlisten()

    @from_any_thread
    def offer_pairing(self, code: str = "123456", port: int = 37000) -> str:
        """Return the address to pair with. Until then, the simulated adb server cannot connect to this phone."""
        self.pairing = f"{self.ip}:{port}", code
        return self.pairing[0]

    @from_any_thread
    def plug(self) -> None:
        self.plugged = True
        self.world.devices_changed()

    @from_any_thread
    def unplug(self) -> None:
        self.plugged = False
        self.cut(network=False)

    @from_any_thread
    def drop_link(self) -> None:
        self.link_up = False
        self.cut()

    @from_any_thread
    def restore_link(self) -> None:
        self.link_up = True
        self.world.devices_changed()

    @from_any_thread
    def unauthorize(self) -> None:
        self.authorized = False
        self.cut()

    @from_any_thread
    def authorize(self) -> None:
        self.authorized = True
        for connection in self.adbd.connections:
            connection.admit()
        self.world.devices_changed()

    @from_any_thread
    def freeze(self) -> None:
        self.thawed.clear()

    @from_any_thread
    def thaw(self) -> None:
        self.thawed.set()

    @from_any_thread
    def crash_server(self) -> None:
        if self.server:
            self.server.kill()

    @from_any_thread
    def reboot(self) -> None:
        self.record("reboot")
        self.drop_link()
        self.crash_server()
        self.thaw()
        self.display.boot()
        self.files.boot()
        self.properties = {k: v for k, v in self.properties.items() if not k.startswith("log.tag.")}
        self.clipboard = None
        asyncio.get_running_loop().call_later(self.boot_seconds, self.restore_link)

    @from_any_thread
    def cut(self, usb: bool = True, network: bool = True) -> None:
        """Close the connections that are open now."""
        for connection in self.adbd.connections if network else ():
            connection.close()
        for stream in list(self.streams):
            if network if stream.over_network else usb:
                stream.abort()
        self.world.devices_changed()

    @from_any_thread
    def show(self, xml: str | bytes | None) -> None:
        """Show a saved hierarchy until an app is opened or left. None returns to the launcher."""
        self.display.show(xml)

    @from_any_thread
    def open(self, screen: str = "home") -> None:
        """Put a screen of the demo app in front at once, leaving no record."""
        if screen not in self.app.SCREENS:
            raise ValueError(f"The demo app has no screen {screen!r}. It has: {', '.join(self.app.SCREENS)}.")
        self.display.show(None)
        self.display.running.setdefault(PACKAGE, next(self.display.pids))
        self.display.foreground = PACKAGE
        self.app.open(screen)

    @from_any_thread
    def popup(
        self,
        text: str = "A new version is available",
        buttons: Sequence[str] = ("Not now",),
        *,
        package: str = PACKAGE,
        modal: bool = True,
        cancelable: bool = True,
    ) -> None:
        """Cover the screen until a button is tapped. Under a pop-up that is not modal, elements are still found."""
        self.display.popups.append(Popup(text, buttons, package, modal, cancelable))

    @from_any_thread
    def lock(self, pin: str | None = None) -> None:
        """Set a swipe lock, or a PIN, and turn the screen off."""
        keyguard = self.display.keyguard
        keyguard.enabled, keyguard.pin, self.display.on = True, pin, False
        keyguard.engage()

    @property
    def locked(self) -> bool:
        return self.display.keyguard.showing

    @from_any_thread
    def dump(self) -> str:
        return self.display.dump()

    @from_any_thread
    def screenshot(self) -> bytes:
        return self.display.screenshot("PNG")

    def intercept(self, hook: Hook) -> Callable[[], None]:
        """Call `hook` before each request acts, on a thread where it may block. Returns a function to undo that."""
        self.world.call(lambda: self._hooks.append(hook))
        return functools.partial(self._remove_hook, hook)

    @from_any_thread
    def _remove_hook(self, hook: Hook) -> None:
        self._hooks = [other for other in self._hooks if other is not hook]

    def on_next(self, matches: Callable[[Request], bool], fault: Fault | Hook) -> threading.Event:
        """Apply a fault, or call a hook, once. The event is set when that request has arrived."""
        fired, unused = threading.Event(), threading.Lock()

        def hook(request: Request) -> Fault | None:
            if not matches(request) or not unused.acquire(blocking=False):
                return None
            self._remove_hook(hook)
            fired.set()
            return fault if isinstance(fault, Fault) else fault(request)

        self.intercept(hook)
        return fired

    def on_next_tap(self, element: str, fault: Fault | Hook) -> threading.Event:
        return self.on_next(lambda request: request.is_tap and element in (request.target, request.name), fault)

    def record(self, kind: str, target: str = "", text: str = "", points: tuple[Point, ...] = ()) -> None:
        self.events.add(Event(kind, target, text, points))

    async def receive(self, request: Request) -> Fault:
        """Record a request and wait until it may act."""
        self.requests.add(request)
        fault = faults.NONE
        for hook in self._hooks:
            if isinstance(chosen := await self.world.in_thread(functools.partial(hook, request)), Fault):
                fault = chosen
                break
        await spend(fault.delay)
        await self.thawed.wait()
        return fault

    async def conclude(self, fault: Fault) -> None:
        """Apply the part of a fault that comes between the action and its reply."""
        if fault.then:
            await self.world.in_thread(fault.then)
        if fault.outcome == "exception":
            raise JavaError(*fault.exception)
        if fault.outcome == "hang":
            await asyncio.Event().wait()
        elif fault.outcome == "crash":
            self.crash_server()
        elif fault.outcome == "drop":
            self.drop_link()
        if fault.outcome not in ("reply", "false"):
            raise NoReply
