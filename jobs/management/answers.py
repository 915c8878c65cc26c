"""Ask for an edit's confirmation on the terminal, or take the answer from the options."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import TypeVar

from django.core.management.base import CommandError
from django.utils.translation import gettext as _

from core.management import base
from jobs.publishing.questions import Answer, NeedsAnswer, asking

T = TypeVar("T")


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help=_("go ahead without asking; unclear accounts wait in doubt"))
    parser.add_argument("--same-identity", action="store_true", help=_("an edited identity reads as it did before"))


def edit(command: base.Command, options: Namespace, make: Callable[[], T]) -> T:
    """Make the edit, asking first if it has consequences."""
    answer = Answer.of_script(yes=options.yes, same_identity=options.same_identity)
    if answer is Answer.NOBODY_TO_ASK and command.is_interactive:
        answer = Answer.NOT_ASKED_YET
    try:
        with asking(answer):
            return make()
    except NeedsAnswer as needed:
        if not command.confirm(f"{needed}\n" + _("Go ahead?")):
            hints = [_("Nothing was changed. To go ahead, add --yes.")]
            if needed.about_identity:
                hints.append(_("If the identity reads the same text as before, add --same-identity instead."))
            raise CommandError("\n".join([str(needed), *hints])) from needed
    with asking(Answer.YES):
        return make()
