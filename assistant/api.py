"""Serve MCP over HTTP."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from ninja import Router

from core.access.actors import Forbidden
from core.api.rest import needs
from core.phrases import phrase

router = Router()


# Each tool asks for its own permissions. The protocol describes itself, so it is left out of the OpenAPI file.
@router.post("/mcp", auth=needs("read"), include_in_schema=False)
def mcp(request: HttpRequest) -> HttpResponse:
    # The protocol asks for this, against pages in a browser. Other clients send no Origin.
    own = [f"{request.scheme}://{request.get_host()}", *settings.CSRF_TRUSTED_ORIGINS]
    if request.headers.get("Origin", own[0]) not in own:
        raise Forbidden(phrase("MCP does not answer pages of other sites."))
    from assistant import mcp_server  # The SDK takes a second to load, and most sites never use it.

    return mcp_server.answer(request, request.auth)  # type: ignore[attr-defined]
