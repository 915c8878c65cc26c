"""Send to e-mail, Telegram, Slack, ntfy and the rest, through apprise."""

import logging
from typing import TYPE_CHECKING

from core.http import proxies
from core.phrases import phrase
from notify.senders.base import Busy, Destination, OutgoingMessage, Refused, Sender

if TYPE_CHECKING:
    from apprise import NotifyBase

TIMEOUT_SECONDS = 45
# Apprise itself splits for the few services, such as SMS, whose messages are too short for a heading and a link.
LEAST_CAPACITY, MOST_CAPACITY = 1000, 19_000
NOTIFY_TYPES = {"info": "info", "warning": "warning", "error": "failure"}


class Apprise(Sender):
    signs = False

    def check(self, url: str) -> None:
        _plugin(url)

    def capacity(self, to: Destination) -> int:
        return min(max(_plugin(to.url).body_maxlen, LEAST_CAPACITY), MOST_CAPACITY)

    def send(self, to: Destination, message: OutgoingMessage) -> None:
        import apprise

        proxies.exempt_local_network()
        plugin = _plugin(to.url)
        plugin.overflow_mode = apprise.OverflowMode.SPLIT
        title, _, body = message.text.partition("\n")
        with apprise.Apprise(plugin).notify(
            body=body,
            title=title,
            notify_type=NOTIFY_TYPES[message.severity],
            body_format=apprise.NotifyFormat.TEXT,
            timeout=TIMEOUT_SECONDS,
            log_level=logging.WARNING,
        ) as result:
            if not result:
                # Apprise doesn't tell a passing fault from a lasting one.
                detail = " ".join(entry.message for entry in result.logs())
                raise Busy(phrase("Apprise could not send: %(said)s", said=to.conceal(detail)))


def _plugin(url: str) -> "NotifyBase":
    import apprise

    plugin = apprise.Apprise.instantiate(url)
    if plugin is None:
        raise Refused(phrase("Apprise does not know this address. It looks like mailtos://user:password@example.com"))
    return plugin
