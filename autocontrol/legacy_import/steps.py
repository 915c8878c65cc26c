"""Convert the older system's steps. Only its done check and its mark are known; the rest become to-dos."""

import json
from typing import Any

from pydantic import ValidationError

from core.phrases import Phrase, phrase
from devices.screen.selectors import Selector
from jobs.spec.review import MAX_NESTING

Step = dict[str, Any]

# No element has this id, so a step that still names it can only miss.
TO_DO = "TO_DO"


def quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


class Outline:
    """A job's steps, in their order and nesting. A to-do fails the run, so an unfinished job can't act."""

    def __init__(self) -> None:
        self.to_dos: list[Phrase] = []
        self.blocks = 0

    def to_do(self, what: Phrase, original: Any = None) -> Step:
        self.to_dos.append(what)
        message = f"{what} {'' if original is None else quoted(original)}".strip().replace("${", "$${")
        return {"end": {"label": TO_DO, "result": "failure", "message": message[:10_000]}}

    def steps(self, old: Any, path: str = "", *, in_block: bool = False) -> list[Step]:
        if not isinstance(old, list) or path.count(".") >= MAX_NESTING - 2:
            return [self.to_do(phrase("These steps could not be read."), old)]
        return [new for at, step in enumerate(old, 1) for new in self._step(step, f"{path}{at}", in_block)]

    def block(self, identity: Any, then: list[Step], otherwise: list[Step]) -> Step:
        """Build the `once` block that the done marks belong to. Its commit step is a placeholder."""
        self.blocks += 1
        self.to_dos.append(phrase("Put the action that must happen once in place of the step with “commit: true”."))
        mark: Step = {"mark_done": {}}
        at = otherwise.index(mark) if mark in otherwise else len(otherwise)
        commit = {"click_el": {"id": f"{TO_DO}_{self.blocks}", "commit": True}}
        guarded = [*otherwise[:at], commit, *(otherwise[at:] or [mark])]
        name = {"name": str(self.blocks)} if self.blocks > 1 else {}
        return {"if_el": {**name, "dedup": identity, "then": then, "else": guarded}}

    def _step(self, step: Any, path: str, in_block: bool) -> list[Step]:
        if not isinstance(step, dict):
            return [self.to_do(phrase("Step %(path)s could not be read.", path=path), step)]
        fields = {key: value for key, value in step.items() if key != "params" or not isinstance(value, dict)}
        fields |= step["params"] if isinstance(step.get("params"), dict) else {}
        kind = str(fields.get("type", "?"))[:40]
        if kind == "mark_done" and in_block:
            return [{"mark_done": {}}]
        if kind == "if_el" and fields.get("selector_type") == "dedup" and not in_block:
            return self._check(fields, path)
        inner = {key: value for key, value in fields.items() if _holds_steps(value)}
        own = {key: value for key, value in fields.items() if key not in inner}
        made = [self.to_do(phrase("Step %(path)s (%(type)s) was not mapped.", path=path, type=kind), own)]
        for key, old in inner.items():
            made.append({"group": {"label": key[:120], "steps": self.steps(old, f"{path}.", in_block=in_block)}})
        return made

    def _check(self, fields: Step, path: str) -> list[Step]:
        made, known = [], {"id", "type", "label", "selector_type", "ident_type", "ident_value", "then", "else"}
        if (identity := _identity(fields)) is None:
            what = phrase("Step %(path)s: give the element that shows the account, under “dedup”.", path=path)
            made.append(self.to_do(what, {key: fields.get(key) for key in ("ident_type", "ident_value")}))
        if rest := {key: value for key, value in fields.items() if key not in known and value not in (None, "", [])}:
            made.append(self.to_do(phrase("Step %(path)s has settings that were not mapped.", path=path), rest))
        then = self.steps(fields.get("then") or [], f"{path}.then.")
        otherwise = self.steps(fields.get("else") or [], f"{path}.else.", in_block=True)
        return [*made, self.block(identity or {"id": TO_DO}, then, otherwise)]


def _identity(fields: Step) -> Any:
    if not (value := str(fields.get("ident_value") or "").strip()):
        return "phone"
    if fields.get("ident_type") != "xpath" or "${" in value:
        return None
    try:
        Selector(xpath=value)
    except ValidationError:
        return None
    return {"xpath": value}


def _holds_steps(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(step, dict) and "type" in step for step in value)
