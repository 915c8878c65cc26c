"""Make a column secret, read a secret cell for a step, and keep those cells masked and under a fresh key."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from django.db import transaction
from django.views.decorators.debug import sensitive_variables

from accounts import headings
from accounts.cell_cipher import CellCipher
from accounts.models import Account, AccountList
from accounts.signals import column_made_secret
from core import clock
from core.access import audit
from core.db import bulk
from core.encrypted import EncryptedValue
from core.phrases import UserError, phrase
from core.secrets import scrubbing

# Every process masks the secrets of this many accounts, those last set or typed. One that types a secret masks it too.
MASKED_EVERYWHERE = 500


@sensitive_variables()
@transaction.atomic
def make_secret(account_list: AccountList, heading: str) -> None:
    """Encrypt and hide a further column from now on, in removed accounts too. It can't be undone."""
    audit.current_actor().require("accounts.change_account")
    account_list.lock()
    column = account_list.get_column(heading)
    if column in account_list.secret_columns:
        return
    cipher, now = CellCipher(account_list.cell_key), clock.now()
    filled = [account for account in account_list.accounts.all() if column in account.values]
    for account in filled:
        cell = account.values.pop(column)
        if account.present:
            account.secrets[column], account.secret_used_at = cipher.encrypt(cell), now
    for field in ("values", "secrets", "secret_used_at"):
        bulk.update(filled, field)
    account_list.columns.remove(column)
    account_list.secret_columns.append(column)
    account_list.cell_key = cipher.key
    account_list.mark_changed()
    column_made_secret.send(AccountList, account_list=account_list)
    audit.record(phrase("Made a column secret"), account_list, after={"column": column})


def is_secret(account_list: AccountList, heading: str) -> bool:
    return headings.is_secret(heading) or account_list.find_column(heading) in account_list.secret_columns


@sensitive_variables()
def reveal(account: Account, column: str) -> str:
    """Return a secret cell for a step to use. Read the account and its list in one query, so that the key fits."""
    if not (token := account.secrets.get(column)):
        return ""
    scrubbing.remember(text := CellCipher(account.account_list.cell_key).decrypt(token))
    Account.objects.filter(pk=account.pk).update(secret_used_at=clock.now())
    return text


def recently_used() -> Iterator[str]:
    """Yield the secrets that every process masks."""
    accounts = Account.objects.filter(secret_used_at__isnull=False).order_by("-secret_used_at")
    for key, tokens in accounts.values_list("account_list__cell_key", "secrets")[:MASKED_EVERYWHERE]:
        yield from (_decrypted(key, token) for token in tokens.values())


@lru_cache(maxsize=10_000)
def _decrypted(key: EncryptedValue, token: str) -> str:
    with suppress(UserError):  # `doctor` reports a lost key.
        return CellCipher(key).decrypt(token)
    return ""


@sensitive_variables()
def renew_keys() -> None:
    """Encrypt every list's cells with a new key, so that an old copy of the keys opens nothing that is stored now."""
    for account_list in AccountList.objects.exclude(cell_key=""):
        with transaction.atomic():
            account_list.lock()
            old, new = CellCipher(account_list.cell_key), CellCipher()
            accounts = [account for account in account_list.accounts.only("account_list", "secrets") if account.secrets]
            for account in accounts:
                account.secrets = {column: new.encrypt(old.decrypt(token)) for column, token in account.secrets.items()}
            bulk.update(accounts, "secrets")
            account_list.cell_key = new.key
            account_list.mark_changed()
