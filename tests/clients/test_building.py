"""Building and mending a workflow in Chromium, with no JSON typed, on a desktop and on a phone."""

import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import pytest
from conftest import Model, Server, stop_serving
from looks import WIDTHS, assert_looks_right
from playwright.sync_api import Browser, Locator, Page, expect
from test_console import follow, press

ORDER = {
    "total": 180.5,
    "customer": {"name": "Northwind", "email": "buying@northwind.test"},
    "lines": [{"sku": "tea", "quantity": 2}, {"sku": "cup", "quantity": 12}],
}


class Shop:
    """An API that gives one order, and keeps the refunds that are posted to it."""

    def __init__(self) -> None:
        refunds: list[Any] = []

        class Handler(BaseHTTPRequestHandler):
            def reply(self, body: Any) -> None:
                self.send_response(200 if self.headers["authorization"] == "Bearer sk-shop-4242" else 401)
                self.send_header("content-type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def do_GET(self) -> None:
                self.reply(ORDER)

            def do_POST(self) -> None:
                refunds.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
                self.reply({"refunded": True})

        self.refunds = refunds
        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.http.server_port}"
        threading.Thread(target=self.http.serve_forever, daemon=True).start()


@pytest.fixture
def shop(server: Server) -> Iterator[Shop]:
    server.kill()
    server.settings["SYNAPSE_ALLOW_PRIVATE_HOSTS"] = "127.0.0.1"
    server.start()
    shop = Shop()
    yield shop
    stop_serving(shop.http)


def choose(page: Page, control: Locator, option: str) -> None:
    """Picks an option on which the form depends, and waits until the form is shown again."""
    form = page.locator("form.editor").element_handle()
    control.select_option(label=option)
    page.wait_for_function("(form) => !form.isConnected", arg=form)


def add_row(page: Page, button: str) -> Locator:
    form = page.locator("form.editor").element_handle()
    press(page, button)
    page.wait_for_function("(form) => !form.isConnected", arg=form)
    name = page.locator("[data-newest] > [type=hidden]").first.get_attribute("name")
    return page.locator(f'.item:has(> [name="{name}"])')


def insert_value(page: Page, label: str, value: str) -> None:
    page.locator("[data-takes]", has=page.get_by_label(label)).first.get_by_role("button").click()
    page.get_by_label("Find a value").fill(value)
    page.get_by_role("dialog").get_by_role("button", name=value).first.click()


def begin_step(page: Page, link: str, kind: str, name: str) -> None:
    page.get_by_role("link", name=link, exact=True).click()
    page.locator(".kinds a").filter(has=page.get_by_text(kind, exact=True)).click()
    page.get_by_label("Name", exact=True).first.fill(name)


def save(page: Page, button: str) -> None:
    press(page, button)
    expect(page.locator(".graph")).to_be_visible()


def open_step(page: Page, step_id: str) -> None:
    page.locator(f"[data-step={step_id}] .name").click()


def paste_tool(page: Page, server: Server, name: str, command: str) -> None:
    page.goto(f"{server.url}/tools")
    form = page.locator("details", has_text="Paste a curl command")
    if form.get_attribute("open") is None:
        form.locator("summary").click()
    page.get_by_label("The command").fill(command)
    page.get_by_label("Name (optional)").fill(name)
    press(page, "Make the tool")
    expect(page.get_by_role("heading", level=1)).to_have_text(name)


