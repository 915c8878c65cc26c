import time

import httpx
import pytest

from core.http.client import Client, NotSent, OutcomeUnknown
from tests.support.ports import free_port
from tests.support.web import web_server


@pytest.fixture
def server():
    with web_server() as server:
        server.pages["/file"] = (200, {}, b"content")
        yield server


def get(url, seconds=30, **options):
    with Client(seconds, **options) as client:
        return b"".join(client.iter_body(client.send(httpx.Request("GET", url))))


def test_a_refused_connection_is_not_sent():
    with pytest.raises(NotSent):
        get(f"http://127.0.0.1:{free_port()}/")


def test_a_server_that_hangs_up_leaves_the_outcome_unknown(server):
    server.pages["/silent"] = lambda handler: None

    with pytest.raises(OutcomeUnknown) as failure:
        get(f"{server.url}/silent")
    assert not failure.value.is_past_deadline
    assert len(server.requests) == 1


def test_nothing_leaves_once_the_deadline_that_requests_share_has_passed(server):
    with Client(0.01) as client:
        time.sleep(0.05)
        with pytest.raises(NotSent) as failure:
            client.send(httpx.Request("GET", f"{server.url}/file"))

    assert failure.value.is_past_deadline
    assert server.requests == []


def test_a_checkpoint_can_end_a_request_between_connecting_and_sending(server):
    class Stopped(Exception):
        pass

    calls = []

    def checkpoint():
        calls.append(None)
        if len(calls) > 1:
            raise Stopped

    with pytest.raises(Stopped):
        get(f"{server.url}/file", checkpoint=checkpoint)
    assert server.requests == []
