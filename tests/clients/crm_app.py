"""An app made with the official SDK. Its tools declare nothing, which is the SDK's default, but for two."""

import sys
from pathlib import Path

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

app = MCPServer("crm")


def note(call: str) -> str:
    with Path(sys.argv[1]).open("a") as calls:
        calls.write(f"{call}\n")
    return "done"


@app.tool(annotations=ToolAnnotations(read_only_hint=True))
def find_customer(name: str) -> str:
    return note(f"find {name}")


@app.tool(annotations=ToolAnnotations(destructive_hint=False))
def mail_customer(name: str) -> str:
    return note(f"mail {name}")


@app.tool()
def delete_customer(name: str) -> str:
    return note(f"delete {name}")


app.run()
