"""Does each tutorial as its reader would: in real terminals, with only what the page says.

These parts of a page are instructions:

- An `sh` block is typed into the terminal. `RUN_ID` is the last run's id that the terminal has shown.
- A `text` block is what that terminal shows next. Ids, times and Synapse's version may differ, and a line of `...`
  stands for any lines. What follows a question's prompt in it is typed.
- A `diff` block changes a line of the file that the paragraph before it names with "Change one line in `PATH`".
- Any other block is a file, which the paragraph before it names with "Save this as `PATH`".
- **terminal 2** moves to that terminal, and **Ctrl-C** presses those keys.
"""

import os
import re
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pexpect
import pytest
from conftest import PATIENCE_SECONDS
from markdown_it import MarkdownIt

DOCS = Path(__file__).parents[2] / "docs"
INDEX = DOCS / "tutorials" / "README.md"
TUTORIALS = [INDEX.with_name(name) for name in re.findall(r"^\| \d \| \[.+?\]\((.+?)\)", INDEX.read_text(), re.M)]

SERVER_PORT_ON_THE_PAGE = "3000"
SHOP_PORT_ON_THE_PAGE = "8765"

SHELL_PROMPT = re.compile(r"<ready in (.*)>\Z")
QUESTION = re.compile(r"(approve \(yes or no\):|reason \(.*?\):|.*`caller`.* Reply.*?:) ?(.*)")
RUN_ID = re.compile(r"run_[0-9a-f]{32}")
WILDCARDS = [r"(?<=_)[0-9a-f]{32}", r"\d{4}-\d\d-\d\dT[\d:.]+Z", r"(?<=ynapse )\d+\.\d+\.\d+"]


def without_what_varies(text: str) -> str:
    text = re.sub("|".join(WILDCARDS), "*", text)
    return "".join(re.sub(" +", " ", line).rstrip() + "\n" for line in text.strip().splitlines())


def fits(shown: str, expected: str) -> bool:
    lines = without_what_varies(expected).splitlines(keepends=True)
    pattern = "".join(r"(?:.*\n)*?" if line == "...\n" else re.escape(line) for line in lines)
    return re.fullmatch(pattern, without_what_varies(shown)) is not None


def path_after(instruction: str, paragraph: str) -> str:
    path = re.search(f"{instruction} `(.+?)`", paragraph)
    assert path, f"This does not say what to do with the block after it: {paragraph}"
    return path[1]


def change_line(file: Path, diff: str) -> None:
    old, new = diff.splitlines()
    lines = file.read_text().splitlines()
    lines[lines.index(old.removeprefix("-"))] = new.removeprefix("+")
    file.write_text("\n".join(lines) + "\n")


