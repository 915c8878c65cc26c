import pytest
from django.contrib.auth.models import Group
from django.db import transaction

from core.access import audit
from core.access.actors import current_actor
from core.admin import panel
from core.admin.secrets import SecretAdmin
from core.models import AuditEntry, Secret
from core.phrases import UserError, phrase
from core.preferences import LOCKOUT_MINUTES
from core.secrets import vault

pytestmark = [pytest.mark.django_db, pytest.mark.database]


def last():
    return AuditEntry.objects.latest("pk")


def test_an_edit_in_the_panel_is_recorded_with_only_what_changed(admin_client, staff):
    ana, logs = staff("ana"), Group.objects.get(name="Logs")

    form = {"username": "ana", "is_staff": "on", "groups": [logs.pk]}
    admin_client.post(f"/admin/auth/user/{ana.pk}/change/", form)

    assert (last().actor, last().route, last().target, last().target_type) == ("admin", "panel", "ana", "auth.user")
    assert (last().before, last().after) == (
        {"is_active": True, "groups": []},
        {"is_active": False, "groups": ["Logs"]},
    )
    assert "Active: Yes → No" in admin_client.get("/admin/core/auditentry/").text


@pytest.mark.parametrize(
    ("language", "typed"), [("en", "changed a SETTING"), ("en", "lock-out"), ("zh", "修改了设置"), ("zh", "锁定时长")]
)
def test_the_log_is_searched_by_the_words_that_it_shows(admin_client, language, typed):
    LOCKOUT_MINUTES.set(20)
    vault.store("pin", "first value")

    page = admin_client.get("/admin/core/auditentry/", {"q": typed}, headers={"Accept-Language": language})

    assert [entry.target for entry in page.context["cl"].result_list] == ["core.lockout_minutes"]


def test_passwords_and_secrets_are_recorded_as_changed_and_no_more(admin_client, staff):
    ana, secret = staff("ana"), vault.store("pin", "first value")
    new = {"password1": "a brand new phrase", "password2": "a brand new phrase"}

    admin_client.post(f"/admin/auth/user/{ana.pk}/password/", new)
    assert str(last().action) == "Changed a password"
    admin_client.post(f"/admin/core/secret/{secret.pk}/change/", {"name": "pin", "value": "second value"})
    assert last().after == {"value": "***"}
    admin_client.post(f"/admin/auth/user/{ana.pk}/delete/", {"post": "yes"})
    assert (str(last().action), last().before["username"]) == ("Deleted", "ana")
    assert "password" not in last().before


def test_a_secret_that_a_verb_passes_by_mistake_is_hidden():
    vault.store("pin", "hush hush")

    audit.record(phrase("Typed %(text)s", text="hush hush"), "hush hush", after={"steps": [{"text": "hush hush"}]})

    assert (str(last()), last().after) == ("Typed *** · ***", {"steps": [{"text": "***"}]})


def test_an_entry_falls_with_its_transaction():
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        audit.record(phrase("Tried"), "x")
        raise ZeroDivisionError

    assert not AuditEntry.objects.exists()


def test_entries_cannot_be_changed_or_deleted(admin_client):
    entry, entries = audit.record(phrase("Tried"), "x"), AuditEntry.objects.all()

    for tamper in (entry.save, entry.delete, entries.delete, lambda: entries.update(actor="nobody")):
        with pytest.raises(TypeError, match="append-only"):
            tamper()
    assert admin_client.post(f"/admin/core/auditentry/{entry.pk}/delete/", {"post": "yes"}).status_code == 403


def test_a_key_is_the_actor_for_its_request_only(api_client):
    api_client("write").put("/api/secrets/pin", {"value": "1234"}, "application/json")

    assert (last().actor, last().route) == ("write", "api")
    assert current_actor().route == "system"


def test_a_problem_in_the_panel_becomes_a_message_and_nothing_is_saved(admin_client, monkeypatch):
    def refuse(*arguments):
        raise UserError(phrase("Not <today>."))

    monkeypatch.setattr(SecretAdmin, "save_related", refuse)

    response = admin_client.post("/admin/core/secret/add/", {"name": "pin", "value": "1234"}, follow=True)

    assert "Not &lt;today&gt;." in response.text
    assert not Secret.objects.exists()


def test_a_log_is_counted_only_so_far(admin_client, monkeypatch):
    monkeypatch.setattr(panel, "MAX_COUNT", 3)
    for number in range(5):
        audit.record(phrase("Tried"), str(number))

    assert admin_client.get("/admin/core/auditentry/").context["cl"].result_count == 3
