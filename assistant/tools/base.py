"""Register tools, validate their arguments and call them."""

import inspect
import json
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, ValidationError

from assistant.models import Conversation, Role
from assistant.safety.approvals import NeedsApproval
from core.access import audit
from core.management.base import Encoder
from core.phrases import Phrase, UserError, phrase, verbatim
from core.secrets.scrubbing import MASK
from core.secrets.vault import scrub
from jobs.runner.steplog import fit_to_store
from jobs.spec import document

LONGEST_RESULT = 20_000

_tools: dict[str, type["Tool"]] = {}


@dataclass(frozen=True)
class Result:
    text: str
    # The screen's numbered list, and its picture as a JPEG in base 64.
    elements: str = ""
    picture: str = ""
    failed: bool = False
    needs_approval: bool = False
    # `text` is for the model, and in English. This is for the person who watches.
    summary: Phrase = field(default_factory=Phrase)
    # A page of the panel at which that person goes on.
    link: str = ""

    @classmethod
    def saying(cls, summary: Phrase, **fields: Any) -> "Result":
        return cls(str(summary), summary=summary, **fields)

    @classmethod
    def from_data(cls, data: object) -> "Result":
        return cls(json.dumps(data, cls=Encoder, ensure_ascii=False, separators=(",", ":")))

    def as_turn(self, call: dict[str, Any]) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("text", "summary", "link", "elements", "failed")}
        return {"role": Role.TOOL, "calls": [call], **own}


class Tool(BaseModel):
    """The base of a tool. A subclass sets `tool_name`, and its docstring and fields are what the model is told."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    tool_name: ClassVar[str]
    # Plain text, to be translated where it is shown.
    title: ClassVar[str]
    permissions: ClassVar[tuple[str, ...]]
    only_reads: ClassVar[bool] = False
    # Its arguments may hold a code or a password, so the audit log does not get them.
    hides_arguments: ClassVar[bool] = False

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if "tool_name" in vars(cls):
            _tools[cls.tool_name] = cls

    @classmethod
    def explained(cls) -> str:
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split())

    @classmethod
    def parameters(cls) -> dict[str, Any]:
        """Build a flat JSON schema: some servers refuse `anyOf`, and every word costs tokens at each step."""
        schema = cls.model_json_schema()
        return _plain(schema | {"description": None}, schema.get("$defs", {}))

    def run(self, conversation: Conversation) -> Result:
        raise NotImplementedError


def _plain(schema: dict[str, Any], models: dict[str, Any]) -> dict[str, Any]:
    schema = schema.get("anyOf", [{}])[0] | schema
    schema = models.get(schema.get("$ref", "").rpartition("/")[2], {}) | schema
    plain = {key: schema[key] for key in ("type", "enum", "description") if schema.get(key)}
    if "items" in schema:
        return plain | {"items": _plain(schema["items"], models)}
    if "properties" in schema:
        properties = {name: _plain(each, models) for name, each in schema["properties"].items()}
        return plain | {"properties": properties, "required": schema.get("required", [])}
    return plain | ({"additionalProperties": True} if plain.get("type") == "object" else {})


def offered() -> list[type[Tool]]:
    """List the tools that the current actor may use."""
    return [tool for tool in _tools.values() if all(map(audit.current_actor().has_perm, tool.permissions))]


def title_of(name: str) -> Phrase:
    return Phrase(_tools[name].title) if name in _tools else verbatim(name)


def only_reads(name: str) -> bool:
    return name not in _tools or _tools[name].only_reads


def call(conversation: Conversation, name: str, arguments: str) -> Result:
    """Audit a tool call, then perform it. A refusal is a result, so that the model can do better."""
    is_hidden = name in _tools and _tools[name].hides_arguments
    entry = {"tool": name[:64], "arguments": MASK if is_hidden else arguments[:LONGEST_RESULT]}
    audit.record(phrase("A model called a tool"), conversation if conversation.pk else "MCP", after=entry)
    try:
        result = _read(name, arguments).run(conversation)
    except UserError as problem:
        # A refused job's own phrase has its faults in this thread's language.
        summary = next((error.reason for error in getattr(problem, "errors", ())), problem.phrase)
        result = Result(str(problem), failed=True, needs_approval=isinstance(problem, NeedsApproval), summary=summary)
    text = scrub(result.text)
    text = text if len(text) <= LONGEST_RESULT else f"{text[:LONGEST_RESULT]}… (cut short)"
    return replace(result, text=text, elements=scrub(result.elements), summary=fit_to_store(result.summary))


def _read(name: str, arguments: str) -> Tool:
    if name not in _tools:
        known = ", ".join(tool.tool_name for tool in offered())
        raise UserError(phrase("There is no tool “%(name)s”. Tools: %(known)s.", name=name[:64], known=known))
    for permission in _tools[name].permissions:
        audit.current_actor().require(permission)
    try:
        data = document.from_data(json.loads(arguments)).data
        # Models often spell out what they mean to leave out.
        given = {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data
        return _tools[name].model_validate(given)
    except ValidationError as error:
        why = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:10])
    except (ValueError, RecursionError) as error:
        why = f"not JSON: {error}"
    raise UserError(phrase("Nothing was done, because the arguments are wrong: %(why)s", why=why))
