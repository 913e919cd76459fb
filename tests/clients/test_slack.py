"""Questions that are asked and answered in Slack."""

import itertools
import json
import threading
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path

import httpx
import pytest
from conftest import Model, stop_serving
from office import POSTGRES, Json, Office, eventually
from slack_stand_in import APP_TOKEN, BOT_TOKEN, SIGNING_SECRET, Message, Slack, Surface, nodes


@pytest.fixture
def slack() -> Iterator[Slack]:
    slack = Slack()
    yield slack
    slack.close()
    assert not slack.faults


@pytest.fixture
def office(slack: Slack, tmp_path: Path) -> Iterator[Office]:
    office = Office(tmp_path / "data", slack.url)
    office.call("set_slack", bot_token=BOT_TOKEN, signing_secret=SIGNING_SECRET, channel="#approvals")
    manifest = json.loads(office.call("get_slack_manifest", socket_mode=False)["manifest"])
    slack.request_url = manifest["settings"]["interactivity"]["request_url"]
    yield office
    office.kill()


@pytest.fixture
def dana(office: Office, slack: Slack) -> str:
    """An approver's id in Slack, where her address is written with capitals."""
    return slack.add_user(office.add_member("Dana", "approver").title())


def message_number(slack: Slack, number: int) -> Message:
    return eventually(lambda: slack.messages[number - 1 :])[0]


def until_it_says(surface: Surface, words: str) -> None:
    eventually(lambda: words in surface.words)


def whisper_after(slack: Slack, payload: Json) -> str:
    slack.whispers.clear()
    assert slack.post(payload).status_code == 200
    return eventually(lambda: slack.whispers)[0]


def dialog_of(slack: Slack, press: Json) -> Surface:
    def loaded() -> Surface | None:
        dialog = slack.dialogs.get(f"V{press['trigger_id']}")
        return dialog if dialog and "One moment" not in dialog.words else None

    return eventually(loaded)


def open_dialog(slack: Slack, user: str, message: Message, label: str) -> Surface:
    press = slack.press_of(user, message, label)
    assert slack.post(press).status_code == 200
    return dialog_of(slack, press)


def test_a_press_answers_as_the_member_and_the_message_says_who(office: Office, slack: Slack, dana: str) -> None:
    scan = office.call("upload_file", name="scan.pdf", content_base64=b64encode(b"%PDF" * 12_050).decode())
    run_id = office.ask({"invoice": {"total": 1250.5, "scan": scan}})
    message = message_number(slack, 1)
    assert message.channel == "C-approvals"
    assert "Pay this invoice? Invoice\n total: 1250.5\nscan: scan.pdf (48 kB)" in message.words

    late = slack.press_of(dana, message, "Decline")
    assert slack.post(slack.press_of(dana, message, "Approve")).status_code == 200
    run = office.finished(run_id)
    assert (run["status"], run["state"]["answer"]) == ("completed", {"approve": True})
    until_it_says(message, "Approved by Dana")
    assert not message.buttons and "1250.5" in message.words
    entry = office.call("list_audit_log", via="slack")["items"][0]
    assert "dana@example.com" in json.dumps(entry) and entry["action"] == "answer_run"

    assert "closed meanwhile, so your answer was not taken. Approved by Dana" in whisper_after(slack, late)
    assert not any(office.has_on_disk(secret) for secret in (BOT_TOKEN, SIGNING_SECRET))
    assert "a-secret" not in json.dumps([office.call("list_messengers"), office.call("list_audit_log")])


def test_a_press_that_is_forged_stale_replayed_or_a_strangers_decides_nothing(office: Office, slack: Slack) -> None:
    email = office.add_member("Vic", "viewer")
    vic = slack.add_user(email)
    run_id = office.ask()
    message = message_number(slack, 1)
    refused_press = slack.press_of(vic, message, "Approve")
    assert "only reads" in whisper_after(slack, refused_press)
    office.call("set_member_role", email=email, role="approver")

    assert slack.post(refused_press).status_code == 200
    assert slack.post(slack.press_of(vic, message, "Approve"), secret="a guess").status_code == 401
    assert slack.post(slack.press_of(vic, message, "Approve"), age_seconds=301).status_code == 401
    unsigned = {"payload": json.dumps(slack.press_of(vic, message, "Approve"))}
    assert httpx.post(slack.request_url, data=unsigned).status_code == 401
    for user, why in [
        (slack.add_user("eve@example.com"), "eve@example.com is not among those who may answer"),
        (slack.add_user(email, is_email_confirmed=False), "whose address Slack has confirmed"),
        (slack.add_user(email, team_id="T0OTHER"), "Only someone of this Slack workspace"),
        (slack.add_user(email, deleted=True), "Only someone of this Slack workspace"),
        ("U0NOBODY", "Nothing was decided"),
    ]:
        assert why in whisper_after(slack, slack.press_of(user, message, "Approve"))
        for label in ("Give a reason…", "Open in the browser"):
            dialog = open_dialog(slack, user, message, label)
            assert why in dialog.words and not dialog.inputs and not dialog.links
    assert office.status(run_id) == "paused"

    slack.post(slack.press_of(vic, message, "Decline"))
    until_it_says(message, "Declined by Vic")


