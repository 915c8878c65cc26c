"""Serve the tools over MCP, on the official SDK. Nothing is kept in memory, so any web thread can answer."""

import json
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import Any

import httpx
from asgiref.sync import async_to_sync, sync_to_async
from django.db import close_old_connections
from django.http import HttpRequest, HttpResponse
from django.utils import translation
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from assistant import preferences, tools
from assistant.agent import conversations, prompt
from assistant.models import Conversation, Status
from core import clock
from core.access import apikeys
from core.access.actors import Actor, Forbidden, acting_as
from core.models import ApiKey
from core.phrases import UserError, phrase

# A client that has been silent for so long starts afresh.
FORGOTTEN_AFTER = timedelta(minutes=30)

Caller = Callable[[], ApiKey | None]


def answer(request: HttpRequest, key: ApiKey) -> HttpResponse:
    """Answer one request of streamable HTTP, in its stateless JSON form."""
    manager = StreamableHTTPSessionManager(_server(lambda: key), json_response=True, stateless=True)
    passed = ("accept", "content-type", "mcp-")
    headers = [
        (name.encode(), value.encode("latin-1"))
        for name, value in request.headers.items()
        if name.lower().startswith(passed)
    ]
    body = request.body

    async def exchange() -> httpx.Response:
        # This transport is a function call: it opens no connection.
        transport = httpx.ASGITransport(manager.handle_request)
        async with manager.run():
            reply = await transport.handle_async_request(
                httpx.Request("POST", "http://mcp/", headers=headers, content=body)
            )
            await reply.aread()
        return reply

    reply = async_to_sync(exchange)()
    return HttpResponse(reply.content, status=reply.status_code, content_type=reply.headers.get("content-type"))


def serve_stdio(token: str) -> None:
    """Serve over standard input and output. With no key, the client may do what the command line may."""

    def caller() -> ApiKey | None:
        close_old_connections()
        key = apikeys.authenticate(token) if token else None
        if token and key is None:
            raise Forbidden(phrase("The key in AUTOCONTROL_API_KEY is unknown, expired or revoked."))
        return key

    async def serve() -> None:
        async with stdio_server() as (read, write):
            await server.run(read, write, server.create_initialization_options())

    caller()
    server = _server(caller)
    async_to_sync(serve)()


def _server(caller: Caller) -> Server[Any]:
    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=await sync_to_async(_listed)(caller))

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        result = await sync_to_async(_called)(
            caller, params.name, json.dumps(params.arguments or {}, ensure_ascii=False)
        )
        content: list[Any] = [types.TextContent(text=prompt.with_screen(result.text, result.elements))]
        content += [types.ImageContent(data=result.picture, mime_type="image/jpeg")] if result.picture else []
        return types.CallToolResult(content=content, is_error=result.failed)

    return Server("AutoControl", instructions=prompt.INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool)


def _actor(key: ApiKey | None) -> Actor:
    return apikeys.get_actor(key) if key else Actor.for_command()


def _listed(caller: Caller) -> list[types.Tool]:
    with acting_as(_actor(caller())):
        return [
            types.Tool(
                name=tool.tool_name,
                description=tool.explained(),
                input_schema=tool.parameters(),
                annotations=types.ToolAnnotations(read_only_hint=tool.only_reads),
            )
            for tool in tools.offered()
        ]


def _called(caller: Caller, name: str, arguments: str) -> tools.Result:
    try:
        key = caller()
    except UserError as problem:
        return tools.Result(str(problem), failed=True)
    with acting_as(_actor(key)), translation.override("en"):
        may_act = any(not tool.only_reads for tool in tools.offered())
        conversation = _conversation(key) if may_act else Conversation(over_mcp=True)
        result = tools.call(conversation, name, arguments)
        if may_act:
            call = {"id": "", "name": name[:64], "arguments": arguments}
            conversation.turns.create(**result.as_turn(call))
            conversation.row.update(updated_at=clock.now())
        return result if preferences.SEES.get() else replace(result, picture="")


def _conversation(key: ApiKey | None) -> Conversation:
    """Find or start a key's conversation. It lasts until its draft is published, or it is ended or falls silent."""
    own = Conversation.objects.filter(over_mcp=True, api_key=key, actor=_actor(key).name[:200])
    latest = own.order_by("pk").last()
    is_over = latest is None or latest.job_id or latest.status == Status.STOPPED
    if latest and not is_over and latest.updated_at > clock.now() - FORGOTTEN_AFTER:
        return latest
    return conversations.create("", over_mcp=True, api_key=key)
