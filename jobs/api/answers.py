"""Answer an edit's questions through the query parameter `answer`."""

from contextlib import AbstractContextManager
from typing import Literal

from jobs.publishing import questions

AnswerIn = Literal["yes", "same_identity"] | None


def asking(answer: AnswerIn) -> AbstractContextManager[None]:
    """Refuse an edit that needs an answer, unless the request brings one."""
    return questions.asking(questions.Answer.of_script(yes=answer == "yes", same_identity=answer == "same_identity"))
