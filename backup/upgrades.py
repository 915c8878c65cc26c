"""What stands between a release and a database that another release left."""

import logging

from backup import coverage
from core.phrases import Problem, phrase

logger = logging.getLogger(__name__)


def refuse_newer_database() -> None:
    if unknown := coverage.applied_migrations() - coverage.known_migrations():
        raise Problem(
            phrase(
                "The database is from a newer release (%(migration)s). Install that release again, "
                "or follow “Going back” in docs/upgrading.md.",
                migration=".".join(min(unknown)),
            )
        )


def back_up() -> None:
    from backup import shelf, writing  # Every command runs the check above, and few need these.

    if ("core", "0001_initial") not in coverage.applied_migrations():  # The very first start was cut short.
        return
    try:
        # Files are left out: the storage's own tables may be among those that are out of date.
        path = shelf.add(shelf.Kind.BEFORE_UPGRADE, writing.Options(largest_file=0))
    except Problem as problem:
        raise Problem(
            phrase("The database was not upgraded, because its backup failed. %(cause)s", cause=problem.phrase)
        ) from problem
    logger.info("Saved %s before upgrading the database", path)
