"""Build the sentences in which a preview and a report list records."""

from collections.abc import Sequence

from django.db import models
from django.utils import translation

from core.phrases import Phrase, enumerated, phrase, verbatim

MOST_NAMES = 10

LOST = phrase("Lost, because they were added after the backup: %(kind)s (%(count)s).")
GOES_BACK = phrase("Edits made after the backup are undone: %(kind)s (%(count)s).")
RETURNS = phrase("Brought back from the backup: %(kind)s (%(count)s).")
STAYS_DELETED = phrase("Deleted after the backup, and not brought back: %(kind)s (%(count)s).")
STAYS_CHANGED = phrase("Changed after the backup, and kept as they are today: %(kind)s (%(count)s).")


def counted(sentence: Phrase, model: type[models.Model], count: int) -> Phrase:
    return phrase(sentence.template, kind=lazy(model._meta.verbose_name_plural), count=count)


def listed(sentence: Phrase, model: type[models.Model], names: Sequence[str | Phrase]) -> Phrase:
    """Fill in a sentence, and add the first few names."""
    start = counted(sentence, model, len(names))
    if not (named := [name for name in names if name]):
        return start
    return phrase("%(sentence)s Namely: %(names)s", sentence=start, names=enumerated(named, most=MOST_NAMES))


def lazy(text: object) -> Phrase:
    """Turn a lazy translation into a phrase, which is translated when it is read and not when it is stored."""
    with translation.override(None):
        return verbatim(text) if "%" in str(text) else Phrase(str(text))
