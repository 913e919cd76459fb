"""Deliveries that are signed by their senders' own libraries."""

import base64
import gzip
import json
import time
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlencode

import httpx
import pytest
import standardwebhooks
import stripe
import svix
from conftest import Server
from slack_sdk.signature import SignatureVerifier
from twilio.request_validator import RequestValidator  # type: ignore[import-untyped]

SECRET = "whsec_" + base64.b64encode(b"twenty-five bytes of key.").decode()
FORM = {"content-type": "application/x-www-form-urlencoded"}


class Hook:
    """A webhook whose runs end at once."""

    def __init__(self, server: Server, scheme: str) -> None:
        server.call("create_orchestration", name="Take", steps=[{"id": "end", "type": "end"}])
        made = server.call("create_webhook", orchestration_id="Take", verify={"scheme": scheme, "variable": "SECRET"})
        server.call("set_variable", name="SECRET", value=SECRET)
        self.server = server
        self.path: str = made["path"]

    def post(self, body: str | bytes, headers: dict[str, str], query: str = "") -> httpx.Response:
        return httpx.post(self.server.url + self.path + query, content=body, headers=headers, trust_env=False)

    def messages(self) -> list[Any]:
        """The message of each run, read as JSON, with the oldest first."""
        listed = reversed(self.server.call("list_runs")["runs"])
        runs = [self.server.call("get_run", run_id=run["run_id"], include_steps=True) for run in listed]
        return [json.loads(run["state"]["user_input"]) for run in runs]


def test_stripe(server: Server) -> None:
    hook = Hook(server, "stripe")
    event = {"id": "evt_1", "object": "event", "type": "invoice.paid", "data": {"name": "Café ☕"}}
    body = json.dumps(event, indent=2, ensure_ascii=False)

    def signed(secret: str, seconds_ago: int) -> dict[str, str]:
        sign: Any = stripe.WebhookSignature.generate_signature_header
        return {"stripe-signature": sign(body, secret, int(time.time()) - seconds_ago)}

    assert hook.post(body, signed("whsec_other", 0)).status_code == 401
    assert hook.post(body, signed(SECRET, 600)).status_code == 401
    first = hook.post(body, signed(SECRET, 60))
    again = hook.post(gzip.compress(body.encode()), signed(SECRET, 0) | {"content-encoding": "gzip"})
    assert (first.status_code, first.json()) == (202, again.json())
    assert hook.messages() == [event]


def test_slack(server: Server) -> None:
    hook = Hook(server, "slack")

    def send(body: str, headers: dict[str, str], seconds_ago: int = 0) -> httpx.Response:
        now = str(int(time.time()) - seconds_ago)
        signature = SignatureVerifier(SECRET).generate_signature(timestamp=now, body=body)
        return hook.post(body, headers | {"x-slack-request-timestamp": now, "x-slack-signature": signature or ""})

    challenge = json.dumps({"type": "url_verification", "challenge": "abc"})
    assert hook.post(challenge, {}).status_code == 401
    assert send(challenge, {}).json() == {"challenge": "abc"}
    event = {"type": "event_callback", "event_id": "Ev1", "event": {"type": "app_mention"}}
    assert send(json.dumps(event), {}, 600).status_code == 401
    assert send(json.dumps(event), {}, 60).status_code == 200
    assert send(json.dumps(event), {"x-slack-retry-num": "1"}).status_code == 200
    command = {"command": "/order", "text": "7 & 8"}
    action = {"type": "block_actions", "actions": [{"value": "yes"}]}
    for form in (command, {"payload": json.dumps(action)}):
        reply = send(urlencode(form), FORM)
        assert (reply.status_code, reply.text) == (200, "")
    assert hook.messages() == [event, command, action]


@pytest.mark.parametrize("family", ["webhook", "svix"])
def test_standard_webhooks(server: Server, family: str) -> None:
    hook = Hook(server, "standard")
    library = svix.Webhook(SECRET) if family == "svix" else standardwebhooks.Webhook(SECRET)
    body = json.dumps({"type": "user.created"})

    def signed(message_id: str, minutes_ago: int) -> dict[str, str]:
        when = datetime.now(UTC) - timedelta(minutes=minutes_ago)
        return {
            f"{family}-id": message_id,
            f"{family}-timestamp": str(int(when.timestamp())),
            f"{family}-signature": "v1,b2xk " + library.sign(message_id, when, body),
        }

    assert hook.post(body, signed("msg_1", 10)).status_code == 401
    assert hook.post(body, signed("msg_1", 0) | {f"{family}-id": "msg_9"}).status_code == 401
    for message_id, minutes_ago in (("msg_1", 1), ("msg_1", 0), ("msg_2", 0)):
        assert hook.post(body, signed(message_id, minutes_ago)).status_code == 202
    answer = hook.post("", {"webhook-challenge": "abc"}).headers["webhook-challenge-response"]
    standardwebhooks.Webhook(SECRET).verify_endpoint_verification_response("abc", answer)
    assert len(hook.messages()) == 2


def test_twilio(server: Server) -> None:
    hook = Hook(server, "twilio")
    validator = RequestValidator(SECRET)
    text = {"To": "+15550100", "From": "+15550199", "Body": "Héllo & bye", "SmsStatus": "received"}

    def signed(base: str, query: str, form: dict[str, str], algorithm: str | None = None) -> dict[str, str]:
        return {"x-twilio-signature": validator.compute_signature(base + hook.path + query, form, algorithm)}

    assert hook.post(urlencode(text | {"Body": "Other"}), FORM | signed(server.url, "", text)).status_code == 401
    assert hook.post(urlencode(text), FORM | signed("https://example.com", "", text)).status_code == 401
    same_text = FORM | {"i-twilio-idempotency-token": "one"}
    for query, headers in (
        ("?a=1", signed(server.url, "?a=1", text)),
        ("", signed(server.url, "", text, "HMAC_SHA256")),
        ("", signed("https://example.com:443", "", text) | {"host": "example.com"}),
    ):
        reply = hook.post(urlencode(text), same_text | headers, query)
        assert (reply.status_code, reply.headers["content-type"]) == (200, "text/xml")
        assert reply.text.endswith("<Response/>")
    query = "?bodySHA256=" + validator.compute_hash('{"a": 1}')
    assert hook.post('{"a": 2}', signed(server.url, query, {}), query).status_code == 401
    assert hook.post('{"a": 1}', signed(server.url, "", {})).status_code == 401
    assert hook.post('{"a": 1}', signed(server.url, query, {}), query).status_code == 200
    assert hook.messages() == [text, {"a": 1}]