@pytest.mark.parametrize("width", WIDTHS)
def test_a_refund_is_built_from_pasted_commands_and_run(
    shop: Shop, page: Page, server: Server, model: Model, width: str
) -> None:
    page.set_viewport_size(WIDTHS[width])
    key = "-H 'Authorization: Bearer sk-shop-4242'"
    paste_tool(page, server, "get_order", f"curl {shop.url}/orders/{{number}} \\\n  {key}")
    page.get_by_text("Try this tool").click()
    page.get_by_label("Number (required)").fill("1042")
    press(page, "Save and try")
    expect(page.locator(".outcome")).to_contain_text("Northwind")
    assert_looks_right(page, "tool")
    body = '{"sku": "tea", "quantity": 1, "note": {"reason": "damaged"}}'
    paste_tool(page, server, "refund_line", f"curl {shop.url}/refunds {key} --json '{body}'")

    page.goto(f"{server.url}/workflows")
    page.get_by_text("Start an empty workflow").click()
    page.get_by_label("Name").fill("Refunds")
    press(page, "Create")
    expect(page.get_by_role("heading", name="Build it")).to_be_visible()
    assert_looks_right(page, "empty-workflow")
    follow(page, "name its inputs")
    row = add_row(page, "Add an input")
    page.keyboard.type("order_number")
    row.get_by_label("Required").check()
    assert_looks_right(page, "workflow-settings")
    press(page, "Save")
    expect(page.locator("#toast")).to_have_text("Saved")
    follow(page, "Overview")

    begin_step(page, "At the start", "Tool", "Order")
    choose(page, page.get_by_role("combobox", name="Tool"), "get_order")
    insert_value(page, "Number", "Order number")
    save(page, "Add the step")
    open_step(page, "order")
    page.get_by_text("Try this step").click()
    page.locator("#trial").get_by_label("Order number").fill("1042")
    press(page, "Save and try")
    expect(page.locator(".outcome")).to_contain_text("buying@northwind.test")
    assert_looks_right(page, "step-tried")
    follow(page, "Refunds")

    begin_step(page, "After Order", "Model", "Verdict")
    page.get_by_label("Instructions").fill("Why is a refund asked for by ")
    page.locator("[data-takes]").first.get_by_role("button").click()
    assert_looks_right(page, "picker")
    page.get_by_role("button", name="Order › customer › name").click()
    choose(page, page.get_by_label("The result is"), "Fields that I name")
    row = add_row(page, "Add a field")
    row.get_by_label("Name").fill("claim")
    choose(page, row.get_by_label("Kind"), "A group of fields")
    row = add_row(page, "Add a field to claim")
    row.get_by_label("Name").fill("reason")
    choose(page, row.get_by_label("Kind"), "One of some choices")
    row.get_by_label("Choices, one a line").fill("damaged\nlate")
    row.get_by_label("Required").check()
    assert_looks_right(page, "shape")
    save(page, "Add the step")

    begin_step(page, "After Verdict", "Loop", "Each line")
    choose(page, page.get_by_role("combobox", name="List"), "Order › lines")
    save(page, "Add the step")
    begin_step(page, "At the start of Each line", "Tool", "Refund it")
    choose(page, page.get_by_role("combobox", name="Tool"), "refund_line")
    insert_value(page, "Sku", "The item › sku")
    insert_value(page, "Quantity", "The item › quantity")
    choose(page, page.get_by_label("Kind"), "A group of fields")
    insert_value(page, "Reason", "Verdict › claim › reason")
    assert_looks_right(page, "arguments")
    save(page, "Add the step")

    page.get_by_role("link", name="After Verdict", exact=True).click()
    assert_looks_right(page, "link")
    page.go_back()
    begin_step(page, "After Verdict", "Condition", "Is it large")
    choose(page, page.get_by_label("Value to test"), "Order › total")
    choose(page, page.get_by_role("combobox", name="Test", exact=True), "is more than")
    page.get_by_label("Compared with").fill("100")
    assert_looks_right(page, "condition")
    save(page, "Add the step")
    begin_step(page, "After Is it large: if yes", "Approval", "Ask finance")
    page.get_by_label("Question", exact=True).fill("Refund this order?")
    page.get_by_label("Order", exact=True).check()
    assert_looks_right(page, "approval")
    save(page, "Add the step")
    expect(page.locator(".notice.warning")).to_have_count(0)
    assert_looks_right(page, "built")

    assert shop.refunds == []
    model.says('{"claim": {"reason": "late"}}')
    page.get_by_label("Order number").fill("1042")
    press(page, "Run")
    press(page, "Approve")
    expect(page.locator("#response")).to_be_visible()
    note = {"reason": "late"}
    assert shop.refunds == [{"sku": "tea", "quantity": 2, "note": note}, {"sku": "cup", "quantity": 12, "note": note}]


def say(step_id: str, **fields: Any) -> dict[str, Any]:
    return {"id": step_id, "name": step_id.capitalize(), "type": "print", "print_content": step_id, **fields}


