"""Describe a selector in words, for people who do not read YAML."""

from typing import Any

from core.phrases import Phrase, phrase
from devices.screen.proposals import Keys

# Each is filled with the key's value.
_RULES = {
    "text": phrase("it says “%(value)s”"),
    "text_contains": phrase("its text contains “%(value)s”"),
    "desc": phrase("it is described as “%(value)s”"),
    "desc_contains": phrase("its description contains “%(value)s”"),
    "text_matches": phrase("it says these words, even if numbers or details change"),
    "label_matches": phrase("it says these words, even if numbers or details change"),
    "id": phrase("the app calls it “%(value)s”"),
    "id_matches": phrase("the app numbers it like its neighbours"),
    "class": phrase("it is of the kind “%(value)s”"),
    "package": phrase("it belongs to the app %(value)s"),
    "image": phrase("it looks like the picture"),
    "ocr": phrase("the picture shows “%(value)s”"),
    "toast": phrase("a passing message says “%(value)s”"),
    "toast_contains": phrase("a passing message contains “%(value)s”"),
    "xpath": phrase("it is at this place in the layout"),
    "inside": phrase("it is inside another (%(value)s)"),
    "containing": phrase("it holds another (%(value)s)"),
    "above": phrase("it is above another (%(value)s)"),
    "below": phrase("it is below another (%(value)s)"),
    "left_of": phrase("it is left of another (%(value)s)"),
    "right_of": phrase("it is right of another (%(value)s)"),
}
# For false, and for true.
_STATES = {
    "is_checked": (phrase("it is not ticked"), phrase("it is ticked")),
    "is_enabled": (phrase("it is greyed out"), phrase("it can be pressed")),
    "is_selected": (phrase("it is not selected"), phrase("it is selected")),
    "is_focused": (phrase("it does not have the focus"), phrase("it has the focus")),
}


def in_words(keys: Keys) -> str:
    """Say by what a selector knows its element. Keys that are not a selector's are left out."""
    rules = [Phrase(rule.template, {"value": _value(keys[key])}) for key, rule in _RULES.items() if keys.get(key)]
    rules += [words[bool(keys[key])] for key, words in _STATES.items() if keys.get(key) is not None]
    if isinstance(index := keys.get("index"), int):
        by_end = phrase("it is number %(number)s of those, from the end", number=-index)
        rules.append(by_end if index < 0 else phrase("it is number %(number)s of those", number=index + 1))
    whole = Phrase()
    for rule in rules:
        whole = phrase("%(rules)s, and %(rule)s", rules=whole, rule=rule) if whole else rule
    return str(whole)


def known_by(keys: Keys) -> Phrase:
    return phrase("Found because %(rules)s.", rules=in_words(keys))


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return in_words(value)
    return " / ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
