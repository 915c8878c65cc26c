"""Keep a development process away from the production database, and the other way round."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import connection, transaction

from core import clock
from core.access import audit
from core.models import Deployment
from core.phrases import Phrase, UserError, phrase

DATABASE_NAMES = {"dev": "auto_control_dev", "prod": "auto_control"}

_passed = False
_restamping = False


class WrongEnvironment(UserError, CommandError):
    """A database of another environment. As a `CommandError`, Django's own commands show it as one line."""


def check() -> None:
    """Refuse unless DEPLOY_ENV, the database's name and its stamp agree. A database with no stamp is given one."""
    global _passed
    if not settings.DEPLOY_ENV or _restamping:
        return
    stamped = _stamped()
    if stamped == "" and not _disagreement(""):
        _write_stamp(Deployment.objects.filter(environment=""))
        stamped = _stamped()  # Another process may have been first.
    if reason := _disagreement(stamped or ""):
        raise WrongEnvironment(reason)
    _passed = True


def check_first_connection(**_signal: object) -> None:
    """Run `check` on the first connection, which covers `shell` and `migrate --skip-checks` too."""
    if not _passed:
        try:
            check()
        except WrongEnvironment:
            connection.close()  # Or the next query would find it open, and go through.
            raise


@contextmanager
def restamping() -> Iterator[None]:
    """Let the command that reads and changes the stamp reach a database that has the wrong one."""
    global _restamping
    _restamping = True
    try:
        yield
    finally:
        _restamping = False


def restamp() -> None:
    if not settings.DEPLOY_ENV:
        raise UserError(phrase("Set DEPLOY_ENV to dev or prod: the database is stamped with it."))
    if reason := _disagreement(""):
        raise WrongEnvironment(reason)
    _write_stamp(Deployment.objects.all())


def stamp() -> dict[str, Any]:
    if _stamped() is None:
        raise UserError(phrase("The database is not set up yet. `autocontrol serve` sets it up and stamps it."))
    row = Deployment.objects.current()
    return {"environment": row.environment, "deployment_id": row.stamp_id, "stamped_at": row.stamped_at}


@transaction.atomic
def _write_stamp(rows: Any) -> None:
    before = stamp()
    if rows.update(environment=settings.DEPLOY_ENV, stamp_id=uuid.uuid4(), stamped_at=clock.now()):
        audit.record(phrase("Stamped the database"), "", before, stamp())


def _stamped() -> str | None:
    """Return the stamped environment, or None while the database has no column for one."""
    table, introspection = Deployment._meta.db_table, connection.introspection
    if table not in introspection.table_names():
        return None
    with connection.cursor() as cursor:
        if "environment" not in {column.name for column in introspection.get_table_description(cursor, table)}:
            return None
    return Deployment.objects.values_list("environment", flat=True).first() or ""


def _disagreement(stamped: str) -> Phrase | None:
    declared = settings.DEPLOY_ENV
    if declared not in DATABASE_NAMES:
        return phrase("DEPLOY_ENV is %(declared)s, but it must be dev or prod.", declared=declared)
    expected = settings.DEPLOY_DATABASE or DATABASE_NAMES[declared]
    name = connection.settings_dict["NAME"] if connection.vendor == "mysql" else expected
    facts = {"declared": declared, "expected": expected, "name": name, "stamped": stamped}
    stamp_differs = stamped not in ("", declared)
    if stamp_differs and name != expected:
        return phrase(
            "DEPLOY_ENV differs: it is %(declared)s, but the database is named %(name)s and stamped %(stamped)s. "
            "Correct DEPLOY_ENV or DATABASE_URL.",
            **facts,
        )
    if name != expected:
        return phrase(
            "The database's name differs: it is %(name)s, but DEPLOY_ENV=%(declared)s expects %(expected)s. "
            "Correct DATABASE_URL, or declare the name in DEPLOY_DATABASE.",
            **facts,
        )
    if stamp_differs:
        return phrase(
            "The database's stamp differs: it is %(stamped)s, but DEPLOY_ENV is %(declared)s. "
            "If this database really is %(declared)s now, run: autocontrol stamp set",
            **facts,
        )
    return None
