"""Runs, the ledger and the step log as tables."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from dedup.models import LedgerEntry
from jobs.models import Run, StepRecord


@dataclass(frozen=True)
class Export:
    rows: QuerySet[Any]
    # Each heading, with the attribute that fills it. A choice is shown by its label.
    columns: list[tuple[Any, str]]

    @property
    def header(self) -> list[str]:
        return [str(heading) for heading, _attribute in self.columns]

    def lines(self, rows: Iterable[Any]) -> Iterator[list[Any]]:
        attributes = [attribute for _heading, attribute in self.columns]
        # Once, because `get_FOO_display` translates every choice for every row.
        fields = (field for field in self.rows.model._meta.fields if field.choices)
        labels = {field.name: {value: str(label) for value, label in field.flatchoices} for field in fields}
        cells = (zip(attributes, values, strict=True) for values in map(attrgetter(*attributes), rows))
        return ([labels[name].get(cell, cell) if name in labels else cell for name, cell in row] for row in cells)


RUNS = Export(
    Run.objects.prefetch_related("job", "device"),
    [
        *((_("Run number"), "pk"), (_("Job"), "job"), (_("Phone"), "device"), (_("Attempt"), "attempt")),
        *(
            (_("Status"), "status"),
            (_("Started by"), "trigger"),
            (pgettext_lazy("time", "Queued"), "queued_at"),
        ),
        *((_("Started"), "started_at"), (pgettext_lazy("time", "Finished"), "finished_at"), (_("Step"), "failed_step")),
        (_("Why"), "reason"),
    ],
)
LEDGER = Export(
    LedgerEntry.objects.all(),
    [
        *((_("Job"), "job_name"), (_("Block"), "block"), (_("Identity"), "who"), (_("Period"), "period")),
        *((_("State"), "state"), (_("Phone"), "device_name"), (_("Run number"), "run_id")),
        *((_("Time"), "acted_at"), (_("Note"), "note")),
    ],
)
STEPS = Export(
    StepRecord.objects.all(),
    [
        *((_("Time"), "started_at"), (_("Job"), "job_name"), (_("Phone"), "device_name"), (_("Run number"), "run_id")),
        *((_("Step"), "path"), (_("Type"), "type"), (_("Label"), "label"), (_("Selector"), "selector")),
        *((_("Result"), "result"), (_("Detail"), "detail"), (_("Duration (ms)"), "duration_ms")),
    ],
)
