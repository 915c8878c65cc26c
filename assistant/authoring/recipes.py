"""Recall requests that became jobs by their wording, and score them by how those jobs' runs end."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import F

from assistant.models import Advice, Recipe
from core import clock
from core.access import audit
from core.phrases import Phrase, UserError, phrase
from jobs.models import Action
from jobs.models.run import Status

T = TypeVar("T")

SIMILAR = 0.4
RECALLED = 3
RUNS_JUDGED = 50
KEEP_FROM = 40
UNUSED_AFTER = timedelta(days=30)
_FILLER = re.compile(
    r"\b(?:a|an|the|and|to|of|in|on|for|my|me|it|please|every|each|daily|day|once|app|open|then)\b"
    r"|帮我|请|每天|每日|每个|一下|一次|然后|打开|应用|的"
)


def recall(request: str) -> list[Recipe]:
    """Find the recipes most like a request, and count a hit for each."""
    found = _closest(request, ((each, [each.request, *each.aliases]) for each in Recipe.objects.all()), RECALLED)
    Recipe.objects.filter(pk__in=[recipe.pk for recipe in found]).update(hits=F("hits") + 1)
    return found


def actions_for(request: str, limit: int = 10) -> list[Action]:
    wordings = (
        (each, [each.name, *each.aliases, each.description, each.source_request]) for each in Action.objects.all()
    )
    return _closest(request, wordings, limit)


def review() -> None:
    """Score every recipe. Nothing is deleted until a person confirms."""
    for recipe in Recipe.objects.select_related("job"):
        score, reason = _score(recipe)
        advice = Advice.KEEP if score >= KEEP_FROM else Advice.DELETE
        confirmed = recipe.confirmed and advice == recipe.advice
        Recipe.objects.filter(pk=recipe.pk).update(score=score, reason=reason, advice=advice, confirmed=confirmed)


@transaction.atomic
def keep(recipe: Recipe) -> None:
    """Confirm a recipe. A person is asked again only when the advice changes."""
    audit.current_actor().require("assistant.change_recipe")
    if not Recipe.objects.filter(pk=recipe.pk).update(confirmed=True):
        raise UserError(phrase("This request has been forgotten already."))
    audit.record(phrase("Kept a remembered request"), recipe, after={"score": recipe.score})


def summarize_action(action: Action) -> dict[str, Any]:
    return {key: value for key, value in action.definition.items() if key not in ("steps", "icon")}


def _score(recipe: Recipe) -> tuple[int, Phrase]:
    if recipe.job.archived_at:
        return 10, phrase("Its job is archived.")
    # A phone that could not be reached says nothing about the steps.
    ended = recipe.job.runs.filter(status__in=[Status.SUCCESS, Status.FAILED]).exclude(reached_phone=False)
    statuses = list(ended.order_by("-pk").values_list("status", flat=True)[:RUNS_JUDGED])
    if statuses:
        good = statuses.count(Status.SUCCESS)
        reason = phrase("%(good)s of its job's last %(count)s runs succeeded.", good=good, count=len(statuses))
        return round(90 * good / len(statuses)) + min(recipe.hits, 10), reason
    if not recipe.hits and recipe.created_at < clock.now() - UNUSED_AFTER:
        return 20, phrase("Its job has not run, and it has never been recalled.")
    return 50, phrase("Its job has not run yet.")


def _closest(request: str, candidates: Iterable[tuple[T, list[str]]], limit: int) -> list[T]:
    asked = _terms(request)
    scored = [(max(_likeness(asked, _terms(text)) for text in texts), each) for each, texts in candidates]
    return [each for score, each in sorted(scored, key=lambda pair: -pair[0])[:limit] if score >= SIMILAR]


def _likeness(first: set[str], second: set[str]) -> float:
    return len(first & second) / (len(first) * len(second)) ** 0.5 if first and second else 0


def _terms(text: str) -> set[str]:
    """Split text into the stems of words and, since Chinese has no spaces, pairs of characters."""
    text = _FILLER.sub(" ", unicodedata.normalize("NFKC", text).casefold())
    words = {re.sub(r"(?<=...)(ing|ed|s)$", "", word) for word in re.findall(r"[^\W\u3400-\u9fff]+", text)}
    return words | set(re.findall(r"(?=([\u3400-\u9fff]{2}))", text))
