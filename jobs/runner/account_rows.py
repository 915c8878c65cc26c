"""Work out which account each row of an app's list stands for, without tapping it.

A match only decides whether a row is worth a switch. What is credited is always what the app shows afterwards.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from dedup.identities import canonical

# What sets a decoration off from a name, as in “Ann (current)” or “✓ Ann · 120 pts”. A space does not: “Ann Lee”.
_DECORATION = re.compile(r"[()（）\[\]【】·•|,，:：✓✔√\n]| [-–—] ")
# Points and counts are seldom this long.
_LONG_NUMBER = re.compile(r"(?<![\w*•.@-])\d{5,}(?![\w*•.@-])", re.ASCII)
_MASKED = re.compile(r"([\w.@+-]*)[*•●＊]{2,}([\w.@+-]*)", re.ASCII)


def match_rows(labels: Iterable[str], names: Mapping[str, str], learned: Mapping[str, str]) -> dict[str, str]:
    """Map rows' labels to accounts, leaving out those that are unclear.

    `names` has each known account's name, or "". `learned` has the label of the row that last led to an account.
    """
    texts = {label: canonical(label) for label in labels}
    accounts = {*names, *learned}
    by_label = _index((canonical(label), account) for account, label in learned.items())
    by_id = _index((account, account) for account in accounts)
    by_name = _index((canonical(name), account) for account, name in names.items() if name)
    by_number = _index((number, account) for account in accounts for number in _LONG_NUMBER.findall(account))
    by_start = _index((piece, account) for account, label in learned.items() for piece in _pieces(label)[:1])
    matched: dict[str, str] = {}
    # The surest way first. An account that two rows fit equally well goes to neither.
    for candidates in (
        lambda text: by_id[text],
        lambda text: by_label[text],
        lambda text: _any_of(by_number, _LONG_NUMBER.findall(text)),
        lambda text: by_name[text],
        lambda text: _any_of(by_id, _pieces(text)),
        lambda text: _unmasked(text, accounts),
        lambda text: _any_of(by_name, _pieces(text)) | _any_of(by_start, _pieces(text)[:1]),
    ):
        fits = {label: candidates(text) for label, text in texts.items() if label not in matched}
        rows_of = _index((account, label) for label, found in fits.items() for account in found)
        taken = set(matched.values())
        for label, found in fits.items():
            if len(found) == 1 and len(rows_of[account := min(found)]) == 1 and account not in taken:
                matched[label] = account
    return matched | _new_accounts(texts, matched, accounts)


def spells_out(label: str, account: str) -> bool:
    """Tell whether a row shows the account itself, so that it can lead to no other."""
    text = canonical(label)
    return account == text or account in _LONG_NUMBER.findall(text)


def _new_accounts(texts: dict[str, str], matched: dict[str, str], accounts: set[str]) -> dict[str, str]:
    """Read accounts that are not known yet from their rows, if rows are seen to spell accounts out."""
    spelled = {account for label, account in matched.items() if spells_out(label, account)}
    lengths = {len(account) for account in spelled if account.isdigit()}
    usual_lengths = {len(account) for account in accounts if _LONG_NUMBER.fullmatch(account)}
    new = {}
    for label, text in texts.items():
        numbers = [number for number in _LONG_NUMBER.findall(text) if len(number) in lengths]
        if label in matched or not text:
            continue
        if text.isdigit():
            is_plain_id = bool(lengths) or len(text) in usual_lengths
        else:
            is_plain_id = bool(spelled) and not lengths and _pieces(text) == [text] and not _MASKED.search(text)
        if len(numbers) == 1:
            new[label] = numbers[0]
        elif is_plain_id:
            new[label] = text
    rows_of = _index((account, label) for label, account in (matched | new).items())
    return {label: account for label, account in new.items() if len(rows_of[account]) == 1}


def _unmasked(text: str, accounts: set[str]) -> set[str]:
    masked = _MASKED.search(text)
    if not (masked and any(masked.groups())):
        return set()
    return {account for account in accounts if account.startswith(masked[1]) and account.endswith(masked[2])}


def _pieces(text: str) -> list[str]:
    return [piece for each in _DECORATION.split(canonical(text)) if (piece := each.strip())]


def _index(pairs: Iterable[tuple[str, str]]) -> defaultdict[str, set[str]]:
    index = defaultdict(set)
    for key, value in pairs:
        index[key].add(value)
    return index


def _any_of(index: defaultdict[str, set[str]], keys: list[str]) -> set[str]:
    return {value for key in keys for value in index[key]}
