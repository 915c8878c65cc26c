"""Define the step that sends an HTTP request from the server."""

import json
import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from django.utils.translation import gettext_noop as _
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from core import placeholders
from core.phrases import Phrase, phrase
from jobs.spec import variables
from jobs.spec.errors import Invalid
from jobs.spec.types import OneOrMore, Seconds, Text, VariableName
from jobs.steps.base import ActingStep, Category, Missed, StepFailed
from jobs.steps.texts import fill_link

if TYPE_CHECKING:
    from jobs.runner.context import Context


def _fixed_host(url: str) -> str:
    """Refuse a variable in the host: what a phone shows must not choose where the server sends a request."""
    start = re.match(r"(?i:https?://)[^/?#\s]+(?=[/?#]|$)|\$\{[\w.]+\}(?=[/?&#]|$)", url)
    if not start or not all(map(variables.is_secret, placeholders.names(start[0]))):
        raise Invalid(phrase("Start the address with http:// or https:// and a fixed host, or with a secret."))
    return url


def _json_body(value: Any) -> Any:
    try:
        json.dumps(json.loads(value) if isinstance(value, str) else value, allow_nan=False)
    except (ValueError, TypeError, RecursionError):
        raise Invalid(phrase("This is not JSON. A variable goes between double quotes.")) from None
    return value


def _filled(data: Any, context: "Context") -> Any:
    if isinstance(data, dict):
        return {key: _filled(value, context) for key, value in data.items()}
    if isinstance(data, list):
        return [_filled(value, context) for value in data]
    return context.fill(data) if isinstance(data, str) else data


HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$", max_length=100)]


class Http(ActingStep):
    type_name = "http"
    title = _("Send an HTTP request")
    category, icon = Category.ADVANCED, "http"
    shorthand = "url"
    permission = "jobs.use_http"
    touches_phone = False

    url: Annotated[str, StringConstraints(strip_whitespace=True, max_length=4000), AfterValidator(_fixed_host)] = Field(
        description=_("The address. The server sends the request, not the phone.")
    )
    method: Annotated[
        Literal["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"] | None, BeforeValidator(lambda name: str(name).upper())
    ] = Field(None, description=_("By default GET or, with a body, POST."))
    headers: dict[HeaderName, Text] = Field({}, max_length=50, description=_("Headers, by name."))
    json_body: Annotated[Any, AfterValidator(_json_body)] = Field(
        None, alias="json", description=_("A JSON body: a mapping of texts or, for numbers too, JSON text.")
    )
    form: dict[str, Text] | None = Field(None, description=_("A form body, by field."))
    accept: OneOrMore[Annotated[int, Field(ge=100, le=599)]] = Field(
        [], description=_("The statuses that count as success, beside 200 to 299.")
    )
    variable: VariableName | None = Field(None, alias="as", description=_("The variable that gets the reply."))
    field: Text | None = Field(None, description=_("Keep only this part of a JSON reply, such as data.items.0.id."))
    status_as: VariableName | None = Field(None, description=_("The variable that gets the status."))
    timeout: Seconds | None = Field(None, gt=0, le=120, description=_("How long to wait, in seconds."))

    @model_validator(mode="after")
    def _is_one_request(self) -> Self:
        if self.json_body is not None and self.form is not None:
            raise Invalid(phrase("Give only one of %(keys)s.", keys="json, form"))
        if self.field and not self.variable:
            raise Invalid(phrase("“field” needs “as” beside it."))
        return self

    def subject(self) -> str:
        return self.url.partition("?")[0]

    @property
    def request_method(self) -> str:
        return self.method or ("GET" if self.json_body is None and self.form is None else "POST")

    @property
    def only_reads(self) -> bool:
        return self.request_method in ("GET", "HEAD")

    def defines(self) -> set[str]:
        return {name for name in (self.variable, self.status_as) if name}

    def perform(self, context: "Context") -> Phrase:
        from jobs.runner import http_requests  # httpx is slow to import, and most jobs never need it.

        data = json.loads(self.json_body) if isinstance(self.json_body, str) else self.json_body
        request = http_requests.build(
            self.request_method,
            fill_link(self.url, context.value_of),
            _filled(self.headers, context),
            json=_filled(data, context),
            form=_filled(self.form, context),
        )
        with context.acting(self):
            # The block runner puts its last check where the driver would call it.
            checkpoint = context.phone.checkpoint
            status, text = http_requests.send(
                request,
                self.wait_seconds,
                checkpoint,
                read_body=bool(self.variable),
                stoppable=not context.is_commit(self),
            )
        if not (200 <= status < 300 or status in self.accept):
            raise StepFailed(phrase("The server answered with status %(status)s.", status=status))
        if self.status_as:
            context.assign(self.status_as, str(status))
        if self.variable:
            context.assign(self.variable, _part_of(text, self.field) if self.field else text)
        # The reply stays out of the log: it may be a token.
        return phrase("The server answered with status %(status)s.", status=status)


def _part_of(reply: str, path: str) -> str:
    try:
        data = json.loads(reply)
        for key in path.split("."):
            data = data[int(key)] if isinstance(data, list) else data[key]
        return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    except (ValueError, LookupError, TypeError, RecursionError):
        raise Missed(phrase("The reply is not JSON with a field %(field)s.", field=path)) from None
