"""Serve MCP over HTTP."""

from django.http import HttpRequest, HttpResponse
from ninja import Router

from core.api.rest import needs

router = Router()


# Each tool asks for its own permissions. The protocol describes itself, so it is left out of the OpenAPI file.
@router.post("/mcp", auth=needs("read"), include_in_schema=False)
def mcp(request: HttpRequest) -> HttpResponse:
    from assistant import mcp_server  # The SDK takes a second to load, and most sites never use it.

    return mcp_server.answer(request, request.auth)  # type: ignore[attr-defined]
