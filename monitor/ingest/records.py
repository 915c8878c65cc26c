"""Validate a line, with MediaCrawler's field names or ours, into a record."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from core import clock
from core.phrases import Phrase, UserError, phrase
from monitor.ingest import dates, mediacrawler, platforms
from monitor.models.content import CREATOR_METRICS, METRICS, NAME_LENGTH, RAW_LENGTH
from monitor.models.task import KEY_LENGTH

TEXT_LENGTH = 2000
# A spreadsheet keeps this many digits of a number.
EXACT_DIGITS = 15
# How far a collector's clock may be ahead of ours.
CLOCK_SKEW = timedelta(minutes=5)
COMMENT_METRICS = ("liked", "replies")

_SHARED_NAMES = ("comment_id", "title", "content", "creator_hash", "sec_uid", "viewed", "fans")
_OUR_NAMES = {name: name for name in (*mediacrawler.COMMON_NAMES.values(), *_SHARED_NAMES)}
FIELDS = tuple(dict.fromkeys([*mediacrawler.FIELDS, *_OUR_NAMES]))
ID_FIELDS = [name for name in FIELDS if name.endswith(("_id", "_hash"))]


class WrongPlatform(UserError):
    pass


@dataclass(slots=True)
class Author:
    key: str
    # Empty unless the record says which profile is theirs.
    profile_key: str
    profile_id: str
    name: str


@dataclass(slots=True)
class Record:
    observed_at: datetime
    # False if the time is only that of the run. Such a record counts only if it says something new.
    timed: bool
    author: Author
    # The text of each metric, in the model's order. None is "not asked for", and "" is "not delivered".
    raw: tuple[str | None, ...]


@dataclass(slots=True)
class PostRecord(Record):
    key: str
    title: str
    url: str
    cover_url: str
    kind: str
    published_at: datetime | None


@dataclass(slots=True)
class CommentRecord(Record):
    post_key: str
    key: str
    parent_key: str
    content: str
    published_at: datetime | None


@dataclass(slots=True)
class ProfileRecord(Record):
    pass


# A fault is a phrase among the records.
Item = Record | Phrase


class Reader:
    """A parser for the lines of one file or request. `place` describes where a line is, given its number."""

    def __init__(self, platform: str, place: Callable[[int], Phrase], *, from_table: bool = False) -> None:
        self._platform, self._place, self._from_table = platforms.code_of(platform), place, from_table
        self._now = clock.now().astimezone(clock.zone())
        self._warnings: dict[str, Phrase] = {}
        self._warned: set[str] = set()
        self._names: tuple[str, ...] = ()
        self._ours: list[tuple[str, str]] = []
        self._absent: str | None = None

    def items(self, lines: Iterable[tuple[int, Any]]) -> Iterator[Item]:
        """Yield records and faults. A line that is a phrase could not be read, for that reason."""
        for number, line in lines:
            try:
                if isinstance(line, Phrase):
                    raise UserError(line)
                yield self.record(line)
            except UserError as problem:
                yield phrase("%(place)s was skipped: %(why)s", place=self._place(number), why=problem.phrase)
            while self._warnings:
                field, warning = self._warnings.popitem()
                self._warned.add(field)
                yield phrase("%(place)s, and maybe later ones: %(why)s", place=self._place(number), why=warning)

    def record(self, line: Any) -> Record:
        if not isinstance(line, dict):
            raise UserError(phrase("It is not an object with named fields."))
        platform = mediacrawler.platform_of(line)
        if platform and platform != self._platform:
            raise WrongPlatform(
                phrase("It is from %(found)s, and the task watches %(wanted)s.", found=platform, wanted=self._platform)
            )
        if (names := (platform, *line)) != self._names:
            self._names, self._ours = names, [pair for pair in _name_pairs(platform) if pair[1] in line]
        fields = {ours: _text(line[name], name) for ours, name in self._ours}
        # A collector writes the same counts every time, so one that its line lacks has gone missing.
        self._absent = "" if "last_modify_ts" in line else None
        if self._from_table and line.get("last_modify_ts") == "":  # As in a row of totals that somebody has added.
            raise UserError(phrase("It has no %(field)s.", field="last_modify_ts"))
        if "comment_id" in fields:
            return self._comment(fields)
        if "post_id" in fields:
            return self._post(fields)
        if "creator_id" in fields and not fields.keys().isdisjoint(CREATOR_METRICS):
            _key(fields, "creator_id")
            return ProfileRecord(
                *self._observed(fields), _author(fields, is_profile=True), self._raw(fields, CREATOR_METRICS)
            )
        raise UserError(phrase("It is no post, comment or profile: it has no note_id, aweme_id, post_id or fans."))

    def _post(self, fields: dict[str, str]) -> PostRecord:
        key, url, cover = _key(fields, "post_id"), fields.get("url", ""), fields.get("cover", "")
        if key not in url:
            self._refuse_rounded(key)
        return PostRecord(
            *self._observed(fields),
            _author(fields),
            self._raw(fields, METRICS),
            key,
            fields.get("title", "")[:TEXT_LENGTH],
            _web_address(url),
            _web_address(cover.partition(",http")[0]),
            fields.get("kind", "")[:16],
            self._published(fields),
        )

    def _comment(self, fields: dict[str, str]) -> CommentRecord:
        post_key, key = _key(fields, "post_id"), _key(fields, "comment_id")
        self._refuse_rounded(key, post_key)
        return CommentRecord(
            *self._observed(fields),
            _author(fields),
            self._raw(fields, COMMENT_METRICS),
            post_key,
            key,
            # Weibo gives a comment that answers none its own id as the parent.
            "" if fields.get("parent_id", "") in ("", "0", key) else _key(fields, "parent_id"),
            fields.get("content", "")[:TEXT_LENGTH],
            self._published(fields),
        )

    def _raw(self, fields: dict[str, str], names: Iterable[str]) -> tuple[str | None, ...]:
        return tuple([fields[name][:RAW_LENGTH] if name in fields else self._absent for name in names])

    def _refuse_rounded(self, *keys: str) -> None:
        # A true id can end in zeros too, so this is asked only when nothing else in the row vouches for it.
        if self._from_table and all(len(k) > 17 and k.isdigit() and not k[EXACT_DIGITS:].strip("0") for k in keys):
            raise _rounded(keys[0])

    def _observed(self, fields: dict[str, str]) -> tuple[datetime, bool]:
        text = fields.get("observed_at", "")
        moment = dates.parse(text, self._now)
        if rounded := dates.is_rounded(text):
            self._warn("rounded", _rounded_time(text))
        if moment and moment > self._now + CLOCK_SKEW and moment > clock.now() + CLOCK_SKEW:
            if not rounded:
                raise _in_the_future(moment)
            moment = None
        return moment or self._now.astimezone(UTC), bool(moment) and not rounded

    def _published(self, fields: dict[str, str]) -> datetime | None:
        text = fields.get("published_at", "")
        if dates.is_rounded(text):
            self._warn("rounded", _rounded_time(text))
            return None
        try:
            moment = dates.parse(text, self._now)
            # A day's grace, for a date that was written in another time zone.
            if moment and moment > self._now + timedelta(days=1):
                raise _in_the_future(moment)
        except UserError as problem:
            self._warn("published_at", phrase("The time of publication is left empty. %(why)s", why=problem.phrase))
            return None
        return moment

    def _warn(self, field: str, why: Phrase) -> None:
        if field not in self._warned:
            self._warnings[field] = why


def _name_pairs(platform: str) -> list[tuple[str, str]]:
    """List our name and the line's for each field. Of two pairs with one name of ours, the later counts."""
    own = mediacrawler.PLATFORM_NAMES.get(platform, {})
    common = {theirs: ours for theirs, ours in mediacrawler.COMMON_NAMES.items() if theirs not in own}
    return [(ours, name) for name, ours in reversed([*own.items(), *common.items(), *_OUR_NAMES.items()])]


