"""Show progress and ask for the passphrase, for the `backup` and `restore` commands."""

import sys

from django.utils.translation import gettext as _

from core.management.terminal import ask_secret
from core.phrases import Phrase, UserError, phrase


def show(stage: Phrase) -> None:
    if sys.stderr.isatty():
        print(f"{stage!s:<70}", end="\r", file=sys.stderr, flush=True)


def ask_passphrase(*, twice: bool = False) -> str:
    """Prompt for the passphrase. It is never an argument, which other users of the machine could read."""
    given = ask_secret(_("Passphrase: "))
    if given and twice and sys.stdin.isatty() and ask_secret(_("Again: ")) != given:
        raise UserError(phrase("The two passphrases differ."))
    if not given:
        raise UserError(phrase("No passphrase was given."))
    return given
