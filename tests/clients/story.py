"""The official Python MCP client builds a workflow, runs it, and answers its approval after the server was killed.

    python story.py PATH_TO_SYNAPSE

It does so over HTTP and through `synapse mcp`. The SDK checks each result against its tool's output schema.
"""

import asyncio
import shlex
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client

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


@dataclass
class Server:
    url: str
    key: str
    relay: list[str]


@contextmanager
def serving(program: str, folder: str) -> Iterator[Server]:
    """Run a server, and end it with SIGKILL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {"SYNAPSE_DATA_DIR": folder, "SYNAPSE_EMBEDDING_MODEL": "off", "SYNAPSE_LISTEN": f"127.0.0.1:{port}"}
    with subprocess.Popen([program, "serve", "--examples"], env=settings, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            printed = next(line for line in process.stderr if "claude mcp add" in line)
            key = subprocess.check_output([program, "keys", "create", "--name", "story"], env=settings, text=True)
            yield Server(f"http://localhost:{port}/api/v1/mcp", key.strip(), shlex.split(printed.split(" -- ")[1]))
        finally:
            process.kill()


@asynccontextmanager
async def connected(server: Server, transport: str) -> AsyncIterator[Client]:
    async with create_mcp_http_client({"Authorization": f"Bearer {server.key}"}) as http:
        relay = StdioServerParameters(command=server.relay[0], args=server.relay[1:])
        wire = stdio_client(relay) if transport == "stdio" else streamable_http_client(server.url, http_client=http)
        async with Client(wire) as client:
            yield client


async def call(client: Client, tool: str, **arguments: Any) -> Any:
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def story(program: str, folder: str, transport: str) -> None:
    with serving(program, folder) as server:
        async with connected(server, transport) as client:
            await call(client, "create_orchestration", name="Reply", steps=STEPS, offer_to_mcp=True)
            assert "run_reply" in [tool.name for tool in (await client.list_tools()).tools]
            run = await call(client, "run_reply", message="Where is my order?")
            assert "Where is my order?" in run["human_input_required"]["prompt"]
            run = await call(client, "answer_model", run_id=run["run_id"], answer="It ships today.")
            assert run["human_input_required"]["context"] == {"reply": "It ships today."}

    with serving(program, folder) as server:
        async with connected(server, transport) as client:
            [waiting] = (await call(client, "list_waiting"))["items"]
            run = await call(client, waiting["tool"], **waiting["arguments"], answer={"approve": True})
            assert (run["status"], run["response"]) == ("completed", "Sent: It ships today.")
            assert len((await call(client, "get_run", run_id=run["run_id"], include_steps=True))["steps"]) == 3
            assert (await client.call_tool("answer_run", {**waiting["arguments"], "answer": "yes"})).is_error
            print(f"the story passes over {transport}, on MCP {client.protocol_version}")


if __name__ == "__main__":
    for way in ("http", "stdio"):
        with tempfile.TemporaryDirectory() as data:
            asyncio.run(story(sys.argv[1], data, way))
