"""Programs for `command`, and what tests observe of them."""

import json
import sys
import textwrap
import time
from pathlib import Path

LOOP = """
import json, os, subprocess, sys, threading, time
{setup}
def answer(row):
    n = row["inputs"]["n"]
{body}
    sys.stdout.write(json.dumps({{"id": row.get("id"), **reply}}) + "\\n")
    sys.stdout.flush()
{loop}
"""
PLAIN = "for line in sys.stdin: answer(json.loads(line))"
THREADED = "for line in sys.stdin: threading.Thread(target=answer, args=[json.loads(line)]).start()"
#: Like a loop over Node's `readline`, it takes all that it is sent and still answers in turn.
READS_AHEAD = """
import queue
lines = queue.Queue()
threading.Thread(target=lambda: [*map(lines.put, sys.stdin), lines.put(None)], daemon=True).start()
for line in iter(lines.get, None): answer(json.loads(line))
"""


def command(scorebox, body, extra="", *, setup="", loop=PLAIN):
    """The SPEC of a program that runs `body` for each `row` and its input `n`. It sets `reply`, less the id."""
    scorebox.write("program.py", LOOP.format(setup=setup, body=textwrap.indent(body, "    "), loop=loop))
    return f"command(run={json.dumps([sys.executable, '-S', 'program.py'])}{extra})"


def numbered(scorebox, count):
    return scorebox.write("rows.jsonl", [{"inputs": {"n": n}, "expected_response": str(n)} for n in range(count)])


def column(scorebox, key):
    return [row.get(key) for row in scorebox.rows()]


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