def _text(value: Any, name: str) -> str:
    """Convert a value to the same text, whichever format carried it."""
    if type(value) is str:
        if not value.isprintable():  # JSON can hold half of an emoji, which no database can.
            value = value.encode(errors="replace").decode().replace("\0", "").replace("\r\n", "\n")
        return value.strip()
    if value is None:
        return ""
    if isinstance(value, float | Decimal):
        if not abs(value) < 10**EXACT_DIGITS:
            raise _rounded(str(value))
        return str(int(value) if value == int(value) else value)
    if type(value) is int:
        return str(value)
    if name == "image_list" and isinstance(value, list):
        return _text(next(iter(value), ""), "cover")
    raise UserError(phrase("%(field)s must be text or a number.", field=name))


def _key(fields: dict[str, str], name: str) -> str:
    key = fields.get(name, "")
    if key in ("", "None"):
        raise UserError(phrase("It has no %(field)s.", field=name))
    if len(key) > KEY_LENGTH:
        raise UserError(phrase("Its %(field)s is longer than %(limit)s characters.", field=name, limit=KEY_LENGTH))
    if "+" in key and key[0].isdigit() and "E+" in key.upper():
        raise _rounded(key)
    return key


def _author(fields: dict[str, str], *, is_profile: bool = False) -> Author:
    creator_id, name = fields.get("creator_id", ""), fields.get("creator_name", "")[:NAME_LENGTH]
    if "creator_hash" in fields:  # Its names are masked, and identify nobody.
        key = fields["creator_hash"][:KEY_LENGTH].rstrip()
    else:
        key = platforms.creator_key(creator_id or name)
    if sec_uid := fields.get("sec_uid"):
        return Author(key, platforms.creator_key(sec_uid), sec_uid, name)
    return Author(key, key if is_profile else "", creator_id, name)


def _web_address(text: str) -> str:
    """Keep only an HTTP address. Pages link to it, so `javascript:` must not pass."""
    return text if text.startswith(("http://", "https://")) and len(text) <= platforms.LONGEST_LINK else ""


def _rounded(key: str) -> UserError:
    return UserError(
        phrase("%(value)s was saved as a number, and has lost digits. Use the collector's own file.", value=key[:40])
    )


def _in_the_future(moment: datetime) -> UserError:
    time = f"{moment.astimezone(clock.zone()):%Y-%m-%d %H:%M}"
    return UserError(phrase("%(time)s is in the future. Check the collector's clock and time zone.", time=time))


def _rounded_time(text: str) -> Phrase:
    return phrase(
        "A spreadsheet has rounded the time to %(value)s. The counts are kept, but with rough times or none.",
        value=text,
    )
