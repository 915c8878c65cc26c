"""Switch whether other computers may open the panel, and choose the address that `serve` listens on.

The switch is a file in the data folder and not a setting: it belongs to one computer, and no backup may turn it on.
"""

from django.conf import settings

from autocontrol.serving import running
from autocontrol.serving.address import AUTOMATIC, DEFAULT_PORT, EVERY_NETWORK, LOOPBACK, Address
from core.access import audit
from core.phrases import Phrase, UserError, phrase

# It holds the port that colleagues were given.
SWITCH = settings.DATA_DIR / "colleagues-let-in"
FIREWALL = phrase(
    "Windows' firewall will ask whether to allow Python, and ask again after an upgrade. Tick your kind of network and "
    "press Allow, which takes an administrator of the computer. If it was refused, search the Start menu for "
    "“Allow an app through Windows Firewall”, and tick Python there."
)


def is_on() -> bool:
    return SWITCH.exists()


def overruled(server: running.Server | None) -> Phrase | None:
    """Return why the switch has no effect, if it has none."""
    if settings.BEHIND_HTTPS:
        return phrase("Colleagues come in through your HTTPS proxy, at %(url)s.", url=settings.PUBLIC_URL)
    if server and server.bind is None:
        return phrase("AutoControl was started with --no-web, so this computer has no panel.")
    if server and server.bind != AUTOMATIC:
        return phrase(
            "AutoControl was started with --bind %(bind)s, which decides. To use this switch, start it without.",
            bind=server.bind,
        )
    return None


def turn_on() -> None:
    server = running.find()
    if reason := overruled(server):
        raise UserError(reason)
    if not is_on():
        audit.record(phrase("Let colleagues in"), settings.HOST_NAME)
        SWITCH.write_text(str(server.address.port if server and server.address else DEFAULT_PORT))


def turn_off() -> None:
    if is_on():
        SWITCH.unlink(missing_ok=True)
        audit.record(phrase("Stopped letting colleagues in"), settings.HOST_NAME)


def wanted_host() -> str:
    return EVERY_NETWORK if is_on() and not settings.BEHIND_HTTPS else LOOPBACK


def usual_address() -> Address:
    """Return where `serve` listens without `--bind`, if that is free."""
    stored = SWITCH.read_text(errors="replace").strip() if is_on() else ""
    return Address(wanted_host(), int(stored) if stored.isdecimal() and int(stored) < 2**16 else DEFAULT_PORT)


def is_switching(server: running.Server | None) -> bool:
    """Tell whether the running `serve` has yet to follow the switch."""
    if not server or overruled(server):
        return False
    return not server.address or (server.address.host != wanted_host() and not server.sharing_failed)


def urls(server: running.Server | None) -> dict[str, str]:
    """Return the addresses to give colleagues, each with the name of its network adapter."""
    return server.address.from_other_machines() if server and server.address and not settings.BEHIND_HTTPS else {}


def failure(server: running.Server | None) -> Phrase | None:
    if not (server and server.address and server.sharing_failed and is_on()):
        return None
    return phrase(
        "Another program has port %(port)s on the network. Stop AutoControl and start it again, to use another port.",
        port=server.address.port,
    )
