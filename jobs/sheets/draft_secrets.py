"""Keep the secret cells of a draft's roster encrypted, apart from its text."""

import json
from functools import partial
from typing import Any

from accounts import secret_columns
from accounts.models import AccountList
from jobs.models import Draft
from jobs.sheets import job_accounts
from jobs.spec import roster


def set_file(draft: Draft, data: dict[str, Any]) -> None:
    """Give a draft its job file. Where that has the mask, the draft keeps the secret that it had."""
    is_secret = partial(secret_columns.is_secret, job_accounts.own_roster(draft.job))
    data, secrets = roster.split_secrets(roster.with_secrets(data, _secrets(draft)), is_secret)
    draft.source, draft.secrets = json.dumps(data, ensure_ascii=False), json.dumps(secrets) if secrets else ""


def whole_file(draft: Draft) -> dict[str, Any]:
    return roster.with_secrets(json.loads(draft.source), _secrets(draft))


def hide_new_secret_column(account_list: AccountList) -> None:
    for draft in Draft.objects.filter(job__key=account_list.job_key or ""):
        set_file(draft, json.loads(draft.source))
        draft.save(update_fields=["source", "secrets"])


def _secrets(draft: Draft) -> dict[str, dict[str, str]]:
    return dict(json.loads(draft.secrets.reveal() or "{}"))
