"""The processes of `command` and `python(call=…)`: their time, their crashes and their end."""

import signal
import sys
import textwrap

import pytest
from program_support import PLAIN, READS_AHEAD, THREADED, column, command, eventually, is_running, numbered

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

#: Each app answers with the milliseconds that it took by its own clock.
TIMED = "began = time.monotonic()\ntime.sleep(0.1)\nresult = (time.monotonic() - began) * 1000"
HELPERS = """
helpers = [subprocess.Popen(["sleep", "600"], start_new_session=alone) for alone in (False, True)]
with open("pids", "a") as pids: print(os.getpid(), *(helper.pid for helper in helpers), file=pids)
"""


def app(scorebox, kind, body, setup=""):
    """The SPEC of an app that runs `body`, which sets `result`."""
    loops = {"plain": PLAIN, "threaded": THREADED, "reads ahead": READS_AHEAD}
    if kind in loops:
        return command(scorebox, f"{body}\nreply = {{'outputs': result}}", setup=setup, loop=loops[kind])
    function = f"{kind} answer(n):\n{textwrap.indent(body, '    ')}\n    return result"
    scorebox.write("app.py", f"import os, re, subprocess, sys, threading, time\n{setup}\n{function}")
    return f'python(call="app:answer", python="{sys.executable}")'


def pids(scorebox):
    path = scorebox.folder / "pids"
    return path.read_text().split() if path.exists() else []


@pytest.mark.parametrize("kind", ["plain", "reads ahead", "threaded", "def", "async def"])
def test_latency_holds_neither_the_queue_nor_the_start_up(scorebox, kind):
    spec = app(scorebox, kind, TIMED, setup="time.sleep(0.5)")
    scorebox("run", numbered(scorebox, 10), "--predict", spec, "-s", "latency")
    excess = [row["latency/value"] - row["outputs"] for row in scorebox.rows()]
    assert excess[0] < 400 and sorted(excess)[7] < 80 and sorted(excess)[2] > -50, excess


@pytest.mark.parametrize("kind", ["plain", "reads ahead"])
def test_waiting_in_line_is_no_timeout(scorebox, kind):
    spec = app(scorebox, kind, "time.sleep(0.1)\nresult = str(n)")
    scorebox("run", numbered(scorebox, 15), "--predict", spec, "-s", "exact_match", "--timeout", "1s")
    assert column(scorebox, "exact_match/value") == [True] * 15


@pytest.mark.parametrize("kind", ["plain", "reads ahead", "threaded", "def"])
def test_a_crash_costs_one_row_however_many_were_in_flight(scorebox, kind):
    spec = app(scorebox, kind, "time.sleep(0.03 if n == 3 else 0.06)\nif n == 3: os._exit(7)\nresult = str(n)")
    scorebox("run", numbered(scorebox, 8), "--predict", spec, "-s", "exact_match", exit=3)
    assert column(scorebox, "outputs") == [None if n == 3 else str(n) for n in range(8)]
    assert "exit status: 7" in column(scorebox, "predict/error_message")[3]


@pytest.mark.parametrize(
    ("kind", "hang"),
    [
        ("reads ahead", "time.sleep(600)"),
        ("def", "re.match('(a*)*b', 'a' * 99)"),
        ("async def", "time.sleep(600)"),
    ],
)
def test_a_row_that_freezes_the_process_costs_one_row(scorebox, kind, hang):
    spec = app(scorebox, kind, f"if n == 2: {hang}\ntime.sleep(0.03)\nresult = str(n)")
    scorebox("run", numbered(scorebox, 6), "--predict", spec, "-s", "exact_match", "--timeout", "1s", exit=3)
    assert column(scorebox, "predict/error_code") == [None, None, "TIMEOUT", None, None, None]


def test_a_program_may_leave_after_each_reply(scorebox):
    spec = command(scorebox, "reply = {'value': n}", loop="answer(json.loads(input()))\ntime.sleep(0.05)")
    scorebox("run", numbered(scorebox, 4), "-s", spec)
    assert column(scorebox, "command/value") == [0, 1, 2, 3]


def test_a_program_may_tidy_up_when_its_input_ends(scorebox):
    spec = command(scorebox, "reply = {'value': n}", loop=f"{PLAIN}\nopen('tidied', 'w')")
    scorebox("run", numbered(scorebox, 2), "-s", spec)
    assert (scorebox.folder / "tidied").exists()


def test_a_program_that_cannot_start_up_is_not_started_for_every_row(scorebox):
    spec = command(scorebox, "pass", setup="open('starts', 'a').write('x')\nimport absent")
    assert "No module named 'absent'" in scorebox("run", numbered(scorebox, 50), "-s", spec, exit=3).stdout
    assert len((scorebox.folder / "starts").read_text()) <= 4


@on_linux
@pytest.mark.parametrize("kind", ["plain", "def"])
def test_a_crash_beside_live_helpers_is_seen_at_once_and_ends_them(scorebox, kind):
    setup = f"{HELPERS}\nif not os.fork(): time.sleep(600)"
    spec = app(scorebox, kind, "if n == 1: os._exit(3)\nresult = str(n)", setup)
    scorebox("run", numbered(scorebox, 3), "--predict", spec, "-s", "exact_match", exit=3, timeout=60)
    assert column(scorebox, "outputs") == ["0", None, "2"]
    assert len(pids(scorebox)) >= 3
    eventually(lambda: not any(map(is_running, pids(scorebox))))


@on_linux
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize(("kind", "when"), [("plain", "call"), ("def", "call"), ("def", "import")])
def test_nothing_outlives_scorebox(scorebox, how, kind, when):
    hang = f"{HELPERS}\ntime.sleep(600)"
    spec = app(scorebox, kind, hang, setup=hang if when == "import" else "")
    with scorebox.start("run", numbered(scorebox, 1), "--predict", spec, "-s", "exact_match") as run:
        try:
            eventually(lambda: len(pids(scorebox)) == 3)
            run.send_signal(how)
            assert run.wait(timeout=30) != 0
        finally:
            run.kill()
    eventually(lambda: not any(map(is_running, pids(scorebox))))


def test_an_import_that_blocks_is_refused_at_the_timeout(scorebox):
    spec = app(scorebox, "def", "pass", setup="print('connecting', flush=True)\ntime.sleep(600)")
    done = scorebox("run", numbered(scorebox, 1), "--predict", spec, "--timeout", "1s", exit=2, timeout=60)
    assert "still loading your code after 5s" in done.stderr and "connecting" in done.stderr


def test_a_program_that_never_reads_is_waited_for_once(scorebox):
    spec = command(scorebox, "pass", ', startup_timeout="300ms"', setup="time.sleep(600)")
    printed = scorebox("run", numbered(scorebox, 500), "-s", spec, exit=3, timeout=60).stdout
    assert "still not reading its standard input after 300ms" in printed
