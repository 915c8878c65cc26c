"""Parse, bind and probe the web server's address."""

import errno
import socket
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

import psutil
from django.conf import settings

from core.phrases import UserError, phrase

LOOPBACK, EVERY_NETWORK, DEFAULT_PORT = "127.0.0.1", "0.0.0.0", 8000
# In place of HOST:PORT, this leaves both to `serve`.
AUTOMATIC = "auto"
PORTS_TRIED = 20
# Proxy programs give their own adapter an address from here, which no other computer can reach.
FAKE_IPS = ip_network("198.18.0.0/15")


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Parse HOST:PORT. Either half may be left out."""
        try:
            parts = urlsplit(f"//:{text}" if text.isdecimal() else f"//{text}")
            if text and not parts.path:
                return cls(parts.hostname or LOOPBACK, DEFAULT_PORT if parts.port is None else parts.port)
        except ValueError:
            pass
        raise UserError(phrase("--bind takes HOST:PORT, such as 0.0.0.0:8000, not %(text)s.", text=repr(text)))

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                reason = phrase(
                    "Port %(port)s is in use by another program. Stop it, or choose another port with --bind.",
                    port=self.port,
                )
            else:
                reason = phrase("Can't listen on %(address)s: %(cause)s", address=self, cause=error.strerror)
            raise UserError(reason) from error

    def resolve(self) -> "Address":
        """Return the address in numbers, with a real port for port 0, once it has proved to be free."""
        with self.listen() as listener:
            return Address(*listener.getsockname()[:2])

    def or_next_free(self) -> "Address":
        """Return this address, or else one with the next free port. Windows reserves ports by the hundred."""
        for port in range(self.port, min(self.port + PORTS_TRIED, 2**16)):
            # Windows and macOS let two programs have one port, if one listens on every network and one on loopback.
            if not (candidate := Address(self.host, port))._accepts_connections():
                with suppress(UserError):
                    return candidate.resolve()
        return Address(self.host, 0).resolve()

    @property
    def local(self) -> "Address":
        """Return the address by which this machine reaches it."""
        return Address({EVERY_NETWORK: LOOPBACK, "::": "::1"}.get(self.host, self.host), self.port)

    def from_other_machines(self) -> dict[str, str]:
        """Return the URLs at which other computers may reach it, each with the name of its network adapter."""
        if self.host != EVERY_NETWORK:
            return {}
        down = {name for name, state in psutil.net_if_stats().items() if not state.isup}
        found = {
            ip_address(entry.address): name
            for name, entries in psutil.net_if_addrs().items()
            for entry in entries
            if entry.family == socket.AF_INET and name not in down
        }
        usable = [ip for ip in found if not (ip.is_loopback or ip.is_link_local or ip in FAKE_IPS)]
        # An address that ends in .1 is most often this computer's end of a virtual machine's network.
        usable.sort(key=lambda ip: (ip.packed[-1] == 1, int(ip)))
        return {f"http://{ip}:{self.port}": found[ip] for ip in usable}

    def is_silent(self, seconds: float) -> bool:
        """Tell whether something listens here and does not answer. A static file takes a thread, and no database."""
        try:
            self._get_status(f"{settings.STATIC_URL}core/icon.svg", seconds)
        except (OSError, HTTPException) as error:
            return isinstance(error, TimeoutError)
        return False

    def shows_login_page(self) -> bool:
        try:
            return self._get_status("/admin/login/", 60) == 200
        except (OSError, HTTPException):
            return False

    def _accepts_connections(self) -> bool:
        with suppress(OSError), socket.create_connection((self.local.host, self.port), timeout=0.2):
            return True
        return False

    def _get_status(self, path: str, seconds: float) -> int:
        with closing(HTTPConnection(self.local.host, self.port, timeout=seconds)) as connection:
            connection.request("GET", path)
            return connection.getresponse().status
