"""Write and load a job file that carries the custom actions it calls, under the key `actions`."""

from typing import Any

from django.db import transaction

from core.phrases import phrase
from jobs.models import Action, Job
from jobs.publishing import actions, saving
from jobs.publishing.resolving import site_resolver
from jobs.spec import parsing
from jobs.spec.document import Document
from jobs.spec.errors import InvalidJob, SpecError
from jobs.spec.resolver import behaviour_of

KEY = "actions"
MOST_ACTIONS = 200


def with_actions(job: Job, data: dict[str, Any]) -> dict[str, Any]:
    """Add a job's actions to its file, each after those that it calls."""
    ordered: dict[str, dict[str, Any]] = {}

    def add(action: Action) -> None:
        if action.name not in ordered:
            for called in action.calls.all():
                add(called)
            ordered[action.name] = action.definition

    for action in job.actions.all():
        add(action)
    return data | ({KEY: [*ordered.values()]} if ordered else {})


def carries_actions(content: Document) -> bool:
    return isinstance(content.data, dict) and KEY in content.data


@transaction.atomic
def add_actions(content: Document) -> tuple[Document, list[str]]:
    """Save the file's actions that this site lacks. Returns the job without them, and the names of the new ones.

    An action that the site has is never changed, since other jobs may call it.
    """
    if not carries_actions(content):
        return content, []
    data = dict(content.data)
    carried = data.pop(KEY) or []
    if not isinstance(carried, list) or len(carried) > MOST_ACTIONS:
        reason = phrase("“actions” is a list of at most %(limit)s custom actions.", limit=MOST_ACTIONS)
        raise InvalidJob(SpecError(reason, (KEY,), line=content.line_of((KEY,))))
    added = []
    for index, definition in enumerate(carried):
        one = Document(definition, content.lines)
        spec = parsing.validate(actions.ActionSpec, one, site_resolver())
        if not (ours := Action.objects.filter(name=spec.name).first()):
            added.append(actions.save(one, based_on=0).action.name)
        elif behaviour_of(ours.definition) != behaviour_of(spec.to_data()):
            reason = phrase(
                "This site has another action named “%(name)s”. Rename the file's, or take it out to use the site's.",
                name=spec.name,
            )
            raise InvalidJob(SpecError(reason, (KEY, index), line=content.line_of((KEY, index))))
    return Document(data, content.lines | {id(data): content.lines.get(id(content.data), {})}), added


def check(content: Document) -> saving.Checked:
    """Validate a job with the actions that it carries, and save nothing."""
    if not carries_actions(content):
        return saving.check(content)
    with transaction.atomic():
        checked = saving.check(add_actions(content)[0])
        transaction.set_rollback(True)
    return checked


def save(content: Document, **options: Any) -> saving.Saved:
    """Save a job and the actions that it carries, or none of them. `options` are those of `saving.save`."""
    if not carries_actions(content):
        return saving.save(content, **options)
    with transaction.atomic():
        return saving.save(add_actions(content)[0], **options)
