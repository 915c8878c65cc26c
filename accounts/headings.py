"""Recognise the headings of owners, states and secrets, and the words for a state, in English and Chinese."""

import re
import unicodedata
from functools import lru_cache

from core.tabular.table_reader import fold

_OWNER = {
    "owner",
    "accountowner",
    "responsible",
    "personincharge",
    "负责人",
    "負責人",
    "责任人",
    "账号负责人",
    "归属人",
}
_STATE = {"state", "status", "accountstate", "accountstatus", "状态", "狀態", "账号状态", "帐号状态", "账户状态"}
_STATE_WORDS = {
    "active": "active enabled normal ok 正常 启用 已启用 在用 使用中 有效 在职",
    "paused": "paused pause suspended onhold 暂停 已暂停 暂停中",
    "signed_out": "signedout loggedout 掉线 已掉线 未登录 已退出 已登出 退出登录 已退出登录 登录失效",
    "retired": "retired disabled inactive 停用 已停用 禁用 已禁用 注销 已注销 离职 已离职 退役 已退役",
}
_STATES = {word: state for state, words in _STATE_WORDS.items() for word in words.split()}

_SECRET_PART = re.compile(
    r"pass(?:word|wd|code|phrase)|pwd|(?:api|access|secret|private)key|密[码碼钥鑰]|[秘私]钥|口令|令牌"
)
# These are also parts of other words, such as “shipping” and “secretary”.
_SECRET_WORDS = {"pin", "pins", "pincode", "pw", "psw", "token", "secret", "secrets", "cookie", "cookies", "totp"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")


def is_owner(heading: str) -> bool:
    return fold(heading) in _OWNER


def is_state(heading: str) -> bool:
    return fold(heading) in _STATE


@lru_cache(maxsize=1000)
def is_secret(heading: str) -> bool:
    folded, words = fold(heading), _WORD.findall(unicodedata.normalize("NFKC", heading))
    if _SECRET_PART.search(folded) or folded == "pass" or folded.endswith("token"):
        return True
    return not _SECRET_WORDS.isdisjoint(map(str.lower, words))


@lru_cache(maxsize=1000)
def state_called(word: str) -> str | None:
    return _STATES.get(fold(word))
