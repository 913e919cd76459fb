"""Makes `schema_9.sql` and `schema_9.json`, which `upgrades/schema_9` opens.

    python3 tests/server/stored/make_schema_9.py PATH_OF_SYNAPSE

It takes a binary whose last migration is number 9. It brings a run to a stop in every way that one can stop, kills the
server, and writes down the rows. The JSON file has what is not in the rows: keys, links and the ids of the runs.
"""

import json
import re
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable
from http.cookiejar import CookieJar
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HERE = Path(__file__).parent
SECRET_KEY = "9" * 64
PASSWORD = "a few words will do"
HOUR = 3600


class Outside(BaseHTTPRequestHandler):
    """The model, the API that the tools call, and the app. It never answers a request that says `cut off`."""

    unanswered: list[str] = []

    def do_GET(self) -> None:
        if self.path == "/app":
            self.reply(405, {})
        else:
            self.do_POST()

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        request = urllib.parse.unquote_plus(self.path) + body
        if "cut off" in request:
            self.unanswered.append(request)
            threading.Event().wait()
        elif self.path == "/app":
            self.be_the_app(json.loads(body))
        elif self.path.endswith("/chat/completions"):
            message = model_message(json.loads(body))
            choice = {
                "index": 0,
                "message": message,
                "finish_reason": "tool_calls" if "tool_calls" in message else "stop",
            }
            self.reply(200, {"choices": [choice], "usage": {"prompt_tokens": 11, "completion_tokens": 7}})
        elif self.path.startswith("/pages"):
            page = int(self.path.rpartition("=")[2])
            # A value of this size is kept in a row of its own.
            self.reply(200, {"next": page + 1, "text": f"page {page} " * 300})
        elif status := re.search(r"draws (\d{3})", request):
            self.reply(int(status[1]), {"error": "Not now"})
        else:
            self.reply(200, {"receipt": "before"})

    def be_the_app(self, message: Json) -> None:
        tool = {"name": "close", "inputSchema": {"type": "object"}, "annotations": {"destructiveHint": True}}
        results = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "desk", "version": "1"},
            },
            "tools/list": {"tools": [tool]},
        }
        if "id" not in message:
            self.reply(202, {})
        elif message["method"] in results:
            self.reply(200, {"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]})
        else:
            self.reply(200, {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "Unknown"}})

    def reply(self, status: int, content: Json) -> None:
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def model_message(request: Json) -> Json:
    def says(text: str) -> Json:
        return {"role": "assistant", "content": text}

    def calls(*wanted: tuple[str, Json]) -> Json:
        functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in wanted]
        numbered = [{"id": f"call_{n}", "type": "function", "function": f} for n, f in enumerate(functions)]
        return {"role": "assistant", "content": "", "tool_calls": numbered}

    last = request["messages"][-1]["content"]
    if request["model"] == "memory":
        if "I moved to Graz" in last:
            return says(
                json.dumps({"memories": [{"turn": 1, "kind": "fact", "text": "Lives in Graz", "supersedes": [1]}]})
            )
        if "I live in Porto" in last:
            return says(json.dumps({"memories": [{"turn": 1, "kind": "fact", "text": "Lives in Porto"}]}))
        return says('{"memories": []}')
    if "Share out the work" in last:
        tasks = [("assign", {"member": "Clerk", "task": f"Pay {name}"}) for name in ("North", "South")]
        return calls(*tasks, ("wait", {}))
    if payee := re.search(r"Pay (\w+)", last):
        return calls(("pay", {"to": payee[1]}))
    return says("Written before")


