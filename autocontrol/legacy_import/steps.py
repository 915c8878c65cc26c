"""Convert the older system's lists of steps, and its done check into a block. What is unclear becomes a to-do."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from autocontrol.legacy_import import conversions
from autocontrol.legacy_import.fields import Fields, Unclear
from core.phrases import Phrase, phrase
from jobs.spec import document, parsing
from jobs.spec.errors import InvalidJob
from jobs.spec.job import JobSpec
from jobs.spec.review import MAX_NESTING
from jobs.steps.base import ActingStep, step_types

Step = dict[str, Any]

# The label of a step that a person must replace. No element has this id, so a step that names it can only miss.
TO_DO = "TO_DO"
_MARK: Step = {"mark_done": {}}


def quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def is_valid(**settings: Any) -> bool:
    """Check settings of a job one by one, without the rules that span several steps."""
    try:
        parsing.validate(JobSpec, document.from_data({"name": TO_DO, "steps": ["unlock"]} | settings))
    except InvalidJob:
        return False
    return True


class Outline:
    """The steps of one job or action, in their order and nesting, with its to-dos."""

    def __init__(self, old: Any, identities: Sequence[str] = ()) -> None:
        """`identities` are the accounts in the job's done marks."""
        self.to_dos: list[Phrase] = []
        self.blocks = 0
        self.reads_accounts = False
        self._old = old
        # Whether the older system dropped a label such as "ID:" is not known. If no mark has one, dropping it is right.
        has_labels = any(":" in identity or "：" in identity for identity in identities)
        self._pattern = {"pattern": "[^:：]+$"} if identities and not has_labels else {}
        self._chances_in_percent = any(chance > 1 for chance in _chances(old))

    def to_do(self, what: Phrase, original: Any = None) -> Step:
        self.to_dos.append(what)
        return _failure(f"{what} {'' if original is None else quoted(original)}")

    def steps(self) -> list[Step]:
        return self._steps(self._old or None, "", in_block=False)

    def held_back(self, steps: list[Step]) -> list[Step]:
        """Start unfinished steps with a to-do. It fails the run, so that not even the converted ones act."""
        if not self.to_dos or _is_to_do(steps[0]):
            return steps
        return [_failure(str(phrase("Finish the other TO_DO steps, and then remove this one."))), *steps]

    def block(self, identity: Any, then: list[Step], otherwise: list[Step]) -> Step:
        """Build the block that the done marks belong to, and choose its commit step."""
        self.blocks += 1
        settings: Step = {"name": str(self.blocks)} if self.blocks > 1 else {}
        notes = []
        if self.blocks == 2:
            what = phrase(
                "The older system's done checks shared their marks, and here each block has its own. Make them one "
                "block, inside a loop or a visit."
            )
            notes.append(self.to_do(what))
        at = next((at for at, step in enumerate(otherwise) if _MARK in _walk([step])), len(otherwise))
        before, (mark, *after) = otherwise[:at], otherwise[at:] or [_MARK]
        if sign := _sign_of_success(mark):
            settings["verify"], mark = sign, _MARK
        elif mark != _MARK:
            what = phrase(
                "The older job marked an account done only in some cases. Give the block a “verify” for that."
            )
            notes.append(self.to_do(what))
        guarded = [*notes, *self._with_commit(before), mark, *after]
        return {"if_el": settings | {"dedup": identity, "then": then, "else": guarded}}

    def _with_commit(self, steps: list[Step]) -> list[Step]:
        acting = [step for step in _walk(steps) if _acts(step)]
        possible = [step for step in _walk(steps, into_loops=False) if _acts(step)]
        if not possible:
            self.to_dos.append(phrase("Put the action that must happen once in place of the step with “commit: true”."))
            return [*steps, {"click_el": {"id": f"{TO_DO}_{self.blocks}", "commit": True}}]
        # Too early a commit step leaves an account in doubt after a failure. Too late a one would let it act twice.
        _settings_of(possible[0])["commit"] = True
        if len(acting) == 1 and not any(map(_is_to_do, _walk(steps))):
            return steps
        return [self.to_do(phrase("Move “commit: true” to the action that must happen once.")), *steps]

    def _steps(self, old: Any, path: str, *, in_block: bool) -> list[Step]:
        if not isinstance(old, list) or path.count(".") >= MAX_NESTING - 2:
            return [self.to_do(phrase("These steps could not be read."), old)]
        made: list[Step] = []
        for at, step in enumerate(old):
            if not isinstance(step, dict):
                made.append(self.to_do(phrase("Step %(path)s could not be read.", path=f"{path}{at + 1}"), step))
                continue
            values = _flattened(step)
            if _is_check(values) and not in_block:
                if ends_run := _ends_run(values):  # The steps after it are then what it guards.
                    values["else"] = [*(values.get("else") or []), *old[at + 1 :]]
                made += self._check(values, f"{path}{at + 1}")
                if ends_run:
                    break
            elif values.get("type") != "mark_done" or not (made and "dedup" in _settings_of(made[-1])):
                # A mark straight after the check is left out: its block has one.
                made += self._step(values, f"{path}{at + 1}", in_block)
        return made

    def _step(self, values: Step, path: str, in_block: bool) -> list[Step]:
        kind = str(values.get("type", "?"))[:40]
        inner = {key: value for key, value in values.items() if _holds_steps(value)}
        own = {key: value for key, value in values.items() if key not in inner}
        branches = {key: self._steps(old, f"{path}.", in_block=in_block) for key, old in inner.items()}
        if kind == "mark_done" and in_block:
            return [_MARK]
        fields = Fields({key: value for key, value in own.items() if key != "type"})
        try:
            options = conversions.options(fields, chances_in_percent=self._chances_in_percent)
            ours, settings = conversions.convert(kind, fields)
            keys = step_types[ours].branch_keys
            nested = dict(zip(keys, branches.values(), strict=False)) if keys == ("steps",) else branches
            stand_ins = {key: ["unlock"] for key in nested}  # Their own steps have been checked already.
            if len(nested) != len(branches) or not is_valid(steps=[{ours: options | settings | stand_ins}]):
                raise Unclear
        except Unclear:
            groups = [{"group": {"label": key[:120], "steps": steps}} for key, steps in branches.items()]
            return [self.to_do(phrase("Step %(path)s (%(type)s) was not mapped.", path=path, type=kind), own), *groups]
        return [*self._unread(fields, path), {ours: options | settings | nested}]

    def _check(self, values: Step, path: str) -> list[Step]:
        own = {key: value for key, value in values.items() if key not in ("type", "selector_type", "then", "else")}
        fields, made = Fields(own), []
        try:
            options = conversions.options(fields, chances_in_percent=self._chances_in_percent)
            fields.seconds("timeout")  # In a block, ours would also be the wait for `verify`.
            identity: Any = selector | self._pattern if (selector := fields.selector("ident")) else "phone"
            if not is_valid(steps=[{"if_el": options | {"dedup": identity}}]):
                raise Unclear
            made += self._unread(fields, path)
            self.reads_accounts |= identity != "phone"
        except Unclear:
            what = phrase("Step %(path)s: give the element that shows the account, under “dedup”.", path=path)
            made.append(self.to_do(what, own))
            options, identity = {}, {"id": TO_DO}
        then = self._steps(values.get("then") or [], f"{path}.then.", in_block=False)
        otherwise = self._steps(values.get("else") or [], f"{path}.else.", in_block=True)
        return [*made, {"if_el": options | self.block(identity, then, otherwise)["if_el"]}]

    def _unread(self, fields: Fields, path: str) -> list[Step]:
        what = phrase("Step %(path)s has settings that were not mapped.", path=path)
        return [self.to_do(what, fields.unread)] if fields.unread else []


