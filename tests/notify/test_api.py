import pytest

from core.access import apikeys, roles
from core.phrases import verbatim
from notify.inbox import Choice, Kind
from notify.models import InboxItem
from tests.notify.stand_ins import SECRET, TOKEN, DingTalk

pytestmark = pytest.mark.django_db


@pytest.fixture
def call(client):
    keys = {scope: apikeys.create(scope, [scope])[1] for scope in roles.Scope.values}

    def call(scope, path, body=None):
        headers = {"Authorization": f"Bearer {keys[scope]}"}
        if body is None:
            return client.get(f"/api/{path}", headers=headers)
        return client.post(f"/api/{path}", body, "application/json", headers=headers)

    return call


def test_a_key_sees_and_settles_only_the_kinds_that_its_scope_allows(call):
    handled = []
    choices = [Choice("yes", "Yes", handled.append)]
    Kind("sample_open", label="Open", permission="notify.view_notice", choices=choices).open("a", verbatim("shown"))
    Kind("sample_guarded", label="Guarded", permission="auth.change_user").open("a", verbatim("hidden"))
    shown, hidden = InboxItem.objects.order_by("pk")

    assert [(i["text"], i["choices"]) for i in call("read", "inbox").json()["items"]] == [("shown", ["yes"])]
    assert [call(scope, f"inbox/{hidden.pk}").status_code for scope in ("write", "admin")] == [404, 200]
    replies = [call(scope, f"inbox/{shown.pk}/settle", {"choice": "yes"}) for scope in ("read", "write", "write")]
    assert ([reply.status_code for reply in replies], len(handled)) == ([403, 200, 422], 1)
    assert call("read", "inbox?closed=true").json()["items"][0]["settled_by"] == "write"


def test_alerts_channels_and_their_logs_are_given_without_credentials(call, connect, time, failed):
    channel = connect(DingTalk, secret=SECRET + "-wrong").channel
    failed.emit("1", verbatim("news"))
    time.run(5)
    alerts, listed = call("read", f"alerts?event={failed.name}"), call("read", "channels")
    log, tested = call("read", f"channels/{channel.pk}/messages"), call("admin", f"channels/{channel.pk}/test", {})

    assert alerts.json()["items"][0]["text"] == "news"
    assert (listed.json()[0]["state"], listed.json()[0]["waiting"]) == ("halted", 1)
    assert "310000" in log.json()["items"][0]["error"]
    assert tested.status_code == 422
    assert not any(secret in reply.text for secret in (TOKEN, SECRET) for reply in (listed, log, tested))