class Install:
    """The running server, and what the test must be told about it."""

    def __init__(self, folder: Path) -> None:
        contact = json.loads((folder / "cli.json").read_text())
        self.url: str = contact["url"]
        self.database = sqlite3.connect(f"file:{folder / 'synapse.db'}?mode=ro", uri=True)
        self.secrets: dict[str, str] = {"operator": contact["key"], "password": PASSWORD, "secret_key": SECRET_KEY}
        self.runs: dict[str, str] = {}

    def call(self, operation: str, by: str = "operator", /, **arguments: Any) -> Json:
        headers = {"authorization": f"Bearer {self.secrets[by]}", "content-type": "application/json"}
        request = urllib.request.Request(
            f"{self.url}/api/v1/operations/{operation}", json.dumps(arguments).encode(), headers
        )
        try:
            with browser(CookieJar()).open(request) as response:
                result: Json = json.load(response)
                return result
        except urllib.error.HTTPError as error:
            sys.exit(f"{operation}: {error.read().decode()}")

    def start(self, name: str, steps: list[Json], until: str = "paused", by: str = "operator", **fields: Any) -> Json:
        """Makes a workflow and runs it, until it has the status `until`."""
        self.call("create_orchestration", by, name=name, steps=steps, **fields)
        wait = 0 if until in ("running", "queued") else 30
        run = self.call("run_orchestration", by, orchestration_id=name, idempotency_key=name, wait_seconds=wait)
        assert run["status"] == until, run
        self.runs[name] = run["run_id"]
        return run

    def is_at_work_on(self, name: str) -> bool:
        """Whether the server has claimed a job of this run."""
        claimed = self.database.execute("SELECT 1 FROM jobs WHERE subject = ? AND lease IS NOT NULL", [self.runs[name]])
        return bool(claimed.fetchall())


def browser(cookies: CookieJar) -> urllib.request.OpenerDirector:
    return urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(cookies))


def path_of(url: str) -> str:
    return urllib.parse.urlsplit(url).path


def now() -> int:
    return int(time.time() * 1000)


def wait_until(condition: Callable[[], bool]) -> None:
    for _ in range(2000):
        if condition():
            return
        time.sleep(0.01)
    raise TimeoutError("It never happened.")


def step(name: str, kind: str, **fields: Any) -> Json:
    return {"id": name, "type": kind, "output_key": name, **fields}


def in_order(*steps: Json) -> list[Json]:
    for one, following in zip(steps, steps[1:], strict=False):
        one["next_step_id"] = following["id"]
    return list(steps)


def ask(name: str = "ask", **fields: Any) -> Json:
    return step(name, "human", approval=True, human_prompt="May I?", **fields)


def tool(name: str, called: str, **arguments: Any) -> Json:
    return step(name, "tool", forced_tool=called, tool_arguments=arguments)


def say(text: str, name: str = "say") -> Json:
    return step(name, "print", print_content=text)


def think(task: str) -> Json:
    return step("think", "llm", prompt_template=task)


def add_tools_and_agents(install: Install, outside: str) -> None:
    install.call("set_variable", name="BANK_TOKEN", value="bank-token", hosts=["127.0.0.1"])
    from_variable = {"Authorization": "Bearer {{global.BANK_TOKEN}}"}
    install.call("create_http_tool", name="pay", method="POST", url=f"{outside}/pay", headers=from_variable)
    typed = {"Authorization": "Bearer typed-token"}
    install.call("create_http_tool", name="mail", method="POST", url=f"{outside}/mail", headers=typed)
    install.call("create_http_tool", name="pages", url=f"{outside}/pages")
    install.call("create_http_tool", name="look", url=f"{outside}/look")
    install.call("create_python_tool", name="vat", code='print(_args["net"] // 4)')
    install.call("add_app", name="desk", url=f"{outside}/app", token="app-token")
    install.call("create_skill", name="manners", description="How to write", body="Be brief.")
    install.call("create_agent", name="Clerk", tools=["pay"], skills=["manners"])
    install.call("create_agent", name="Lead", type="delegate", delegate_agent_ids=["Clerk"], team={"mode": "team"})


