"""Define the tools that turn an exploration into a draft, an action or a repaired selector."""

import json
import re
from typing import Annotated, Any

from django.utils.translation import gettext_noop as _
from pydantic import Field

from assistant.authoring import draft_steps, drafts, recipes, repair, visit_steps
from assistant.authoring.visit_steps import Chore, Visit
from assistant.models import Conversation
from assistant.safety import approvals
from assistant.tools.base import Result, Tool
from assistant.tools.fleet import MOST_ROWS, get_run
from assistant.tools.phone import identity_at
from core.db.ids import Id
from core.phrases import UserError, phrase
from jobs.models import Action
from jobs.publishing import actions
from jobs.spec import document
from jobs.steps import reference
from jobs.steps.base import step_types

Aliases = Annotated[list[Annotated[str, Field(min_length=1, max_length=120)]], Field(max_length=10)]
Numbers = Annotated[list[Annotated[int, Field(ge=1, le=10**6)]], Field(max_length=1000)]


class DescribeStep(Tool):
    """The keys of a step type, for writing a draft's steps. With no type, all the types."""

    tool_name, permissions, only_reads = "describe_step", ("jobs.view_job",), True
    title = _("Read about a step type")

    type: str = Field("", max_length=60)

    def run(self, conversation: Conversation) -> Result:
        section = re.search(rf"^### `{re.escape(self.type)}`.*?(?=^#|\Z)", reference.render(), re.M | re.S)
        return Result(section[0] if section else "\n".join(f"{name}: {s.title}" for name, s in step_types.items()))


class FindActions(Tool):
    """Search the library of named actions. With no words, list it."""

    tool_name, permissions, only_reads = "find_actions", ("jobs.view_action",), True
    title = _("Search the actions")

    words: str = Field("", max_length=500)

    def run(self, conversation: Conversation) -> Result:
        found = recipes.actions_for(self.words) if self.words else Action.objects.order_by("-hits")[:MOST_ROWS]
        return Result.from_data([recipes.summarize_action(action) for action in found])