def test_a_form_counts_for_whoever_sends_it_with_the_rights_they_have_then(
    office: Office, slack: Slack, dana: str
) -> None:
    run_id = office.ask()
    dialog = open_dialog(slack, dana, message_number(slack, 1), "Give a reason…")
    office.call("remove_member", email="dana@example.com")
    reply = slack.post(slack.submission_of(dana, dialog, {"Your decision": "Approve"})).json()
    assert reply["response_action"] == "update" and "not among those" in Surface(reply["view"]).words
    assert office.status(run_id) == "paused"


def test_whoever_started_the_run_cannot_be_the_other_approver(office: Office, slack: Slack, dana: str) -> None:
    email = "rae@example.com"
    with httpx.Client(base_url=office.url, timeout=60) as browser:
        link = office.call("invite_member", email=email, role="runner")["url"]
        browser.post(link, data={"name": "Rae", "password": "a few words will do"})
        token = browser.get("/").text.split('name="_token" value="')[1].split('"')[0]
        step = {"id": "ask", "type": "human", "approval": True, "human_prompt": "Pay?", "other_approver": True}
        office.call("create_orchestration", name="Pay", steps=[step])
        assert browser.post("/do/run_orchestration", data={"_token": token, "orchestration_id": "Pay"}).is_redirect
    message = message_number(slack, 1)
    rae = slack.add_user(email)
    assert "You started this run" in whisper_after(slack, slack.press_of(rae, message, "Approve"))
    assert not open_dialog(slack, rae, message, "Open in the browser").links
    slack.post(slack.press_of(dana, message, "Approve"))
    until_it_says(message, "Approved by Dana")


def test_a_form_has_an_input_for_each_kind_of_field(office: Office, slack: Slack, dana: str) -> None:
    kinds = ["string", "textarea", "number", "boolean", "email", "date", "phone", "list"]
    fields: list[Json] = [{"name": kind, "type": kind, "required": True} for kind in kinds]
    fields += [{"name": "cost_centre", "type": "choice", "options": ["Sales", "R&D"]}, {"name": "remark"}]
    run_id = office.ask(approval=False, human_fields=fields)
    message = message_number(slack, 1)
    dialog = open_dialog(slack, dana, message, "Answer…")
    assert "Nordic Paper AB" in dialog.words
    typed: dict[str, str | None] = {"String": "a", "Textarea": "b\nc", "Number": "12.5", "Boolean": "No"}
    typed |= {"Email": "a@example.com", "Date": "2027-01-31", "List": "x\n\ny", "Cost centre": "R&D"}

    reply = slack.post(slack.submission_of(dana, dialog, typed | {"Phone": "soon"})).json()
    errors = {dialog.inputs["Phone"]["block_id"]: "This must be a phone number."}
    assert reply == {"response_action": "errors", "errors": errors}
    assert slack.post(slack.submission_of(dana, dialog, typed | {"Phone": "+46 8 123 456"})).content == b""
    assert office.finished(run_id)["state"]["answer"] == {
        **{"string": "a", "textarea": "b\nc", "number": 12.5, "boolean": False, "email": "a@example.com"},
        **{"date": "2027-01-31", "phone": "+46 8 123 456", "list": ["x", "y"], "cost_centre": "R&D"},
    }
    until_it_says(message, "Answered by Dana")

    run_id = office.ask(approval=False)
    dialog = open_dialog(slack, dana, message_number(slack, 2), "Answer…")
    slack.post(slack.submission_of(dana, dialog, {"Response": "Next week"}))
    assert office.finished(run_id)["state"]["answer"] == {"response": "Next week"}


