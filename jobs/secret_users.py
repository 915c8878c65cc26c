"""Find the jobs, custom actions and screen locks that use a named secret."""

from collections.abc import Iterator

from core import placeholders
from core.phrases import Phrase, phrase
from jobs.models import Action, Job, ScreenLock
from jobs.preferences import UNLOCK_SECRET
from jobs.spec.variables import SECRET


def find(name: str) -> Iterator[Phrase]:
    def is_in(source: str) -> bool:
        return (SECRET + name).lower() in map(str.lower, placeholders.names(source))

    for job in Job.objects.filter(archived_at=None).select_related("revision"):
        # The second has the steps of the actions that it calls.
        if is_in(job.published.source) or is_in(job.published.resolved):
            yield phrase("the job %(job)s", job=job)
    for action in Action.objects.all():
        if is_in(action.source):
            yield phrase("the custom action %(action)s", action=action)
    for lock in ScreenLock.objects.filter(secret_name__iexact=name).select_related("device"):
        yield phrase("the screen lock of %(phone)s", phone=lock.device)
    if UNLOCK_SECRET.get().lower() == name.lower():
        yield phrase("the default unlock PIN in Settings")
