"""Choose the newest release among a feed's offers, by the versions in their tags, titles and file names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from library.feeds.formats import UNDATED, Offer

_ABI = re.compile(r"arm64(?:[-_]v8a)?|aarch64|armeabi(?:[-_]v7a)?|armv?\d+a?|x86(?:[-_]64)?|x64|universal")
_DOTTED = re.compile(r"\d{1,18}(?:\.\d{1,18})+")
_NUMBER = re.compile(r"(?<![a-z\d])v?(\d{1,18})(?![a-z\d])")
_PRERELEASE = re.compile(r"[-_. ]?(alpha|beta|rc|pre|dev)")


class Version(NamedTuple):
    """A version as a feed writes it. Only those of one `scheme` compare: 2026.1 is not above 3.0."""

    scheme: str
    numbers: tuple[int, ...]
    is_final: bool = True


def newest_entries(offers: Sequence[Offer]) -> set[str]:
    """Pick the entry with the highest version, and the entries that hold that version for other ABIs."""
    if not offers:
        return set()
    by_date = sorted(offers, key=lambda offer: offer.published, reverse=True)
    # Where the dates are equal or absent, the feed may run either way.
    tied = [offer for offer in by_date if offer.published == by_date[0].published]
    return _highest_like(tied[0], by_date) | _highest_like(tied[-1], by_date)


def is_newest_first(offers: Sequence[Offer]) -> bool:
    """Tell whether a page runs from new to old, so that the later pages need not be read."""
    if offers[0].published != UNDATED:
        return offers[0].published >= offers[-1].published
    first, last = version_of(offers[0]), version_of(offers[-1])
    return bool(first and last and first > last)


def version_of(offer: Offer) -> Version | None:
    texts = [_ABI.sub("", text.lower()) for text in (offer.label, offer.name)]
    for text in texts:
        if found := _DOTTED.search(text):
            numbers = tuple(map(int, found[0].split(".")))
            return Version("year" if numbers[0] >= 1000 else "", numbers, not _PRERELEASE.match(text, found.end()))
    for text in texts:
        if len(whole := _NUMBER.findall(text)) == 1:
            return Version(_NUMBER.sub("#", text), (int(whole[0]),))
    return None


def _highest_like(latest: Offer, by_date: Sequence[Offer]) -> set[str]:
    if not (own := version_of(latest)):
        return {latest.entry}
    found = {offer: version_of(offer) for offer in (latest, *by_date)}
    versions = {offer: version for offer, version in found.items() if version and version.scheme == own.scheme}
    highest, entries = max(versions.values()), dict[tuple[str, ...], str]()
    for offer in (offer for offer, version in versions.items() if version == highest):
        # Of entries that repeat a version, as nightly builds do, the latest wins.
        entries.setdefault(_abis_in(offer), offer.entry)
    return set(entries.values())


def _abis_in(offer: Offer) -> tuple[str, ...]:
    return tuple(_ABI.findall(f"{offer.label} {offer.name}".lower()))
