import json
import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group, User
from django.core.management import call_command
from django.utils import timezone

from core.access import apikeys
from core.access.actors import Actor, Forbidden, acting_as
from core.models import ApiKey
from core.phrases import UserError

pytestmark = [pytest.mark.django_db, pytest.mark.database]


def made_by(user, scope):
    with acting_as(Actor.for_user(User.objects.get(pk=user.pk))):
        return apikeys.create(scope, [scope])[1]


@pytest.fixture
def member(staff):
    """Has every ready role, and is no superuser."""
    user = staff("ana", "add_apikey", "view_apikey")
    user.groups.set(Group.objects.all())
    return user


def test_a_key_from_the_command_works_until_it_is_revoked(capsys, api_client):
    call_command("apikey", "create", "robot", "--scope", "run", "--scope", "write", "--json")
    client = api_client(token=json.loads(capsys.readouterr().out)["key"])
    assert client.get("/api/key").json()["scopes"] == ["read", "run", "write"]

    call_command("apikey", "revoke", "robot")

    assert client.get("/api/key").status_code == 401


def test_a_key_expires(api_client):
    client = api_client(token=apikeys.create("robot", ["read"], days=1)[1])
    assert client.get("/api/key").status_code == 200

    ApiKey.objects.update(expires_at=timezone.now() - timedelta(seconds=1))

    assert client.get("/api/key").status_code == 401


@pytest.mark.parametrize(
    ("name", "scopes", "days"),
    [("", ["read"], None), ("a", [], None), ("a", ["all"], None), ("a", ["read"], 0), ("taken", ["read"], None)],
)
def test_a_bad_key_is_not_made(name, scopes, days):
    apikeys.create("taken", ["read"])

    with pytest.raises(UserError):
        apikeys.create(name, scopes, days=days)


@pytest.mark.parametrize("scope", ["run", "write", "admin"])
def test_a_read_only_user_makes_no_stronger_key(staff, scope):
    ana = staff("ana")
    ana.groups.add(Group.objects.get(name="Read-only"))

    assert made_by(ana, "read")
    with pytest.raises(Forbidden):
        made_by(ana, scope)


def test_a_key_is_never_stronger_than_its_maker_is_now(member, api_client):
    client = api_client(token=made_by(member, "write"))
    assert client.get("/api/secrets").status_code == 200

    member.groups.set(Group.objects.filter(name="Read-only"))
    assert "no longer" in client.get("/api/secrets").json()["detail"]
    User.objects.update(is_active=False)
    assert client.get("/api/key").status_code == 401
    member.delete()
    assert not ApiKey.objects.exists()


def test_a_superusers_key_has_only_its_scope(admin_user):
    actor = apikeys.get_actor(apikeys.authenticate(made_by(admin_user, "write")))

    assert actor.has_perm("core.add_secret")
    assert not actor.has_perm("auth.change_user")


def test_the_panel_shows_a_new_key_once_and_only_ones_own_keys(client, member):
    apikeys.create("somebody else's", ["read"])
    client.force_login(member)

    client.post("/admin/core/apikey/add/", {"name": "too strong", "scopes": ["admin"]})
    page = client.post("/admin/core/apikey/add/", {"name": "mine", "scopes": ["write"]})

    [token] = re.findall(r"ac_\w{48}", page.text)
    assert "no-store" in page["Cache-Control"]
    assert apikeys.authenticate(token).owner == member
    assert [key.name for key in client.get("/admin/core/apikey/").context["cl"].result_list] == ["mine"]


def test_a_wrong_key_costs_one_read_and_locks_nobody_out(api_client, django_assert_max_num_queries):
    right, wrong = api_client(token=apikeys.create("robot", ["read"])[1]), api_client(token="ac_wrong")
    assert {wrong.get("/api/key").status_code for _ in range(20)} == {401}

    with django_assert_max_num_queries(1):
        wrong.get("/api/key")
    assert right.get("/api/key").status_code == 200
