"""A marker goes into every kind of secret. An app adds its own paths with `plant` in its samples.py."""

import io
import logging
import re
from pathlib import Path

import pytest
from django.core.management import call_command
from django.db import connection

from core.access import apikeys
from core.secrets import vault
from core.secrets.encrypted_columns import encrypted_fields
from tests.core import walk

pytestmark = pytest.mark.slow

TOKEN = "MARKER7f3a9c1e5b2d4068"
PIN_TOKEN = "PIN4e8d1b6a"
# An address, because most secrets are webhooks. Its ending is what a hint may show.
MARKER = f"https://127.0.0.1:9/hook?key={TOKEN}&tail"


@pytest.mark.django_db
def test_a_planted_marker_is_found_nowhere(admin_client, monkeypatch, settings, caplog):
    caplog.set_level(logging.DEBUG)
    values = walk.make_samples()
    for field in encrypted_fields():
        if field.name != "cell_key":  # It holds a key that we generate, and never a text that somebody gave us.
            field.model._base_manager.update(**{field.name: MARKER})
    for module in walk.sample_modules():
        if hasattr(module, "plant"):
            module.plant(admin_client, MARKER)
    walk.cut_off(monkeypatch)
    vault.rotate()
    logging.getLogger("core").error("Could not reach %s", MARKER, exc_info=OSError(MARKER))

    places, key = everywhere(values, admin_client, settings, caplog)

    assert "Could not reach ***" in places["the text log"]
    assert "typed" in places["/admin/core/secret/"]
    assert [place for place, text in places.items() if TOKEN in text or key in text] == []


@pytest.mark.parametrize(
    "failing",
    [
        {"read_el": {"id": "note", "as": "again", "pattern": "^never ${secret.pin}"}},
        {"wait_el": {"id": "absent", "text": "${secret.pin}"}},
        {"input_text": {"id": "absent", "value": "${secret.pin}"}},
    ],
    ids=lambda step: next(iter(step)),
)
def test_a_secret_typed_by_a_run_that_then_fails_is_found_nowhere(
    fleet, failing, admin_client, monkeypatch, settings, caplog
):
    caplog.set_level(logging.DEBUG)
    # With everything that XML, JSON and a pattern each spell in their own way.
    vault.store("pin", pin := f"{PIN_TOKEN} <&'\"\\.密\t😀")
    phone = fleet.add("a")
    typing = [{"input_text": {"id": "note", "value": "${secret.pin}"}}, {"read_el": {"id": "note", "as": "shown"}}]
    run = fleet.run_steps({"once": {"steps": [*typing, {"click_el": {"id": "status"}}, failing]}})
    assert (run.failed_step, phone.app.note.text, run.job.ledger.get().state) == ("2.4", pin, "in_doubt")

    with monkeypatch.context() as patch:
        walk.cut_off(patch)
        places, _key = everywhere({"app_label": "jobs", "url": "x/"}, admin_client, settings, caplog)
    places["the hierarchy"] = run.hierarchy.read().decode()

    assert re.findall('text="([^"]*)" resource-id="[^"]*/note"', places["the hierarchy"]) == ["***"]
    assert "shown = ***" in places[f"/api/runs/{run.pk}/steps"]
    assert [place for place, text in places.items() if PIN_TOKEN in text] == []


def everywhere(values, admin_client, settings, caplog):
    """The text of every page, route, table, export and log, and the API key that read them."""
    key = apikeys.create("reader", ["admin"])[1]
    places = {}
    for route in walk.routes(values):
        if route.name != "admin:logout":
            response = admin_client.get(route.url, headers={"Authorization": f"Bearer {key}"})
            places[route.url] = f"{response.getvalue()} {response.headers} {response.cookies}"
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            places[table] = str(cursor.fetchall())
    for command in (["dumpdata"], ["settings", "list", "--json"], ["secret", "list"], ["apikey", "list", "--json"]):
        call_command(*command, stdout=(output := io.StringIO()))
        places[command[0]] = output.getvalue()
    places["any log handler"] = caplog.text
    places["the text log"] = Path(settings.LOG_FILE).read_text(encoding="utf-8")
    return places, key
