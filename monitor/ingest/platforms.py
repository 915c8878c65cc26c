"""Normalise the names of platforms, and parse the ids in their links."""

import hashlib
import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from core.phrases import UserError, phrase
from monitor.models.task import KEY_LENGTH, Mode

LONGEST_LINK = 2000

_NAMES = {"xiaohongshu": "xhs", "小红书": "xhs", "rednote": "xhs", "douyin": "dy", "抖音": "dy"}
# Tasks keep these as they were typed, because aliases and tags are stored under the task's word.
_OTHER_NAMES = {"weibo": "wb", "微博": "wb", "贴吧": "tieba", "百度贴吧": "tieba", "知乎": "zhihu"}
_OTHER_NAMES |= {"bilibili": "bili", "b站": "bili", "哔哩哔哩": "bili", "kuaishou": "ks", "快手": "ks"}
_HOSTS = dict.fromkeys(["xiaohongshu.com", "rednote.com", "xhslink.com", "xhslink.cn"], "xhs")
_HOSTS |= dict.fromkeys(["douyin.com", "iesdouyin.com"], "dy")
_SHORT_HOSTS = ("xhslink.com", "xhslink.cn", "v.douyin.com")
# Share text runs straight on after its link, in Chinese.
_LINK = re.compile(
    rf"(?:[a-z][a-z0-9+]{{1,20}}://|(?:[a-z]{{1,9}}\.)?(?:{'|'.join(map(re.escape, _HOSTS))})/)[!#-;=?-~]+",
    re.IGNORECASE | re.ASCII,
)
_IDS = {
    ("xhs", Mode.POST): r"/(?:explore|discovery/item|user/profile/\w+)/([0-9a-f]{24})\b",
    ("xhs", Mode.CREATOR): r"/user/profile/([0-9a-f]{24})\b",
    ("dy", Mode.POST): r"(?:/(?:video|note|slides)/|[?&]modal_id=)(\d{10,25})\b",
    ("dy", Mode.CREATOR): r"(?:[?&]sec_uid=|/user/)(MS4w[\w-]{4,120})",
}
_BARE_IDS = {
    ("xhs", Mode.POST): r"[0-9a-f]{24}",
    ("xhs", Mode.CREATOR): r"[0-9a-f]{24}",
    ("dy", Mode.POST): r"[0-9]{10,25}",
    ("dy", Mode.CREATOR): r"MS4w[A-Za-z0-9_-]+|[0-9]{5,25}",
}
_PAGES = {
    ("xhs", Mode.POST): "https://www.xiaohongshu.com/explore/",
    ("xhs", Mode.CREATOR): "https://www.xiaohongshu.com/user/profile/",
    ("dy", Mode.POST): "https://www.douyin.com/video/",
    ("dy", Mode.CREATOR): "https://www.douyin.com/user/",
}
_TOKENS = ("xsec_token", "xsec_source")
_TRACKING = re.compile(r"utm_.*|share.*|spm.*|from|si|timestamp|vd_source")


@dataclass(frozen=True)
class Reference:
    key: str
    link: str


def normalise(name: str) -> str:
    name = name.strip().lower()
    if not re.fullmatch(r"\w[\w.-]{0,31}", name):
        raise UserError(phrase("A platform is xhs, dy, or one word of up to 32 letters."))
    return _NAMES.get(name, name)


def code_of(platform: str) -> str:
    """Return MediaCrawler's word for a task's platform."""
    return _OTHER_NAMES.get(platform, platform)


def creator_key(creator_id: str) -> str:
    """Hash an id as MediaCrawler does, so that files with the id and files with the hash name the same creator."""
    return hashlib.sha256(creator_id.encode()).hexdigest()[:16] if creator_id else ""


def page_url(platform: str, mode: str, key: str) -> str:
    """Return the web address of a post or a creator, where the id gives it."""
    shape = (platform, Mode(mode))
    is_uid = shape == ("dy", Mode.CREATOR) and key.isdigit()
    return _PAGES[shape] + key if shape in _PAGES and not is_uid and re.fullmatch(_BARE_IDS[shape], key) else ""


def references(line: str, platform: str, mode: str) -> list[Reference]:
    """Parse a line of links, share text or bare ids. Nothing is fetched, so a short link stays one."""
    if links := _LINK.findall(line):
        return [_parse_link(link.rstrip(".,;)!"), platform, Mode(mode)) for link in links]
    shape = (platform, Mode(mode))
    words = re.split(r"[\s,;，；、]+" if shape in _BARE_IDS else r"[,;，；、]", line)
    keys = [word.lower() if platform == "xhs" else word for word in map(str.strip, words) if word]
    for key in keys:
        if len(key) > KEY_LENGTH or not re.fullmatch(_BARE_IDS.get(shape, r"[\w@][\w .@:/-]*"), key):
            raise UserError(phrase("“%(text)s” is no link or id of %(platform)s.", text=key[:60], platform=platform))
    return [Reference(key, page_url(platform, mode, key)) for key in keys]


def _parse_link(link: str, platform: str, mode: Mode) -> Reference:
    link = link if "://" in link else f"https://{link}"
    try:
        parts = urlsplit(link)
    except ValueError:
        parts = None
    if not parts or not parts.hostname or len(link) > LONGEST_LINK:
        raise UserError(phrase("“%(text)s” is no link or id of %(platform)s.", text=link[:60], platform=platform))
    host, query = parts.hostname.removeprefix("www."), parse_qsl(parts.query.replace("+", "%2B"))
    owner = _HOSTS.get(".".join(host.split(".")[-2:]))
    if owner != platform and (owner or platform in _HOSTS.values()):
        raise UserError(phrase("%(host)s is not a site of %(platform)s.", host=host, platform=platform))
    if not owner or host in _SHORT_HOSTS:
        kept = [] if owner else sorted(pair for pair in query if not _TRACKING.fullmatch(pair[0]))
        key = f"{host}{parts.path.rstrip('/')}?{urlencode(kept)}".rstrip("?")
        return Reference(key if len(key) <= KEY_LENGTH else hashlib.sha256(key.encode()).hexdigest(), link)
    if found := re.search(_IDS[platform, mode], link, re.ASCII):
        tokens = urlencode([pair for pair in query if pair[0] in _TOKENS], safe="=", quote_via=quote)
        return Reference(found[1], f"{page_url(platform, mode, found[1])}?{tokens}".rstrip("?"))
    if mode == Mode.CREATOR:
        raise UserError(phrase("%(link)s is not a creator's page, and this task watches creators.", link=link[:80]))
    raise UserError(phrase("%(link)s is not a post's page, and this task watches posts.", link=link[:80]))
