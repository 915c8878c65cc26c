"""Export the ledger."""

from django.utils.translation import gettext_lazy as _

from core.tabular.exporting import ExportField, ExportResource
from dedup.models import Evidence, State


class LedgerResource(ExportResource):
    newest_first_by = "counts_at"

    job = ExportField("job_name", _("Job"))
    block = ExportField("block", _("Block"))
    identity = ExportField("display_name", _("Identity"))
    period = ExportField("period_and_turn", _("Period"))
    state = ExportField("state", _("State"), State.choices)
    phone = ExportField("device_name", _("Phone"))
    run = ExportField("run_id", _("Run number"))
    time = ExportField("acted_at", _("Time"))
    note = ExportField("note", _("Note"))
    evidence = ExportField("evidence", _("Evidence"), Evidence.choices)
