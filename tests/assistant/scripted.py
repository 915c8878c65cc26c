"""A chat endpoint on a loopback port that says what a test tells it to. It tests the plumbing, not a model's skill."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DEMO = "com.example.demo"


@dataclass
class Raw:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


def call(tool, /, **arguments):
    return {"name": tool, "arguments": json.dumps(arguments)}


def number_of(word, screen):
    return int(re.search(rf"^(\d+) .*{re.escape(word)}", screen, re.M)[1])


def on(word, type="click_el", identity=None, **arguments):
    """A step on the element whose line, on the last screen that was sent, has this word."""

    def reply(request):
        screen = next(m["content"] for m in reversed(request["messages"]) if "\nApp: " in str(m["content"]))
        more = {"identity": number_of(identity, screen), "pattern": r"\d+"} if identity else {}
        return call("perform", type=type, element=number_of(word, screen), **arguments, **more)

    return reply


OPEN = call("perform", type="open_app", settings={"package": DEMO, "restart": True})
BACK = call("perform", type="press_key", settings={"key": "back"})
CHECK_IN = on("#checkin", commit=True, identity="ID: ")
SUBMIT = call("submit_draft", name="Check in", verify="Checked in today", aliases=["check in", "签到"])


class Model:
    """A reply is a text, a call, a list of calls, a `Raw`, or a function from the request to one of those."""

    def __init__(self):
        self.script, self.requests, self.keys = [], [], []
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                model.keys.append(self.headers["Authorization"])
                reply = model.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                body = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
                self.send_response(reply.status)
                for name, value in ({"Content-Type": "application/json"} | reply.headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *arguments):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.handle_error = lambda *arguments: None  # The client has given up waiting.
        self.url = f"http://127.0.0.1:{self.server.server_port}/v1"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, request):
        self.requests.append(request)
        if fault := _out_of_order(request["messages"]):
            return Raw(400, {"error": {"message": fault}})
        reply = self.script.pop(0) if self.script else "Finished."
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, Raw):
            return reply
        message = {"role": "assistant", "content": reply}
        if not isinstance(reply, str):
            calls = enumerate(reply if isinstance(reply, list) else [reply])
            listed = [{"id": f"c{len(self.requests)}-{n}", "type": "function", "function": each} for n, each in calls]
            message |= {"content": None, "tool_calls": listed}
        return Raw(200, {"choices": [{"message": message}], "usage": {"prompt_tokens": 500, "completion_tokens": 20}})

    @property
    def everything_sent(self):
        return json.dumps(self.requests, ensure_ascii=False)

    def close(self):
        self.server.shutdown()
        self.server.server_close()


def _out_of_order(messages):
    """Real servers refuse a history in which a call and its result are not a pair."""
    owed = []
    for message in messages:
        if message["role"] == "tool":
            if not owed or owed.pop(0) != message["tool_call_id"]:
                return "A result has no call."
        elif owed:
            break
        else:
            owed = [each["id"] for each in message.get("tool_calls", [])]
            for each in message.get("tool_calls", []):
                json.loads(each["function"]["arguments"])
    return "A call has no result." if owed else ""
