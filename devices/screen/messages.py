"""Find what a screen says to its user: a dialog's text, an error beside a field, or the page's title."""

import re

from devices.screen.dump import Element, Screen
from devices.screen.elements import SYSTEM_UI

_DIALOG_IDS = {"android:id/message", "android:id/alertTitle"}
# Material's snackbar and field error, and what apps call their own.
_NOTICE_ID = re.compile(r"snackbar_text|(\w+_)?error(_?(text|msg|message))?", re.IGNORECASE)
_TITLE_ID = re.compile(r"((tv|txt|page|toolbar|action_bar|nav)_?)?title(_?(text|tv))?", re.IGNORECASE)


def dialog_in(screen: Screen) -> list[Element]:
    """List the elements of the dialog, sheet or overlay that is in front. It is empty if there is none."""
    active = screen.active_window
    own = [window for window in screen.windows if window.package == active.package != SYSTEM_UI]
    for window in sorted(own, key=lambda window: window is not active):
        inside = screen.within(window)
        if _floats(window) or any(element.id in _DIALOG_IDS for element in inside):
            return sorted(inside, key=lambda element: element.position or 0)
    return []


def message_in(screen: Screen) -> list[Element]:
    """List the texts of the dialog in front, without its buttons, or else those of the page's errors."""
    notices = [element for element in screen.app_elements if _NOTICE_ID.fullmatch(element.short_id)]
    return [element for element in dialog_in(screen) or notices if _is_prose(element)]


def title_of(screen: Screen) -> Element | None:
    """Find the page's title, by its id or in a toolbar. A list's rows have titles too, so it must be the only one."""
    bars = (element for element in screen.app_elements if element.class_name.endswith("Toolbar"))
    in_bars = [element for bar in bars for element in screen.within(bar) if element.text and _is_prose(element)]
    named = [each for each in screen.app_elements if _is_prose(each) and _TITLE_ID.fullmatch(each.short_id)]
    return in_bars[0] if in_bars else named[0] if len(named) == 1 else None


def _floats(window: Element) -> bool:
    # An activity starts at the top, or just under the status bar, though a notch may indent it from the left.
    bounds = window.bounds
    return bounds.top > 0 and (bounds.left > 0 or bounds.top > bounds.bottom / 8)


def _is_prose(element: Element) -> bool:
    return bool(element.label.strip()) and not element.is_field and "clickable" not in element.states
