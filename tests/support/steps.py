"""For tests of steps: one simulated phone, and steps written as YAML."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest


class Stage:
    def __init__(self, fleet):
        self.fleet, self.phone = fleet, fleet.add("a", "b")

    def run(self, steps, *, screen="home", **settings):
        """Run YAML steps, with the demo app already on `screen`. Settings are YAML too."""
        from jobs.spec import document

        if screen:
            self.phone.open(screen)
        self.phone.events.clear()
        self.phone.requests.clear()
        data = {key: document.read(text).data for key, text in {"steps": steps, **settings}.items()}
        (self.last,) = self.fleet.run(self.fleet.load({"name": "Steps", **data}))
        return self.last

    def succeed(self, steps, **settings):
        run = self.run(steps, **settings)
        assert run.status == "success", str(run.reason)
        return run

    def fail(self, steps, **settings):
        run = self.run(steps, **settings)
        assert run.status == "failed", self.log
        return str(run.reason)

    def events(self, *kinds):
        return [(event.kind, event.name) for event in self.phone.events if not kinds or event.kind in kinds]

    @property
    def taps(self):
        return [name for _kind, name in self.events("tap")]

    @property
    def log(self):
        return [(row.type, row.result, str(row.detail)) for row in self.fleet.log(self.last)]

    @property
    def ledger(self):
        return dict(self.last.job.ledger.values_list("identity", "state"))


@pytest.fixture
def stage(fleet, monkeypatch):
    for name in (
        "jobs.steps.conditions.CONDITION_TIMEOUT",
        "jobs.runner.popups.DISMISS_SECONDS",
        "jobs.runner.popups.CHECK_SECONDS",
        "jobs.runner.reading.SETTLE_SECONDS",
        "devices.driver.phone.UNLOCK_SECONDS",
    ):
        monkeypatch.setattr(name, 0.05)
    return Stage(fleet)


@pytest.fixture
def web(monkeypatch):
    """A server on loopback. `web.answer(handler)` can be replaced; `web.requests` is what arrived."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            state.requests.append(self)
            state.answer(self)

        do_POST = do_GET

        def reply(self, status, body=b"", **headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    reply = json.dumps({"data": {"items": [{"text": "你好"}]}}).encode()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *args: None
        state = SimpleNamespace(
            url=f"http://127.0.0.1:{server.server_port}", requests=[], answer=lambda request: request.reply(200, reply)
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        server.shutdown()
