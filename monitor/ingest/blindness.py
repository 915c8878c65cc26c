"""Notice that a source has gone blind: it still delivers records, but none has a count that it used to deliver."""

from collections import Counter
from collections.abc import Iterable, Sequence

from core.phrases import Phrase, enumerated, phrase
from monitor.analytics import growth
from monitor.models import Task

# One post with no likes may show no number. This many, and none with one, are no chance.
TELLING_BLANKS = 5
# A smaller count may really have fallen to 0.
TELLING_COUNT = 3

# A count is named by its kind of record and its field.
NAMES = {
    "post.liked": phrase("Likes"),
    "post.commented": phrase("Comments"),
    "post.saved": phrase("Saves"),
    "post.shared": phrase("Shares"),
    "post.viewed": phrase("Views"),
    "comment.liked": phrase("Likes of comments"),
    "comment.replies": phrase("Replies to comments"),
    "profile.fans": phrase("Fans"),
    "profile.liked": phrase("Likes of creators"),
    "profile.works": phrase("Works"),
    "profile.following": phrase("Following"),
}


class Tally(Counter[str]):
    """How often each count was `read`, `blank`, `lost` (blank, though known before) or `missed` by a phone's step."""

    def add(self, kind: str, metrics: Iterable[str], before: Sequence[str], now: Sequence[str | None]) -> None:
        for metric, old, new in zip(metrics, before, now, strict=True):
            if new is not None:
                had_count = (growth.value(old) or 0) >= TELLING_COUNT
                outcome = "read" if growth.is_known(new) else "lost" if had_count else "blank"
                self[f"{outcome} {kind}.{metric}"] += 1

    def settles(self, name: str) -> bool:
        """Tell whether a count has been read again, or its kind of record has come without being asked for it."""
        asked = {key.split()[1] for key in self}
        kinds = {each.split(".")[0] for each in asked}
        return bool(self[f"read {name}"]) or (name not in asked and name.split(".")[0] in kinds)

    def blind_to(self, task: Task) -> list[str]:
        return [name for name in NAMES if self[f"missed {name}"] or self._has_vanished(task, name)]

    def _has_vanished(self, task: Task, name: str) -> bool:
        if self[f"read {name}"]:
            return False
        if self[f"lost {name}"]:
            return True
        kind, metric = name.split(".")
        is_telling = kind == "post" and self[f"blank {name}"] >= TELLING_BLANKS
        return is_telling and task.posts.filter(**{f"{metric}__isnull": False}).exists()


def describe(names: Iterable[str]) -> Phrase:
    counts = enumerated([NAMES[name] for name in names], most=len(NAMES))
    return phrase("These counts can't be read: %(counts)s. The last known ones are kept.", counts=counts)
