"""Read one Maestro command's options, and evaluate the variables in them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from core import placeholders
from core.phrases import Phrase, UserError, phrase
from jobs.spec import variables

# Maestro keeps a clipboard of its own. Here it is a variable.
COPIED = "copiedText"

_EXPRESSION = re.compile(r"\\\$\{|\$\{([^{}]*)\}")
_NAME_WITH_DEFAULT = re.compile(
    r"""\s*((?:secret\.)?[^\W\d]\w*|maestro\.copiedText)\s*(?:\|\|\s*(?:"([^"\\]*)"|'([^'\\]*)')\s*)?"""
)


class Unsupported(UserError):
    """The error for a command that has no equivalent in a job."""


@dataclass(frozen=True)
class Scope:
    # What each name stands for, as a job spells it: a text, or a `${parameter}`.
    names: Mapping[str, str]
    parameters: Mapping[str, str]
    # Given an `env` entry's name and value, returns what to use for the value.
    hide: Callable[[str, str], str] = lambda name, value: value

    def text(self, value: Any) -> str:
        if not isinstance(value, str):
            raise Unsupported(phrase("Text was expected, not %(given)s.", given=repr(value)[:60]))
        return _EXPRESSION.sub(self._evaluate, value)

    def fixed(self, value: Any) -> str:
        """Evaluate a value now, for a place that takes no variables, such as a number."""

        def parameter(name: str) -> str:
            if variables.is_secret(name):
                raise Unsupported(phrase("A secret can't be used here."))
            if name not in self.parameters:
                raise Unsupported(phrase("The copied text can't be used here."))
            return self.parameters[name]

        return placeholders.fill(self.text(value), parameter)

    def including(self, env: Any) -> "Scope":
        if not isinstance(env, dict | None):
            raise Unsupported(phrase("“env” must be a mapping of names and values."))
        scope = self
        for name, value in (env or {}).items():
            scope = replace(scope, names={**scope.names, name: self.hide(str(name), scope.text(value or ""))})
        return scope

    def _evaluate(self, found: re.Match[str]) -> str:
        if found[1] is None:
            return "$${"
        if not (plain := _NAME_WITH_DEFAULT.fullmatch(found[1])):
            raise Unsupported(phrase("%(code)s is JavaScript, which jobs don't run.", code=found[0][:80]))
        name, default = plain[1], plain[2] if plain[3] is None else plain[3]
        if name == "maestro.copiedText":
            return f"${{{COPIED}}}"
        if variables.is_secret(name):
            return f"${{{name}}}"
        if default is not None:
            return self.names.get(name) or default
        if name not in self.names:
            raise Unsupported(phrase("%(name)s has no value. Give it one under “env”, or with --env.", name=name))
        return self.names[name]


@dataclass
class Command:
    """A Maestro command's options. Reading one removes it, so those left at the end are known to be unsupported."""

    options: dict[str, Any]
    scope: Scope
    app: str
    warn: Callable[[Phrase], None]

    def part(self, value: Any, shorthand: str = "") -> "Command":
        """Wrap a nested mapping, such as a selector or a condition."""
        options = dict(value) if isinstance(value, dict) else {} if value is None else {shorthand or str(value): value}
        return Command(options, self.scope, self.app, self.warn)

    def take(self, key: str) -> Any:
        return self.options.pop(key, None)

    def text(self, key: str, default: str | None = None) -> str:
        if (value := self.take(key)) is not None:
            return self.scope.text(value)
        if default is None:
            raise Unsupported(phrase("“%(key)s” is missing.", key=key))
        return default

    def word(self, key: str, default: str = "") -> str:
        return self.scope.fixed(self.take(key) or default).strip().lower()

    def flag(self, key: str, default: bool = False) -> bool:
        if (word := self.word(key, str(default))) not in {"true", "false", "yes", "no"}:
            raise Unsupported(phrase("“%(key)s” must be true or false, not “%(given)s”.", key=key, given=word[:60]))
        return word in {"true", "yes"}

    def number(self, key: str, default: int) -> int:
        word = self.word(key, str(default)).replace("_", "")
        if not re.fullmatch(r"-?[0-9]{1,9}", word):
            raise Unsupported(phrase("“%(key)s” must be a whole number, not “%(given)s”.", key=key, given=word[:60]))
        return int(word)

    def seconds(self, key: str, default: float) -> float:
        """Read an option that is in milliseconds, as seconds."""
        return self.number(key, round(default * 1000)) / 1000

    def ignore(self, *keys: str) -> None:
        for key in keys:
            if self.take(key) not in (None, "false"):
                self.warn(phrase("“%(key)s” has no effect here.", key=key))

    def finish(self) -> None:
        if self.options:
            raise Unsupported(phrase("Jobs have nothing like “%(keys)s”.", keys="”, “".join(self.options)[:200]))
