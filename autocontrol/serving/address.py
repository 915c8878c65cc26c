"""Parse, bind and probe the web server's address."""

import errno
import socket
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from ipaddress import ip_address
from urllib.parse import urlsplit

import psutil
from django.conf import settings

from core.phrases import UserError, phrase

LOOPBACK, DEFAULT_PORT = "127.0.0.1", 8000
DEFAULT_BIND = f"{LOOPBACK}:{DEFAULT_PORT}"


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

    @property
    def local(self) -> "Address":
        """Return the address by which this machine reaches it."""
        return Address({"0.0.0.0": LOOPBACK, "::": "::1"}.get(self.host, self.host), self.port)

    def from_other_machines(self) -> list["Address"]:
        if self.host != "0.0.0.0":
            return []
        cards = psutil.net_if_addrs().values()
        found = {ip_address(entry.address) for card in cards for entry in card if entry.family == socket.AF_INET}
        return [
            Address(str(ip), self.port) for ip in sorted(found, key=int) if not (ip.is_loopback or ip.is_link_local)
        ]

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

    def _get_status(self, path: str, seconds: float) -> int:
        with closing(HTTPConnection(self.local.host, self.port, timeout=seconds)) as connection:
            connection.request("GET", path)
            return connection.getresponse().status
