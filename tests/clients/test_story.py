"""The official Python MCP client builds a workflow, runs it, and answers its approval after the server was killed.

The SDK checks each result against its tool's output schema.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import pytest
from conftest import Server
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client
from mcp.types import ElicitResult

STEPS = [
    {"id": "draft", "type": "llm", "output_key": "reply", "next_step_id": "ok"},
    {
        "id": "ok",
        "type": "human",
        "approval": True,
        "human_prompt": "Send?",
        "input_keys": ["reply"],
        "next_step_id": "sent",
    },
    {"id": "sent", "type": "print", "print_content": "Sent: {{ state.reply }}", "output_key": "result"},
]


@asynccontextmanager
async def connected(server: Server, transport: str, **options: Any) -> AsyncIterator[Client]:
    key = server.cli("keys", "create", "--name", "story")
    async with create_mcp_http_client({"Authorization": f"Bearer {key}"}) as http:
        if transport == "stdio":
            wire = stdio_client(StdioServerParameters(command=server.relay[0], args=server.relay[1:]))
        else:
            wire = streamable_http_client(f"{server.url}/api/v1/mcp", http_client=http)
        async with Client(wire, **options) as client:
            yield client


async def call(client: Client, tool: str, **arguments: Any) -> Any:
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def build_and_run(server: Server, transport: str) -> None:
    async with connected(server, transport) as client:
        await call(client, "create_orchestration", name="Reply", steps=STEPS, offer_to_mcp=True)
        assert "run_reply" in [tool.name for tool in (await client.list_tools()).tools]
        run = await call(client, "run_reply", message="Where is my order?")
        assert "Where is my order?" in run["human_input_required"]["prompt"]
        run = await call(client, "answer_model", run_id=run["run_id"], answer="It ships today.")
        assert run["human_input_required"]["context"] == {"reply": "It ships today."}


async def approve(server: Server, transport: str) -> None:
    async with connected(server, transport) as client:
        [waiting] = (await call(client, "list_waiting"))["items"]
        run = await call(client, waiting["tool"], **waiting["arguments"], answer={"approve": True})
        assert (run["status"], run["response"]) == ("completed", "Sent: It ships today.")
        assert len((await call(client, "get_run", run_id=run["run_id"], include_steps=True))["steps"]) == 3
        assert (await client.call_tool("answer_run", {**waiting["arguments"], "answer": "yes"})).is_error


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_an_approval_is_answered_after_a_kill(server: Server, transport: str) -> None:
    asyncio.run(build_and_run(server, transport))
    server.kill()
    server.start()
    asyncio.run(approve(server, transport))


async def approve_in_a_form(server: Server, transport: str) -> None:
    shown: list[str] = []

    async def fill_in(_context: Any, form: Any) -> ElicitResult:
        shown.append(form.message)
        return ElicitResult(action="accept", content={"approve": True, "corrected reply": "It ships tomorrow."})

    async with connected(server, transport, elicitation_callback=fill_in) as client:
        await call(client, "create_orchestration", name="Reply", steps=STEPS)
        run = await call(client, "run_orchestration", orchestration_id="Reply", message="Where is my order?")
        run = await call(client, "answer_model", run_id=run["run_id"], answer="It ships today.")
        assert shown == ["Reply: Send?\n\nreply:\n    It ships today."]
        assert run["response"] == "Sent: It ships tomorrow."


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_an_approval_is_a_form_for_a_client_that_shows_them(server: Server, transport: str) -> None:
    asyncio.run(approve_in_a_form(server, transport))
