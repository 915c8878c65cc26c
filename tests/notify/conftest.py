from datetime import timedelta

import pytest

from core import clock, site_settings
from notify import channels, delivery, events, inbox
from notify.models import Channel


@pytest.fixture(autouse=True)
def _registries_left_as_found():
    before = dict(events.events), dict(inbox.kinds)
    site_settings.forget()
    yield
    site_settings.forget()
    for registry, contents in zip((events.events, inbox.kinds), before, strict=True):
        registry.clear()
        registry.update(contents)


@pytest.fixture
def failed():
    return events.Event("sample_failed", label="A run failed", severity="error")


@pytest.fixture
def missing():
    return events.Event("sample_missing", label="Accounts are missing")


class Time:
    """The database's clock, moved by the test, with the service's work done along the way."""

    def __init__(self):
        self.now = clock.now()

    def skip(self, seconds):
        self.now += timedelta(seconds=seconds)

    def run(self, seconds, every=5):
        for _ in range(seconds // every):
            self.skip(every)
            delivery.route()
            for channel in delivery.due_channels():
                delivery.send_next(channel)


@pytest.fixture
def time(db, monkeypatch):
    time = Time()
    monkeypatch.setattr(clock, "now", lambda: time.now)
    return time


@pytest.fixture
def start():
    """Starts a stand-in, whose rate limits go by the same clock as the product's pauses."""
    started = []

    def start(kind):
        started.append(kind(now=lambda: clock.now().timestamp()))
        return started[-1]

    yield start
    for stand_in in started:
        stand_in.close()


@pytest.fixture
def connect(db, start):
    """Starts a stand-in and saves a channel that leads to it."""

    def connect(kind, **settings):
        stand_in = start(kind)
        given = {"name": kind.service, "service": kind.service, "url": stand_in.url, "secret": kind.secret}
        stand_in.channel = Channel(**{**given, **settings})
        channels.save(stand_in.channel)
        return stand_in

    return connect
