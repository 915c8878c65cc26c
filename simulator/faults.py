"""Define the faults that a `Phone.intercept` hook can inject into a request."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from simulator.records import Request

Outcome = Literal["reply", "close", "hang", "crash", "drop", "false", "exception"]


class JavaError(Exception):
    def __init__(self, name: str, message: str = "") -> None:
        super().__init__(f"{name}: {message}" if message else name)
        self.name = name
        self.message = message


class NoReply(Exception):
    """The signal to end a stream without an answer."""


@dataclass(frozen=True)
class Fault:
    """An injected failure. In order: wait `delay` seconds, act or not, call `then`, and end with the `outcome`."""

    outcome: Outcome = "reply"
    acts: bool = True
    delay: float = 0
    then: Callable[[], object] | None = None
    exception: tuple[str, str] = ("java.lang.RuntimeException", "")


Hook = Callable[[Request], Fault | None]

INJECTION_DENIED = (
    "java.lang.SecurityException",
    "Injecting input events requires the caller (or the source of the instrumentation, if any) "
    "to have the INJECT_EVENTS permission.",
)

NONE = Fault()
LOSE_REQUEST = Fault("close", acts=False)
LOSE_REPLY = Fault("close")
HANG_BEFORE = Fault("hang", acts=False)
HANG_AFTER = Fault("hang")
CRASH_BEFORE = Fault("crash", acts=False)
CRASH_AFTER = Fault("crash")
DROP_LINK_BEFORE = Fault("drop", acts=False)
DROP_LINK_AFTER = Fault("drop")
DEAD_OBJECT = Fault("exception", exception=("android.os.DeadObjectException", ""))
REFUSE = Fault("false", acts=False)
# The app acts on the finger or key going down and closes its window, so Android has nowhere to send the release.
REFUSE_RELEASE = Fault("false")
SECURITY_EXCEPTION = Fault("exception", acts=False, exception=INJECTION_DENIED)


def delay(seconds: float) -> Fault:
    return Fault(delay=seconds)


def after(action: Callable[[], object]) -> Fault:
    """Act, then call `action` before the reply leaves: the moment to kill a worker whose tap has landed."""
    return Fault(then=action)
