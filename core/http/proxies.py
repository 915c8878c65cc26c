"""Decide whether a request goes through this computer's proxy. Every outgoing request follows this one policy.

The proxy is the one in `https_proxy`, `http_proxy` or `all_proxy`, or else in the settings of Windows or macOS.
Loopback, the local network and whatever `no_proxy` names go direct.
"""

import ipaddress
import os
import socket
import urllib.request
from urllib.parse import urlsplit

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

LOCAL_DOMAINS = (".localhost", ".local", ".lan", ".internal", ".home.arpa")
LOCAL_NETWORKS = ("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16", "100.64.0.0/10")
# Proxies such as Clash answer every name with an address from here, and route a connection to it by that name.
FAKE_IPS = ipaddress.IPv4Network("198.18.0.0/15")

_NAT64 = ipaddress.IPv6Network("64:ff9b::/96")
_PUBLIC_IPV6 = ipaddress.IPv6Network("2000::/3")


def proxy_for(url: str) -> str | None:
    """Return the URL of the proxy for this address, or None to connect directly."""
    parts, proxies = urlsplit(url), urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    if _is_local((parts.hostname or "").rstrip("."), is_https=parts.scheme == "https"):
        return None
    # GNOME writes socks:// for SOCKS 5, and people often leave http:// out.
    return proxy.replace("socks://", "socks5://", 1) if "://" in proxy else f"http://{proxy}"


def exempt_local_network() -> None:
    """Add loopback and the local network to `no_proxy`, for a library that reads the variables itself."""
    if any(os.environ.get(name) or os.environ.get(name.upper()) for name in ("http_proxy", "https_proxy", "all_proxy")):
        listed = (os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or "").split(",")
        if listed != ["*"]:
            wanted = [*filter(None, listed), "localhost", "::1", *LOCAL_DOMAINS, *LOCAL_NETWORKS]
            os.environ["no_proxy"] = ",".join(dict.fromkeys(wanted))


def is_public(address: Address) -> bool:
    address = unwrap(address)
    return address.is_global and not address.is_multicast and (address.version == 4 or address in _PUBLIC_IPV6)


def is_fake_ip(host: str, address: Address) -> bool:
    """Tell whether a proxy made `address` up for a name. A host that is itself a number, however spelled, has none."""
    return address in FAKE_IPS and not _is_number(host)


def unwrap(address: Address) -> Address:
    """Return the IPv4 address that an IPv6 one stands for, if any, and otherwise the address itself."""
    if isinstance(address, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        return address.ipv4_mapped or address.sixtofour or translated or address
    return address


def resolve(host: str) -> list[Address]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ipaddress.ip_address(entry[4][0]) for entry in found))


def _is_number(host: str) -> bool:
    # No top-level domain begins with a digit.
    return ":" in host or host.rstrip(".").rpartition(".")[2][:1].isdigit()


def _is_local(host: str, *, is_https: bool) -> bool:
    if not _is_number(host) and ("." not in host or host.endswith(LOCAL_DOMAINS)):
        return True
    try:
        addresses = resolve(host)
    except (OSError, UnicodeError):
        return _is_number(host)  # The proxy may know a name that this network does not.
    # A blocked name often resolves to 0.0.0.0. Over HTTPS the certificate shows that the proxy reached the real host.
    is_blocked = is_https and not _is_number(host) and all(address.is_unspecified for address in addresses)
    return not is_blocked and not all(is_public(address) or is_fake_ip(host, address) for address in addresses)
