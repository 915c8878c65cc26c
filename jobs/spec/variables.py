"""Name the built-in variables and the prefixes of stored ones. `jobs.runner.run_data` looks their values up."""

SECRET, PHONE, ROW = "secret.", "phone.", "row."

BUILT_IN = ("phone.name", "phone.model", "job.name", "date", "time")


def is_secret(name: str) -> bool:
    return name.startswith(SECRET)


def is_stored(name: str) -> bool:
    """Tell whether a variable's value is in the database, where it may be put after the job is saved."""
    return name.startswith((SECRET, PHONE, ROW))
