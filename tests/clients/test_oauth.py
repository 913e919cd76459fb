"""The official Python client connects by OAuth, and a person signs in and consents in Chromium."""

import asyncio
import queue
from concurrent.futures import ThreadPoolExecutor

from conftest import PATIENCE_SECONDS, Server
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client
from playwright.sync_api import Page, expect

PASSWORD = "a few words will do"


async def connect(server: Server, to_open: queue.Queue[str]) -> list[str]:
    endpoint = f"{server.url}/api/v1/mcp".replace("127.0.0.1", "localhost")

    async def open_url(url: str) -> None:
        to_open.put(url)

    async with (
        create_mcp_http_client(auth=BrowserAuth("Desk", open_url=open_url)) as http,
        Client(streamable_http_client(endpoint, http_client=http)) as client,
    ):
        assert not (await client.call_tool("list_runs", {})).is_error
        assert (await client.call_tool("list_agents", {})).is_error
        return [tool.name for tool in (await client.list_tools()).tools]


def test_a_client_sees_only_the_tools_that_were_ticked(server: Server, page: Page) -> None:
    page.goto(server.cli("members", "invite", "ops@example.com", "--role", "admin"))
    page.get_by_label("Your name").fill("Ops")
    page.get_by_label("Choose a password").fill(PASSWORD)
    page.get_by_role("button", name="Join").click()
    expect(page.get_by_role("link", name="Ops, default")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Email")).to_be_visible()

    to_open: queue.Queue[str] = queue.Queue()
    with ThreadPoolExecutor() as pool:
        tools = pool.submit(asyncio.run, asyncio.wait_for(connect(server, to_open), PATIENCE_SECONDS))
        page.goto(to_open.get(timeout=PATIENCE_SECONDS))
        page.get_by_label("Email").fill("ops@example.com")
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Connect Desk to default?")).to_be_visible()
        page.get_by_role("button", name="All or none").first.click()
        page.get_by_label("list_runs").check()
        page.get_by_label("run_expense_approval").check()
        page.get_by_role("button", name="Connect", exact=True).click()
        assert tools.result() == ["list_runs", "run_expense_approval"]

    page.goto(f"{server.url}/settings/keys")
    expect(page.locator("#clients")).to_contain_text("Desk")
    page.get_by_role("button", name="Cut off").click()
    page.get_by_role("button", name="Yes, go ahead").click()
    expect(page.locator("#clients")).to_contain_text("Revoked")