class SubmitDraft(Tool):
    """Finish: submit the job, for a person to publish. Its steps are your moves, without dead ends, and with `once`
    around each commit. Errors come back: correct them and submit again.
    """

    tool_name, permissions = "submit_draft", ("jobs.add_job",)
    title = _("Submit the draft")

    name: str = Field(max_length=120)
    verify: str = Field("", max_length=500, description="The whole text that shows once the commit has happened.")
    not_done: str = Field("", max_length=500, description="The whole text that shows while it has not.")
    identity: int | None = Field(None, description="If the commit had none: the element that names the account.")
    pattern: str | None = Field(None, max_length=200, description="A regex for the account in its text.")
    leave_out: Numbers = Field([], description="The numbers of moves that were mistakes.")
    visit: Visit | None = Field(None, description="To do the chores on every account of a phone.")
    chores: list[Chore] = Field([], max_length=50, description="Each commit's name, signs and period.")
    options: dict[str, Any] = Field(
        {},
        description='Other keys of the job: {"accounts": LIST, "dedup": {"reset": "day", "starts_at": "04:00"}, '
        '"schedule": {"daily": "09:00", "calendar": NAME}}',
    )
    steps: list[dict[str, Any]] | None = Field(
        None, description='Only for loops or conditions: all the steps, as in [{"click_el": {"id": "ok"}}].'
    )
    repeatable: bool = Field(False, description="Doing it twice does no harm, so it needs no `once`.")
    aliases: Aliases = Field([], description="The request in a few words, in English and in Chinese.")

    def run(self, conversation: Conversation) -> Result:
        steps = self._steps(conversation)
        draft_steps.refuse_lost_checks(conversation, steps, self.leave_out)
        self._add_to_block(conversation, steps)
        # Only a person may turn off the warning that a job has no guard.
        data = {k: v for k, v in self.options.items() if k != "repeatable"} | {"name": self.name, "steps": steps}
        warnings = drafts.submit(conversation, data, aliases=self.aliases, repeatable=self.repeatable)
        saved = f"The draft is saved. It runs once a person has published it, from {conversation.get_absolute_url()}"
        notes = [*warnings, *drafts.scope_warnings(conversation)]
        return Result(
            "\n".join([saved, *(f"Warning: {note}" for note in notes)]),
            summary=phrase("The draft was saved. It does not run until it is published."),
        )

    def _steps(self, conversation: Conversation) -> list[Any]:
        if "steps" in self.options or (self.steps and (self.visit or self.chores)):
            raise UserError(phrase("Give the steps once: in “steps” alone, or by “visit” and “chores”."))
        if self.steps:
            return self.steps
        if self.visit:
            return visit_steps.steps_of(conversation, self.leave_out, self.visit, self.chores)
        steps = draft_steps.steps_of(conversation, self.leave_out)
        commits = [each for each in draft_steps.performed(conversation, self.leave_out) if each.commit]
        visit_steps.apply_chores(self.chores, dict(zip(commits, draft_steps.blocks_in(steps), strict=True)))
        return steps

    def _add_to_block(self, conversation: Conversation, steps: list[Any]) -> None:
        """Give the signs and the identity to the last move's block, or to the one block of the given steps."""
        keys = visit_steps.signs(self.verify, self.not_done)
        if self.identity is not None:
            keys["identity"] = identity_at(conversation.screen, self.identity, self.pattern)
        if not keys:
            return
        blocks = list(draft_steps.blocks_in(steps))
        if not blocks or (self.steps and len(blocks) > 1):
            reason = phrase(
                "“%(key)s” needs one “once” block to go in, and the steps have %(count)s. Write it in its block, under "
                "“steps”.",
                key=min(keys),
                count=len(blocks),
            )
            raise UserError(reason)
        for key, value in keys.items():
            name = "dedup" if key == "identity" and "dedup" in blocks[-1] else key
            own = blocks[-1].get(name)
            if (self.steps or key != "identity") and own and own not in (value, {"text": getattr(self, key)}):
                raise UserError(phrase("The key “%(key)s” is given twice.", key=key))
            blocks[-1][name] = value


class SaveAction(Tool):
    """Add a new named action to the library, if you were asked to. A person must approve it."""

    tool_name, permissions = "save_action", ("jobs.add_action",)
    title = _("Add an action")

    name: str = Field(max_length=120)
    steps: list[dict[str, Any]] | None = Field(None, description="By default, your moves.")
    options: dict[str, Any] = Field({}, description="description, app, aliases, parameters, preconditions.")

    def run(self, conversation: Conversation) -> Result:
        steps = self.steps or draft_steps.steps_of(conversation)
        content = document.from_data(self.options | {"name": self.name, "steps": steps})
        spec, called = actions.check(content)
        inner = {name: json.loads(Action.objects.get_by_name(name).source) for name in called}
        # Its steps would later run in one call, with no look at the screens between them.
        subject = {"add the action": spec.to_data()} | ({"actions": inner} if inner else {})
        approvals.require(conversation, [phrase("It adds an action that any job can call.")], subject)
        # Version 0 is no action's. Changing one would publish every job that calls it.
        saved = actions.save(content, based_on=0, source_request=conversation.request)
        return Result.saying(phrase("The action “%(name)s” is saved.", name=saved.action))


class RepairRun(Tool):
    """Mend the selector at which a run failed, as a proposal that a person publishes."""

    tool_name, permissions = "repair_run", ("jobs.change_job", "jobs.view_run")
    title = _("Propose a repair")

    run_id: Id
    element: int | None = Field(None, description="Its number on the screen of read_run. By default, the most alike.")

    def run(self, conversation: Conversation) -> Result:
        proposal = repair.propose(get_run(self.run_id), self.element)
        summary = phrase("A repair of “%(name)s” waits for a person.", name=proposal.owner)
        return Result(f"{summary} It is at {proposal.link}\n{proposal.diff}", summary=summary, link=proposal.link)
