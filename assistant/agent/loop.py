"""Run the agent loop for one request: ask the model, perform its tool calls, and give up at the limits.

All of its state is in the conversation's turns, so it can wait for an approval with no thread, and go on elsewhere.
"""

import re
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import replace
from typing import Any

from assistant import preferences, tools
from assistant.agent import context_window, prompt
from assistant.agent.context_window import ContextFull, PromptSize
from assistant.agent.endpoint import Endpoint, Reply, cut_short
from assistant.models import Conversation, Role, Status, Turn
from assistant.tools.base import only_reads
from core.phrases import Phrase, UserError, phrase
from core.secrets.vault import scrub
from jobs.runner.steplog import fit_to_store

POLL_SECONDS = 0.2
# How often one call may lead to one screen before the model is told so, and before it is stopped.
WARN_AT, GIVE_UP_AT = 3, 5
CIRCLING = " You have done this before, with the same result. Try something else, or say that you are stuck."
ONE_AT_A_TIME = phrase("Not performed: the call before it may have changed the screen. Make one call at a time.")


class Ended(Exception):
    def __init__(self, status: Status, reason: Phrase | None = None) -> None:
        self.status, self.reason = status, reason or Phrase()


class Loop:
    def __init__(self, conversation: Conversation, may_go_on: Callable[[], bool]) -> None:
        self._conversation, self._may_go_on = conversation, may_go_on
        self._turns = list(conversation.turns.all())
        self._window: int | None = None
        self._last_size: PromptSize | None = None

    def run(self) -> tuple[Status, Phrase]:
        try:
            while True:
                self._perform_calls()
                self._check_limits()
                reply = self._ask()
                # A comparison of sizes may shorten the history, but is too rough to end the conversation.
                self._last_size = None if self._window == 1 else reply.prompt
                self._add(
                    role=Role.ASSISTANT,
                    text=scrub(reply.text),
                    calls=reply.calls,
                    aside=reply.reasoning or "",
                    has_reasoning=reply.reasoning is not None,
                    input_tokens=reply.prompt.read,
                    output_tokens=reply.output_tokens,
                )
                if reply.is_cut:
                    return Status.FAILED, cut_short()
                if not reply.calls:
                    return (Status.IDLE, Phrase()) if reply.text else (Status.FAILED, phrase("The model said nothing."))
        except Ended as ended:
            return ended.status, ended.reason
        except UserError as problem:
            return Status.FAILED, fit_to_store(problem.phrase)  # A server may quote the key that it refuses.

    @property
    def _of_this_request(self) -> list[Turn]:
        return self._turns[max(index for index, turn in enumerate(self._turns) if turn.role == Role.USER) :]

    def _perform_calls(self) -> None:
        turns = self._of_this_request
        index = max(index for index, turn in enumerate(turns) if turn.role != Role.TOOL)
        calls = turns[index].calls
        for number in range(len(turns) - index - 1, len(calls)):
            self._checkpoint()
            call = calls[number]
            if not only_reads(call["name"]) and not all(only_reads(earlier["name"]) for earlier in calls[:number]):
                result = tools.Result.saying(ONE_AT_A_TIME, failed=True)
            else:
                result = tools.call(self._conversation, call["name"], call["arguments"])
            if result.needs_approval:
                raise Ended(Status.WAITING)
            repeats = self._repeats()[_situation(call, result.elements)] + 1
            result = replace(result, text=result.text + CIRCLING) if repeats >= WARN_AT else result
            self._add(**result.as_turn(call))

    def _repeats(self) -> Counter[str]:
        results = (turn for turn in self._of_this_request if turn.role == Role.TOOL and turn.summary != ONE_AT_A_TIME)
        return Counter(_situation(turn.calls[0], turn.elements) for turn in results)

    def _check_limits(self) -> None:
        turns, steps, tokens = self._of_this_request, preferences.MAX_STEPS.get(), preferences.MAX_TOKENS.get()
        if max(self._repeats().values(), default=0) >= GIVE_UP_AT:
            raise Ended(Status.STOPPED, phrase("The model was going in circles. Give it a hint to go on."))
        if sum(turn.role == Role.ASSISTANT for turn in turns) >= steps:
            raise Ended(Status.STOPPED, phrase("It has taken %(limit)s steps. Write again to go on.", limit=steps))
        if sum(turn.input_tokens + turn.output_tokens for turn in turns) >= tokens:
            raise Ended(Status.STOPPED, phrase("It has used %(limit)s tokens. Write again to go on.", limit=tokens))

    def _ask(self) -> Reply:
        offered = [
            {
                "type": "function",
                "function": {"name": t.tool_name, "description": t.explained(), "parameters": t.parameters()},
            }
            for t in tools.offered()
        ]
        while True:
            try:
                return self._stoppably(
                    Endpoint.from_settings(), prompt.messages(self._conversation, self._turns, self._window), offered
                )
            except ContextFull:
                if self._window == 1:
                    raise context_window.too_small() from None
                self._last_size = None
                self._window = max((self._window or sum(turn.role == Role.ASSISTANT for turn in self._turns)) // 2, 1)

    def _stoppably(self, endpoint: Endpoint, messages: list[Any], offered: list[Any]) -> Reply:
        """Make a request on a thread of its own. It can't be cancelled, so Stop leaves it to end there."""
        self._checkpoint()
        reply: Future[Reply] = Future()

        def ask() -> None:
            try:
                reply.set_result(endpoint.ask(messages, offered, self._last_size))
            except Exception as error:
                reply.set_exception(error)

        threading.Thread(target=ask, name="model", daemon=True).start()
        while not wait([reply], POLL_SECONDS).done:
            self._checkpoint()
        return reply.result()

    def _checkpoint(self) -> None:
        if not self._may_go_on():
            raise Ended(Status.FAILED, phrase("Its worker stopped. Write again to go on."))
        if not self._conversation.row.filter(status=Status.RUNNING, stop_requested=False).exists():
            raise Ended(Status.STOPPED)

    def _add(self, **fields: Any) -> None:
        self._turns.append(self._conversation.turns.create(**fields))


def _situation(call: dict[str, str], elements: str) -> str:
    # A clock or a counter must not make a screen look new, but digits may be all that tells a list's pages apart.
    screen = elements if "swipe" in call["arguments"] else re.sub(r"\d+", "0", elements)
    return f"{call['name']} {''.join(call['arguments'].split())} {screen}"
