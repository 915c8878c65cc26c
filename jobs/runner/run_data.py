"""Query the database for steps: variables' values and work lists. Steps reach this through their `Context`."""

from core import clock
from core.phrases import NotFound, phrase
from core.secrets import vault
from dedup.models import State
from devices.screen import privacy
from jobs.models import Run, Sheet, SheetRow
from jobs.spec.variables import BUILT_IN, PHONE, ROW, SECRET, is_secret
from jobs.steps.base import StepFailed
from jobs.steps.blocks import Block

ROWS_AT_ONCE = 500


def value_of(name: str, run: Run, account: str | None = None) -> str:
    """Look up a variable that no step has set. `account` is that of the open block."""
    if name in run.revision.spec.parameters:
        return run.revision.spec.parameters[name]
    if name in BUILT_IN:
        now = clock.now().astimezone(clock.zone())
        values = (str(run.device), run.device.model, run.job.name, f"{now:%Y-%m-%d}", f"{now:%H:%M}")
        return values[BUILT_IN.index(name)]
    if is_secret(name):
        privacy.expect_secret(run.device)
        return vault.reveal(name.removeprefix(SECRET))
    if name.startswith(PHONE):
        if (key := name.removeprefix(PHONE)) in run.device.values:
            return str(run.device.values[key])
        raise NotFound(phrase("%(phone)s has no value called “%(key)s”.", phone=run.device, key=key))
    if name.startswith(ROW):
        row, column = _row_of(run, account), name.removeprefix(ROW)
        if cell := row.cell(column):
            return cell
        raise NotFound(phrase("The roster's row for %(identity)s has no “%(column)s”.", identity=row, column=column))
    raise NotFound(phrase("The variable “%(name)s” has no value: the step that sets it did not run.", name=name))


def _row_of(run: Run, account: str | None) -> SheetRow:
    roster = SheetRow.objects.current().filter(sheet__job=run.job_id or 0).select_related("device")
    rows = list((roster.filter(key=account) if account else roster.filter(device=run.device_id))[:2])
    if len(rows) == 1:
        return rows[0]
    if account:
        raise NotFound(phrase("%(identity)s is not on the roster.", identity=account))
    raise NotFound(
        phrase(
            "It is unclear which row of the roster is meant. Use it inside “once”, or give %(phone)s exactly one row.",
            phone=run.device,
        )
    )


def work_list_rows(name: str, after_id: int) -> list[SheetRow]:
    """Fetch the next page of a work list."""
    try:
        sheet = Sheet.objects.work_list(name)
    except NotFound as error:
        raise StepFailed(error.phrase) from error
    return list(sheet.rows.current().filter(pk__gt=after_id).order_by("pk")[:ROWS_AT_ONCE])


def done_identities(run: Run, block: Block) -> set[str]:
    entries = run.job.ledger.filter(block=run.revision.ledger_names[block.name], state=State.DONE)
    return set(entries.counting_in(run.job.period()).values_list("identity", flat=True))
