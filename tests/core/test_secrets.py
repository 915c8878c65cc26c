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

from core import keyring, scrubbing, secrets
from core.encrypted import Sealed
from core.models import Secret, Setting
from core.phrases import NotFound, Problem

pytestmark = pytest.mark.django_db

VALUE = "correct horse/电池 'staple\" &9"


@pytest.fixture(autouse=True)
def _keys_of_its_own(settings, tmp_path):
    settings.DATA_DIR = tmp_path


def key_files(folder):
    return sorted((folder / "keys").glob("*.key"))


def test_a_secret_is_revealed_by_name_in_any_case():
    secrets.store("pin", VALUE)

    assert secrets.reveal("PIN") == VALUE
    assert secrets.names() == ["pin"]
    with pytest.raises(NotFound, match="other"):
        secrets.reveal("other")


@pytest.mark.parametrize(("name", "value"), [("a b", "1234"), ("", "1234"), ("a", ""), ("a", "123"), ("a", "x" * 8001)])
def test_a_bad_name_or_value_is_refused(name, value):
    with pytest.raises(Problem):
        secrets.store(name, value)

    assert secrets.names() == []


def test_no_way_of_writing_stores_the_clear_text():
    Secret.objects.bulk_create([Secret(name="a", value=VALUE), Secret(name="b", value="other")])
    Secret.objects.filter(name="b").update(value=VALUE)

    with connection.cursor() as cursor:
        cursor.execute("SELECT value FROM core_secret")
        assert "horse" not in str(cursor.fetchall())
    assert [secrets.reveal("a"), secrets.reveal("b")] == [VALUE, VALUE]


def test_a_fixture_holds_the_encrypted_form_and_loads_again():
    secret = secrets.store("pin", VALUE)
    fixture = serializers.serialize("json", [secret])
    Secret.objects.all().delete()

    next(serializers.deserialize("json", fixture)).save()

    assert "horse" not in f"{fixture} {secret.value} {vars(secret)}"
    assert secrets.reveal("pin") == VALUE


def test_only_a_long_secret_shows_its_ending():
    assert str(Sealed.of("123456")) == "set (••••)"
    assert str(Sealed.of("https://example.com/hook/abcd")) == "set (••••abcd)"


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

    assert secrets.reveal("door") == " 1234 "


@given(st.text(st.characters(codec="utf-8")).map(lambda text: f"QZ{text}ZQ"))
def test_a_secret_is_hidden_however_it_is_escaped(value):
    scrubbing.forget()
    scrubbing.remember(value)

    for text in (value, quote(value), quote_plus(value), json.dumps(value), repr([value]), repr(f"'{value}\"")):
        assert "QZ" not in scrubbing.hide(text)


def test_scrub_knows_secrets_that_another_process_stored_and_the_token_in_an_address():
    secrets.store("hook", "https://example.com/send?key=693a91f6-7aaa-4bc4-97a0")
    secrets.forget()

    assert secrets.scrub("bad key 693a91f6-7aaa-4bc4-97a0 at example.com") == "bad key *** at example.com"


@pytest.mark.django_db(transaction=True)
def test_scrubbing_leaves_a_phones_thread_without_a_connection():
    secrets.store("pin", VALUE)
    secrets.forget()
    seen = []
    thread = threading.Thread(target=lambda: seen.extend([secrets.scrub(VALUE), connection.connection]))

    thread.start()
    thread.join()

    assert seen == ["***", None]


def test_the_text_log_hides_secrets_in_messages_and_tracebacks(caplog):
    secrets.store("pin", VALUE)

    try:
        raise ValueError({"typed": secrets.reveal("pin")})
    except ValueError:
        logging.getLogger("any.library").exception("Typing %r failed", VALUE)

    assert "horse" not in caplog.text
    assert "ValueError: {'typed': '***'}" in caplog.text


def test_rotation_covers_every_encrypted_field(tmp_path):
    secrets.store("pin", VALUE)
    Setting.objects.create(name="x", secret="other")
    [old_key] = key_files(tmp_path)

    assert secrets.rotate(drop_old_keys=True) == 2

    assert not old_key.exists()
    assert [secrets.reveal("pin"), Setting.objects.get().secret.reveal()] == [VALUE, "other"]


def test_a_crash_in_the_middle_of_a_rotation_loses_nothing(monkeypatch):
    secrets.store("a", "first")
    secrets.store("b", "second")
    once = [keyring.encrypt]
    with monkeypatch.context() as patch, pytest.raises(IndexError):
        patch.setattr(keyring, "encrypt", lambda text: once.pop()(text))
        secrets.rotate(drop_old_keys=True)

    assert [secrets.reveal("a"), secrets.reveal("b")] == ["first", "second"]
    assert secrets.rotate(drop_old_keys=True) == 2


def test_keys_in_the_environment_are_rotated_by_putting_the_new_one_first(monkeypatch, tmp_path):
    old, new = keyring.generate_key(), keyring.generate_key()
    monkeypatch.setenv(keyring.VARIABLE, old)
    secrets.store("pin", VALUE)
    monkeypatch.setenv(keyring.VARIABLE, f"{new},{old}")
    secrets.rotate()
    monkeypatch.setenv(keyring.VARIABLE, new)

    assert secrets.reveal("pin") == VALUE
    assert key_files(tmp_path) == []


def test_a_missing_key_is_named_and_the_secret_can_be_entered_again(admin_client, tmp_path):
    secrets.store("pin", VALUE)
    key_files(tmp_path)[0].unlink()

    with pytest.raises(Problem, match="Put the key back"):
        secrets.reveal("pin")
    with pytest.raises(Problem, match="secret pin: "):
        secrets.rotate()
    assert "key is missing" in admin_client.get("/admin/core/secret/").text
    secrets.store("pin", "again")
    assert secrets.reveal("pin") == "again"


def test_the_command_sets_lists_and_deletes(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("123456\r\n"))
    call_command("secret", "set", "pin")
    assert secrets.reveal("pin") == "123456"
    capsys.readouterr()

    call_command("secret", "list", "--json")
    assert json.loads(capsys.readouterr().out) == [{"name": "pin", "value": "set (••••)", "note": ""}]

    call_command("secret", "delete", "pin")
    with pytest.raises(CommandError, match="no secret named pin"):
        call_command("secret", "delete", "pin")
