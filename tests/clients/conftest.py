"""A server of the test's own, a scripted model and Chromium. SYNAPSE_TEST_BINARY names the binary."""

import json
import os
import queue
import shlex
import shutil
import signal
import socket
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import Browser, Page, expect, sync_playwright

PATIENCE_SECONDS = 60


@contextmanager
def closed_by(close: Callable[[], object]) -> Iterator[None]:
    """Playwright would wait for ever for what does not close. This raises an error instead."""

    def give_up(*_: object) -> None:
        raise TimeoutError(f"{close} did not return within {PATIENCE_SECONDS} s.")

    try:
        yield
    finally:
        earlier = signal.signal(signal.SIGALRM, give_up)
        signal.alarm(PATIENCE_SECONDS)
        try:
            close()
        finally:
            signal.alarm(0)
            signal.signal(signal.SIGALRM, earlier)


def stop_serving(http: ThreadingHTTPServer) -> None:
    http.shutdown()
    http.server_close()


class Writing:
    """A reply that is streamed as the test says."""

    def __init__(self) -> None:
        self.events: queue.Queue[str | None] = queue.Queue()

    def say(self, text: str) -> None:
        self.events.put(json.dumps({"model": "test", "choices": [{"index": 0, "delta": {"content": text}}]}))

    def finish(self) -> None:
        choice = {"index": 0, "delta": {}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 11, "completion_tokens": 7}
        self.events.put(json.dumps({"model": "test", "choices": [choice], "usage": usage}))
        self.events.put("[DONE]")
        self.break_off()

    def break_off(self) -> None:
        self.events.put(None)

    def send_to(self, handler: BaseHTTPRequestHandler) -> None:
        handler.send_response(200)
        handler.send_header("content-type", "text/event-stream")
        handler.end_headers()
        while event := self.events.get(timeout=PATIENCE_SECONDS):
            handler.wfile.write(f"data: {event}\n\n".encode())


class Model:
    """Speaks OpenAI's wire. A request waits until the test has said what to reply."""

    def __init__(self) -> None:
        replies: queue.Queue[dict[str, Any] | Writing] = queue.Queue()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                self.rfile.read(int(self.headers["content-length"]))
                reply = replies.get(timeout=PATIENCE_SECONDS)
                if isinstance(reply, Writing):
                    reply.send_to(self)
                    return
                choice = {"message": reply, "finish_reason": "stop"}
                usage = {"prompt_tokens": 11, "completion_tokens": 7}
                self.send_response(200)
                self.send_header("content-type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps({"model": "test", "choices": [choice], "usage": usage}).encode())

        self.replies = replies
        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.http.serve_forever, daemon=True).start()

    def says(self, text: str) -> None:
        self.replies.put({"role": "assistant", "content": text})

    def writes(self) -> Writing:
        writing = Writing()
        self.replies.put(writing)
        return writing

    def calls(self, tool: str, **arguments: Any) -> None:
        call = {"id": "call", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        self.replies.put({"role": "assistant", "content": "", "tool_calls": [call]})


class Server:
    def __init__(self, folder: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.program = os.environ["SYNAPSE_TEST_BINARY"]
        self.url = f"http://127.0.0.1:{port}"
        self.settings = {
            "SYNAPSE_DATA_DIR": str(folder),
            "SYNAPSE_EMBEDDING_MODEL": "off",
            "SYNAPSE_LISTEN": f"127.0.0.1:{port}",
        }
        self.start()

    def start(self) -> None:
        command = [self.program, "serve", "--examples"]
        self.process = subprocess.Popen(command, env=self.settings, stderr=subprocess.PIPE, text=True)
        assert self.process.stderr
        printed = next(line for line in self.process.stderr if "claude mcp add" in line)
        self.relay = shlex.split(printed.split(" -- ")[1])
        threading.Thread(target=self.process.stderr.read, daemon=True).start()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait(PATIENCE_SECONDS)

    def cli(self, *arguments: str) -> str:
        return subprocess.check_output([self.program, *arguments], env=self.settings, text=True).strip()

    def call(self, operation: str, **arguments: Any) -> Any:
        return json.loads(self.cli("call", operation, json.dumps(arguments)))


@pytest.fixture
def server(tmp_path: Path) -> Iterator[Server]:
    server = Server(tmp_path / "data")
    yield server
    server.kill()


@pytest.fixture
def model(server: Server) -> Iterator[Model]:
    model = Model()
    server.call("set_provider", name="openai", url=f"http://127.0.0.1:{model.http.server_port}/v1", model="test")
    yield model
    stop_serving(model.http)


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    program = shutil.which("chromium")
    assert program, "These tests need chromium on the PATH."
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    playwright = sync_playwright().start()
    with closed_by(playwright.stop):
        browser = playwright.chromium.launch(executable_path=program)
        with closed_by(browser.close):
            yield browser


@pytest.fixture
def page(browser: Browser, server: Server) -> Iterator[Page]:
    """Signed in. A script's error, a breach of the security policy or a request to another host fails the test."""
    faults: list[str] = []
    context = browser.new_context()

    def close() -> None:
        # Chromium now and then never reports a context as closed. Closing the browser ends it all the same.
        with suppress(TimeoutError):
            context.close()

    with closed_by(close):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: faults.append(line.text) if "Content Security Policy" in line.text else None)
        page.on("request", lambda sent: None if sent.url.startswith("http://127.0.0.1") else faults.append(sent.url))
        page.goto(server.cli("open"))
        yield page
    assert not faults
