from urllib.parse import parse_qs, urlsplit

from core import changes
from core.access import apikeys
from core.phrases import UserError
from core.secrets import vault
from core.site_settings import registry


def make():
    vault.store("sample", "a sample value")
    apikeys.create("sample", ["read"])
    changes.publish("sample", 1)
    return {"secret_name": "sample", "setting": "core.lockout_minutes"}


def plant(client, marker):
    client.post("/admin/core/secret/add/", {"name": "refused name", "value": marker})
    client.post("/admin/core/secret/add/", {"name": "typed", "value": marker})
    assert vault.reveal("typed") == marker
    for preference in registry.values():
        if preference.secret:
            try:
                preference.set(marker)
            except UserError:  # It takes a bare token.
                preference.set(parse_qs(urlsplit(marker).query)["key"][0])
