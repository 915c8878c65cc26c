"""Parse addresses and subnets as people type them."""

import ipaddress
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress

from core.phrases import UserError, phrase

DEFAULT_PORT = 5555
MOST_ADDRESSES = 4096
# Private networks, Tailscale's range, link-local and loopback. Phones are not found on the internet.
SCANNABLE = [
    ipaddress.IPv4Network(each)
    for each in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16", "127.0.0.0/8")
]


def clean_address(typed: str) -> str:
    """Normalize a typed address to the form that adb uses."""
    address = _half_width(typed)
    if not address or len(address) > 200 or not address.isprintable():
        raise UserError(phrase("“%(address)s” is neither a USB serial nor IP:port.", address=repr(typed[:60])[1:-1]))
    if found := re.fullmatch(r"(\d{1,3}(?:\.\d{1,3}){3})(?: ?: ?(\d*))?", address, re.ASCII):
        numbers, port = [int(number) for number in found[1].split(".")], int(found[2] or DEFAULT_PORT)
        if max(numbers) > 255 or not 0 < port < 65536:
            raise UserError(phrase("“%(address)s” is not an address such as 192.168.1.20:5555.", address=address))
        return f"{'.'.join(map(str, numbers))}:{port}"
    return address


def hosts_in(subnets: Sequence[str]) -> list[str]:
    """List each IP address in these subnets, once."""
    networks = list(ipaddress.collapse_addresses(map(_network, subnets)))
    if (count := sum(network.num_addresses for network in networks)) > MOST_ADDRESSES:
        raise UserError(
            phrase(
                "That is %(count)s addresses, and a scan takes at most %(limit)s (a /20). List smaller subnets.",
                count=count,
                limit=MOST_ADDRESSES,
            )
        )
    return list(dict.fromkeys(str(host) for typed in subnets for host in _network(typed).hosts()))


def around(addresses: Iterable[str]) -> list[str]:
    """List the /24 subnets of those addresses that may be scanned. An emulator on this computer has none."""
    networks = set()
    for address in addresses:
        with suppress(UserError):
            networks.add(_network(f"{address.rpartition(':')[0]}/24"))
    return [str(network) for network in sorted(networks) if not network.is_loopback]


def _network(typed: str) -> ipaddress.IPv4Network:
    try:
        network = ipaddress.IPv4Network(_half_width(typed), strict=False)
    except ValueError:
        raise UserError(phrase("“%(subnet)s” is not a subnet such as 192.168.1.0/24.", subnet=typed[:60])) from None
    if not any(network.subnet_of(allowed) for allowed in SCANNABLE):
        raise UserError(
            phrase(
                "%(subnet)s is not inside a private or Tailscale network. Add phones there by their addresses.",
                subnet=network,
            )
        )
    return network


def _half_width(typed: str) -> str:
    # A Chinese keyboard types full-width digits, colons and stops.
    return unicodedata.normalize("NFKC", typed).replace("。", ".").strip()