def heed_ctrl_c() -> None:
    """Tests that were started in the background ignore that signal, and so would all that they start."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Terminal:
    """A shell. It holds what its last command has shown, beside what the page says of that."""

    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        environment = environment | {"PS1": "<ready in $PWD>", "PS2": "", "TERM": "dumb"}
        options = ["--norc", "--noprofile", "--noediting"]
        self.shell = pexpect.spawn(
            "bash", options, cwd=folder, env=environment, echo=False, encoding="utf-8", preexec_fn=heed_ctrl_c
        )
        self.screen = ""
        self.expected = ""
        self.last_run_id = ""

    def run(self, commands: str) -> None:
        self.finish()
        self.screen = self.expected = ""
        # The braces make one command of the block, so that the shell's prompt comes only after all of it.
        self.shell.send("{\n" + commands.replace("RUN_ID", self.last_run_id) + "}\n")

    def expect(self, output: str) -> None:
        lines = output.splitlines()
        for number, line in enumerate(lines, start=1):
            question = QUESTION.fullmatch(line)
            # A question on the last line is left open.
            if question and number < len(lines):
                self.answer(prompt=question[1], answer=question[2])
            else:
                self.expected += line + "\n"
        self.read_until(self.shows_what_is_expected)

    def answer(self, prompt: str, answer: str) -> None:
        self.expected += prompt + " "
        self.read_until(self.shows_what_is_expected)
        self.shell.sendline(answer)
        self.screen += answer + "\n"
        self.expected += answer + "\n"

    def interrupt(self) -> None:
        # Whatever has been printed since the page last looked is a difference too.
        while self.read(seconds=0):
            pass
        assert self.shows_what_is_expected(), self.difference()
        self.shell.sendintr()
        self.expected += "...\n"
        self.finish()

    def finish(self) -> Path:
        """Waits until the command has ended, and returns the folder that the shell is in."""
        self.read_until(lambda: self.folder() is not None and self.shows_what_is_expected())
        self.last_run_id = [self.last_run_id, *RUN_ID.findall(self.screen)][-1]
        folder = self.folder()
        assert folder
        return folder

    def folder(self) -> Path | None:
        """There is none while a command runs."""
        prompt = SHELL_PROMPT.search(self.screen)
        return Path(prompt[1]) if prompt else None

    def shows_what_is_expected(self) -> bool:
        return fits(SHELL_PROMPT.sub("", self.screen), self.expected)

    def read_until(self, is_done: Callable[[], bool]) -> None:
        while not is_done():
            if self.folder() or not self.read(PATIENCE_SECONDS):
                pytest.fail(self.difference())

    def read(self, seconds: float) -> bool:
        try:
            self.screen += self.shell.read_nonblocking(65536, seconds).replace("\r", "")
        except pexpect.TIMEOUT:
            return False
        return True

    def difference(self) -> str:
        return f"The page says:\n{self.expected}\nThe terminal shows:\n{self.screen}"


class Reader:
    """Has a new home folder, a clone in which the binary is built, no API key and no network."""

    def __init__(self, home: Path) -> None:
        self.clone = home / "synapse"
        self.binary = self.clone / "target" / "release" / "synapse"
        self.binary.parent.mkdir(parents=True)
        self.binary.symlink_to(Path(os.environ["SYNAPSE_TEST_BINARY"]).resolve())
        (self.clone / "docs").symlink_to(DOCS)
        with socket.create_server(("127.0.0.1", 0)) as server, socket.create_server(("127.0.0.1", 0)) as shop:
            self.ports = {
                SERVER_PORT_ON_THE_PAGE: str(server.getsockname()[1]),
                SHOP_PORT_ON_THE_PAGE: str(shop.getsockname()[1]),
            }
        self.environment = {
            "HOME": str(home),
            # The index tells its reader to put the first of these on each terminal's PATH.
            "PATH": os.pathsep.join([str(home / ".local" / "bin"), str(Path(sys.executable).parent), os.defpath]),
            "SYNAPSE_LISTEN": f"127.0.0.1:{self.ports[SERVER_PORT_ON_THE_PAGE]}",
            "HF_ENDPOINT": f"http://127.0.0.1:{self.ports[SHOP_PORT_ON_THE_PAGE]}",
            "HF_HUB_OFFLINE": "1",
        }
        self.terminals: dict[str, Terminal] = {}

    def follow(self, page: Path) -> None:
        text = re.sub(rf"\b({'|'.join(self.ports)})\b", lambda port: self.ports[port[0]], page.read_text())
        terminal = self.terminal("1")
        paragraph = ""
        for token in MarkdownIt().parse(text):
            if token.type == "inline":
                paragraph = " ".join(token.content.split())
                for number in re.findall(r"\*\*(?:terminal (\d)|Ctrl-C)\*\*", paragraph):
                    if number:
                        terminal = self.terminal(number)
                    else:
                        terminal.interrupt()
            elif token.type == "fence" and token.info == "sh":
                terminal.run(token.content)
            elif token.type == "fence" and token.info == "text":
                terminal.expect(token.content)
            elif token.type == "fence" and token.info == "diff":
                change_line(terminal.finish() / path_after("Change one line in", paragraph), token.content)
            elif token.type in ("fence", "code_block"):
                (terminal.finish() / path_after("Save this as", paragraph)).write_text(token.content)
        # A page leaves no command running.
        for terminal in self.terminals.values():
            terminal.finish()
        self.close_terminals()

    def terminal(self, number: str) -> Terminal:
        if number not in self.terminals:
            self.terminals[number] = Terminal(self.clone, self.environment)
        return self.terminals[number]

    def close_terminals(self) -> None:
        while self.terminals:
            _, terminal = self.terminals.popitem()
            terminal.shell.close()

    def leave(self) -> None:
        """Ends what a page that failed has left running."""
        self.close_terminals()
        subprocess.run([self.binary, "stop"], env=self.environment, check=True, timeout=2 * PATIENCE_SECONDS)


@pytest.fixture
def reader(tmp_path: Path) -> Iterator[Reader]:
    reader = Reader(tmp_path)
    yield reader
    reader.leave()


def test_the_index_lists_every_tutorial() -> None:
    assert {INDEX, *TUTORIALS} == set(INDEX.parent.glob("*.md"))


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_tutorial_stands_alone(reader: Reader, page: Path) -> None:
    reader.follow(INDEX)
    reader.follow(page)


def test_the_tutorials_work_one_after_another(reader: Reader) -> None:
    for page in [INDEX, *TUTORIALS]:
        reader.follow(page)
