"""Export the ledger."""

from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from core.tabular.exporting import ExportField, ExportResource
from dedup import identities
from dedup.models import Evidence, LedgerEntry, State, with_turn


class LedgerResource(ExportResource):
    newest_first_by = "counts_at"

    job = ExportField("job_name", _("Job"))
    block = ExportField("block", _("Block"))
    identity = ExportField("identity", _("Identity"))
    period = ExportField("period", _("Period"))
    state = ExportField("state", _("State"), State.choices)
    phone = ExportField("device_name", _("Phone"))
    run = ExportField("run_id", _("Run number"))
    time = ExportField("acted_at", _("Time"))
    note = ExportField("note", _("Note"))
    evidence = ExportField("evidence", _("Evidence"), Evidence.choices)

    def filter_export(self, queryset: QuerySet[LedgerEntry], **kwargs: Any) -> QuerySet[Any, Any]:
        return self.only_columns(queryset, "turn")

    def dehydrate_identity(self, entry: Any) -> str:
        return identities.display_text(entry.identity, entry.device_name)

    def dehydrate_period(self, entry: Any) -> str:
        return with_turn(entry.period, entry.turn)