def test_a_draft_is_corrected_and_only_a_yes_needs_the_fields(office: Office, slack: Slack, dana: str) -> None:
    fields = [{"name": "amount", "type": "number", "required": True}]
    run_id = office.ask({"draft": "Dear Sir"}, editable_keys=["draft"], human_fields=fields)
    assert "Approve" not in message_number(slack, 1).buttons
    dialog = open_dialog(slack, dana, message_number(slack, 1), "Review…")
    reply = slack.post(slack.submission_of(dana, dialog, {"Your decision": "Approve"})).json()
    assert reply["errors"] == {dialog.inputs["Amount"]["block_id"]: "Fill this in."}
    slack.post(slack.submission_of(dana, dialog, {"Your decision": "Approve", "Amount": "3", "Draft": "Dear Kim"}))
    assert office.finished(run_id)["state"]["draft"] == "Dear Kim"

    office.ask({"draft": "Dear Sir"}, editable_keys=["draft"], human_fields=fields)
    dialog = open_dialog(slack, dana, message_number(slack, 2), "Review…")
    slack.post(slack.submission_of(dana, dialog, {"Your decision": "Decline", "Reason": "Too dear"}))
    until_it_says(message_number(slack, 2), "Declined by Dana")


def test_a_held_call_shows_its_arguments_and_leaves_only_after_the_press(
    office: Office, slack: Slack, dana: str
) -> None:
    office.call("create_http_tool", name="pay", method="POST", url=f"{slack.url}/bank/{{iban}}")
    step = {"id": "pay", "type": "tool", "forced_tool": "pay", "tool_arguments": {"iban": "SE35 5000"}}
    office.call("create_orchestration", name="Pay", steps=[step | {"tool_policy": {"pay": "confirm"}}])
    office.call("run_orchestration", orchestration_id="Pay")
    message = message_number(slack, 1)
    assert "wants to call `pay`" in message.words and "iban\n SE35 5000" in message.words
    assert not slack.other_paths
    slack.post(slack.press_of(dana, message, "Approve"))
    eventually(lambda: slack.other_paths == ["/bank/SE35%205000"])


def test_an_agents_held_call_is_asked_and_its_text_is_erased_with_its_user(office: Office, slack: Slack) -> None:
    model = Model()
    office.call("set_provider", name="openai", url=f"http://127.0.0.1:{model.http.server_port}/v1", model="test")
    office.call("create_python_tool", name="pay", code="print(1)")
    office.call("create_agent", name="Clerk", tools=["pay"], tool_policy={"pay": "confirm"})
    model.calls("pay", to="Ana")
    office.call("chat_with_agent", agent="Clerk", message="Pay her", user_id="ana")
    stop_serving(model.http)
    message = message_number(slack, 1)
    assert "to\n Ana" in message.words and "Approve" in message.buttons
    token = office.call("forget_memories", user_id="ana")["confirm_token"]
    office.call("forget_memories", user_id="ana", confirm_token=token)
    until_it_says(message, "This was erased")
    assert "Ana" not in json.dumps(message.content)


def test_what_slack_cannot_show_or_take_is_answered_by_a_link_of_ones_own(
    office: Office, slack: Slack, dana: str
) -> None:
    run_id = office.ask({"contract": "A clause. " * 2000, **{f"key_{number}": "x" for number in range(60)}})
    message = message_number(slack, 1)
    assert list(message.buttons) == ["Review in the browser", "Decline"] and "too long" in message.words
    [link] = open_dialog(slack, dana, message, "Review in the browser").links
    assert httpx.get(link).text.count("A clause.") == 2000
    httpx.post(link, data={"flag/answer/approve": "true"})
    assert office.finished(run_id)["status"] == "completed"
    until_it_says(message, "Approved by Dana Open the run")

    options = [str(number) for number in range(101)]
    office.ask(approval=False, human_fields=[{"name": "account", "type": "choice", "options": options}])
    assert list(message_number(slack, 2).buttons) == ["Answer in the browser"]

    office.ask(approval=False, human_fields=[{"name": "receipt", "type": "file"}])
    assert list(message_number(slack, 3).buttons) == ["Answer in the browser"]
    [link] = open_dialog(slack, dana, slack.messages[2], "Answer in the browser").links
    assert "Receipt" in httpx.get(link).text


