"""What `backup` and `restore` share on a terminal."""

import getpass
import sys

from django.utils.translation import gettext as _

from core.phrases import Phrase, Problem, phrase


def show(stage: Phrase) -> None:
    if sys.stderr.isatty():
        print(f"{stage!s:<70}", end="\r", file=sys.stderr, flush=True)


def ask_passphrase(*, twice: bool = False) -> str:
    """Never an argument, which other users of the machine could read."""
    if not sys.stdin.isatty():
        given = sys.stdin.readline().rstrip("\r\n")
    elif (given := getpass.getpass(_("Passphrase: "))) and twice and getpass.getpass(_("Again: ")) != given:
        raise Problem(phrase("The two passphrases differ."))
    if not given:
        raise Problem(phrase("No passphrase was given."))
    return given
