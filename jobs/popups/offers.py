"""Offer ready-made pop-up rules: a few common ones, and one for each way out of a failed screen's pop-up."""

import re
from collections.abc import Iterator
from itertools import count

from django.db import transaction
from django.utils.translation import gettext as _

from core.access import audit
from core.phrases import phrase
from core.secrets.scrubbing import MASK
from devices.screen import messages, proposals
from devices.screen.dump import Element, Screen
from jobs.models import Watcher
from jobs.popups import commit_steps, syntax

MOST_BUTTONS = 4
LONGEST_WORDS = 60
LONGEST_BUTTON = 16
_PUNCTUATION = " ,.:;!?，。：；！？、"

_DISMISSES = re.compile(
    r"\b(skip|close|later|not now|no,? thanks|cancel|got it)\b|跳过|关闭|再说|暂不|取消$|知道了", re.I
)
# After a commit step, these would send the action a second time.
_REPEATS = re.compile(r"retry|again|resend|resubmit|重试|再试|重新|重发|再次", re.I)


def common_rules() -> dict[str, Watcher]:
    """Return the common rules, unsaved. Each only declines or closes."""
    skip = f"(?i)({syntax.COUNTDOWN})?(跳过|跳过广告|skip|skip ad)({syntax.COUNTDOWN})?"
    later = [
        "以后再说",
        "下次再说",
        "稍后再说",
        "暂不更新",
        "暂不升级",
        "Not now",
        "Later",
        "Maybe later",
        "Remind me later",
    ]
    return {
        "skip": Watcher(name=_("Skip an opening advert"), button=syntax.write({"label_matches": skip})),
        "later": Watcher(name=_("Put off an update or a rating"), button=syntax.write({"text": later})),
        "notice": Watcher(name=_("Close a notice"), button=syntax.write({"text": ["我知道了", "知道了", "Got it"]})),
        "wait": Watcher(name=_("Wait for an app that is not responding"), button="{id: 'android:id/aerr_wait'}"),
    }


def rules_for(screen: Screen) -> list[tuple[str, Watcher]]:
    """List unsaved rules that would dismiss this screen's pop-up, each with its button's label, or "" for Back.

    None presses a job's commit step, or a button that asks to try again.
    """
    dialog, app = messages.dialog_in(screen), screen.active_window.package
    shows = _lasting_words(messages.message_in(screen)) if dialog else ""
    commits = commit_steps.in_app((revision.spec for revision in commit_steps.published_revisions()), app)
    wide = [each for spot in commit_steps.spots_of(commits) for each in commit_steps.widened(spot)]
    committing = [found for each in wide if not each.looks_at_pixels for found in screen.find_all(each)]
    barred = [commit_steps.touch_area(screen, element) for element in committing]
    buttons = [
        element
        for element in _buttons(screen, dialog if shows else [])
        if not (_REPEATS.search(element.label) or any(box.contains(*element.center) for box in barred))
    ]
    ways = [(each.label or each.short_id, _naming(screen, each)) for each in buttons[:MOST_BUTTONS]]
    ways += [("", "")] if shows and "back" not in commit_steps.keys_of(commits) else []
    typed = shows if syntax.are_plain_words(shows) else syntax.write({"text_contains": shows})
    return [
        (label, Watcher(name=shows or label[:LONGEST_WORDS], shows=typed, button=button, app=app))
        for label, button in ways
    ]


def stored_twin(offer: Watcher) -> Watcher | None:
    return Watcher.objects.filter(shows=offer.shows, button=offer.button, app=offer.app).first()


@transaction.atomic
def switch_on(offer: Watcher) -> Watcher:
    """Save an offered rule, or enable the stored rule that says the same."""
    if twin := stored_twin(offer):
        before, twin.enabled = audit.snapshot(twin), True
        twin.save(update_fields=["enabled"])
        audit.record_edit(phrase("Changed"), twin, before)
        return twin
    names = (offer.name if number == 1 else f"{offer.name} ({number})" for number in count(1))
    offer.name = next(name for name in names if not Watcher.objects.filter(name=name).exists())
    offer.save()
    audit.record(phrase("Added"), offer, after=audit.snapshot(offer))
    return offer


def _buttons(screen: Screen, dialog: list[Element]) -> Iterator[Element]:
    """Yield whatever reads as a way out, and then the dialog's other buttons."""
    shown = [each for each in dialog or screen.app_elements if not each.is_field and MASK not in each.label]
    ways_out = [each for each in shown if _is_way_out(each) and _takes_taps(screen, each)]
    yield from ways_out
    yield from (each for each in shown if dialog and each.label and "clickable" in each.states and each not in ways_out)


def _is_way_out(element: Element) -> bool:
    if element.label:
        return bool(_DISMISSES.search(element.label)) and len(element.label) <= LONGEST_BUTTON
    return bool(_DISMISSES.search(element.short_id.replace("_", " ")))


def _takes_taps(screen: Screen, element: Element) -> bool:
    return any("clickable" in each.states for each in [element, *screen.around(element)[:1]])


def _without_countdown(label: str) -> str:
    return re.sub(f"^{syntax.COUNTDOWN}|{syntax.COUNTDOWN}$", "", label).strip()


def _naming(screen: Screen, button: Element) -> str:
    """Name a button by its words, or by a selector if they would find another element."""
    words = _without_countdown(button.label)[:LONGEST_WORDS]
    # In a dump, two dots may stand for an emoji.
    is_literal = words and "${" not in words and ".." not in words and syntax.are_plain_words(words)
    if is_literal and screen.find_all(syntax.button_selector(words)) == [button]:
        return words
    return syntax.write(proposals.as_data(proposals.propose(screen, button)))


def _lasting_words(message: list[Element]) -> str:
    """Pick the longest piece of a message that has no number, secret or emoji, as those may differ next time."""
    between = rf"[\d.]*\d[\d.]*|\.\.+|\n|\$\{{|{re.escape(MASK)}"
    pieces = (piece.strip(_PUNCTUATION) for element in message for piece in re.split(between, element.label))
    longest = max(pieces, key=len, default="")[:LONGEST_WORDS].strip()
    return longest if len(longest) > 1 else ""
