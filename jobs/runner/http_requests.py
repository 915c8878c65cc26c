"""Send the `http` step's request, and report a failure as the driver does: not sent, or outcome unknown."""

import re
from collections.abc import Callable
from typing import Any

import httpx

from core.http import client
from core.phrases import phrase
from devices.driver import NotSent, OutcomeUnknown
from jobs.steps.base import StepFailed

MAX_REPLY_BYTES = 1_000_000


class RequestNotSent(NotSent, StepFailed):
    """A request that the server never saw. The phone is fine."""


def build(method: str, url: str, headers: dict[str, str], *, json: Any, form: dict[str, str] | None) -> httpx.Request:
    for name, value in headers.items():
        if re.search(r"[\x00-\x1f\x7f]", value):
            raise RequestNotSent(phrase("The header %(name)s has a line break or a control character.", name=name))
    try:
        sent = httpx.Headers({name: value.strip() for name, value in headers.items()}, encoding="utf-8")
        request = httpx.Request(method, url, headers=sent, json=json, data=form)
        if request.url.scheme not in {"http", "https"} or (request.url.port or 0) > 65535:
            raise ValueError
    except (httpx.InvalidURL, ValueError):
        raise RequestNotSent(phrase("The address, a header or the body is not valid for HTTP.")) from None
    return request


def send(
    request: httpx.Request, seconds: float, checkpoint: Callable[[], None], *, read_body: bool, stoppable: bool
) -> tuple[int, str]:
    """Send the request at most once, and return the reply's status and text."""

    def check() -> None:
        # Stopping once a commit is on its way would only hide its outcome.
        if stoppable or not http.has_sent:
            checkpoint()

    try:
        with client.Client(seconds, checkpoint=check) as http:
            response, body = http.send(request), bytearray()
            for chunk in http.iter_body(response) if read_body else ():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise StepFailed(phrase("The reply is larger than %(size)s MB.", size=MAX_REPLY_BYTES // 10**6))
    except client.RequestFailed as failure:
        cause = {"host": request.url.host, "reason": failure}
        if isinstance(failure, client.NotSent):
            raise RequestNotSent(phrase("%(host)s can't be reached (%(reason)s). Nothing was sent.", **cause)) from None
        raise OutcomeUnknown(
            phrase("%(host)s did not answer (%(reason)s), so the request may or may not have worked.", **cause)
        ) from None
    return response.status_code, body.decode(response.encoding or "utf-8", errors="replace")
