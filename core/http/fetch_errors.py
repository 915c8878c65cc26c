"""Define the errors of `fetching`, for modules that handle them and should not load httpx until they download."""

from collections.abc import Mapping

from core.phrases import UserError, phrase


class NotFetched(UserError):
    """A download that failed, and may work later. No message holds more of the address than its host."""


class Refused(NotFetched):
    """A download whose address or size is not allowed, so that trying again is of no use."""


class BadStatus(NotFetched):
    def __init__(self, host: str, status: int, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(phrase("%(host)s answered with the HTTP status %(status)s.", host=host, status=status))
        self.status, self.headers = status, headers or {}
