import json

import pytest

from assistant import preferences, tools, worker
from assistant.agent import conversations
from assistant.models import BUSY, Role
from core import site_settings as all_preferences
from core.access.actors import Actor, acting_as
from core.worker import services
from tests.assistant.scripted import DEMO, Model, number_of
from tests.support.waiting import wait_until


@pytest.fixture
def model(transactional_db):
    model = Model()
    preferences.BASE_URL.set(model.url)
    preferences.MODEL.set("scripted")
    yield model
    model.close()
    all_preferences.forget()


@pytest.fixture
def with_assistant(monkeypatch):
    """Adds the assistant's service to the worker of `fleet`, which has to be asked for after this."""
    work = services.work

    monkeypatch.setattr(services, "work", lambda should_stop, only: work(should_stop, [*only, worker.serve]))
    monkeypatch.setattr("assistant.worker.POLL_SECONDS", 0.02)
    monkeypatch.setattr("assistant.agent.exploring.SETTLE_SECONDS", 0)


class Console:
    def __init__(self, model, fleet, user):
        self.model, self.fleet, self.actor = model, fleet, Actor.for_user(user)
        self.phone = fleet.add("10001", "10012", name="one")

    def start(self, *script, request="Check in once a day"):
        self.model.script = list(script)
        with acting_as(self.actor):
            self.conversation = conversations.start(request, self.phone.device)
        return self.conversation

    def ask(self, *script, **options):
        self.start(*script, **options)
        return self.settle()

    def say(self, *script):
        self.model.script = list(script)
        with acting_as(self.actor):
            conversations.say(self.conversation, "Go on")
        return self.settle()

    def settle(self):
        wait_until(lambda: not self.conversation.row.filter(status__in=BUSY).exists(), "the assistant", every=0.02)
        self.conversation.refresh_from_db()
        return self.conversation

    @property
    def results(self):
        return [turn.text for turn in self.conversation.turns.filter(role=Role.TOOL)]


@pytest.fixture
def console(with_assistant, model, fleet, admin_user):
    return Console(model, fleet, admin_user)


class Hands:
    """The tools with no model in between."""

    def __init__(self, fleet):
        self.fleet, self.phone = fleet, fleet.add("10001", "10012", name="one")
        self.conversation = conversations.create("Check in once a day", device=self.phone.device)

    def call(self, tool, /, **arguments):
        result = tools.call(self.conversation, tool, json.dumps(arguments))
        self.screen = result.elements or getattr(self, "screen", "")
        return result

    def do(self, tool, /, **arguments):
        result = self.call(tool, **arguments)
        assert not result.failed, result.text
        return result

    def open(self):
        return self.do("perform", type="open_app", settings={"package": DEMO, "restart": True})

    def tap(self, word, **arguments):
        return self.do("perform", type="click_el", element=number_of(word, self.screen), **arguments)

    def check_in(self):
        return self.tap("#checkin", commit=True, identity=number_of("ID: ", self.screen), pattern=r"\d+")

    @property
    def draft(self):
        return json.loads(self.conversation.draft)

    def publish(self, data=None):
        conversations.release_phone(self.conversation)
        return self.fleet.load(data or self.draft)


@pytest.fixture
def hands(fleet, monkeypatch):
    monkeypatch.setattr("assistant.agent.exploring.SETTLE_SECONDS", 0)
    return Hands(fleet)
