"""Count what a legacy import added, and collect its notes."""

from collections import Counter
from dataclasses import dataclass, field

from core.phrases import Phrase, phrase
from jobs.models import Job


@dataclass
class Report:
    # By kind: phones, groups, actions, jobs and marks.
    added: Counter[str] = field(default_factory=Counter)
    # Each job that arrived, with what is left to do in it.
    jobs: dict[Job, list[Phrase]] = field(default_factory=dict)
    notes: list[Phrase] = field(default_factory=list)

    def note(self, about: object, reason: Phrase) -> None:
        self.notes.append(_about(about, reason))

    @property
    def counts(self) -> dict[str, int]:
        return {kind: self.added[kind] for kind in ("phones", "groups", "actions", "jobs", "marks")}

    @property
    def summary(self) -> Phrase:
        return phrase(
            "New: %(phones)s phones, %(groups)s groups, %(actions)s actions, %(jobs)s jobs, %(marks)s done marks.",
            **self.counts,
        )

    @property
    def to_dos_and_notes(self) -> list[Phrase]:
        return [*(_about(job, to_do) for job, to_dos in self.jobs.items() for to_do in to_dos), *self.notes]


def _about(about: object, reason: Phrase) -> Phrase:
    return phrase("%(about)s: %(reason)s", about=about, reason=reason)
