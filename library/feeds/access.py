"""Make a feed's HTTP requests. Its token goes to its own host, and to no other."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

from library.feeds import formats
from library.models import Feed

if TYPE_CHECKING:
    from core.http.fetching import Download

PLACE = "{token}"


def home_of(feed: Feed) -> str:
    return formats.github_address(feed.address) if feed.kind == Feed.Kind.GITHUB else feed.address


def get(
    feed: Feed, address: str, *, max_bytes: int, seconds: float, headers: Mapping[str, str]
) -> AbstractContextManager["Download"]:
    token, credentials = feed.token.reveal(), {}
    # `fetch` trusts the address that it is given, and this one may come from the feed.
    if token and _origin(address) == _origin(home_of(feed)):
        address = address.replace(PLACE, quote(token, safe=""))
        credentials = {} if PLACE in feed.address else {"Authorization": f"Bearer {token}"}
    from core.http.fetching import fetch

    return fetch(address, max_bytes=max_bytes, seconds=seconds, headers=headers, credentials=credentials)


def without_token(feed: Feed, address: str) -> str:
    """Replace the token in an address with a placeholder. A private feed repeats it in each link."""
    token = feed.token.reveal()
    return address.replace(quote(token, safe=""), PLACE).replace(token, PLACE) if token else address


def has_moved(before: Feed, now: Feed) -> bool:
    return _origin(home_of(before)) != _origin(home_of(now))


def _origin(address: str) -> tuple[str, str] | None:
    try:
        parts = urlsplit(address)
    except ValueError:
        return None
    return parts.scheme, parts.netloc.rpartition("@")[2].lower()
