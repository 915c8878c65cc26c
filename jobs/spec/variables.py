"""Name the built-in variables and the prefixes of stored ones. `jobs.runner.run_data` looks their values up."""

SECRET, PHONE, ROW, ACCOUNT = "secret.", "phone.", "row.", "account."

BUILT_IN = ("phone.name", "phone.model", "job.name", "date", "time")


def is_secret(name: str) -> bool:
    return name.startswith(SECRET)


def is_stored(name: str) -> bool:
    """Tell whether a variable's value is in the database, where it may be put after the job is saved."""
    return name.startswith((SECRET, PHONE, ROW, ACCOUNT))


def account_column(name: str) -> str | None:
    """Return the column that `row.COLUMN` or `account.COLUMN` names, or None for any other variable."""
    return name.partition(".")[2] if name.startswith((ROW, ACCOUNT)) else None
