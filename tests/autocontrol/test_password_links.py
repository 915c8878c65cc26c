from datetime import datetime, timedelta
from functools import partial

import pytest
from django.contrib.auth.models import User
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.test import Client
from hypothesis import given, settings
from hypothesis import strategies as st

from autocontrol import admin_user, password_links
from core.models import AuditEntry
from tests.support.racing import at_once

pytestmark = pytest.mark.django_db

GOOD = "seven green phones"


@pytest.fixture
def code():
    admin_user.create_first_admin()
    return code_of(admin_user.awaiting_first_password())


def code_of(user):
    return password_links.create(user, "").partition("#")[2]


def choose(client, code, password=GOOD, again=None, **options):
    form = {"code": code, "new_password1": password, "new_password2": again or password}
    return client.post("/password/", form, **options)


def test_the_link_sets_the_password_and_logs_in_once(client, code):
    assert "Choose a password" in client.post("/password/", {"code": code}).text
    assert choose(client, code).url == "/admin/"
    assert client.get("/admin/").status_code == 200

    second = choose(Client(), code, "somebody else's choice")

    assert (second.status_code, "This link no longer works" in second.text) == (403, True)
    assert User.objects.get().check_password(GOOD)
    assert [str(entry.action) for entry in AuditEntry.objects.filter(actor="admin").order_by("pk")] == [
        "Chose a password through a one-time link",
        "Logged in",
    ]


@pytest.mark.parametrize("path", ["/", "/admin/login/", "/password/"])
def test_whoever_has_no_link_is_told_what_to_do_and_gets_no_form(client, code, path):
    text = client.get(path, follow=True).text

    assert "No password has been set yet" in text
    assert "reset-password --link" in text
    assert 'type="password"' not in text
    assert code.partition("-")[2] not in text


def test_no_other_code_works_even_from_this_computer(client, code):
    pk, token = code.split(".")

    for forged in ["", pk, f"{pk}.", token, code[:-1], f"{code}0", f"{int(pk) + 1}.{token}", f"{'9' * 30}.{token}"]:
        choose(client, forged, REMOTE_ADDR="127.0.0.1")
    client.post("/admin/login/", {"username": "admin", "password": User.objects.get().password})

    assert admin_user.awaiting_first_password()
    assert "_auth_user_id" not in client.session


def test_any_text_is_refused_without_an_error(code):
    @settings(max_examples=50)
    @given(st.text())
    def check(text):
        assert not password_links.find_user(text)
        assert not password_links.find_user(code.partition("-")[0] + text)
        assert not password_links.find_user(f"{code.partition('.')[0]}.{text}")

    check()


def test_another_site_cannot_post_the_form(code):
    assert choose(Client(enforce_csrf_checks=True), code).status_code == 403
    assert admin_user.awaiting_first_password()


@pytest.mark.parametrize(
    ("password", "again", "english", "chinese"),
    [
        ("xq7", None, "too short", "太短"),
        ("83749201756", None, "entirely numeric", "数字"),
        ("password", None, "too common", "常见"),
        ("admin12", None, "too similar", "相似"),
        (GOOD, "another", "didn’t match", "不一致"),
    ],
)
def test_a_refused_password_says_why_and_leaves_the_link_working(client, code, password, again, english, chinese):
    for language, words in [("en", english), ("zh-CN", chinese)]:
        response = choose(client, code, password, again, headers={"Accept-Language": language})
        assert words in str(response.context["form"].errors["new_password2"])

    assert choose(client, code).status_code == 302


@pytest.mark.database
@pytest.mark.django_db(transaction=True)
def test_of_several_who_hold_the_link_one_wins(code):
    users = [password_links.find_user(code) for _ in range(4)]

    won = at_once(*(partial(password_links.redeem, user, f"{GOOD} {number}") for number, user in enumerate(users)))

    assert won.count(True) == 1
    assert User.objects.get().check_password(f"{GOOD} {won.index(True)}")


def test_a_link_ends_with_a_reset_a_login_or_a_day(client, code, monkeypatch):
    admin_user.reset_password(None)
    assert not password_links.find_user(code)

    code = code_of(User.objects.get())
    client.force_login(User.objects.get())
    assert not password_links.find_user(code)

    code = code_of(User.objects.get())
    assert password_links.find_user(code)
    monkeypatch.setattr(PasswordResetTokenGenerator, "_now", lambda self: datetime.now() + timedelta(hours=25))  # noqa: DTZ005
    assert not password_links.find_user(code)


def test_a_site_with_users_keeps_its_login_page_and_their_passwords(client):
    boss = User.objects.create_superuser("boss", password="password")

    assert not admin_user.create_first_admin()
    assert not admin_user.awaiting_first_password()
    assert 'type="password"' in client.get("/admin/login/").text
    assert "Reset-password.bat" in client.get("/password/").text
    assert password_links.find_user(code_of(boss)).check_password("password")
