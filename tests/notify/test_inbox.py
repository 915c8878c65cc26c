import io
import json

import pytest
from django.contrib.auth.models import Permission, User
from django.core.exceptions import ImproperlyConfigured
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command

from core.models import AuditEntry
from core.phrases import UserError, verbatim
from notify import inbox
from notify.inbox import Choice, Kind
from notify.models import InboxItem

pytestmark = pytest.mark.django_db
PAGE = "/admin/notify/inboxitem/"


def refuse(item):
    User.objects.create(username="half-done")
    raise UserError(verbatim("The phone is busy."))


@pytest.fixture
def handled():
    return []


@pytest.fixture
def doubt(handled):
    choices = [Choice("yes", "It happened", lambda item: handled.append(item.data)), Choice("no", "Again", refuse)]
    permissions = {"permission": "auth.change_group", "view_permission": "auth.view_group"}
    return Kind("sample_doubt", label="In doubt", priority=0, choices=choices, **permissions)


@pytest.fixture
def item(doubt):
    picture = default_storage.save("doubt.png", ContentFile(b"picture"))
    doubt.open("10001", verbatim("Did <b>10001</b> check in?"), picture=picture, data={"entry": 7})
    return InboxItem.objects.get()


@pytest.fixture
def sign_in(client):
    def sign_in(*codenames):
        user = User.objects.create(username="mei", is_staff=True)
        user.user_permissions.set(Permission.objects.filter(codename__in=["view_inboxitem", *codenames]))
        client.force_login(user)
        return client

    return sign_in


def test_a_cause_has_one_open_item_which_is_kept_up_to_date(doubt, item):
    assert not doubt.open("10001", verbatim("Newer"))
    current = InboxItem.objects.get()
    assert (str(current), current.picture) == ("Newer", item.picture)


def test_a_cause_that_comes_back_opens_a_new_item(doubt, item):
    assert [doubt.close("10001"), doubt.close("10001"), doubt.open("10001", verbatim("Back"))] == [True, False, True]
    assert inbox.outcome_label(inbox.history().get()) == "Closed by itself"


def test_closing_all_but_some_leaves_those_and_other_kinds(doubt, item):
    Kind("sample_other", label="Other", permission="auth.view_user").open("10001", verbatim("other"))
    doubt.open("10002", verbatim("stays"))
    assert doubt.close_all_but(["10002"]) == 1
    assert [str(item) for item in inbox.visible().open()] == ["stays", "other"]


def test_a_handlers_problem_undoes_its_work_and_leaves_the_item_open(item):
    with pytest.raises(UserError, match="busy"):
        inbox.settle(item, "no")
    assert InboxItem.objects.open().exists()
    assert not User.objects.exists()


def test_every_choice_of_every_app_has_a_handler():
    inbox.load_handlers()
    choices = {(kind.name, choice.name): choice for kind in inbox.kinds.values() for choice in kind.choices}
    assert ("in_doubt", "confirm") in choices
    assert [name for name, choice in choices.items() if choice.handler is None] == []


def test_a_choice_without_a_handler_leaves_its_item_open():
    Kind("sample", label="Sample", permission="auth.view_user", choices=[Choice("yes", "Yes")]).open("a", verbatim("a"))
    with pytest.raises(ImproperlyConfigured, match="'yes' of 'sample' has no handler"):
        inbox.settle(InboxItem.objects.get(), "yes")
    assert InboxItem.objects.open().exists()


def test_a_click_settles_once_and_is_audited(sign_in, item, handled):
    client = sign_in("change_group")
    assert "Did &lt;b&gt;10001&lt;/b&gt; check in?" in client.get(PAGE).text
    replies = [client.post(f"{PAGE}{item.pk}/settle/", {"choice": "yes"}, follow=True).text for _ in range(2)]
    assert handled == [{"entry": 7}]
    assert "already closed" in replies[1]
    assert AuditEntry.objects.get(target_type="notify.inboxitem").actor == "mei"
    assert "It happened · mei" in client.get(f"{PAGE}closed/").text


def test_without_the_kinds_permission_there_is_no_card_no_picture_and_no_settling(sign_in, item, handled):
    client = sign_in()
    assert "10001" not in client.get(PAGE).text
    assert client.get(f"{PAGE}{item.pk}/picture/").status_code == 404
    client.post(f"{PAGE}{item.pk}/settle/", {"choice": "yes"})
    assert handled == []


def test_a_viewer_sees_the_card_and_its_picture_but_can_not_settle(sign_in, item):
    client = sign_in("view_group")
    page = client.get(PAGE).text
    assert "10001" in page
    assert "It happened" not in page
    assert b"".join(client.get(f"{PAGE}{item.pk}/picture/").streaming_content) == b"picture"
    assert client.post(f"{PAGE}{item.pk}/settle/", {"choice": "yes"}).status_code == 403


def test_a_picture_that_is_gone_leaves_the_card(admin_client, item):
    default_storage.delete(item.picture)
    assert "/picture/" not in admin_client.get(PAGE).text
    assert admin_client.get(f"{PAGE}{item.pk}/picture/").status_code == 404


def test_the_command_lists_and_settles(item, handled):
    def run(*arguments):
        call_command("inbox", *arguments, "--json", stdout=(out := io.StringIO()))
        return json.loads(out.getvalue())

    assert run("list")[0]["choices"] == ["yes", "no"]
    with pytest.raises(CommandError, match="Choose one of: yes, no"):
        run("settle", str(item.pk), "maybe")
    assert run("settle", str(item.pk), "yes")["choice"] == "yes"
    assert (run("list"), len(run("list", "--closed")), len(handled)) == ([], 1, 1)
