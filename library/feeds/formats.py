"""Parse GitHub, RSS and Atom feeds into the files that they offer."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from lxml import etree
from pydantic import BaseModel, TypeAdapter

from core.phrases import UserError, phrase

UNDATED = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Offer:
    """A file that a feed offers. `entry` names its release, and `key` the file itself."""

    entry: str
    key: str
    title: str
    name: str
    address: str
    sha256: str = ""
    published: datetime = UNDATED


class _GitHubFile(BaseModel):
    id: int
    name: str
    url: str = ""
    browser_download_url: str
    digest: str | None = None


class _GitHubRelease(BaseModel):
    tag_name: str
    name: str | None = None
    draft: bool = False
    prerelease: bool = False
    published_at: str | None = None
    assets: list[_GitHubFile]


def github_address(address: str) -> str:
    """Turn a repository's page into its API address. Any other, as for GitHub Enterprise, is the API's already."""
    if page := re.match(r"https?://(?:www\.)?github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?(?:[/?#]|$)", address):
        return f"https://api.github.com/repos/{page[1]}/releases"
    return address


def github(body: bytes, *, prereleases: bool, private: bool) -> list[Offer]:
    try:
        releases = TypeAdapter(list[_GitHubRelease]).validate_json(body)
    except ValueError:
        raise UserError(phrase("The answer is not a list of GitHub releases.")) from None
    return [
        Offer(
            release.tag_name,
            str(file.id),
            release.name or release.tag_name,
            file.name,
            # Only the API's address takes a token.
            file.url if private and file.url else file.browser_download_url,
            sha256_in(file.digest or ""),
            _parse_date(release.published_at or ""),
        )
        for release in releases
        if not release.draft and (prereleases or not release.prerelease)
        for file in release.assets
    ]


def rss(body: bytes, base: str) -> tuple[list[Offer], str]:
    """Parse RSS or Atom into offers, and the address of the next page if there is one."""
    try:
        root = etree.fromstring(body.lstrip(), etree.XMLParser(resolve_entities=False, no_network=True))
        if etree.QName(root).localname not in ("rss", "feed"):
            raise ValueError
        offers = [offer for entry in root.iter("{*}item", "{*}entry") for offer in _enclosures(entry, base)]
        onward = next((link.get("href") for link in root.iter("{*}link") if link.get("rel") == "next"), "")
        return offers, urljoin(base, onward) if onward else ""
    except (etree.XMLSyntaxError, ValueError):
        raise UserError(phrase("The answer is not a well-formed RSS or Atom feed.")) from None


def _enclosures(entry: Any, base: str) -> list[Offer]:
    def text(*tags: str) -> str:
        return next((found.strip() for tag in tags if (found := entry.findtext(f"{{*}}{tag}"))), "")

    links = [link for link in entry.iterfind("{*}link") if link.get("rel") == "enclosure"]
    files, offers = [*entry.iterfind("{*}enclosure"), *links], []
    for file in files:
        if given := (file.get("url") or file.get("href") or "").strip():
            address = urljoin(base, given)
            name, guid = name_in(address), text("guid", "id") or address
            # Media RSS gives one hash for the whole entry.
            hashes = [file.get("hash", ""), urlsplit(address).fragment, entry.findtext(".//{*}hash", "")]
            sha256 = sha256_in(" ".join(hashes if len(files) == 1 else hashes[:2]))
            published = _parse_date(text("pubDate", "published", "updated"))
            offers.append(Offer(guid, f"{guid} {name}", text("title") or name, name, address, sha256, published))
    return offers


def name_in(address: str) -> str:
    return unquote(urlsplit(address).path.rpartition("/")[2]) or "download"


def sha256_in(text: str) -> str:
    return found[0].lower() if (found := re.search(r"\b[0-9a-fA-F]{64}\b", text)) else ""


def _parse_date(text: str) -> datetime:
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            moment = parse(text)
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return UNDATED