def add_accounts(install: Install, outside: str) -> None:
    install.call("create_workspace", name="acme", isolation="strict", plan="free", lend_providers=True)
    install.call("set_provider", name="openai", workspace="acme", key="acme-key", url=f"{outside}/acme/v1")
    install.secrets["acme"] = install.call("create_key", name="own", role="owner", workspace="acme")["key"]
    for name in ("viewer", "revoked"):
        install.secrets[name] = install.call("create_key", name=name, role="viewer")["key"]
    install.call("revoke_key", key="revoked")

    invitation = install.call("invite_member", email="finance@example.com", role="approver")["url"]
    cookies = CookieJar()
    browser(cookies).open(invitation, urllib.parse.urlencode({"name": "Finance", "password": PASSWORD}).encode())
    install.secrets["session"] = next(f"{cookie.name}={cookie.value}" for cookie in cookies)
    install.secrets["invitation"] = path_of(
        install.call("invite_member", email="sales@example.com", role="viewer")["url"]
    )


def add_memories_and_documents(install: Install) -> None:
    def log(by: str, message: str, **ids: str) -> None:
        install.call("log_exchange", by, user_message=message, wait_for_processing=True, **ids)

    log("operator", "I live in Porto", user_id="ana")
    log("operator", "I moved to Graz", user_id="ana")
    log("operator", "My parcel is lost")
    log("acme", "Our invoices go to the head office", customer_id="north")
    log("acme", "My invoices come by post", customer_id="north", user_id="bo")
    install.call("create_memory", document="A parcel takes three days.", document_type="document")

    install.call("create_knowledge_base", name="Handbook")
    install.call("add_document", kb="Handbook", name="leave.md", text="Leave is sixteen weeks.", metadata={"year": 1})
    install.call("add_document", kb="Handbook", name="hours.md", text="Offices close early on Fridays.")
    wait_until(lambda: not install.database.execute("SELECT 1 FROM jobs").fetchall())


def add_triggers(install: Install) -> None:
    steps = in_order(
        tool("vat", "vat", net=100), tool("mail", "mail", about="{{ state.user_input }}", vat="{{ state.vat }}")
    )
    install.call("create_orchestration", name="Triggered", steps=steps)
    install.secrets["webhook"] = install.call("create_webhook", orchestration_id="Triggered")["path"]
    hourly = {"interval_value": 1, "interval_unit": "hours"}
    install.call("create_schedule", name="Hourly", target_id="Triggered", prompt="the schedule", **hourly)


def stop_in_a_loop(install: Install) -> None:
    """In the second of three passes, with a running total and a cursor that each pass hands to the next."""
    body = [
        tool("page", "pages", cursor="{{ state.cursor }}"),
        step("total", "transform", transform_code="result = state.total + state.loop_item['amount']"),
        ask(input_keys=["loop_item"]),
        tool("mail", "mail", to="{{ state.loop_item.name }}", total="{{ state.total }}", text="{{ state.page.text }}"),
        step("cursor", "transform", transform_code="result = state.page['next']"),
    ]
    summary = """result = {
    'pages': [[row['result']['text'][:6], len(row['result']['text'])] for row in state.page],
    'totals': [row['result'] for row in state.total],
    'receipts': [row['result']['receipt'] for row in state.mail],
}"""
    loop = {"id": "each", "type": "loop", "loop_over": "state.claims", "loop_step_ids": [one["id"] for one in body]}
    claims = [{"name": "Ana", "amount": 1}, {"name": "Bo", "amount": 20}, {"name": "Cy", "amount": 300}]
    defaults = {"claims": {"type": "list", "default": claims}, "total": {"default": 0}, "cursor": {"default": 1}}
    steps = in_order(loop, step("summary", "transform", transform_code=summary)) + body
    run = install.start("Loop", steps, state_schema=defaults)
    assert install.call("answer_run", run_id=run["run_id"], answer="yes")["status"] == "paused"


