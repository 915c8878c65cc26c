import copy
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import Group, Permission, User
from django.utils import timezone

from core.access import roles
from core.access.roles import Role

pytestmark = [pytest.mark.django_db, pytest.mark.database, pytest.mark.slow]

MANAGING = [f"{verb}_{model}" for verb in ("view", "add", "change", "delete") for model in ("user", "group")]
NEW_PASSWORD = {"password1": "a brand new phrase", "password2": "a brand new phrase"}


def permission(codename):
    return Permission.objects.get(codename=codename)


def codenames(role):
    return set(Group.objects.get(name=role).permissions.values_list("codename", flat=True))


def edit(client, user, **fields):
    form = {"username": user.username, "is_active": "on", "is_staff": "on", **fields}
    return client.post(f"/admin/auth/user/{user.pk}/change/", form)


def log_in(client, password, name="ana", **more):
    return client.post("/admin/login/", {"username": name, "password": password}, **more).status_code


@pytest.fixture
def manager(client, staff):
    user = staff("manager", *MANAGING, "view_secret")
    client.force_login(user)
    return user


def test_migrating_makes_the_ready_groups():
    assert set(Group.objects.values_list("name", flat=True)) == set(Role)
    assert "view_auditentry" in codenames(Role.LOGS)


def test_an_upgrade_brings_its_changes_and_leaves_an_admins_edits(monkeypatch):
    tasks = Group.objects.get(name=Role.TASKS)
    tasks.permissions.remove(permission("add_secret"))
    tasks.permissions.add(permission("view_user"))
    Group.objects.filter(name=Role.APPS).delete()
    Group.objects.filter(name=Role.LOGS).update(name="日志")
    monkeypatch.setattr(roles, "_grants", copy.deepcopy(roles._grants))
    roles.grant(Role.TASKS, "core.view_setting")
    roles._grants[Role.TASKS].remove("core.change_secret")

    roles.sync()

    assert codenames(Role.TASKS) >= {"view_user", "view_setting"}
    assert not codenames(Role.TASKS) & {"add_secret", "change_secret"}
    assert not Group.objects.filter(name__in=[Role.APPS, Role.LOGS]).exists()


def test_a_new_user_can_log_in_with_the_role_they_were_given(admin_client, client):
    logs = Group.objects.get(name=Role.LOGS)
    admin_client.post("/admin/auth/user/add/", {"username": "ana", "groups": [logs.pk], **NEW_PASSWORD})

    assert log_in(client, NEW_PASSWORD["password1"]) == 302
    assert client.get("/admin/core/auditentry/").status_code == 200


def test_a_manager_hands_out_what_they_hold(client, manager, staff):
    ana = staff("ana")

    edit(client, ana, user_permissions=[permission("view_secret").pk])

    assert ana.has_perm("core.view_secret")


@pytest.mark.parametrize("whom", ["manager", "ana"])
def test_a_manager_hands_out_nothing_more(client, manager, staff, whom):
    staff("ana")
    user, logs = User.objects.get(username=whom), Group.objects.get(name=Role.LOGS)

    edit(client, user, user_permissions=[permission("view_auditentry").pk])
    edit(client, user, groups=[logs.pk])
    client.post("/admin/auth/user/add/", {"username": "new", "groups": [logs.pk], **NEW_PASSWORD})
    client.post("/admin/auth/group/add/", {"name": "new", "permissions": [permission("view_auditentry").pk]})
    assert edit(client, user, is_superuser="on").status_code == 302

    assert not any(user.has_perm("core.view_auditentry") for user in User.objects.all())
    assert not Group.objects.filter(name="new").exists()


@pytest.mark.parametrize("strength", ["superuser", "permission", "group", "switched off"])
def test_a_manager_cannot_touch_a_stronger_account(client, manager, staff, strength):
    held = ["change_setting"] if strength in ("permission", "switched off") else []
    boss = staff("boss", *held, is_superuser=strength == "superuser", is_active=strength != "switched off")
    if strength == "group":
        boss.groups.add(Group.objects.get(name=Role.LOGS))
    deleting = {"action": "delete_selected", "_selected_action": [boss.pk], "post": "yes"}

    assert edit(client, boss).status_code == 403
    assert client.post(f"/admin/auth/user/{boss.pk}/password/", NEW_PASSWORD).status_code == 403
    assert client.post(f"/admin/auth/user/{boss.pk}/delete/", {"post": "yes"}).status_code == 403
    assert client.post("/admin/auth/user/", deleting).status_code == 403
    assert "md5" not in client.get(f"/admin/auth/user/{boss.pk}/change/").text


def test_a_manager_cannot_edit_a_stronger_group(client, manager):
    logs = Group.objects.get(name=Role.LOGS)

    assert client.post(f"/admin/auth/group/{logs.pk}/change/", {"name": "Mine"}).status_code == 403


def test_an_administrator_cannot_shut_themselves_out(admin_client, admin_user):
    admin_client.post(f"/admin/auth/user/{admin_user.pk}/change/", {"username": "renamed"})
    admin_client.post(f"/admin/auth/user/{admin_user.pk}/delete/", {"post": "yes"})

    assert User.objects.filter(username="renamed", is_active=True, is_staff=True, is_superuser=True).exists()


@pytest.fixture
def locked_out(client, staff):
    ana = staff("ana")
    assert [log_in(client, "wrong") for _ in range(5)] == [200, 200, 200, 200, 429]
    return ana


def test_a_lock_out_holds_against_the_right_password_and_spares_colleagues(client, staff, locked_out):
    staff("bo")

    assert log_in(client, "the right one") == 429
    assert log_in(client, "the right one", name="bo") == 302


def test_a_lock_out_ends_by_itself(client, locked_out):
    AccessAttempt.objects.update(attempt_time=timezone.now() - timedelta(minutes=16))

    assert log_in(client, "the right one") == 302


def test_an_administrator_lifts_a_lock_out(client, admin_client, locked_out):
    admin_client.post("/admin/auth/user/", {"action": "lift_lockout", "_selected_action": [locked_out.pk]})

    assert log_in(client, "the right one") == 302
