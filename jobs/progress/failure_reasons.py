"""Put what the screen said at the head of a reason, and tell which reasons have one cause."""

import re
from collections.abc import Iterator

from core.phrases import Phrase, joined, phrase, verbatim

_SAID = phrase("The screen said “%(words)s”.").template
_PAGE = phrase("The page was “%(words)s”.").template
_STEP = phrase("Step %(path)s: %(reason)s").template
_WITH_ELEMENTS = phrase("%(reason)s In front: %(app)s. On the screen: %(elements)s.").template
_JOINED = phrase("%(first)s %(second)s").template
_VERBATIM = verbatim("text").template


def said(words: str) -> Phrase:
    return Phrase(_SAID, {"words": words})


def on_page(title: str) -> Phrase:
    return Phrase(_PAGE, {"words": title})


def at_step(path: str, reason: Phrase) -> Phrase:
    """Name the step that failed, after the screen's own words."""
    if words := _first(reason, _SAID, _PAGE):
        reason = _without(reason, words)
    return joined([words, Phrase(_STEP, {"path": path, "reason": reason}) if path else reason])


def headline(reason: Phrase) -> Phrase:
    """Cut a reason down to its cause: what the screen said, or else the step that failed, or its first sentence."""
    if words := _first(reason, _SAID):
        return words
    if step := _first(reason, _STEP):
        short = Phrase(_STEP, step.values | {"reason": _opening(step.values["reason"])})
        return joined([_first(reason, _PAGE), short])
    return _opening(reason)


def cause_of(reason: Phrase, account: str) -> tuple[str, ...]:
    """Return a key that is the same for reasons that differ only in their account, their phone or a number."""

    def general(text: object) -> str:
        return re.sub(r"\d+", "0", str(text).replace(account, "0") if account else str(text))

    key = []
    for part in _parts(headline(reason)):
        if part.template == _STEP:
            key.append(str(part.values["path"]))
        elif part.template in (_SAID, _VERBATIM):
            key += map(general, part.values.values())
        elif part.template not in (_JOINED, _PAGE):
            key.append(part.template)
    return tuple(key)


def _parts(reason: Phrase) -> Iterator[Phrase]:
    yield reason
    for value in reason.values.values():
        if isinstance(value, Phrase):
            yield from _parts(value)


def _first(reason: Phrase, *templates: str) -> Phrase:
    return next((part for part in _parts(reason) if part.template in templates), Phrase())


def _opening(reason: Phrase | str) -> Phrase:
    if isinstance(reason, str):
        return verbatim(reason)
    inner = {_JOINED: "first", _WITH_ELEMENTS: "reason"}.get(reason.template)
    return _opening(reason.values[inner]) if inner else reason


def _without(reason: Phrase, unwanted: Phrase) -> Phrase:
    if reason is unwanted:
        return Phrase()
    values = {name: _without(v, unwanted) if isinstance(v, Phrase) else v for name, v in reason.values.items()}
    if reason.template == _JOINED:
        return joined(value if isinstance(value, Phrase) else verbatim(value) for value in values.values())
    return Phrase(reason.template, values)
