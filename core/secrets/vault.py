"""Store the named secrets that jobs refer to, and rotate the key of every app's `EncryptedField`."""

from collections.abc import Callable, Iterable

from django.core.exceptions import ValidationError
from django.db import transaction
from django.views.decorators.debug import sensitive_variables

from core.access import audit
from core.encrypted import EncryptedValue
from core.models import Secret
from core.phrases import NotFound, Phrase, UserError, enumerated, phrase, verbatim
from core.secrets import keyring
from core.secrets.encrypted_columns import all_encrypted_values, describe, forget, scrub, store_renewals

__all__ = ["delete", "forget", "names", "reveal", "rotate", "scrub", "store", "usage", "user_finders"]

# Each is given a secret's name, and yields what uses it. An app adds its own in `AppConfig.ready`.
user_finders: list[Callable[[str], Iterable[Phrase]]] = []


def names() -> list[str]:
    return list(Secret.objects.values_list("name", flat=True))


def reveal(name: str) -> str:
    return _get_by_name(name).value.reveal()


@sensitive_variables()
@transaction.atomic
def store(name: str, value: str) -> Secret:
    secret = Secret.objects.filter(name__iexact=name).first() or Secret()
    secret.name, secret.value = secret.name or name, value
    try:
        secret.full_clean()
    except ValidationError as error:
        raise UserError(verbatim(" ".join(error.messages))) from None
    secret.save()
    audit.record(phrase("Set a secret"), secret)
    return secret


def usage(name: str) -> Phrase:
    """Say what would fail without this secret. Empty if nothing uses it."""
    if users := [user for find in user_finders for user in find(name)]:
        return phrase("The secret %(name)s is used by: %(users)s.", name=name, users=enumerated(users, most=50))
    return Phrase()


@transaction.atomic
def delete(name: str, *, force: bool = False) -> None:
    secret = _get_by_name(name)
    if not force and (used := usage(secret.name)):
        raise UserError(phrase("%(usage)s Change those first, or delete it with “force”.", usage=used))
    audit.record(phrase("Deleted"), secret)
    secret.delete()


def rotate(*, drop_old_keys: bool = False) -> int:
    """Encrypt every secret with a new key, and count them. Old keys go last, so a crash midway loses nothing."""
    for row, _field, encrypted in all_encrypted_values():  # First, so that no new key takes the place of a lost one.
        try:
            encrypted.reveal()
        except UserError as problem:
            raise UserError(phrase("%(name)s: %(reason)s", name=describe(row), reason=problem.phrase)) from problem
    if not keyring.in_environment():
        keyring.add_key()
    for renew in store_renewals:
        renew()
    count = 0
    for row, field, encrypted in all_encrypted_values():
        renewed = EncryptedValue.encrypt(encrypted.reveal())
        # If somebody has changed the value meanwhile, theirs stays, and has the new key already.
        count += row.filter(**{field: encrypted}).update(**{field: renewed})
    if drop_old_keys and not keyring.in_environment():
        keyring.drop_old_keys()
    audit.record(phrase("Rotated the encryption key"), "", after={"secrets": count, "dropped_old_keys": drop_old_keys})
    return count


def _get_by_name(name: str) -> Secret:
    # Names ignore case on MySQL, so they do everywhere.
    secret = Secret.objects.filter(name__iexact=name).first()
    if secret is None:
        raise NotFound(phrase("There is no secret named %(name)s.", name=name))
    return secret
