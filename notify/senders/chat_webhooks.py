"""Post to the group webhooks of WeCom, DingTalk and Feishu, in plain text, which has the least markup."""

import base64
import hmac
import json
import re
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from core.phrases import Phrase, UserError, phrase
from notify.senders.base import (
    Busy,
    Destination,
    OutgoingMessage,
    Refused,
    Sender,
    Unwelcome,
    check_status,
    encode,
    request,
)

GONE = phrase("The robot was removed or disabled, or its address is wrong.")
THROTTLED = re.compile(r"too many req|too fast|frequen|rate.?limit|频率|频繁|限流|太快", re.I)
THROTTLED_SECONDS = 60


class ChatWebhook(Sender):
    """A chat service's webhook. It refuses inside HTTP 200, so only a code of zero counts as delivered."""

    example: str
    shape: str
    text_bytes: int
    code_fields = ["errcode"]
    reason_field = "errmsg"
    waits: Mapping[str, int]
    unwelcome: set[str]
    remedies: Mapping[str, Phrase]

    def check(self, url: str) -> None:
        super().check(url)
        parts = urlsplit(url)
        # The host is left free, for private deployments and relays.
        if not re.search(self.shape, f"{parts.path}?{parts.query}"):
            raise UserError(phrase("This service's address looks like %(example)s", example=self.example))

    def capacity(self, to: Destination) -> int:
        return self.text_bytes

    def wrap(self, text: str, secret: str) -> tuple[dict[str, Any], dict[str, str]]:
        """Return the body and the query of a request, signed now."""
        return {"msgtype": "text", "text": {"content": text}}, {}

    def send(self, to: Destination, message: OutgoingMessage) -> None:
        body, query = self.wrap(message.text, to.secret)
        status, headers, content = request(to, encode(body), query=query)
        code, detail = self._read(content)
        if code in {None, "0"} or status == 429 or status >= 500:
            check_status(status, headers)
        if code is None:
            raise Busy(phrase("The reply is not a robot's. A proxy or a sign-in page may be in the way."))
        if code == "0":
            return
        reason = phrase("The service answered %(code)s: %(said)s", code=to.conceal(code), said=to.conceal(detail))
        if code in self.remedies:
            raise Refused(phrase("%(cure)s %(reason)s", cure=self.remedies[code], reason=reason))
        if code in self.waits:
            raise Busy(reason, wait=self.waits[code])
        if THROTTLED.search(detail):  # Feishu's 9499 means this as well as a bad message.
            raise Busy(reason, wait=THROTTLED_SECONDS)
        # An unknown code may be throttling too. If it lasts, a person is told.
        raise Unwelcome(reason) if code in self.unwelcome else Busy(reason)

    def _read(self, content: bytes) -> tuple[str | None, str]:
        try:
            reply = dict(json.loads(content))
        except (ValueError, TypeError, RecursionError):
            return None, ""
        code = next((str(reply[name]) for name in self.code_fields if name in reply), None)
        return code, str(reply.get(self.reason_field, ""))


class WeCom(ChatWebhook):
    example = "https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=…"
    shape = r"[?&]key=[^&]"
    signs = False
    text_bytes = 2048
    waits = {"-1": 0, "45009": 60}
    unwelcome = {"40058"}
    remedies = {"93000": GONE}


class DingTalk(ChatWebhook):
    example = "https://oapi.dingtalk.com/robot/send?access_token=…"
    shape = r"[?&]access_token=[^&]"
    text_bytes = 19_000  # The whole body may have 20,000.
    waits = {"-1": 0, "410100": 600, "130101": 600}
    unwelcome = {"460101", "101002", "430101", "430102", "430103", "430104"}
    remedies = {
        **dict.fromkeys(["400101", "300001", "300005", "400102", "400106", "400013"], GONE),
        "310000": phrase("Check the signing secret, the keyword, the robot's IP list and this machine's clock."),
        "90030": phrase("The robot's message allowance is used up."),
    }

    def wrap(self, text: str, secret: str) -> tuple[dict[str, Any], dict[str, str]]:
        body, _ = super().wrap(text, secret)
        now = int(time.time() * 1000)
        return body, {"timestamp": str(now), "sign": self.sign(secret, now)} if secret else {}

    @staticmethod
    def sign(secret: str, milliseconds: int) -> str:
        return _signature(key=secret, message=f"{milliseconds}\n{secret}")


class Feishu(ChatWebhook):
    example = "https://open.feishu.cn/open-apis/bot/v2/hook/…"
    shape = r"/hook/[^/?]"
    text_bytes = 19_000  # The whole body may have 20 KB.
    code_fields = ["code", "StatusCode"]
    reason_field = "msg"
    waits = {"11232": 60, "99991400": 60}
    unwelcome = {"9499", "19036"}
    remedies = {
        "19001": GONE,
        "19021": phrase("Check the signing secret and this machine's clock."),
        "19022": phrase("Add this machine's public address to the robot's IP list."),
        "19024": phrase("Enter one of the robot's keywords in the channel."),
    }

    def wrap(self, text: str, secret: str) -> tuple[dict[str, Any], dict[str, str]]:
        now = int(time.time())
        signed = {"timestamp": str(now), "sign": self.sign(secret, now)} if secret else {}
        return {"msg_type": "text", "content": {"text": text}, **signed}, {}

    @staticmethod
    def sign(secret: str, seconds: int) -> str:
        return _signature(key=f"{seconds}\n{secret}", message="")


def _signature(*, key: str, message: str) -> str:
    return base64.b64encode(hmac.digest(key.encode(), message.encode(), "sha256")).decode()
