"""Local stand-ins for the chat services. They apply the documented rules, and share no code with the senders."""

import base64
import hashlib
import hmac
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN = "token-7f3a9c41d2"
SECRET = "SEC5e8b1f60a7"


def signature(key, message):
    return base64.b64encode(hmac.new(key.encode(), message.encode(), hashlib.sha256).digest()).decode()


class StandIn:
    """Keeps the `texts` that it accepted and the codes of its `refusals`. Replies in `script` are given first."""

    service = ""
    path = f"/{TOKEN}"
    secret = ""
    keyword = ""

    def __init__(self, now=time.time):
        self.now = now
        self.texts, self.bodies, self.refusals, self.mentions, self.times, self.script = [], [], [], [], [], []
        self.requests = 0
        self.answering = threading.Event()
        self.answering.set()
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                stand_in.requests += 1
                if not stand_in.answering.is_set():
                    stand_in.answering.wait(60)
                    return
                status, reply, *headers = stand_in.script.pop(0) if stand_in.script else stand_in.answer(self, body)
                content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
                self.send_response(status)
                for name, value in [*headers, ("Content-Length", len(content))]:
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST

            def log_message(self, *args):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}{self.path}"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.answering.set()
        self.server.shutdown()
        self.server.server_close()

    def answer(self, request, body):
        return 200, {}

    def exceeds(self, limit, seconds):
        return sum(self.now() - seconds < moment for moment in self.times) > limit

    @property
    def said(self):
        return "\n".join(self.texts)


class Robot(StandIn):
    fields = ("errcode", "errmsg")

    def answer(self, request, body):
        self.times.append(self.now())
        assert request.headers["Content-Type"].startswith("application/json")
        message = json.loads(body.decode())
        text = self.text_of(message)
        code = self.judge(urlsplit(request.path).path, dict(parse_qsl(urlsplit(request.path).query)), body, message)
        if code:
            self.refusals.append(code)
        else:
            self.texts.append(text)
            self.mentions += re.findall(r"<@[^>]*>|<at\b[^>]*>|@\w+", text)
            self.mentions += re.findall(r'"(?:at|mentioned_list|mentioned_mobile_list)":', body.decode())
        return 200, dict(zip(self.fields, [code, f"refused {request.path}" if code else "ok"], strict=True))

    def text_of(self, message):
        assert message["msgtype"] == "text"
        return message["text"]["content"]


class WeCom(Robot):
    service = "wecom"
    path = f"/cgi-bin/webhook/send?key={TOKEN}"

    def judge(self, path, query, body, message):
        if query.get("key") != TOKEN:
            return 93000
        if self.exceeds(20, 60):
            return 45009
        return 40058 if len(self.text_of(message).encode()) > 2048 else 0


class DingTalk(Robot):
    service = "dingtalk"
    path = f"/robot/send?access_token={TOKEN}"
    secret = SECRET
    blocked_until = 0

    def judge(self, path, query, body, message):
        stamp = query.get("timestamp", "0")
        if query.get("access_token") != TOKEN:
            return 400101
        if query.get("sign") != signature(self.secret, f"{stamp}\n{self.secret}"):
            return 310000
        if abs(int(stamp) / 1000 - time.time()) > 3600 or self.keyword not in self.text_of(message):
            return 310000
        if self.exceeds(20, 60):
            self.blocked_until = self.now() + 600
        if self.now() < self.blocked_until:
            return 410100
        return 460101 if len(body) > 20_000 else 0


class Feishu(Robot):
    service = "feishu"
    path = f"/open-apis/bot/v2/hook/{TOKEN}"
    secret = SECRET
    fields = ("code", "msg")

    def text_of(self, message):
        assert message["msg_type"] == "text"
        return message["content"]["text"]

    def judge(self, path, query, body, message):
        stamp = message.get("timestamp", "0")
        if path != self.path:
            return 19001
        if message.get("sign") != signature(f"{stamp}\n{self.secret}", ""):
            return 19021
        if not isinstance(stamp, str) or abs(int(stamp) - time.time()) > 3600:
            return 19021
        if self.keyword not in self.text_of(message):
            return 19024
        if self.exceeds(100, 60) or self.exceeds(5, 1):
            return 11232
        return 9499 if len(body) > 20_000 else 0


class Receiver(StandIn):
    """A user's own program, checking the signature as docs/reference/alerts.md says."""

    service = "webhook"
    secret = SECRET

    def answer(self, request, body):
        signed = request.headers["X-AutoControl-Timestamp"].encode() + b"." + body
        expected = "sha256=" + hmac.new(self.secret.encode(), signed, hashlib.sha256).hexdigest()
        if request.headers["X-AutoControl-Signature"] != expected:
            self.refusals.append(401)
            return 401, {}
        self.bodies.append(json.loads(body))
        self.texts.append(self.bodies[-1]["text"])
        return 200, {}


class AppriseTarget(StandIn):
    """What apprise's json:// plugin posts to."""

    service = "apprise"

    def __init__(self, now=time.time):
        super().__init__(now)
        self.url = self.url.replace("http://", "json://")

    def answer(self, request, body):
        message = json.loads(body)
        self.texts.append(f"{message['title']}\n{message['message']}")
        return 200, {}


ROBOTS = [WeCom, DingTalk, Feishu]
SERVICES = [*ROBOTS, Receiver, AppriseTarget]
