"""What `${name}` can stand for, beside the variables that steps set."""

from core import clock
from core.phrases import NotFound, phrase
from core.secrets import vault
from devices.screen import privacy
from jobs.models import Run, SheetRow

SECRET, PHONE, ROW = "secret.", "phone.", "row."

BUILT_IN = ("phone.name", "phone.model", "job.name", "date", "time")


def is_secret(name: str) -> bool:
    return name.startswith(SECRET)


def is_stored(name: str) -> bool:
    """Whether its value is in the database, and may be put there after the job is saved."""
    return name.startswith((SECRET, PHONE, ROW))


def value_of(name: str, run: Run, account: str | None = None) -> str:
    """`account` is that of the block that is open."""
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
