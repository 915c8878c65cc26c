import io
import json
import logging
import threading
from urllib.parse import quote, quote_plus

import pytest
from django.core import serializers
from django.core.management import CommandError, call_command
from django.db import connection
from django.forms import modelform_factory
from hypothesis import given
from hypothesis import strategies as st

from core.encrypted import EncryptedValue
from core.models import Secret, Setting
from core.phrases import NotFound, UserError
from core.secrets import keyring, scrubbing, vault

pytestmark = [pytest.mark.django_db, pytest.mark.database]

VALUE = "correct horse/电池 'staple\" &9"


@pytest.fixture(autouse=True)
def _keys_of_its_own(settings, tmp_path):
    settings.DATA_DIR = tmp_path


def key_files(folder):
    return sorted((folder / "keys").glob("*.key"))


def test_a_secret_is_revealed_by_name_in_any_case():
    vault.store("pin", VALUE)

    assert vault.reveal("PIN") == VALUE
    assert vault.names() == ["pin"]
    with pytest.raises(NotFound, match="other"):
        vault.reveal("other")


@pytest.mark.parametrize(("name", "value"), [("a b", "1234"), ("", "1234"), ("a", ""), ("a", "123"), ("a", "x" * 8001)])
def test_a_bad_name_or_value_is_refused(name, value):
    with pytest.raises(UserError):
        vault.store(name, value)

    assert vault.names() == []


def test_no_way_of_writing_stores_the_clear_text():
    Secret.objects.bulk_create([Secret(name="a", value=VALUE), Secret(name="b", value="other")])
    Secret.objects.filter(name="b").update(value=VALUE)

    with connection.cursor() as cursor:
        cursor.execute("SELECT value FROM core_secret")
        assert "horse" not in str(cursor.fetchall())
    assert [vault.reveal("a"), vault.reveal("b")] == [VALUE, VALUE]


def test_a_fixture_holds_the_encrypted_form_and_loads_again():
    secret = vault.store("pin", VALUE)
    fixture = serializers.serialize("json", [secret])
    Secret.objects.all().delete()

    next(serializers.deserialize("json", fixture)).save()

    assert "horse" not in f"{fixture} {secret.value} {vars(secret)}"
    assert vault.reveal("pin") == VALUE


def test_only_a_long_secret_shows_its_ending():
    assert str(EncryptedValue.encrypt("123456")) == "set (••••)"
    assert str(EncryptedValue.encrypt("https://example.com/hook/abcd")) == "set (••••abcd)"


@pytest.mark.parametrize(
    ("posted", "kept"),
    [({"secret": ""}, VALUE), ({}, VALUE), ({"secret": "newer"}, "newer"), ({"secret-clear": "on"}, "")],
)
def test_a_form_keeps_replaces_or_clears_the_value_and_never_shows_it(posted, kept):
    row = Setting.objects.create(name="x", secret=VALUE)
    form = modelform_factory(Setting, fields=["secret"])(posted, instance=row)

    form.save()

    assert Setting.objects.get().secret.reveal() == kept
    assert form.has_changed() == (kept != VALUE)
    assert "value=" not in str(form)


def test_the_panel_keeps_a_secret_whose_box_is_left_blank(admin_client):
    admin_client.post("/admin/core/secret/add/", {"name": "pin", "value": " 1234 "})
    admin_client.post(f"/admin/core/secret/{Secret.objects.get().pk}/change/", {"name": "door", "value": ""})

    assert vault.reveal("door") == " 1234 "


@given(st.text(st.characters(codec="utf-8")).map(lambda text: f"QZ{text}ZQ"))
def test_a_secret_is_hidden_however_it_is_escaped(value):
    scrubbing.forget()
    scrubbing.remember(value)

    for text in (value, quote(value), quote_plus(value), json.dumps(value), repr([value]), repr(f"'{value}\"")):
        assert "QZ" not in scrubbing.hide(text)


def test_scrub_knows_secrets_that_another_process_stored_and_the_token_in_an_address():
    vault.store("hook", "https://example.com/send?key=693a91f6-7aaa-4bc4-97a0")
    vault.forget()

    assert vault.scrub("bad key 693a91f6-7aaa-4bc4-97a0 at example.com") == "bad key *** at example.com"


@pytest.mark.django_db(transaction=True)
def test_scrubbing_leaves_a_phones_thread_without_a_connection():
    vault.store("pin", VALUE)
    vault.forget()
    seen = []
    thread = threading.Thread(target=lambda: seen.extend([vault.scrub(VALUE), connection.connection]))

    thread.start()
    thread.join()

    assert seen == ["***", None]


def test_the_text_log_hides_secrets_in_messages_and_tracebacks(caplog):
    vault.store("pin", VALUE)

    try:
        raise ValueError({"typed": vault.reveal("pin")})
    except ValueError:
        logging.getLogger("any.library").exception("Typing %r failed", VALUE)

    assert "horse" not in caplog.text
    assert "ValueError: {'typed': '***'}" in caplog.text


def test_rotation_covers_every_encrypted_field(tmp_path):
    vault.store("pin", VALUE)
    Setting.objects.create(name="x", secret="other")
    [old_key] = key_files(tmp_path)

    assert vault.rotate(drop_old_keys=True) == 2

    assert not old_key.exists()
    assert [vault.reveal("pin"), Setting.objects.get().secret.reveal()] == [VALUE, "other"]


def test_a_crash_in_the_middle_of_a_rotation_loses_nothing(monkeypatch):
    vault.store("a", "first")
    vault.store("b", "second")
    once = [keyring.encrypt]
    with monkeypatch.context() as patch, pytest.raises(IndexError):
        patch.setattr(keyring, "encrypt", lambda text: once.pop()(text))
        vault.rotate(drop_old_keys=True)

    assert [vault.reveal("a"), vault.reveal("b")] == ["first", "second"]
    assert vault.rotate(drop_old_keys=True) == 2


def test_keys_in_the_environment_are_rotated_by_putting_the_new_one_first(monkeypatch, tmp_path):
    old, new = keyring.generate_key(), keyring.generate_key()
    monkeypatch.setenv(keyring.VARIABLE, old)
    vault.store("pin", VALUE)
    monkeypatch.setenv(keyring.VARIABLE, f"{new},{old}")
    vault.rotate()
    monkeypatch.setenv(keyring.VARIABLE, new)

    assert vault.reveal("pin") == VALUE
    assert key_files(tmp_path) == []


def test_a_missing_key_is_named_and_the_secret_can_be_entered_again(admin_client, tmp_path):
    vault.store("pin", VALUE)
    key_files(tmp_path)[0].unlink()

    with pytest.raises(UserError, match="Put the key back"):
        vault.reveal("pin")
    with pytest.raises(UserError, match="secret pin: "):
        vault.rotate()
    assert "key is missing" in admin_client.get("/admin/core/secret/").text
    vault.store("pin", "again")
    assert vault.reveal("pin") == "again"


def test_the_command_sets_lists_and_deletes(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("123456\r\n"))
    call_command("secret", "set", "pin")
    assert vault.reveal("pin") == "123456"
    capsys.readouterr()

    call_command("secret", "list", "--json")
    assert json.loads(capsys.readouterr().out) == [{"name": "pin", "value": "set (••••)", "note": ""}]

    call_command("secret", "delete", "pin")
    with pytest.raises(CommandError, match="no secret named pin"):
        call_command("secret", "delete", "pin")
