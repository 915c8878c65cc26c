"""Build a run's strip of screens."""

from dataclasses import dataclass, field

from django.http import HttpRequest

from jobs.admin.watchers import offers_of
from jobs.models import Run, RunPicture, Watcher
from jobs.progress import failure_reasons

# Offering rules for each takes the parsing of a hierarchy.
MOST_UNFOLDED = 5


@dataclass
class AccountScreens:
    account: str
    # Each with the pop-up rules that it offers.
    pictures: list[tuple[RunPicture, list[tuple[str, Watcher]]]] = field(default_factory=list)
    is_open: bool = False

    @property
    def has_failure(self) -> bool:
        return any(picture.kind == RunPicture.Kind.FAILURE for picture, _offers in self.pictures)


def strip_of(request: HttpRequest, run: Run) -> list[AccountScreens]:
    """Group a run's pictures by account. The first account to meet each cause is unfolded, or else the first of all."""
    groups: dict[str, AccountScreens] = {}
    # The page of a run that is under way is drawn every second.
    may_offer = request.user.has_perm("jobs.add_watcher") and not run.unfinished
    causes: set[tuple[str, ...]] = set()
    for picture in RunPicture.objects.filter(run_id=run.pk).order_by("pk"):
        group, offers = groups.setdefault(picture.account, AccountScreens(picture.account)), []
        cause = failure_reasons.cause_of(picture.caption, picture.account)
        if picture.kind == RunPicture.Kind.FAILURE and cause not in causes and len(causes) < MOST_UNFOLDED:
            causes.add(cause)
            group.is_open, offers = True, offers_of(picture) if may_offer else []
        group.pictures.append((picture, offers))
    strip = list(groups.values())
    if strip and not causes:
        strip[0].is_open = True
    return strip
