"""The SDK's own client, against a real `serve` and the real `mcp` command."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from core.access import apikeys
from tests.assistant.scripted import DEMO, number_of
from tests.support.fleet import check_in_job

MANAGE = Path(__file__).resolve().parents[2] / "manage.py"


@asynccontextmanager
async def over_http(site, key, **options):
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=90, trust_env=False)
    async with http, Client(streamable_http_client(f"{site.url}/api/mcp", http_client=http), **options) as client:
        yield client


def over_stdio(site, key):
    env = site.env | {"AUTOCONTROL_API_KEY": key}
    return Client(StdioServerParameters(command=sys.executable, args=[str(MANAGE), "mcp"], env=env))


async def text_of(client, tool, fails=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == fails, result
    return result.content[0].text


def test_a_client_starts_a_job_and_drives_a_phone_over_both_transports(farm):
    site, (phone,) = farm.site, farm.add(["10001"])
    farm.load(check_in_job())
    made = site.python(
        "from core.access.apikeys import create\n"
        "print(create('http', ['run', 'write'])[1], create('stdio', ['run', 'write'])[1], create('r', ['read'])[1])"
    )
    http_key, stdio_key, read_key = made.split()
    site.serve()

    async def drive(connection, button, screen):
        async with connection as client:
            assert json.loads(await text_of(client, "run_job", job="Daily check-in"))["runs"]
            await asyncio.to_thread(farm.settle)
            assert json.loads(await text_of(client, "read_progress", job="Daily check-in"))["done"] == ["10001"]
            (listed,) = json.loads(await text_of(client, "list_phones"))["phones"]
            await text_of(client, "use_phone", phone=listed["phone"])
            home = await text_of(client, "perform", type="open_app", settings={"package": DEMO, "restart": True})
            await text_of(client, "perform", type="click_el", element=number_of(button, home))
            assert phone.app.screen == screen
            assert "must approve" in await text_of(client, "run_job", fails=True, job="Daily check-in")
            assert "must approve" in await text_of(
                client, "perform", fails=True, type="clear_app", settings={"package": DEMO}
            )
            await text_of(client, "release_phone")

    async def only_read(connection):
        async with connection as client:
            assert {tool.annotations.read_only_hint for tool in (await client.list_tools()).tools} == {True}
            assert "Daily check-in" in await text_of(client, "list_jobs")
            assert "permission" in await text_of(client, "run_job", fails=True, job="Daily check-in")
            assert "permission" in await text_of(
                client, "perform", fails=True, type="press_key", settings={"key": "home"}
            )

    asyncio.run(drive(over_http(site, http_key), "#open_feed", "feed"))
    asyncio.run(drive(over_stdio(site, stdio_key), "#open_profile", "profile"))
    asyncio.run(only_read(over_http(site, read_key, mode="legacy")))
    asyncio.run(only_read(over_stdio(site, read_key)))

    assert (phone.app.screen, farm.actions) == ("profile", {"10001": 1})
    audited = site.sql(
        "SELECT actor, COUNT(*) FROM core_auditentry WHERE action LIKE %s GROUP BY actor", "%called a tool%"
    )
    assert dict(map(tuple, audited)) == {"http": 9, "stdio": 9, "r": 6}


def test_http_needs_a_key_that_is_in_use(client, db):
    key, token = apikeys.create("old", ["admin"])
    apikeys.revoke(key)

    for headers in ({}, {"Authorization": f"Bearer {token}"}):
        assert client.post("/api/mcp", "{}", "application/json", headers=headers).status_code == 401


@pytest.mark.parametrize(
    ("origin", "status"),
    [(None, 200), ("http://testserver", 200), ("http://other.test", 403), ("http://testserver:81", 403), ("null", 403)],
)
def test_http_refuses_a_page_of_another_site(client, db, origin, status):
    headers = {"Authorization": f"Bearer {apikeys.create('k', ['read'])[1]}", "Accept": "application/json"}
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}

    reply = client.post("/api/mcp", ping, "application/json", headers=headers | ({"Origin": origin} if origin else {}))

    assert reply.status_code == status
