from urllib.parse import parse_qs, urlsplit

from core import apikeys, changes, secrets
from core.phrases import Problem
from core.preferences import registry


def make():
    secrets.store("sample", "a sample value")
    apikeys.create("sample", ["read"])
    changes.publish("sample", 1)
    return {"secret_name": "sample", "setting": "core.lockout_minutes"}


def plant(client, marker):
    client.post("/admin/core/secret/add/", {"name": "refused name", "value": marker})
    client.post("/admin/core/secret/add/", {"name": "typed", "value": marker})
    assert secrets.reveal("typed") == marker
    for preference in registry.values():
        if preference.secret:
            try:
                preference.set(marker)
            except Problem:  # It takes a bare token.
                preference.set(parse_qs(urlsplit(marker).query)["key"][0])
