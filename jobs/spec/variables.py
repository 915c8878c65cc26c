"""What `${name}` can stand for, beside the variables that steps set."""

SECRET, PHONE, ROW = "secret.", "phone.", "row."

BUILT_IN = ("phone.name", "phone.model", "job.name", "date", "time")


def is_secret(name: str) -> bool:
    return name.startswith(SECRET)


def is_stored(name: str) -> bool:
    """Whether its value is in the database, and may be put there after the job is saved."""
    return name.startswith((SECRET, PHONE, ROW))
