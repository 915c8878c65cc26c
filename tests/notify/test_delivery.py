import re

import pytest
from django.db import transaction

from core.models import AuditEntry, Worker
from core.monitoring import health
from core.phrases import UserError, phrase, verbatim
from core.secrets import vault
from core.worker import retention
from notify import channels, delivery, heartbeat, inbox
from notify.events import Event
from notify.models import Channel, InboxItem, Message, Notice
from notify.notifications import CHANNEL_FAILING
from notify.preferences import HEARTBEAT_URL, PANEL_ADDRESS
from tests.notify.stand_ins import ROBOTS, SECRET, SERVICES, TOKEN, DingTalk, Feishu, Receiver, StandIn, WeCom

pytestmark = [pytest.mark.usefixtures("time"), pytest.mark.database, pytest.mark.slow]
PHONES = [f"phone-{number:03}" for number in range(200)]


def fail(event, phone, reason="找不到签到按钮"):
    text = phrase("%(job)s failed on %(phone)s: %(reason)s", job="每日签到", phone=phone, reason=verbatim(reason))
    return event.emit(phone, text, link=f"/admin/runs/{abs(hash(phone))}/")


def named(stand_in):
    return re.findall(r"phone-\d+", stand_in.said)


def test_a_repeated_key_does_nothing_and_leaves_the_transaction_usable(failed, missing):
    with transaction.atomic():
        assert [fail(failed, "a"), fail(failed, "a"), fail(failed, "A"), fail(missing, "a")] == [
            True,
            False,
            True,
            True,
        ]
    assert Notice.objects.count() == 3


@pytest.mark.parametrize("pause", [0, 5])
def test_a_twin_from_an_overlapping_transaction_is_dropped(connect, time, failed, pause):
    wecom = connect(WeCom)
    fail(failed, "phone-1")
    twin = Notice.objects.get()
    time.run(pause)
    twin.pk = None
    twin.save()
    time.run(30)
    assert (named(wecom), "×" in wecom.said, Notice.objects.count()) == (["phone-1"], False, 1)


def test_an_alert_goes_with_a_cause_that_is_rolled_back(failed):
    with pytest.raises(KeyError), transaction.atomic():
        fail(failed, "a")
        raise KeyError
    assert not Notice.objects.exists()


def test_odd_text_is_stored_and_a_secret_is_not(failed):
    vault.store("pin", "hunter2-marker")
    assert failed.emit("\ud800" * 5000, verbatim("\ud800 hunter2-marker"))
    assert str(Notice.objects.get()) == "? ***"


@pytest.mark.parametrize("kind", SERVICES)
def test_200_failures_at_once_are_a_few_messages_that_name_every_phone(connect, time, failed, kind):
    stand_in = connect(kind)
    for phone in PHONES:
        fail(failed, phone)
    time.run(60)
    assert named(stand_in) == PHONES
    assert len(stand_in.texts) <= 2
    assert stand_in.refusals == []
    assert stand_in.channel.waiting() == 0


def test_200_failures_with_200_reasons_still_name_every_phone_in_the_smallest_messages(connect, time, failed):
    wecom = connect(WeCom)
    for number, phone in enumerate(PHONES):
        fail(failed, phone, f"步骤 {number} 超时")
    time.run(60)
    assert named(wecom) == PHONES
    assert wecom.refusals == []


def test_failures_that_keep_coming_stay_within_the_rate_limit(connect, time, failed):
    dingtalk = connect(DingTalk)
    for phone in PHONES:
        fail(failed, phone)
        time.run(1, every=1)
    time.run(70)
    assert named(dingtalk) == PHONES
    assert len(dingtalk.texts) <= 8
    assert dingtalk.refusals == []


@pytest.mark.parametrize("kind", ROBOTS)
@pytest.mark.parametrize("name", ["@all <b>", "<@all>", '<at user_id="all">x</at>'])
def test_a_phones_name_mentions_nobody(connect, time, failed, kind, name):
    robot = connect(kind)
    fail(failed, name, reason=name)
    time.run(5)
    assert "all" in robot.said
    assert robot.mentions == []
    assert "<" not in robot.said


def test_a_webhook_gets_exact_values_and_the_same_id_on_a_retry(connect, time, failed):
    receiver = connect(Receiver)
    receiver.script.append((503, b""))
    PANEL_ADDRESS.set("http://panel.example:8000")
    fail(failed, "@all <b>")
    time.run(15)
    [body] = receiver.bodies
    assert (body["id"], 2) == (str(Message.objects.get().uid), Message.objects.get().attempts)
    assert body["events"][0]["values"]["phone"] == "@all <b>"
    assert body["events"][0]["link"].startswith("http://panel.example:8000/admin/runs/")


def test_a_channel_gets_the_events_it_chose_and_those_added_later(connect, time, failed, missing):
    wecom, off = connect(WeCom), connect(Feishu, enabled=False)
    channels.mute_all_but(wecom.channel, [missing.name])
    channels.save(wecom.channel)
    fail(failed, "phone-1")
    fail(missing, "phone-2")
    fail(Event("from_a_later_release", label="New"), "phone-3")
    time.run(5)
    assert (named(wecom), off.requests) == (["phone-2", "phone-3"], 0)


