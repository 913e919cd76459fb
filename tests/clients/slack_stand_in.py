"""Slack's side, on loopback, after its published API. Its own SDK checks the blocks and makes the signatures."""

import itertools
import json
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlencode

import httpx
from slack_sdk.models.blocks import Block
from slack_sdk.models.views import View
from slack_sdk.signature import SignatureVerifier
from slack_sdk.socket_mode.request import SocketModeRequest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import ServerConnection, serve

Json = dict[str, Any]

BOT_TOKEN = "xoxb-a-secret-bot-token"
APP_TOKEN = "xapp-a-secret-app-token"
SIGNING_SECRET = "a-secret-for-signing"
TEAM = "T0ACME"
TRIGGER_SECONDS = 3


class Refused(Exception):
    """Its text is the `error` of Slack's reply."""


def nodes(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else []:
        yield from nodes(child)


def check_blocks(blocks: list[Json], most: int) -> None:
    """The SDK's classes raise an error for a part that is too long, and drop a field that they do not know."""
    assert 0 < len(blocks) <= most
    assert [block.to_dict() for block in Block.parse_all(blocks)] == blocks
    assert all(node["text"] for node in nodes(blocks) if "text" in node)
    assert not [node for node in nodes(blocks) if node.get("type") == "mrkdwn"]


@dataclass
class Surface:
    """A message or a dialog."""

    content: Json

    @property
    def words(self) -> str:
        """As a person sees them."""
        texts = [node["text"] for node in nodes(self.content["blocks"]) if isinstance(node.get("text"), str)]
        return " ".join(texts).replace("\u2060", "")

    @property
    def buttons(self) -> dict[str, Json]:
        return {node["text"]["text"]: node for node in nodes(self.content["blocks"]) if node.get("type") == "button"}

    @property
    def links(self) -> list[str]:
        return [node["url"] for node in nodes(self.content["blocks"]) if "url" in node]

    @property
    def inputs(self) -> dict[str, Json]:
        return {block["label"]["text"]: block for block in self.content["blocks"] if block["type"] == "input"}


@dataclass
class Message(Surface):
    channel: str
    ts: str


@dataclass
class Slack:
    users: dict[str, Json] = field(default_factory=dict)
    channels: set[str] = field(default_factory=lambda: {"approvals", "finance"})
    scopes: str = "chat:write,chat:write.public,users:read,users:read.email"
    messages: list[Message] = field(default_factory=list)
    dialogs: dict[str, Surface] = field(default_factory=dict)
    # What was shown only to whoever pressed.
    whispers: list[str] = field(default_factory=list)
    connections: list[ServerConnection] = field(default_factory=list)
    acknowledgements: dict[str, Json] = field(default_factory=dict)
    # It is called with a method's name before each call, and returns whether to answer 429.
    is_busy: Callable[[str], bool] = lambda _: False
    request_url: str = ""
    # A test may use this server as a tool's site too.
    other_paths: list[str] = field(default_factory=list)
    # What the real service would have refused as malformed.
    faults: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.triggers: dict[str, float] = {}
        self.counter = itertools.count(1)
        slack = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
                status, reply = slack.answer(self.path, self.headers.get("authorization", ""), body)
                self.send_response(status)
                self.send_header("content-type", "application/json")
                self.send_header(*(("retry-after", "1") if status == 429 else ("x-oauth-scopes", slack.scopes)))
                self.end_headers()
                self.wfile.write(json.dumps(reply).encode())

            def log_message(self, *_: Any) -> None:
                pass

        ThreadingHTTPServer.request_queue_size = 128
        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.http.server_port}"
        self.sockets = serve(self.hold_connection, "127.0.0.1", 0)
        for server in (self.http, self.sockets):
            threading.Thread(target=server.serve_forever, daemon=True).start()

    def close(self) -> None:
        self.http.shutdown()
        self.http.server_close()
        self.sockets.shutdown()

    def add_user(self, email: str, **differences: Any) -> str:
        user_id = f"U{next(self.counter):08}"
        usual = {"team_id": TEAM, "deleted": False, "is_bot": False, "is_email_confirmed": True}
        self.users[user_id] = {"id": user_id, "profile": {"email": email}, **usual, **differences}
        return user_id

    # The Web API.

    def answer(self, path: str, authorization: str, body: str) -> tuple[int, Json]:
        if path == "/response":
            whisper = json.loads(body)
            if whisper["response_type"] != "ephemeral" or whisper["replace_original"]:
                self.faults.append(f"everyone sees {whisper}")
            self.whispers.append(whisper["text"].replace("\u2060", ""))
            return 200, {"ok": True}
        if not path.startswith("/api/"):
            self.other_paths.append(path)
            return 200, {}
        method = path.removeprefix("/api/")
        if authorization != f"Bearer {APP_TOKEN if method == 'apps.connections.open' else BOT_TOKEN}":
            return 200, {"ok": False, "error": "invalid_auth"}
        if self.is_busy(method):
            return 429, {"ok": False, "error": "ratelimited"}
        arguments: Json = dict(parse_qsl(body))
        arguments |= {name: json.loads(arguments[name]) for name in ("blocks", "view") if name in arguments}
        try:
            return 200, {"ok": True, **getattr(self, method.replace(".", "_"))(arguments)}
        except Refused as error:
            return 200, {"ok": False, "error": str(error)}
        except Exception as error:
            self.faults.append(f"{method}: {error!r} in {arguments}")
            return 200, {"ok": False, "error": "invalid_blocks"}

    def auth_test(self, _: Json) -> Json:
        return {"team": "Acme", "team_id": TEAM, "user_id": "U0BOT", "bot_id": "B0BOT"}

    def apps_connections_open(self, _: Json) -> Json:
        return {"url": f"ws://127.0.0.1:{self.sockets.socket.getsockname()[1]}/link/?ticket={uuid.uuid4()}"}

    def users_info(self, arguments: Json) -> Json:
        if arguments["user"] not in self.users:
            raise Refused("user_not_found")
        return {"user": self.users[arguments["user"]]}

    def users_lookupByEmail(self, arguments: Json) -> Json:
        for user in self.users.values():
            if user["profile"]["email"].lower() == arguments["email"]:
                return {"user": user}
        raise Refused("users_not_found")

    def chat_postMessage(self, arguments: Json) -> Json:
        name = arguments["channel"].removeprefix("#")
        if name not in self.channels and name not in self.users:
            raise Refused("channel_not_found")
        check_blocks(arguments["blocks"], 50)
        assert len(arguments["text"]) <= 4000
        message = Message(arguments, f"{'D' if name in self.users else 'C'}-{name}", f"1.{next(self.counter):06}")
        self.messages.append(message)
        return {"channel": message.channel, "ts": message.ts}

    def chat_update(self, arguments: Json) -> Json:
        check_blocks(arguments["blocks"], 50)
        for message in self.messages:
            if (message.channel, message.ts) == (arguments["channel"], arguments["ts"]):
                message.content = arguments
                return {"channel": message.channel, "ts": message.ts}
        raise Refused("message_not_found")

    def views_open(self, arguments: Json) -> Json:
        if arguments["trigger_id"] not in self.triggers:
            raise Refused("exchanged_trigger_id")
        if time.monotonic() - self.triggers.pop(arguments["trigger_id"]) > TRIGGER_SECONDS:
            raise Refused("expired_trigger_id")
        return self.views_update({"view_id": f"V{arguments['trigger_id']}", "view": arguments["view"]})

    def views_update(self, arguments: Json) -> Json:
        view = arguments["view"]
        View(**view).validate_json()
        check_blocks(view["blocks"], 100)
        assert "submit" in view or not Surface(view).inputs
        self.dialogs[arguments["view_id"]] = Surface(view)
        return {"view": {"id": arguments["view_id"]}}

    # What people do.

    def interaction(self, kind: str, user: str) -> Json:
        trigger_id = str(uuid.uuid4())
        self.triggers[trigger_id] = time.monotonic()
        who = {"id": user, "username": "someone", "team_id": TEAM}
        return {"type": kind, "user": who, "team": {"id": TEAM}, "api_app_id": "A0APP", "trigger_id": trigger_id}

    def press_of(self, user: str, message: Message, label: str) -> Json:
        place = {"type": "message", "message_ts": message.ts, "channel_id": message.channel, "is_ephemeral": False}
        action = {**message.buttons[label], "block_id": "x1", "action_ts": str(time.time())}
        details = {"container": place, "response_url": f"{self.url}/response", "actions": [action]}
        return self.interaction("block_actions", user) | details

    def submission_of(self, user: str, dialog: Surface, typed: dict[str, str | None]) -> Json:
        """`typed` is by label. An option is chosen by its text."""
        values = {}
        for label, block in dialog.inputs.items():
            element = block["element"]
            given = typed.pop(label, element.get("initial_value"))
            assert given or block["optional"], f"Slack does not send a form without {label}"
            if "options" in element:
                chosen = (option for option in element["options"] if option["text"]["text"] == given)
                state = {"selected_option": next(chosen) if given else None}
            else:
                state = {"selected_date" if element["type"] == "datepicker" else "value": given}
            values[block["block_id"]] = {element["action_id"]: {"type": element["type"], **state}}
        assert not typed
        return self.interaction("view_submission", user) | {"view": {**dialog.content, "state": {"values": values}}}

    def post(self, payload: Json, secret: str = SIGNING_SECRET, age_seconds: int = 0) -> httpx.Response:
        body = urlencode({"payload": json.dumps(payload)})
        timestamp = str(int(time.time()) - age_seconds)
        headers = {
            "content-type": "application/x-www-form-urlencoded",
            "x-slack-request-timestamp": timestamp,
            "x-slack-signature": SignatureVerifier(secret).generate_signature(timestamp=timestamp, body=body) or "",
        }
        return httpx.post(self.request_url, content=body, headers=headers, timeout=60)

    # Socket Mode.

    def hold_connection(self, connection: ServerConnection) -> None:
        self.connections.append(connection)
        try:
            connection.send(json.dumps({"type": "hello", "num_connections": len(self.connections)}))
            for text in connection:
                acknowledgement = json.loads(text)
                self.acknowledgements[acknowledgement["envelope_id"]] = acknowledgement
        except ConnectionClosed:
            pass
        finally:
            self.connections.remove(connection)

    def send_envelope(self, connection: ServerConnection, payload: Json) -> str:
        takes_a_reply = payload["type"] == "view_submission"
        request = SocketModeRequest("interactive", str(uuid.uuid4()), payload, takes_a_reply)
        connection.send(json.dumps(vars(request)))
        return request.envelope_id
