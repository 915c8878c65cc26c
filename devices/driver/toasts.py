"""Match toasts. A toast is no element: the automation server only remembers the text of the last one."""

import time

from devices.driver.rpc import Call
from devices.driver.session import Session
from devices.screen.elements import Element, label_has
from devices.screen.selectors import TOAST_KEYS, Selector

# As long as Android shows a long one.
TOAST_SECONDS = 3.5
TOAST_CLASS = "android.widget.Toast"
CLEAR_TOAST: Call = ("clearLastToast", ())


class Toasts:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._text, self._seen_at = "", 0.0
        # The one that `find` last cleared for its age.
        self._expired = ""

    def forget(self) -> None:
        """Clear the last toast, so that only later ones match."""
        if not self._session.read_ahead.has(CLEAR_TOAST):
            self._session.read_aside(CLEAR_TOAST)
        self._text = self._expired = ""

    def last(self) -> str:
        """Return the text of the last toast since `forget`, however long ago it showed."""
        return self._session.read("getLastToast") or self._expired

    def find(self, selector: Selector) -> Element | None:
        """Match the last toast. It counts as showing for `TOAST_SECONDS` from when it is first read."""
        if (text := self._session.read("getLastToast") or "") != self._text:
            self._text, self._seen_at = text, time.monotonic()
        elif text and time.monotonic() - self._seen_at > TOAST_SECONDS:
            self.forget()
            self._expired = text
        values = ((key, value) for key in TOAST_KEYS for value in selector.any_of(key))
        if self._text and any(label_has(self._text, value, partly=key != "toast") for key, value in values):
            return Element(text=self._text, class_name=TOAST_CLASS)
        return None
