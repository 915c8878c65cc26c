"""Build a run's strip of screens."""

from dataclasses import dataclass, field

from django.http import HttpRequest

from jobs.admin.watchers import offers_of
from jobs.models import Run, RunPicture, Watcher
from jobs.progress import failure_reasons

MOST_OPEN = 6
# Each takes the parsing of a hierarchy.
MOST_WITH_OFFERS = 5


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
    """Group a run's pictures by account. Of many accounts, only the first few that failed are unfolded."""
    groups: dict[str, AccountScreens] = {}
    # The page of a run that is under way is drawn every second.
    may_offer = request.user.has_perm("jobs.add_watcher") and not run.unfinished
    causes: set[tuple[str, ...]] = set()
    for each in RunPicture.objects.filter(run_id=run.pk).order_by("pk"):
        offers, cause = [], failure_reasons.cause_of(each.caption, each.account)
        if may_offer and each.hierarchy and cause not in causes and len(causes) < MOST_WITH_OFFERS:
            causes.add(cause)
            offers = offers_of(each)
        groups.setdefault(each.account, AccountScreens(each.account)).pictures.append((each, offers))
    strip = list(groups.values())
    for group in [each for each in strip if len(strip) <= MOST_OPEN or each.has_failure][:MOST_OPEN]:
        group.is_open = True
    return strip
