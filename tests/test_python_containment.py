"""A Python scorer that misbehaves loses its row, with the right code, and nothing else."""

import socket

import pytest

SOURCE = """
import os, socket, subprocess, sys, time, urllib.request
from mlflow.genai.scorers import scorer

@scorer
def honest(outputs):
    return len(outputs)

def recurse():
    return recurse()

def misbehave():
    {action}

@scorer
def wild(outputs):
    return misbehave() if outputs == "go" else True
"""


def second_row(scorebox, action, *flags):
    """Runs `action` on the second of three rows, and returns that row."""
    scorebox.write("data.jsonl", [{"outputs": text} for text in ("a", "go", "abc")])
    scorebox.write("s.py", SOURCE.format(action=action))
    done = scorebox("run", "data.jsonl", "-s", "s.py", *flags, exit=None)
    first, second, third = rows = scorebox.rows()
    assert [row["honest/value"] for row in rows] == [1, 2, 3]
    assert first["wild/value"] is third["wild/value"] is True
    assert done.returncode == (3 if "wild/error_code" in second else 0)
    return second | {"printed": done.stdout + done.stderr}


@pytest.mark.parametrize(
    ("action", "code", "flags"),
    [
        ("while True: pass", "FUEL_EXHAUSTED", ["--fuel", "500000000"]),
        ("hoard = []\n    while True: hoard.append(bytearray(1 << 20))", "MEMORY_LIMIT", []),
        ("return 'x' * (2**31 - 1)", "MEMORY_LIMIT", []),
        ("return [0] * 2**30", "MEMORY_LIMIT", []),
        ("time.sleep(3600)", "TIMEOUT", []),
        ("while True: print('x' * 9999)", "FUEL_EXHAUSTED", ["--fuel", "500000000"]),
        ("return 'x' * 9_000_000", "OUTPUT_LIMIT", []),
        ("sys.exit(0)", "TRAP", []),
        ("os._exit(3)", "TRAP", []),
        ("recurse()", "SCORER_ERROR", []),
        ("raise KeyboardInterrupt", "SCORER_ERROR", []),
        ("return float('inf')", "INVALID_SCORER_VALUE", []),
        ("return open('data.jsonl').read()", "DENIED", []),
        ("return str(os.listdir('/home'))", "DENIED", []),
        ("open('s.py', 'w')", "DENIED", []),
        ("subprocess.run(['true'])", "DENIED", []),
    ],
)
def test_misbehaviour_costs_one_row(scorebox, action, code, flags):
    assert second_row(scorebox, action, *flags)["wild/error_code"] == code


def test_a_file_of_the_host_is_out_of_reach(scorebox):
    secret = scorebox.folder / scorebox.write("secret.txt", "hunter2")
    row = second_row(scorebox, f"return open({str(secret)!r}).read()")
    assert row["wild/error_code"] == "DENIED" and "include" in row["wild/error_message"]


def test_the_environment_is_empty(scorebox):
    scorebox.env["TEAM_TOKEN"] = "hunter2"
    assert second_row(scorebox, "return os.environ['TEAM_TOKEN']")["wild/error_code"] == "DENIED"
    assert second_row(scorebox, "return len(os.environ)")["wild/value"] == 0


@pytest.mark.parametrize(
    "action",
    [
        "socket.create_connection(('127.0.0.1', PORT))",
        "socket.socket().connect(('127.0.0.1', PORT))",
        "urllib.request.urlopen('http://127.0.0.1:PORT')",
        "urllib.request.urlopen('https://127.0.0.1:PORT')",
    ],
)
def test_the_network_is_out_of_reach(scorebox, action):
    with socket.create_server(("127.0.0.1", 0)) as server:
        row = second_row(scorebox, action.replace("PORT", str(server.getsockname()[1])))
        assert row["wild/error_code"] == "DENIED" and "fetch" in row["wild/error_message"]
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_failure_shows_the_authors_traceback_and_prints(scorebox):
    row = second_row(scorebox, "print('about to divide'); return 1 / 0")
    assert row["wild/error_message"] == "ZeroDivisionError: division by zero"
    assert all(part in row["printed"] for part in ('"s.py", line 13, in misbehave', "return 1 / 0", "about to divide"))
    assert "scorebox_runtime" not in row["printed"]


def test_an_honest_scorer_on_a_megabyte_meets_no_limit(scorebox):
    source = "import collections, re\nfrom scorebox import scorer\n@scorer\ndef distinct(answer):\n"
    scorebox.write("s.py", source + "    return len(collections.Counter(re.findall(r'\\w+', answer.lower())))")
    scorebox.write("data.jsonl", [{"outputs": " ".join(f"Wörd{n}" for n in range(100_000))}])
    assert scorebox.json("run", "data.jsonl", "-s", "s.py")["metrics"] == {"distinct/mean": 100_000}
