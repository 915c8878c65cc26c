import pytest
from django.urls import reverse

from core.phrases import UserError, verbatim
from notify import channels, delivery, owners
from notify.models import Channel

pytestmark = pytest.mark.django_db


def add_channel(name, *names):
    channel = Channel(name=name, service="webhook", url=f"http://127.0.0.1:9/{name}", owners=list(names))
    channels.save(channel)
    return channel


def told(channel):
    delivery.route()
    return sorted(str(each.notice.text) for each in channel.deliveries.all())


def test_an_alert_reaches_its_owners_channels_and_those_with_no_owners(failed):
    everything, first, second = add_channel("all"), add_channel("a", "Team A", "张三"), add_channel("b", "Team B")

    failed.emit("1", verbatim("of A"), owner="ｔｅａｍ  a\u200b")
    failed.emit("2", verbatim("of nobody"))
    failed.emit("3", verbatim("share of B"), owner="Team B", only_for_owner=True)
    failed.emit("4", verbatim("of 张三"), owner="张　三")

    assert told(everything) == ["of A", "of nobody", "of 张三"]
    assert told(first) == ["of A", "of 张三"]
    assert told(second) == ["share of B"]


def test_waiting_alerts_of_others_are_dropped_when_a_channel_is_limited(failed):
    channel = add_channel("all")
    failed.emit("1", verbatim("of A"), owner="A")
    failed.emit("2", verbatim("of B"), owner="B")
    delivery.route()

    channel.owners = ["B"]
    channels.save(channel)

    assert told(channel) == ["of B"]


def test_too_many_owners_are_refused():
    with pytest.raises(UserError, match="at most 200 owners"):
        add_channel("many", *map(str, range(owners.MAX_OWNERS + 1)))


def test_the_form_takes_a_name_on_each_line_and_warns_of_one_that_owns_nothing(admin_client):
    form = {"name": "a", "service": "webhook", "url": "http://127.0.0.1:9/", "language": "en"}

    page = admin_client.post(
        reverse("admin:notify_channel_add"), form | {"owners": " A \r\n\r\nB, C\nB, C"}, follow=True
    )

    assert Channel.objects.get().owners == ["A", "B, C"]
    assert "No account has this owner yet: A; B, C." in page.text
    change = reverse("admin:notify_channel_change", args=[Channel.objects.get().pk])
    assert "A\nB, C</textarea>" in admin_client.get(change).text
    admin_client.post(change, form | {"owners": ""})
    assert Channel.objects.get().owners == []
