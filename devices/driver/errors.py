"""Define the driver's errors: a call certainly had no effect (`NotSent`), or may have had one (`OutcomeUnknown`)."""

from core.phrases import Phrase, UserError, phrase
from devices.driver.reasons import in_words


class PhoneError(UserError):
    pass


class NotSent(PhoneError):
    """A call that certainly had no effect. Every failed read is one."""


class Unreachable(NotSent):
    pass


class Unauthorized(NotSent):
    pass


class AdbMissing(NotSent):
    pass


class Refused(NotSent):
    """A call that the phone says it did not carry out."""


class InstallRefused(Refused):
    """A refusal by `pm`. `code` is Android's, such as INSTALL_FAILED_VERSION_DOWNGRADE, or "" if it gave none."""

    def __init__(self, reason: Phrase, code: str = "") -> None:
        super().__init__(reason)
        self.code = code


class WrongPhone(NotSent):
    """Another phone at the expected phone's address."""


class Unreadable(NotSent):
    """A phone that answers, but whose screen cannot be read."""


class ServerExposed(NotSent):
    """An automation server that would be open to the network, or log what it types, without a person's consent."""


class AppMissing(NotSent):
    pass


class Locked(NotSent):
    """A lock screen that is still there, so that nothing has reached an app."""


class OutcomeUnknown(PhoneError):
    """An action that was sent and got no trustworthy answer. It must not be sent again."""


class TurnedDown(OutcomeUnknown):
    """An input that was answered `false`. That is about its last event, and the app may have acted on the first."""


class ElementGone(OutcomeUnknown):
    """An action whose element the server did not find. Some of its actions tap first, and then search again."""


def element_gone(serial: str) -> ElementGone:
    return ElementGone(phrase("The element left the screen of phone %(serial)s while it was in use.", serial=serial))


def unreachable(serial: str, reason: str) -> Unreachable:
    return Unreachable(
        phrase(
            "Phone %(serial)s cannot be reached (%(reason)s). Check that it is on, and its cable or Wi-Fi. "
            "After a restart, wireless debugging has to be turned on again on the phone.",
            serial=serial,
            reason=in_words(reason),
        )
    )


def unauthorized(serial: str) -> Unauthorized:
    return Unauthorized(
        phrase(
            "Phone %(serial)s has not authorized this computer. Unlock it, tick “Always allow” "
            "in the USB debugging prompt and tap Allow.",
            serial=serial,
        )
    )


_ALLOW_INPUT = phrase(
    "In its developer options, turn on “USB debugging (Security settings)” on Xiaomi, "
    "“Disable permission monitoring” on OPPO, realme and OnePlus, or “USB simulated clicks” on vivo."
)


def input_refused(serial: str) -> Refused:
    return Refused(phrase("Phone %(serial)s refused the input. %(cure)s", serial=serial, cure=_ALLOW_INPUT))


def turned_down(serial: str) -> TurnedDown:
    return TurnedDown(
        phrase(
            "Phone %(serial)s did not take all of the input, so it may or may not have worked. Either its window "
            "closed under the finger or, if every tap fails, the phone refuses input. %(cure)s",
            serial=serial,
            cure=_ALLOW_INPUT,
        )
    )


def outcome_unknown(serial: str, reason: str) -> OutcomeUnknown:
    return OutcomeUnknown(
        phrase(
            "Phone %(serial)s did not confirm the action (%(reason)s), so it may or may not have happened. "
            "It was not sent again. Look at the phone.",
            serial=serial,
            reason=in_words(reason),
        )
    )


def unsupported(serial: str, method: str) -> Unreadable:
    return Unreadable(
        phrase("The automation server on phone %(serial)s does not support %(method)s.", serial=serial, method=method)
    )


def server_failed(serial: str, call: str, reason: str) -> Unreadable:
    return Unreadable(
        phrase(
            "Phone %(serial)s is connected, but its automation server keeps failing at %(call)s (%(reason)s). "
            "Restart the phone. If that does not help, report it with the file from "
            "“autocontrol doctor --report FILE”.",
            serial=serial,
            call=call,
            reason=in_words(reason),
        )
    )


def unreadable(serial: str, reason: str | Phrase) -> Unreadable:
    return Unreadable(
        phrase(
            "The screen of phone %(serial)s cannot be read (%(reason)s). "
            "Close other automation tools on it, or restart it.",
            serial=serial,
            reason=reason,
        )
    )