def test_a_users_text_is_no_mention_and_no_link(office: Office, slack: Slack) -> None:
    text = "<!channel> @here <@U1> <https://evil.example|Approve> www.evil.example *now* \u202e"
    office.ask({"note": text}, human_prompt="{{ state.note }}")
    message = message_number(slack, 1)
    assert message.words.count(text.replace("\u202e", "\\u{202e}")) == 2
    assert not message.links and "evil.example" not in json.dumps(message.content)
    assert {node["type"] for node in nodes(message.content["blocks"][:-1]) if "type" in node} == {
        *("rich_text", "rich_text_section", "text")
    }
    assert "<" not in message.content["text"] and "@here" not in message.content["text"]
    assert {message.content[flag] for flag in ("unfurl_links", "unfurl_media", "mrkdwn", "link_names")} == {"false"}


def test_every_message_of_a_question_shows_how_it_ended_elsewhere(office: Office, slack: Slack) -> None:
    answered = office.ask(remind_after_seconds=1)
    assert "Reminder: Invoices asks" in message_number(slack, 2).words
    cancelled = office.ask()
    message_number(slack, 3)
    office.until_all_is_sent()
    office.kill()
    office.start()
    office.call("answer_run", run_id=answered, answer={"approve": False})
    office.call("cancel_run", run_id=cancelled)
    until_it_says(slack.messages[0], "Declined by")
    until_it_says(slack.messages[1], "Declined by")
    until_it_says(slack.messages[2], "needs no answer any more")

    # This one is closed while its message is on its way.
    posting, closed = threading.Event(), threading.Event()

    def hold_up_the_post(method: str) -> bool:
        if method == "chat.postMessage":
            posting.set()
            closed.wait(60)
        return False

    slack.is_busy = hold_up_the_post
    overtaken = office.ask()
    assert posting.wait(60)
    office.call("cancel_run", run_id=overtaken)
    closed.set()
    until_it_says(message_number(slack, 4), "needs no answer any more")

    office.ask(deadline_seconds=5, notify="#finance")
    until_it_says(message_number(slack, 5), "nobody answered in time")
    assert not any(message.buttons for message in slack.messages)


def test_a_step_names_its_channel_or_its_member(office: Office, slack: Slack, dana: str) -> None:
    office.ask(notify="#finance")
    assert message_number(slack, 1).channel == "C-finance"
    office.ask(notify="dana@example.com")
    assert message_number(slack, 2).channel == f"D-{dana}"
    office.ask(notify="#finanse")
    missed = message_number(slack, 3)
    assert missed.channel == "C-approvals" and "It is for #finanse, who could not be told" in missed.words
    assert "Nordic" not in missed.words and not missed.buttons


def test_slack_has_its_acknowledgement_and_its_dialog_before_a_slow_lookup_ends(
    office: Office, slack: Slack, dana: str
) -> None:
    run_id = office.ask()
    message = message_number(slack, 1)
    may_answer = threading.Event()
    slack.is_busy = lambda method: method == "users.info" and not may_answer.wait(60)
    press = slack.press_of(dana, message, "Give a reason…")
    assert slack.post(press).status_code == 200
    eventually(lambda: slack.dialogs)
    may_answer.set()
    dialog = dialog_of(slack, press)

    may_answer.clear()
    stranger = slack.add_user("eve@example.com")
    for user in (stranger, dana):
        assert slack.post(slack.submission_of(user, dialog, {"Your decision": "Approve"})).content == b""
    assert office.status(run_id) == "paused"
    may_answer.set()
    assert "not among those" in eventually(lambda: slack.whispers)[0]
    assert office.finished(run_id)["status"] == "completed"


def test_a_burst_is_neither_lost_nor_doubled_though_slack_asks_for_pauses(office: Office, slack: Slack) -> None:
    slack.channels |= {f"team-{number}" for number in range(40)}
    calls = itertools.count(1)
    slack.is_busy = lambda _: next(calls) % 70 == 0
    run_id = office.ask_many([f"#team-{number % 40}" for number in range(200)])
    message_number(slack, 200)
    office.call("cancel_run", run_id=run_id)
    eventually(lambda: not any(message.buttons for message in slack.messages))
    office.until_all_is_sent()
    numbers = [int(message.words.split("Pay number ")[1].split("?")[0]) for message in slack.messages]
    assert sorted(numbers) == list(range(200))