def stop_at_questions(install: Install) -> None:
    branches = [["ask_left", "left"], ["ask_right", "right"], ["think"]]
    fork = {"id": "fork", "type": "parallel", "parallel_branches": branches}
    steps = in_order(fork, say("{{ state.left.receipt }}, {{ state.ask_right.approve }}, {{ state.think }}"))
    steps += [ask("ask_left"), tool("left", "pay", to="Left"), ask("ask_right"), tool("right", "pay", to="Right")]
    install.start("Branches", [*steps, think("Write")])

    form = step("form", "human", human_prompt="How much?", human_fields=[{"name": "amount", "type": "number"}])
    child = in_order(form, tool("pay", "pay", to="{{ state.payee }}", amount="{{ state.form.amount }}"))
    install.call("create_orchestration", name="Child", steps=child, state_schema={"payee": {"required": True}})
    call_child = step("child", "workflow", workflow_id="Child", inputs={"payee": "Di"})
    install.start("Parent", in_order(call_child, say("The child got {{ state.child.receipt }}")))
    # The stored run keeps the version that it began with.
    install.call("update_step", orchestration_id="Child", step_id="pay", patch={"tool_arguments": {"to": "Nobody"}})

    steps = in_order(think("Write"), ask(input_keys=["think"]), tool("mail", "mail", text="{{ state.think }}"))
    install.start("Draft", steps)
    on_caller = step("think", "llm", prompt_template="Name a colour", model="caller")
    install.start("Caller", in_order(on_caller, say("It is {{ state.think }}")))
    run = install.start("App", in_order(ask(), tool("close", "desk__close", ticket=7), say("Closed")))
    link = install.call("create_answer_link", run_id=run["run_id"], question_id=run["questions"][0]["id"])
    install.secrets["answer_link"] = path_of(link["url"])


def stop_agents(install: Install) -> None:
    install.start("Agent", [step("work", "agent", agent_id="Clerk", prompt_template="Pay Eve")])
    install.start("Team", [step("work", "agent", agent_id="Lead", prompt_template="Share out the work")])
    install.call("chat_with_agent", agent="Clerk", session_id="stored", user_id="fay", message="Good morning")
    turn = install.call("chat_with_agent", session_id="stored", user_id="fay", message="Pay Fay")
    assert turn["status"] == "awaiting_approval", turn
    install.runs["Chat"] = turn["run_id"]


def stop_for_an_hour(install: Install) -> None:
    install.start("Timer", in_order(step("nap", "wait", wait_seconds=HOUR), tool("pay", "pay", to="Timer")), "running")
    question = ask(deadline_seconds=HOUR, on_deadline_step_id="late")
    install.start(
        "Deadline", [*in_order(question, tool("pay", "pay", to="In time")), tool("late", "mail", to="Too late")]
    )
    retried = tool("pay", "pay", to="Retry", note="draws 503") | {"retry": {"delay_seconds": HOUR}}
    run = install.start("Retry", [retried], "running")
    wait_until(lambda: "wakes_at" in install.call("get_run", run_id=run["run_id"]))


def stop_after_faults(install: Install) -> None:
    failing = tool("look", "look", note="draws 404") | {"on_error_step_id": "ask"}
    handler = in_order(ask(input_keys=["last_error"]), tool("mail", "mail", failed="{{ state.last_error.step_id }}"))
    install.start("Error route", [*in_order(failing, say("Found")), *handler])
    for name in ("Happened", "Lost"):
        install.start(name, in_order(tool("pay", "pay", to=name, note="draws 502"), say("Paid")))
    steps = in_order(tool("first", "pay", to="Once"), tool("second", "pay", to="Failed", note="draws 400"))
    install.start("Failed", steps, "failed")
    run = install.start(
        "Cancelled", in_order(tool("first", "pay", to="Once"), ask(), tool("second", "pay", to="Cancelled"))
    )
    install.call("cancel_run", run_id=run["run_id"])
    run = install.start("Cancelled write", [tool("pay", "pay", to="Cancelled write", note="cut off")], "running")
    wait_until(lambda: len(Outside.unanswered) == 1)
    install.call("cancel_run", run_id=run["run_id"])
    install.start("Completed", in_order(think("Write"), say("{{ state.think }}, and kept")), "completed")


