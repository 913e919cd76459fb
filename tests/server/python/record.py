"""Writes CPython's answer below each snippet in `snippets.txt`. Run it after adding one: `python3 record.py`."""

import json
import os
import time
from pathlib import Path

HERE = Path(__file__).parent
ANSWER = "\n# => "


def answer(code: str) -> str:
    variables = {"__name__": "__main__", "json": json, "state": json.loads((HERE / "state.json").read_text())}
    try:
        exec(code, variables)
    except Exception as error:
        return f"raises {type(error).__name__}"
    return json.dumps(variables["result"], ensure_ascii=False)


def answer_apart(code: str) -> str:
    """A snippet may change the decimal context or a module, so each runs in a copy of this process."""
    reading, writing = os.pipe()
    if os.fork() == 0:
        os.write(writing, answer(code).encode())
        os._exit(0)
    os.close(writing)
    with open(reading, encoding="utf-8") as pipe:
        return pipe.read()


os.environ["TZ"] = "UTC"
time.tzset()
file = HERE / "snippets.txt"
snippets = [block.split(ANSWER)[0] for block in file.read_text().strip().split("\n\n")]
file.write_text("\n".join(f"{code}{ANSWER}{answer_apart(code)}\n" for code in snippets))
