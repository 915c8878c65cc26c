"""Ask a person about the consequences of an edit before it takes effect.

An edit is made inside `asking`. Whatever it causes calls `ask`, and unless the answer came with the edit, all of it is
rolled back and `NeedsAnswer` is raised. Outside `asking`, the edit goes ahead in the way that repeats nobody.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from django.db import transaction
from django.http import QueryDict
from django.utils.translation import gettext as _

from core.phrases import Phrase, UserError, joined


class Answer(Enum):
    NOT_ASKED_YET = auto()
    # A script, which only the questions with `stops_scripts` hold up.
    NOBODY_TO_ASK = auto()
    YES = auto()
    # Yes, and an edited identity gives the same text as before, so nobody needs to wait in doubt.
    SAME_IDENTITY = auto()

    @classmethod
    def of_form(cls, data: QueryDict) -> "Answer":
        """Read the answer that a button of `NeedsAnswer.buttons` sent."""
        return {"yes": cls.YES, "same_identity": cls.SAME_IDENTITY}.get(data.get("answer", ""), cls.NOT_ASKED_YET)

    @classmethod
    def of_script(cls, *, yes: bool, same_identity: bool) -> "Answer":
        return cls.SAME_IDENTITY if same_identity else cls.YES if yes else cls.NOBODY_TO_ASK


@dataclass(frozen=True)
class Question:
    text: Phrase
    stops_scripts: bool
    about_identity: bool = False


class NeedsAnswer(UserError):
    """The refusal of an edit that was rolled back. It goes through when it is made again with an answer."""

    def __init__(self, questions: list[Question]) -> None:
        super().__init__(joined(question.text for question in questions))
        self.about_identity = any(question.about_identity for question in questions)

    @property
    def buttons(self) -> dict[str, str]:
        """Labels by the value of the form field `answer`. The first never repeats anybody."""
        if not self.about_identity:
            return {"yes": _("Go ahead")}
        return {"yes": _("Go ahead, and hold them in doubt"), "same_identity": _("It reads the same text as before")}

    def details(self) -> dict[str, Any]:
        return {"answer_with": [*self.buttons]}


@dataclass
class _Edit:
    answer: Answer
    questions: list[Question] = field(default_factory=list)


_edit: ContextVar[_Edit | None] = ContextVar("edit", default=None)


@contextmanager
def asking(answer: Answer) -> Iterator[None]:
    """Make an edit in a transaction, and roll it back with `NeedsAnswer` if it raises questions that are still open."""
    token = _edit.set(edit := _Edit(answer))
    try:
        with transaction.atomic():
            yield
            stops_script = answer is Answer.NOBODY_TO_ASK and any(each.stops_scripts for each in edit.questions)
            if stops_script or (answer is Answer.NOT_ASKED_YET and edit.questions):
                raise NeedsAnswer(edit.questions)
    finally:
        _edit.reset(token)


def ask(question: Question) -> None:
    if edit := _edit.get():
        edit.questions.append(question)


def identity_is_the_same() -> bool:
    """Tell whether the person who makes this edit has vouched for its identities."""
    return (edit := _edit.get()) is not None and edit.answer is Answer.SAME_IDENTITY
