"""Define the tools that read the conversation's phone and act on it."""

from typing import Any

from django.utils.translation import gettext_noop as _
from pydantic import Field

from assistant.agent import conversations, exploring, screen_listing
from assistant.models import Conversation
from assistant.safety import approvals, policy
from assistant.tools.base import Result, Tool
from core.phrases import Phrase, UserError, phrase
from core.secrets.scrubbing import has_mask
from devices.models import Device
from devices.screen import label_patterns, proposals
from devices.screen.dump import Element, Screen
from devices.screen.selectors import STATE_KEYS, Selector
from editor.inspector.selector_repair import TEXT_KEYS
from editor.models import RecordedStep, StepOutcome
from editor.recording import recorded_steps
from jobs.models import Action
from jobs.publishing import actions
from jobs.spec.types import unknown_key
from jobs.steps.base import ActingStep, Step, step_types
from jobs.steps.elements import WaitEl, WaitGone
from jobs.steps.targets import Reading

_DRIVING = ("jobs.change_job", "jobs.run_job")


class UsePhone(Tool):
    """Choose the phone to explore on, and reserve it."""

    tool_name = "use_phone"
    title = _("Choose a phone")
    permissions = _DRIVING

    phone: str = Field(max_length=200, description="Its name or address.")

    def run(self, conversation: Conversation) -> Result:
        device = Device.objects.get_by_name(self.phone)
        if device != conversation.device:
            # Over MCP nobody has chosen a phone, so the first choice is the client's.
            if conversation.device or not conversation.over_mcp or conversations.has_seen_a_screen(conversation):
                concern = phrase("It moves on to another phone.")
                approvals.require(conversation, [concern], {"use the phone": f"{device} (#{device.pk})"})
            conversations.release_phone(conversation)
            conversation.device = device
        return Look().run(conversation)


class ReleasePhone(Tool):
    """Let jobs use the phone again, when you have finished with it."""

    tool_name = "release_phone"
    title = _("Release the phone")
    permissions = _DRIVING

    def run(self, conversation: Conversation) -> Result:
        conversations.release_phone(conversation)
        return Result("The phone is released.")


class Look(Tool):
    """Read the phone's screen, as a numbered list of elements."""

    tool_name = "look"
    title = _("Look at the screen")
    permissions = _DRIVING

    def run(self, conversation: Conversation) -> Result:
        screen = exploring.look(conversation)
        return Result.saying(
            phrase("The screen of %(phone)s.", phone=conversation.device),
            elements=screen_listing.listing(screen),
            picture=conversation.picture,
        )


class Perform(Tool):
    """Really perform one step on the phone, and get the screen that follows. Types, with their settings:"""

    tool_name = "perform"
    title = _("Perform a step")
    permissions = _DRIVING

    type: str = Field(max_length=60)
    element: int | None = Field(None, description="Its number on the last screen.")
    settings: dict[str, Any] = Field({}, description='Such as {"value": "hello"}.')
    commit: bool = Field(False, description="This is the action that each account must do only once.")
    identity: int | None = Field(None, description="With commit: the number of the element that names the account.")
    pattern: str | None = Field(
        None, max_length=200, description="A regex for the account in that text. By default, its number."
    )

    @classmethod
    def explained(cls) -> str:
        return f"{super().explained()} {'; '.join(_signature(name) for name in (*policy.INPUT, *policy.WAITING))}."

    def run(self, conversation: Conversation) -> Result:
        if self.type not in step_types:
            raise UserError(unknown_key(self.type, (*policy.INPUT, *policy.WAITING)).phrase)
        kind, screen, settings = step_types[self.type], conversation.screen, dict(self.settings)
        if self.type in policy.ONLY_IN_JOBS or kind.branch_keys:
            raise UserError(phrase("“%(type)s” can't be performed alone. Write it in the draft.", type=self.type))
        commit = settings.pop("commit", False) in (True, "true") or self.commit
        if commit and not issubclass(kind, ActingStep):
            raise UserError(phrase("Only a tap, key, swipe or request can be a commit step."))
        if self.element is not None:
            settings = _aimed(kind, settings, screen, screen_listing.numbered(screen, self.element))
        identity = identity_at(screen, self.identity, self.pattern) if commit and self.identity is not None else None
        return _told(
            conversation, *exploring.perform(conversation, {self.type: settings}, commit=commit, identity=identity)
        )


def _aimed(kind: type[Step], settings: dict[str, Any], screen: Screen, element: Element) -> dict[str, Any]:
    """Add an element's selector to a step's settings. The state or the words that the step checks for stay."""
    is_wait = issubclass(kind, WaitEl | WaitGone)
    checked = {key: settings[key] for key in (*STATE_KEYS, *(TEXT_KEYS if is_wait else ())) if key in settings}
    if issubclass(kind, Reading) or checked.keys() & set(TEXT_KEYS):
        selector = proposals.for_reading(screen, element)
    elif is_wait and not checked and not has_mask(element.label):
        selector = proposals.for_sign(screen, element)
    else:
        selector = proposals.as_data(proposals.propose(screen, element))
    if issubclass(kind, Selector):
        return selector | checked | recorded_steps.without_selector(settings)
    return {"el": selector} | settings


def identity_at(screen: Screen, number: int, pattern: str | None) -> dict[str, Any]:
    """Write the identity that reads a numbered element: by the given pattern, or else by the account's number."""
    element = screen_listing.numbered(screen, number)
    pattern = pattern or label_patterns.for_account(element.label)
    return proposals.for_reading(screen, element) | ({"pattern": pattern} if pattern else {})


class CallAction(Tool):
    """Perform a named action of the library on the phone, and get the screen that follows."""

    tool_name = "call_action"
    title = _("Call an action")
    permissions = _DRIVING

    name: str = Field(max_length=120, description="Its name, or an alias.")
    arguments: dict[str, str] = Field({}, description="A value for each of its parameters.")

    def run(self, conversation: Conversation) -> Result:
        known_as = [action for action in Action.objects.all() if self.name in (action.name, *action.aliases)]
        action = known_as[0] if len(known_as) == 1 else Action.objects.get_by_name(self.name)
        step = {"call": {"action": action.name} | ({"with": self.arguments} if self.arguments else {})}
        recorded, failure = exploring.perform(conversation, step)
        actions.count_hit(action)
        return _told(conversation, recorded, failure)


def _told(conversation: Conversation, recorded: RecordedStep, failure: Phrase) -> Result:
    outcome = {
        StepOutcome.DONE: phrase("Done."),
        StepOutcome.NOT_SENT: phrase("Nothing was sent."),
        StepOutcome.UNKNOWN: phrase("It may or may not have happened. Do not simply repeat it."),
    }[StepOutcome(recorded.outcome)]
    text = f"Move {recorded.number}: {recorded.step}. {outcome} {failure}".strip()
    step = recorded_steps.parse_step(recorded)
    summary = phrase(
        "%(step)s: %(subject)s. %(outcome)s %(why)s",
        step=Phrase(step.title),
        subject=step.subject() or "—",
        outcome=outcome,
        why=failure,
    )
    return Result(
        text, screen_listing.listing(conversation.screen), conversation.picture, bool(failure), summary=summary
    )


def _signature(name: str) -> str:
    kind = step_types[name]
    common = {*Step.model_fields, *(Selector.model_fields if issubclass(kind, Selector) else ()), "commit"}
    keys = [field.alias or key for key, field in kind.model_fields.items() if key not in common]
    return f"{name}({', '.join(['element'] * issubclass(kind, Selector) + keys)})"