# The older system's steps


def _flattened(step: Step) -> Step:
    if isinstance(params := step.get("params"), dict):
        return params | {key: value for key, value in step.items() if key != "params"}
    return dict(step)


def _is_check(values: Step) -> bool:
    return values.get("type") == "if_el" and values.get("selector_type") == "dedup"


def _ends_run(check: Step) -> bool:
    """Tell whether a done check ends the run for whoever is done, and has no mark of its own."""
    then, otherwise = check.get("then") or [], check.get("else") or []
    if not _holds_steps(then) or not isinstance(otherwise, list) or "mark_done" in quoted(otherwise):
        return False
    return isinstance(then[-1], dict) and then[-1].get("type") in conversions.ENDINGS


def _holds_steps(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(step, dict) and "type" in step for step in value)


def _chances(old: Any) -> Iterator[float]:
    """Yield every step's probability. One above 1 shows that they are all percentages."""
    nodes = [old]
    for node in nodes:
        if isinstance(node, dict):
            nodes += node.values()
            with suppress(Unclear):
                yield Fields(node).number("probability") or 0
        elif isinstance(node, list):
            nodes += node


# Ours


def _failure(message: str) -> Step:
    return {"end": {"label": TO_DO, "result": "failure", "message": message.strip().replace("${", "$${")[:10_000]}}


def _settings_of(step: Step) -> Step:
    return next(iter(step.values()))


def _is_to_do(step: Step) -> bool:
    return "end" in step and _settings_of(step).get("label") == TO_DO


def _acts(step: Step) -> bool:
    """Tell whether a step could be the action. Going back or home is not."""
    ((kind, settings),) = step.items()
    leaves = kind == "press_key" and settings["key"] in ("back", "home")
    return issubclass(step_types[kind], ActingStep) and not leaves


def _walk(steps: list[Step], *, into_loops: bool = True) -> Iterator[Step]:
    """Yield the steps that are switched on, each before its own steps."""
    for step in steps:
        ((kind, settings),) = step.items()
        if settings.get("enabled", True) and (into_loops or kind != "loop"):
            yield step
            for key in step_types[kind].branch_keys:
                yield from _walk(settings.get(key, []), into_loops=into_loops)


def _sign_of_success(step: Step) -> Step | None:
    """Return the selector of an `if_el` that does nothing but mark the account as done."""
    settings = dict(step.get("if_el", {}))
    if settings.pop("then", None) != [_MARK] or settings.keys() & {"else", "probability"}:
        return None
    return {key: value for key, value in settings.items() if key not in ("label", "timeout")}
