"""An agent's writes with nothing configured: a real app's tools, and Stop in the console."""

import socket
import sys
from pathlib import Path

from conftest import Model, Server
from playwright.sync_api import Page, expect


def test_only_a_tool_that_says_it_only_reads_goes_unasked(server: Server, model: Model, tmp_path: Path) -> None:
    calls = tmp_path / "calls.txt"
    server.cli("apps", "add", "crm", "--", sys.executable, str(Path(__file__).with_name("crm_app.py")), str(calls))
    server.call("create_agent", name="Clerk", tools=["all"])
    for tool, category in [("delete_customer", "undeclared"), ("mail_customer", "additive")]:
        model.calls("crm__find_customer", name="Ana")
        model.calls(f"crm__{tool}", name="Ana")
        model.says("It was refused.")
        turn = server.call("chat_with_agent", agent="Clerk", message="Go.")
        assert (turn["status"], turn["pending_call"]["category"]) == ("awaiting_approval", category)
        server.call("answer_tool_approval", session_id=turn["session_id"], approve=False)
    assert calls.read_text() == "find Ana\nfind Ana\n"

    server.call("update_agent", agent_id="Clerk", tool_policy={"undeclared": "allow"})
    model.calls("crm__delete_customer", name="Ben")
    model.says("Deleted.")
    assert server.call("chat_with_agent", agent="Clerk", message="Go.")["response"] == "Deleted."
    assert calls.read_text().endswith("delete Ben\n")


def test_stop_says_which_write_may_have_been_sent(server: Server, model: Model, page: Page) -> None:
    server.kill()
    server.settings["SYNAPSE_ALLOW_PRIVATE_HOSTS"] = "127.0.0.1"
    server.start()
    with socket.create_server(("127.0.0.1", 0)) as bank:
        server.call("create_http_tool", name="pay", method="POST", url=f"http://127.0.0.1:{bank.getsockname()[1]}/")
        server.call("create_agent", name="Clerk", tools=["pay"], tool_policy={"pay": "allow"})
        model.calls("pay", to="Ana Berg")
        turn = server.call("chat_with_agent", agent="Clerk", message="Pay Ana.", wait_seconds=0)
        with bank.accept()[0]:
            page.goto(f"{server.url}/agents/chats/{turn['session_id']}")
            page.get_by_role("button", name="Stop").click()
            expect(page.get_by_text("Stopped.", exact=True)).to_be_visible()
    for path in [f"/agents/chats/{turn['session_id']}", f"/runs/{turn['run_id']}"]:
        page.goto(server.url + path)
        notice = page.locator(".unconfirmed")
        expect(notice).to_contain_text("may have been sent")
        expect(notice).to_contain_text("Ana Berg")
        expect(page.get_by_text("Failed", exact=True)).to_have_count(0)
