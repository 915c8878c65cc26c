"""Count what a legacy import added, and collect its notes."""

from collections import Counter
from dataclasses import dataclass, field

from core.phrases import Phrase, phrase


@dataclass
class Report:
    # By kind: phones, groups, actions, jobs and marks.
    added: Counter[str] = field(default_factory=Counter)
    notes: list[Phrase] = field(default_factory=list)

    def note(self, about: object, reason: Phrase) -> None:
        self.notes.append(phrase("%(about)s: %(reason)s", about=about, reason=reason))
