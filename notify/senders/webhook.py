"""Post signed JSON to a program of the user's own."""

import hmac
import time

from notify.senders.base import Destination, OutgoingMessage, Sender, check_status, encode, request


class Webhook(Sender):
    wants_events = True
    largest_digest = 500  # Web servers often refuse a body over 1 MB.

    def capacity(self, to: Destination) -> int:
        return 100_000

    def send(self, to: Destination, message: OutgoingMessage) -> None:
        body = encode({"id": message.id, "severity": message.severity, "text": message.text, "events": message.events})
        now = str(int(time.time()))
        headers = {"X-AutoControl-Id": message.id, "X-AutoControl-Timestamp": now}
        if to.secret:
            signature = hmac.digest(to.secret.encode(), f"{now}.".encode() + body, "sha256")
            headers["X-AutoControl-Signature"] = f"sha256={signature.hex()}"
        status, reply_headers, _ = request(to, body, headers=headers)
        check_status(status, reply_headers)
