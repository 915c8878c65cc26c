import re
from io import StringIO

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("flag", ["is_active", "is_staff"])
def test_a_login_ends_for_good_when_its_user_is_switched_off(admin_client, flag):
    user, browser = User.objects.create_user("li", is_staff=True), Client()
    browser.force_login(user)
    user.first_name = "Li"
    user.save()
    assert browser.get("/admin/").status_code == 200

    for value in (False, True):
        setattr(user, flag, value)
        user.save()

    assert browser.get("/admin/").status_code == 302
    assert admin_client.get("/admin/").status_code == 200


@pytest.mark.parametrize(("name", "shown"), [("小李", ["小李"]), ("li; x", [])])
def test_the_command_on_the_lockout_page_lifts_it_and_changes_no_password(client, admin_user, settings, name, shown):
    settings.AXES_FAILURE_LIMIT = 1
    User.objects.create_user(name, password="right", is_staff=True)
    passwords = set(User.objects.values_list("password"))
    page = client.post("/admin/login/", {"username": name, "password": "wrong"}).text
    command, *arguments = re.search("<code>autocontrol (.*?)</code>", page)[1].split()

    call_command(command.replace("-", "_"), *arguments, stdout=StringIO())

    assert arguments == shown
    assert client.post("/admin/login/", {"username": name, "password": "right"}).status_code == 302
    assert set(User.objects.values_list("password")) == passwords