@pytest.mark.parametrize("width", WIDTHS)
def test_a_broken_workflow_is_mended_on_its_graph(page: Page, server: Server, width: str) -> None:
    page.set_viewport_size(WIDTHS[width])
    cases = {"gold": "upgrade", "basic": "gone"}
    steps: list[dict[str, Any]] = [
        {"id": "each", "name": "Each guest", "type": "loop", "loop_over": "state.guests", "next_step_id": "both"},
        {"id": "tier", "name": "Tier", "type": "switch", "switch_expression": "state.loop_item.tier"},
        say("upgrade", output_key="upgraded"),
        say("welcome", output_key="welcomed"),
        {"id": "both", "name": "Tell both", "type": "parallel", "parallel_branches": [["kitchen"], ["desk"]]},
        say("kitchen", output_key="told_kitchen"),
        {"id": "desk", "name": "Desk", "type": "transform", "transform_code": "result = 1 / 0", "output_key": "desk"},
    ]
    steps[0]["loop_step_ids"] = ["tier", "upgrade", "welcome"]
    steps[1]["switch_cases"] = cases
    guests = {"type": "list", "required": True, "items": {"type": "object", "properties": {"tier": {"type": "string"}}}}
    workflow = server.call("create_orchestration", name="Arrivals", state_schema={"guests": guests}, steps=steps)
    page.goto(f"{server.url}/workflows/{workflow['id']}")
    expect(page.locator(".notice.warning")).to_contain_text("Step “Tier” leads to")
    assert_looks_right(page, "broken")

    follow(page, "After Tier: if “basic”")
    page.get_by_label("It leads to").select_option(label="Welcome")
    save(page, "Change the link")
    open_step(page, "desk")
    assert_looks_right(page, "step")
    follow(page, "Change: if it fails")
    page.locator(".kinds a", has_text="Fills values into a text").click()
    page.get_by_label("Name", exact=True).fill("Apology")
    insert_value(page, "Text", "The error › step_name")
    save(page, "Add the step")
    open_step(page, "kitchen")
    follow(page, "Remove")
    assert_looks_right(page, "remove")
    save(page, "Remove it")
    expect(page.locator(".notice.warning")).to_have_count(0)
    assert_looks_right(page, "mended")

    follow(page, "Fill in its inputs")
    for tier in ("gold", "basic"):
        add_row(page, "Add an item").get_by_label("Tier").fill(tier)
    assert_looks_right(page, "inputs")
    press(page, "Run")
    expect(page.locator("#response")).to_contain_text("Desk")
    run = server.call("get_run", run_id=page.url.rsplit("/", 1)[1], include_steps=True)
    taken = " ".join(step["step_id"] for step in run["steps"])
    assert taken == "tier upgrade welcome tier welcome each desk apology both"


@pytest.mark.parametrize("width", WIDTHS)
def test_the_other_kinds_of_step_and_the_pages_of_tools_look_right(page: Page, server: Server, width: str) -> None:
    page.set_viewport_size(WIDTHS[width])
    server.call("set_variable", name="CRM_TOKEN", value="secret", hosts=["crm.example.com"])
    headers = {"Authorization": "Bearer {{global.CRM_TOKEN}}", "X-Tenant": "northwind"}
    url = "https://crm.example.com/contacts"
    server.call("create_http_tool", name="find_contact", description="Finds a contact.", url=url, headers=headers)
    routes = {"billing": "find", "other": None}
    steps: list[dict[str, Any]] = [
        {"id": "scan", "type": "read", "file": "{{ state.letter }}", "output_key": "scan", "next_step_id": "sort"},
        {"id": "sort", "type": "evaluator", "input_keys": ["scan"], "route_map": routes},
        {"id": "find", "type": "tool", "forced_tool": "find_contact", "tool_arguments": {}, "next_step_id": "ask"},
        {"id": "ask", "type": "human", "human_prompt": "Who?", "notify": "#billing", "remind_after_seconds": 86400},
    ]
    inputs = {"letter": {"type": "file", "required": True}}
    workflow = server.call("create_orchestration", name="Letters", state_schema=inputs, steps=steps)
    pages = {step["id"]: f"/workflows/{workflow['id']}/step?id={step['id']}" for step in steps}
    pages |= {"tools": "/tools", "variable": "/settings/variables?delete=CRM_TOKEN"}
    for name, path in pages.items():
        page.goto(server.url + path)
        assert_looks_right(page, f"other-{name}")
    expect(page.locator("#uses")).to_contain_text("Letters")

    page.goto(server.url + pages["ask"])
    expect(page.get_by_label("Remind after")).to_have_value("1")
    page.get_by_label("Remind after").fill("1.5")
    save(page, "Save")
    assert server.call("get_orchestration", orchestration_id="Letters")["steps"][3]["remind_after_seconds"] == 129600


def test_rows_are_added_and_removed_without_the_script(browser: Browser, server: Server) -> None:
    steps = [{"id": "ask", "type": "human", "human_prompt": "Where?", "human_fields": [{"name": "old"}]}]
    workflow = server.call("create_orchestration", name="Ask", steps=steps)
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(server.cli("open"))
        page.goto(f"{server.url}/workflows/{workflow['id']}/step?id=ask")
        press(page, "Add a field")
        press(page, "Remove old")
        page.locator(".item").get_by_label("Name").fill("city")
        page.get_by_label("Kind").select_option(label="One of some choices")
        press(page, "Update the form")
        page.get_by_label("Choices, one a line").fill("Oslo\nRome")
        page.get_by_text("Values that you can use here").click()
        expect(page.get_by_text("{{ state.user_input }}")).to_be_visible()
        page.locator(".item").get_by_label("Name").press("Enter")
        expect(page.locator(".graph")).to_be_visible()
    fields = server.call("get_orchestration", orchestration_id="Ask")["steps"][0]["human_fields"]
    assert fields == [{"name": "city", "type": "choice", "options": ["Oslo", "Rome"]}]
