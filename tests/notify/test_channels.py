import io
import json

import pytest
from django.contrib.auth.models import Permission, User
from django.core.management import CommandError, call_command

from core.phrases import verbatim
from notify.models import Channel, InboxItem, Message, Notice
from tests.notify.stand_ins import SECRET, TOKEN, DingTalk, WeCom

pytestmark = [pytest.mark.django_db, pytest.mark.database]
PAGES = "/admin/notify/channel/"


def command(*arguments):
    call_command("channel", *arguments, "--json", stdout=(out := io.StringIO()))
    return json.loads(out.getvalue())


def form(**changes):
    return {"name": "Ops", "service": "dingtalk", "language": "en", "enabled": "on", **changes}


def test_a_channel_is_added_edited_and_tested_in_the_panel(admin_client, start, failed, missing):
    robot = start(DingTalk)
    assert set(admin_client.get(f"{PAGES}add/").context["adminform"].form["events"].value()) >= {failed.name}
    admin_client.post(f"{PAGES}add/", form(url=f" {robot.url} ", secret=SECRET, events=[failed.name]))
    channel = Channel.objects.get()
    assert missing.name in channel.muted_events
    assert failed.name not in channel.muted_events

    admin_client.post(f"{PAGES}{channel.pk}/change/", form(name="Renamed", url="", secret=""))
    assert "took the test message" in admin_client.post(f"{PAGES}{channel.pk}/test/", follow=True).text
    assert (Channel.objects.get().name, len(robot.texts)) == ("Renamed", 1)


def test_a_channel_whose_test_failed_shows_the_error_until_a_message_gets_through(admin_client, connect):
    robot = connect(WeCom)
    robot.script.append((200, {"errcode": 93000}))

    admin_client.post(f"{PAGES}{robot.channel.pk}/test/")
    assert Channel.objects.get().state == "test_failed"
    assert "The robot was removed" in admin_client.get(PAGES).text

    admin_client.post(f"{PAGES}{robot.channel.pk}/test/")
    assert (Channel.objects.get().state, str(Channel.objects.get().error)) == ("ready", "")


def test_a_wrong_address_is_explained_and_not_shown_again(admin_client, start):
    page = admin_client.post(f"{PAGES}add/", form(url=start(WeCom).url)).text
    assert "looks like https://oapi.dingtalk.com" in page
    assert TOKEN not in page


@pytest.mark.parametrize("is_superuser", [True, False])
def test_no_page_shows_a_credential_of_a_failing_channel(client, connect, time, failed, is_superuser):
    channel = connect(DingTalk, secret=SECRET + "-wrong").channel
    failed.emit("1", verbatim("news"), link="/admin/")
    time.run(5)
    user = User.objects.create(username="mei", is_staff=True, is_superuser=is_superuser)
    user.user_permissions.set(Permission.objects.filter(codename__startswith="view_"))
    client.force_login(user)

    tested = client.post(f"{PAGES}{channel.pk}/test/", follow=True)
    assert "Check the signing secret" in tested.text if is_superuser else tested.status_code == 403
    pages = ["inboxitem/", "channel/", "message/", "notice/", "notice/?q=news&event=sample_failed"]
    pages += [f"{model._meta.model_name}/{model.objects.first().pk}/change/" for model in (Channel, Message, Notice)]
    for reply in (client.get(f"/admin/notify/{page}") for page in pages):
        assert reply.status_code == 200
        assert TOKEN not in reply.text
        assert SECRET not in reply.text


def test_deleting_a_channel_takes_its_log_and_closes_its_item(admin_client, connect, time, failed):
    channel = connect(DingTalk, secret="wrong-secret").channel
    failed.emit("1", verbatim("news"))
    time.run(5)
    assert InboxItem.objects.open().exists()
    admin_client.post(f"{PAGES}{channel.pk}/delete/", {"post": "yes"})
    assert not Message.objects.exists()
    assert not InboxItem.objects.open().exists()


def test_the_command_manages_a_channel(start, failed, missing, monkeypatch):
    robot = start(DingTalk)
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{SECRET}\n"))
    added = command("add", "Ops", "--service", "dingtalk", "--url", robot.url, "--secret", "-")
    assert added["events"] == [event["name"] for event in command("events")]
    assert command("set", "ops", "--events", failed.name)["events"] == [failed.name]
    with pytest.raises(CommandError, match="There is no event nope"):
        command("set", "Ops", "--events", "nope")
    assert command("test", "Ops") == {"sent": True}
    assert command("log", "Ops")[0]["text"] == robot.said
    assert command("set", "Ops", "--no-enabled")["state"] == "off"
    assert TOKEN not in json.dumps(command("list"))
    command("remove", "Ops")
    assert command("list") == []
