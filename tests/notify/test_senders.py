import logging
import re

import pytest

from core.phrases import UserError
from notify.senders import SENDERS, base, chat_webhooks
from notify.senders.base import Busy, Destination, OutgoingMessage, Refused, Unwelcome
from tests.notify.stand_ins import ROBOTS, SECRET, SERVICES, TOKEN, AppriseTarget, DingTalk, Feishu, Receiver, WeCom
from tests.support.ports import free_port

pytestmark = pytest.mark.django_db


def send(stand_in, text="Subject\n早上好", **changes):
    to = Destination(**{"url": stand_in.url, "secret": stand_in.secret, **changes})
    SENDERS[stand_in.service].send(to, OutgoingMessage("1", text))


def test_signatures_match_values_computed_from_the_vendors_rules():
    assert chat_webhooks.DingTalk.sign("SECexample", 1700000000000) == "uroalHrWHORz59talE1o26b8HuX2kOp8WlAN91F9Pj0="
    assert chat_webhooks.Feishu.sign("SECexample", 1700000000) == "giaCP81WKcKmxS0uSLlrqVVwRIDJGES6GpFgEr4g4C4="


@pytest.mark.parametrize("kind", SERVICES)
def test_each_service_takes_a_message_and_no_log_has_its_token(start, kind, caplog):
    caplog.set_level(logging.DEBUG)
    stand_in = start(kind)
    send(stand_in)
    assert stand_in.texts == ["Subject\n早上好"]
    assert TOKEN not in caplog.text


@pytest.mark.parametrize("kind", ROBOTS)
def test_a_message_of_the_stated_capacity_is_within_the_robots_limit(start, kind):
    stand_in = start(kind)
    send(stand_in, "好" * (SENDERS[kind.service].capacity(Destination(stand_in.url)) // 3))
    assert len(stand_in.texts) == 1


@pytest.mark.parametrize("kind", [DingTalk, Feishu, Receiver])
def test_a_wrong_secret_is_a_refusal_that_quotes_no_credential(start, kind):
    with pytest.raises(Refused) as refusal:
        send(start(kind), secret=SECRET + "x")
    assert TOKEN not in str(refusal.value)
    assert not re.search(r"sign=[^*]", str(refusal.value))


@pytest.mark.parametrize(
    ("kind", "reply", "failure", "wait"),
    [
        (WeCom, (200, {"errcode": 45009}), Busy, 60),
        (WeCom, (200, {"errcode": 93000}), Refused, None),
        (WeCom, (200, {"errcode": 12345}), Busy, 0),
        (WeCom, (200, {}), Busy, 0),
        (WeCom, (200, [1]), Busy, 0),
        (WeCom, (200, {"errcode": False}), Busy, 0),
        (WeCom, (200, b"<html>Sign in</html>"), Busy, 0),
        (WeCom, (502, {"errcode": 0}), Busy, 0),
        (WeCom, (302, b"", ("Location", "/elsewhere")), Refused, None),
        (DingTalk, (200, {"errcode": 410100}), Busy, 600),
        (DingTalk, (200, {"errcode": 430102}), Unwelcome, None),
        (Feishu, (200, {"code": 11232}), Busy, 60),
        (Feishu, (200, {"code": 9499, "msg": "too many request"}), Busy, 60),
        (Feishu, (400, {"code": 9499, "msg": "Bad Request"}), Unwelcome, None),
        (Feishu, (400, {"code": 99991400}), Busy, 60),
        (Feishu, (429, {"code": 99991400}, ("x-ogw-ratelimit-reset", "7")), Busy, 7),
        (Receiver, (429, b"", ("Retry-After", "120")), Busy, 120),
        (Receiver, (404, b""), Refused, None),
    ],
)
def test_only_a_clear_yes_counts_and_only_passing_faults_are_retried(start, kind, reply, failure, wait):
    stand_in = start(kind)
    stand_in.script.append(reply)
    with pytest.raises(failure) as raised:
        send(stand_in)
    assert getattr(raised.value, "wait", None) == wait
    assert stand_in.requests == 1


@pytest.mark.parametrize(("kind", "reply"), [(DingTalk, {"errcode": "0"}), (Feishu, {"StatusCode": 0})])
def test_older_spellings_of_yes_count(start, kind, reply):
    stand_in = start(kind)
    stand_in.script.append((200, reply))
    send(stand_in)
    assert stand_in.requests == 1


@pytest.mark.parametrize(("kind", "scheme"), [(Feishu, "http"), (AppriseTarget, "json")])
def test_a_closed_port_is_retried_and_its_address_is_not_quoted(start, kind, scheme, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(Busy) as failure:
        send(start(kind), url=f"{scheme}://me:pw9@127.0.0.1:{free_port()}/hook/{TOKEN}")
    assert TOKEN not in str(failure.value) + caplog.text
    assert "pw9" not in str(failure.value) + caplog.text


def test_a_service_that_never_answers_is_given_up_on(start, monkeypatch):
    monkeypatch.setattr(base, "TIMEOUT_SECONDS", 0.1)
    stand_in = start(WeCom)
    stand_in.answering.clear()
    with pytest.raises(Busy, match="Timeout"):
        send(stand_in)


@pytest.mark.parametrize(
    ("service", "url"),
    [
        ("wecom", "https://robots.example/robot/send?access_token=1"),
        ("dingtalk", "robots.example/robot/send?access_token=1"),
        ("feishu", "https://robots.example/open-apis/bot/v2/hook/"),
        ("webhook", "file:///tmp/alerts"),
        ("webhook", "https://hooks.example:port/"),
        ("webhook", "https://hooks.example/a b"),
        ("webhook", "https://hooks..example/"),
        ("apprise", "nonsense://x"),
    ],
)
def test_an_address_that_can_not_be_the_services_is_refused(service, url):
    with pytest.raises(UserError, match="address"):
        SENDERS[service].check(url)
