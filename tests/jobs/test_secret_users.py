import json

import pytest
from django.core.management import CommandError, call_command

from core.access import apikeys
from core.secrets import vault
from devices.models import Device
from jobs.models import ScreenLock
from jobs.preferences import UNLOCK_SECRET
from jobs.publishing import actions, saving
from jobs.spec.document import Document

USAGE = (
    "The secret pin is used by: the job login, the custom action sign in, the screen lock of p1, "
    "the default unlock PIN in Settings."
)


@pytest.fixture
def secret(db):
    stored, steps = vault.store("pin", "2468"), [{"type_text": {"value": "${secret.PIN}"}}]
    vault.store("pin2", "1357")
    saving.save(Document({"name": "login", "steps": steps}))
    saving.save(Document({"name": "other", "steps": [{"type_text": {"value": "${secret.pin2} $${secret.pin}"}}]}))
    actions.save(Document({"name": "sign in", "steps": steps}), based_on=0)
    ScreenLock.objects.create(device=Device.objects.create(name="p1", serial="1"), secret_name="Pin")
    UNLOCK_SECRET.set("pin")
    return stored


def test_the_panel_names_a_secrets_users_before_a_delete_and_refuses_a_rename(secret, admin_client):
    url = f"/admin/core/secret/{secret.pk}"
    several = {"action": "delete_selected", "_selected_action": secret.pk}

    assert USAGE in admin_client.get(f"{url}/delete/").text
    assert USAGE in admin_client.post("/admin/core/secret/", several).text
    assert USAGE in admin_client.post(f"{url}/change/", {"name": "door"}).text
    assert admin_client.post(f"{url}/change/", {"name": "PIN"}).status_code == 302
    assert set(vault.names()) == {"PIN", "pin2"}


def test_the_command_and_the_api_delete_a_secret_in_use_only_by_force(secret, client):
    headers = {"Authorization": f"Bearer {apikeys.create('k', ['admin'])[1]}"}

    with pytest.raises(CommandError, match=USAGE):
        call_command("secret", "delete", "pin")
    refusal = client.delete("/api/secrets/pin", headers=headers)
    assert (refusal.status_code, USAGE in json.loads(refusal.text)["detail"]) == (422, True)

    assert client.delete("/api/secrets/pin?force=true", headers=headers).status_code == 204
    call_command("secret", "delete", "pin2", "--force")
    assert vault.names() == []