def test_each_channel_is_written_to_in_its_own_language(connect, time, failed):
    english, chinese = connect(WeCom), connect(Feishu, language="zh-hans")
    failed.emit("1", phrase("This field is required."))
    time.run(5)
    assert "This field is required." in english.said
    assert "这个字段是必填项。" in chinese.said


def test_every_part_has_the_robots_keyword(connect, time, missing):
    feishu = connect(Feishu, keyword="告警")
    feishu.keyword = "告警"
    missing.emit("1", verbatim(", ".join(PHONES * 10)))
    time.run(15)
    assert (len(feishu.texts), feishu.refusals) == (2, [])


def test_dingtalk_is_left_alone_for_ten_minutes_after_it_throttles(connect, time, failed):
    dingtalk = connect(DingTalk)
    dingtalk.script.append((200, {"errcode": 410100}))
    fail(failed, "phone-1")
    time.run(600, every=20)
    assert dingtalk.requests == 1
    time.run(20, every=20)
    assert named(dingtalk) == ["phone-1"]


def test_a_long_outage_backs_off_asks_for_help_and_ends_with_everything_delivered(connect, time, failed):
    wecom = connect(WeCom)
    wecom.script += [(502, b"")] * 100
    fail(failed, "phone-1")
    time.run(1800, every=30)
    fail(failed, "phone-2")
    assert wecom.requests <= 10
    assert "HTTP 502" in str(InboxItem.objects.open().get())

    wecom.script.clear()
    time.run(1200, every=400)
    time.run(60, every=60)
    assert named(wecom) == ["phone-1", "phone-2"]
    assert "Delayed since" in wecom.texts[-1]
    assert not InboxItem.objects.open().exists()


def test_a_refusing_robot_halts_its_channel_and_curing_it_delivers_what_waited(connect, time, failed, caplog):
    feishu = connect(Feishu, secret=SECRET + "-wrong")
    fail(failed, "phone-1")
    time.run(30)
    fail(failed, "phone-2")
    time.run(30)
    item = InboxItem.objects.open().get()
    assert feishu.requests == 1
    assert "Check the signing secret" in str(item)
    everything = repr([list(model.objects.values()) for model in (Channel, Message, InboxItem, AuditEntry)])
    assert TOKEN not in everything + caplog.text
    assert SECRET not in everything + caplog.text

    feishu.channel.secret = SECRET
    channels.save(feishu.channel)
    time.run(5)
    assert named(feishu) == ["phone-1", "phone-2"]
    assert not InboxItem.objects.open().exists()


def test_try_again_in_the_inbox_resumes_a_halted_channel(connect, time, failed):
    wecom = connect(WeCom)
    wecom.script.append((200, {"errcode": 93000}))
    fail(failed, "phone-1")
    time.run(30)
    inbox.settle(InboxItem.objects.get(), "retry")
    time.run(5)
    assert named(wecom) == ["phone-1"]


def test_a_refused_text_is_announced_and_holds_up_no_other(connect, time, failed):
    dingtalk = connect(DingTalk)
    dingtalk.script.append((200, {"errcode": 430102}))
    fail(failed, "phone-1")
    time.run(5)
    fail(failed, "phone-2")
    time.run(30)
    assert "refused the text of an alert" in dingtalk.texts[0]
    assert named(dingtalk) == ["phone-2"]
    assert list(Message.objects.order_by("pk").values_list("state", flat=True)) == ["failed", "sent", "sent"]


def test_tests_are_logged_and_limited(connect):
    wecom = connect(WeCom)
    for _ in range(channels.TESTS_PER_MINUTE):
        channels.send_test(wecom.channel)
    with pytest.raises(UserError, match="tests a minute"):
        channels.send_test(wecom.channel)
    assert len(wecom.texts) == Message.objects.filter(state="sent").count() == channels.TESTS_PER_MINUTE


def test_two_channels_can_not_share_a_robot(connect):
    with pytest.raises(UserError, match="already has this address"):
        channels.save(Channel(name="second", service="wecom", url=connect(WeCom).url))


def test_old_records_go_and_nothing_is_sent_again(connect, time, failed):
    wecom = connect(WeCom)
    fail(failed, "phone-1")
    time.run(5)
    for cause in ("open", "closed"):
        CHANNEL_FAILING.open(cause, verbatim(cause))
    CHANNEL_FAILING.close("closed")
    time.skip(91 * 24 * 3600)
    fail(failed, "phone-2")
    retention.purge()
    time.run(5)
    assert named(wecom) == ["phone-1", "phone-2"]
    assert (Notice.objects.count(), Message.objects.count(), InboxItem.objects.get().cause) == (1, 1, "open")


def test_the_heartbeat_is_sent_only_while_all_is_well(start, time, failed, monkeypatch):
    monkeypatch.setattr(health, "_checks", {"cluster": health.cluster_works})
    watcher = start(StandIn)
    HEARTBEAT_URL.set(watcher.url)
    heartbeat.beat()
    assert watcher.requests == 0

    Worker.objects.create(host="a", pid=1, process_created=0, started_at=time.now, heartbeat_at=time.now)
    heartbeat.beat()
    assert watcher.requests == 1

    fail(failed, "phone-1")
    time.skip(300)
    Worker.objects.update(heartbeat_at=time.now)
    heartbeat.beat()
    assert watcher.requests == 1
    delivery.route()
    heartbeat.beat()
    assert watcher.requests == 2
