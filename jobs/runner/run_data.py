"""Query the database for steps: variables' values and work lists. Steps reach this through their `Context`."""

from accounts import secret_columns
from accounts.models import Account, AccountList
from core import clock
from core.phrases import NotFound, phrase
from core.secrets import vault
from devices.screen import privacy
from jobs.models import Job, Run, Sheet, SheetRow
from jobs.progress.tallies import Tallies
from jobs.sheets import job_accounts
from jobs.spec.variables import BUILT_IN, PHONE, SECRET, account_column, is_secret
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
    if (column := account_column(name)) is not None:
        return _cell_of(_row_of(run, account), column, run)
    raise NotFound(phrase("The variable “%(name)s” has no value: the step that sets it did not run.", name=name))


def _cell_of(account: Account, heading: str, run: Run) -> str:
    if (column := account.account_list.find_column(heading)) and column in account.secrets:
        privacy.expect_secret(run.device)
        return secret_columns.reveal(account, column)
    if cell := account.cell(heading):
        return cell
    raise NotFound(phrase("The roster's row for %(identity)s has no “%(column)s”.", identity=account, column=heading))


def _row_of(run: Run, account: str | None) -> Account:
    account_list = job_accounts.list_for(run) or AccountList()
    roster = account_list.current_rows().select_related("account_list")
    rows = list((roster.filter(identity=account) if account else roster.filter(device=run.device_id))[:2])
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
    job = Job.objects.get(pk=run.job_id) if run.job_id else run.job
    tallies = Tallies(job).of_block(run.revision.ledger_names[block.name])
    return {identity for identity, tally in tallies.items() if tally.done and not (tally.due or tally.in_doubt)}
