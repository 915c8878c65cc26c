"""Create, revoke and authenticate API keys.

A scope stands for a set of permissions, and a key has it only while the key's maker holds them all.
"""

import hashlib
import secrets
from collections.abc import Callable, Iterable
from datetime import timedelta

from django.db import models, transaction
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_variables

from core import clock
from core.access import audit, roles
from core.access.actors import Actor, Forbidden, current_actor
from core.models import ApiKey, Route, Scope
from core.phrases import NotFound, UserError, phrase
from core.secrets import scrubbing

LONGEST_NAME = 100
MOST_DAYS = 3650
# No user holds this permission but a superuser, who holds any.
EVERYTHING = "*"
LAST_USE_PRECISION = timedelta(minutes=1)


class State(models.TextChoices):
    ACTIVE = "active", _("Active")
    EXPIRED = "expired", _("Expired")
    REVOKED = "revoked", _("Revoked")


@sensitive_variables()
@transaction.atomic
def create(name: str, scopes: Iterable[str], *, days: int | None = None) -> tuple[ApiKey, str]:
    """Create a key for the current actor. Return it with its token, which is kept nowhere."""
    actor, name, scopes = current_actor(), name.strip(), set(scopes)
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise UserError(phrase("A key's name has 1 to %(most)s printable characters.", most=LONGEST_NAME))
    if not scopes or not scopes <= set(Scope.values):
        raise UserError(phrase("Give the key one or more of these scopes: %(scopes)s.", scopes=", ".join(Scope.values)))
    if days is not None and not 0 < days <= MOST_DAYS:
        raise UserError(phrase("A key can last from 1 to %(most)s days.", most=MOST_DAYS))
    for scope in sorted(scopes - set(scopes_within(actor.has_perm))):
        raise Forbidden(phrase("The scope %(scope)s allows more than you may do yourself.", scope=scope))
    if ApiKey.objects.filter(name=name, revoked_at=None).exists():
        raise UserError(phrase("There is a key named %(name)s already. Revoke it, or choose another name.", name=name))
    token, now = f"ac_{secrets.token_hex(24)}", clock.now()
    key = ApiKey.objects.create(
        name=name,
        prefix=token[:9],
        key_hash=_hash(token),
        scopes=[scope for scope in Scope.values if scope in scopes],
        owner=actor.user,
        created_at=now,
        expires_at=now + timedelta(days=days) if days else None,
    )
    audit.record(phrase("Made an API key"), key, after={"scopes": key.scopes, "expires_at": key.expires_at})
    return key, token


def get_by_name(name: str) -> ApiKey:
    key = ApiKey.objects.filter(name=name, revoked_at=None).first()
    if key is None:
        raise NotFound(phrase("No key named %(name)s is in use.", name=name))
    return key


@transaction.atomic
def revoke(key: ApiKey) -> bool:
    revoked = ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=clock.now())
    if revoked:
        audit.record(phrase("Revoked an API key"), key)
    return bool(revoked)


def state(key: ApiKey) -> State:
    if key.revoked_at:
        return State.REVOKED
    return State.EXPIRED if key.expires_at and key.expires_at <= clock.now() else State.ACTIVE


@sensitive_variables()
def authenticate(token: str) -> ApiKey | None:
    key = ApiKey.objects.select_related("owner").filter(key_hash=_hash(token)).first()
    if key is None or state(key) != State.ACTIVE or (key.owner and not key.owner.is_active):
        return None
    scrubbing.remember(token)
    now = clock.now()
    if key.last_used_at is None or now - key.last_used_at > LAST_USE_PRECISION:
        ApiKey.objects.filter(pk=key.pk).update(last_used_at=now)
    return key


def scopes_within(has_perm: Callable[[str], bool]) -> list[Scope]:
    """Return the scopes that allow nothing beyond `has_perm`."""
    needed = {
        Scope.READ: roles.permissions_of(Scope.READ),
        Scope.RUN: roles.permissions_of(Scope.RUN) | roles.granted(roles.Role.TASKS),
        Scope.WRITE: roles.permissions_of(Scope.WRITE),
        Scope.ADMIN: {EVERYTHING},
    }
    return [scope for scope, permissions in needed.items() if all(map(has_perm, permissions))]


def effective_scopes(key: ApiKey) -> list[Scope]:
    """Return the scopes that the key has now. Admin includes every scope, and every scope includes read."""
    included = Scope.values if Scope.ADMIN in key.scopes else [Scope.READ, *key.scopes]
    return [scope for scope in (scopes_within(key.owner.has_perm) if key.owner else Scope) if scope in included]


def require(key: ApiKey, scope: Scope) -> None:
    if scope in effective_scopes(key):
        return
    if scope in key.scopes:
        raise Forbidden(phrase("This key's maker no longer has what the scope %(scope)s needs.", scope=scope.value))
    raise Forbidden(phrase("This needs a key with the scope %(scope)s.", scope=scope.value))


def get_actor(key: ApiKey) -> Actor:
    scopes = effective_scopes(key)
    allowed = {permission for scope in scopes for permission in roles.permissions_of(scope)}
    name = f"{key.name} ({key.owner})" if key.owner else key.name
    return Actor(name, Route.API, key.owner, lambda permission: Scope.ADMIN in scopes or permission in allowed)


def _hash(token: str) -> str:
    # A key is 192 random bits, so a slow hash would protect nothing more.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