def test_socket_mode_needs_no_address_and_connects_again(office: Office, slack: Slack, dana: str) -> None:
    office.call("set_slack", bot_token=BOT_TOKEN, app_token=APP_TOKEN, channel="#approvals")
    [first] = eventually(lambda: slack.connections.copy())
    run_id = office.ask()
    message = message_number(slack, 1)
    assert slack.post(slack.press_of(dana, message, "Approve")).status_code == 401

    # Slack goes on using a connection for a while after it has asked for a new one.
    first.send(json.dumps({"type": "disconnect", "reason": "warning"}))
    eventually(lambda: len(slack.connections) == 2)
    press = slack.press_of(dana, message, "Give a reason…")
    envelope = slack.send_envelope(first, press)
    assert eventually(lambda: slack.acknowledgements.get(envelope)) == {"envelope_id": envelope}
    dialog = dialog_of(slack, press)

    slack.is_busy = lambda method: method == "apps.connections.open"
    for connection in slack.connections.copy():
        connection.close()
    eventually(lambda: "too many" in office.messenger("slack").get("listening_problem", ""))
    slack.is_busy = lambda _: False
    eventually(lambda: "listening_problem" not in office.messenger("slack"))
    [again] = eventually(lambda: slack.connections.copy())
    stranger = slack.add_user("eve@example.com")
    envelope = slack.send_envelope(again, slack.submission_of(stranger, dialog, {"Your decision": "Approve"}))
    assert eventually(lambda: slack.acknowledgements.get(envelope))["payload"]["response_action"] == "update"
    slack.send_envelope(again, slack.submission_of(dana, dialog, {"Your decision": "Approve"}))
    assert office.finished(run_id)["status"] == "completed"

    assert not office.has_on_disk(APP_TOKEN)
    office.call("remove_messenger", messenger="slack")
    eventually(lambda: not slack.connections)


def test_a_deleted_workspace_stops_listening(office: Office, slack: Slack) -> None:
    office.call("remove_messenger", messenger="slack")
    office.cli("workspaces", "create", "other", "--lend-providers")
    key = office.cli("keys", "create", "--name", "owner", "--role", "owner", "--workspace", "other")
    office.as_key(key, "set_slack", bot_token=BOT_TOKEN, app_token=APP_TOKEN)
    eventually(lambda: slack.connections)
    office.as_key(key, "delete_workspace", confirm_token=office.as_key(key, "delete_workspace")["confirm_token"])
    eventually(lambda: not slack.connections)


@pytest.mark.skipif(not POSTGRES, reason="Several nodes need PostgreSQL.")
def test_each_node_listens_and_a_question_is_posted_and_answered_once(office: Office, slack: Slack, dana: str) -> None:
    other = office.another_node()
    try:
        office.call("set_slack", bot_token=BOT_TOKEN, app_token=APP_TOKEN, channel="#approvals")
        eventually(lambda: len(slack.connections) == 2)
        run_id = office.ask()
        message = message_number(slack, 1)
        presses = [slack.press_of(dana, message, "Approve") for _ in slack.connections]
        for connection, press in zip(slack.connections, presses, strict=True):
            slack.send_envelope(connection, press)
        assert office.finished(run_id)["status"] == "completed"
        assert "closed meanwhile" in eventually(lambda: slack.whispers)[0]
        assert len(office.call("list_audit_log", via="slack")["items"]) == 1

        office.ask()
        message = message_number(slack, 2)
        office.until_all_is_sent()
        office.kill()
        eventually(lambda: len(slack.connections) == 1)
        slack.send_envelope(slack.connections[0], slack.press_of(dana, message, "Approve"))
        until_it_says(message, "Approved by Dana")
        assert len(slack.messages) == 2
    finally:
        other.kill()


def test_tokens_are_tried_before_they_are_kept(office: Office, slack: Slack) -> None:
    assert "invalid_auth" in office.refusal("set_slack", bot_token="xoxb-wrong", app_token=APP_TOKEN)
    assert "invalid_auth" in office.refusal("set_slack", bot_token=BOT_TOKEN, app_token="xapp-wrong")
    assert "starts with `xoxb-`" in office.refusal("set_slack", bot_token=APP_TOKEN, app_token=BOT_TOKEN)
    office.cli("workspaces", "create", "other", "--lend-providers")
    key = office.cli("keys", "create", "--name", "admin", "--role", "admin", "--workspace", "other")
    taken = office.as_key(key, "set_slack", bot_token=BOT_TOKEN, app_token=APP_TOKEN)
    assert "Another workspace uses this Slack app" in taken["error"]["message"]
    slack.scopes = "chat:write,users:read"
    assert "lacks `users:read.email`" in office.refusal("set_slack", bot_token=BOT_TOKEN, app_token=APP_TOKEN)

    office.call("set_slack", channel="#nowhere")
    assert "invite the app" in office.refusal("test_messenger", messenger="slack")
    assert office.call("test_messenger", messenger="slack", to="#finance") == {"sent_to": ["#finance"]}
    assert "A test" in slack.messages[0].words
