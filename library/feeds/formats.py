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
    # The text that may hold its version: a tag, or else the title.
    label: str = ""
    is_media: bool = False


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
            release.tag_name,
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

    files: dict[str, Any] = {}
    for file in _file_elements(entry):
        if given := (file.get("url") or file.get("href") or "").strip():
            files.setdefault(urljoin(base, given), file)
    offers = list[Offer]()
    for address, file in files.items():
        name, guid = name_in(address), text("guid", "id") or address
        # A hash beside the files, not inside one, says nothing if there are several.
        own = [file.get("hash", ""), urlsplit(address).fragment, file.findtext("{*}hash", "")]
        sha256 = sha256_in(" ".join([*own, entry.findtext(".//{*}hash", "") if len(files) == 1 else ""]))
        is_namesake = any(offer.name == name for offer in offers)  # Such as arm64/app.apk and x86/app.apk.
        offers.append(
            Offer(
                guid,
                f"{guid} {urlsplit(address).path if is_namesake else name}",
                text("title") or name,
                name,
                address,
                sha256,
                _parse_date(text("pubDate", "published", "updated", "date")),
                text("title"),
                is_media=(file.get("medium") or file.get("type", "")).startswith(("image", "video")),
            )
        )
    return offers


def _file_elements(entry: Any) -> list[Any]:
    """List an entry's enclosures and Media RSS contents. Of a group of renditions, take the default if it has one."""
    links = [link for link in entry.iterfind("{*}link") if link.get("rel") == "enclosure"]
    files = [*entry.iterfind("{*}enclosure"), *links, *entry.iterfind("{*}content")]
    for group in entry.iterfind("{*}group"):
        files += group.findall("{*}content[@isDefault='true']") or group.findall("{*}content")
    return files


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