def leave_jobs_under_way(install: Install) -> None:
    install.start("Model call", [think("A call that is cut off")], "running")
    install.start("Read", [tool("look", "look", note="cut off")], "running")
    install.start("Write", [tool("pay", "pay", to="Write", note="cut off")], "running")
    install.start("First in line", [think("The first is cut off")], "running", "acme")
    install.start("Second in line", [think("The second")], "queued", "acme")
    install.start("Third in line", [think("The third")], "queued", "acme")
    wait_until(lambda: len(Outside.unanswered) == 5)

    # The test moves every stored time into the past, this one too. So the code is busy now, and ends at once then.
    code = f"""import datetime
while datetime.datetime.now().timestamp() * 1000 < {now() + 60_000}:
    pass
result = 6 * 7"""
    install.start("Python", [step("code", "transform", transform_code=code)], "running")
    wait_until(lambda: install.is_at_work_on("Python"))


def rows_as_sql(database: sqlite3.Connection) -> str:
    lines = ["-- Made by make_schema_9.py. The rows that a server of schema 9 left when it was killed."]
    tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    # Older tables refer to these two.
    tables.sort(key=lambda table: table not in ("plans", "leases"))
    lines += ["DELETE FROM plans;", "DELETE FROM prices;"]
    for table in tables:
        columns = ", ".join(f"quote({column[1]})" for column in database.execute(f"PRAGMA table_info({table})"))
        for row in database.execute(f"SELECT {columns} FROM {table}"):
            lines.append(f"INSERT INTO {table} VALUES ({', '.join(row)});")
    return "\n".join(lines) + "\n"


def sealed_to_an_address(database: sqlite3.Connection) -> list[Json]:
    """The secrets that open only for one address, each with the text that it is bound to."""

    def secret(sealed: str, *binding: Any) -> Json:
        return {"sealed": sealed, "binding": json.dumps(binding, separators=(",", ":"))}

    found = []
    for workspace, name, settings, sealed in database.execute("SELECT * FROM apps"):
        connection = {"server_type": "remote", "url": json.loads(settings)["url"]}
        found.append(secret(sealed, "app", workspace, name, connection))
    for workspace, providers in database.execute("SELECT id, providers FROM workspaces"):
        for name, provider in json.loads(providers).items():
            found.append(secret(provider["sealed_key"], "provider", workspace, name, provider["url"]))
    return found


def main(binary: str, folder: Path) -> None:
    listener = ThreadingHTTPServer(("127.0.0.1", 0), Outside)
    threading.Thread(target=listener.serve_forever, daemon=True).start()
    outside = f"http://127.0.0.1:{listener.server_port}"
    settings = {
        "SYNAPSE_DATA_DIR": str(folder),
        "SYNAPSE_SECRET_KEY": SECRET_KEY,
        "SYNAPSE_ALLOW_PRIVATE_HOSTS": "127.0.0.1",
        "SYNAPSE_EMBEDDING_MODEL": "off",
        "SYNAPSE_DEFAULT_MODEL": "openai/test",
        "SYNAPSE_MEMORY_MODEL": "openai/memory",
        # On PostgreSQL the next server waits this long before it takes over the jobs.
        "SYNAPSE_LEASE_SECONDS": "2",
        "OPENAI_BASE_URL": f"{outside}/v1",
    }
    server = subprocess.Popen(
        [binary, "serve", "--listen", "127.0.0.1:0"], env=settings, stderr=subprocess.PIPE, text=True
    )
    try:
        assert server.stderr and any("claude mcp add" in line for line in server.stderr), "The server did not start."
        install = Install(folder)
        assert install.database.execute("SELECT MAX(version) FROM migrations").fetchall() == [(9,)]
        add_tools_and_agents(install, outside)
        add_accounts(install, outside)
        add_memories_and_documents(install)
        add_triggers(install)
        stop_in_a_loop(install)
        stop_at_questions(install)
        stop_agents(install)
        stop_for_an_hour(install)
        stop_after_faults(install)
        leave_jobs_under_way(install)
    finally:
        server.kill()
        server.wait()

    assert install.is_at_work_on("Python"), "The Python step ended too soon."
    notes = {
        "killed_at": now(),
        "outside": outside,
        "secrets": install.secrets,
        "sealed_to_an_address": sealed_to_an_address(install.database),
        "runs": install.runs,
    }
    (HERE / "schema_9.json").write_text(json.dumps(notes, indent=2) + "\n")
    (HERE / "schema_9.sql").write_text(rows_as_sql(install.database))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
