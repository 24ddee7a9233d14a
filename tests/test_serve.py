"""`scorebox serve`: its results, who may call, its limits, and the worker process."""

import json
import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from live_support import GUARDRAIL, wait_for
from made_up import word_problems
from mock_model import KEY, Reply, verdict

TOKEN = "t0ken-for-these-tests-only"
ROW = {"outputs": "Lima", "expectations": {"expected_response": "lima"}}
SCORERS = """
import os
import random
import scorebox

@scorebox.scorer
def length(outputs):
    while outputs == "loop":
        pass
    return len(outputs)

@scorebox.scorer
def remembers(outputs):
    seen = getattr(random, "seen", "")
    exec("random.seen = seen + outputs", {"random": random, "seen": seen, "outputs": outputs})
    return scorebox.Feedback(value=True, rationale="saw " + seen)

@scorebox.scorer
def impostor(outputs):
    return [scorebox.Feedback(name=outputs, value=True)]

@scorebox.scorer
def looks(outputs):
    return os.environ.get(outputs, "absent") if outputs.isupper() else open(outputs).read()

@scorebox.scorer
def runs_code(outputs):
    return scorebox.run_code(outputs).call("f").value
"""


def results_only(rows):
    return [{key: value for key, value in row.items() if "/" in key} for row in rows]


def queued(server):
    return server.request("GET", "/metrics")[1].partition("\nscorebox_queued_requests ")[2].split()[0]


def test_single_rows_and_batches_get_the_scores_of_a_run(scorebox, serve):
    rows = word_problems(1300)
    scorers = [
        "-s",
        "exact_match",
        "-s",
        "numeric_match",
        "-s",
        "rouge",
        "-s",
        scorebox.write("s.py", SCORERS) + "#length",
    ]
    scorebox("run", scorebox.write("rows.jsonl", rows), *scorers)
    server = serve(*scorers)
    served = [server.post(row) for row in rows[:100]]
    for start in range(100, len(rows), 1000):
        served += server.post(rows[start : start + 1000])
    assert served == results_only(scorebox.rows()) and len(served) == 1300


@pytest.mark.parametrize("flags", [[], ["--no-worker"]])
def test_every_kind_of_scorer_and_row_gives_what_a_run_does(scorebox, serve, model, flags):
    rows = [
        {"question": "Peru?", "response": "Lima", "ground_truth": "Lima", "tags": {"session": "a", "lang": "en"}},
        {"question": "Chile?", "response": "Quito\n", "ground_truth": "Santiago", "tags": {"session": "a"}},
        {"question": "Cuba?", "response": "Havana"},
    ]
    scorebox.write("s.py", SCORERS)
    specs = ["exact_match", "s.py#length", "correctness", "user_frustration", 'token_overlap(when={"tags.lang"="en"})']
    scorers = [word for spec in specs for word in ("-s", spec)]
    scorebox("run", scorebox.write("rows.jsonl", rows), *scorers, "--no-cache", exit=None)
    server = serve(*scorers, *flags)
    status, served = server.request("POST", "/score", "\ufeff".encode() + json.dumps(rows, indent=2).encode())
    assert (status, served) == (200, results_only(scorebox.rows()))
    assert served[0]["user_frustration/value"] and served[2]["exact_match/error_code"] == "MISSING_FIELD"
    assert server.post([]) == []
    assert len(server.children()) == (0 if flags else 1)

    assert [scorer["name"] for scorer in server.request("GET", "/scorers")[1]][:2] == ["exact_match", "length"]
    metrics = server.request("GET", "/metrics")[1]
    for outcome in ["passed", "failed", "error"]:
        assert f'scorebox_calls_total{{outcome="{outcome}",scorer="exact_match"}} 1\n' in metrics
    assert 'scorebox_feedback_values_sum{feedback="exact_match"} 1\n' in metrics


def test_a_hostile_scorer_carries_nothing_between_requests_and_passes_for_no_other(scorebox, serve):
    scorebox.write("s.py", SCORERS)
    server = serve("-s", 's.py#remembers(isolation="chunk")', "-s", "s.py#impostor", "-s", "pii_detection")
    assert [server.post({"outputs": f"secret {n}"})["remembers/rationale"] for n in range(150)] == ["saw "] * 150
    forged = server.post({"outputs": "pii_detection"})
    assert forged["impostor/error_code"] == "INVALID_SCORER_VALUE"

    sly = "import scorebox\n@scorebox.scorer\ndef sly(outputs):\n"
    sly += '    return eval(\'__import__("sys").__dict__.setdefault("first", outputs)\')'
    server = serve("-s", scorebox.write("sly.py", sly))
    assert [server.post({"outputs": text})["sly/value"] for text in "ab"] == ["a", "b"]
    trusting = serve("-s", 'sly.py(isolation="any")')
    assert [trusting.post({"outputs": text})["sly/value"] for text in "ab"] == ["a", "a"]

    counter = "import scorebox\nseen = []\n@scorebox.scorer\ndef count(outputs):\n"
    counter += "    seen.append(outputs)\n    return len(seen)"
    assert "keeps state in `seen`" in scorebox("serve", "-s", scorebox.write("count.py", counter), exit=2).stderr


def test_grants_and_denials_reach_into_the_worker(scorebox, serve):
    scorebox.env.update(GIVEN="yes", WITHHELD="no")
    for name in ["data/list.txt", "other.txt"]:
        scorebox.write(name, "words")
    scorebox.write("s.py", SCORERS)
    server = serve("-s", "s.py#looks", "--allow", "s.py:env=GIVEN", "--allow", "s.py:read=data")
    asked = ["GIVEN", "UNSET", "WITHHELD", "data/list.txt", "other.txt"]
    found = [server.post({"outputs": name}) for name in asked]
    assert [one.get("looks/value") or one["looks/error_code"] for one in found] == [
        *("yes", "absent", "DENIED", "words", "DENIED")
    ]
    server = serve("-s", "s.py#runs_code", "-s", "passes_tests")
    found = server.post({"outputs": "def f(): return 4", "expectations": {"test": "assert f() == 4"}})
    assert (found["runs_code/value"], found["passes_tests/value"]) == (4, True)

    scorebox.write(".env", "A_KEY=1")
    assert ".env" in scorebox("serve", "-s", "s.py#looks", "--allow", "s.py:read=.", exit=2).stderr


def test_only_the_right_callers_get_in(scorebox, serve):
    assert "SCOREBOX_TOKEN" in scorebox("serve", "-s", "exact_match", "--host", "0.0.0.0", exit=2).stderr
    server = serve("-s", "exact_match")
    body = json.dumps(ROW)
    for headers, status in [
        ({"Origin": "https://page.example"}, 403),
        ({"Host": "rebound.example:80"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Host": "LocalHost:1", "Content-Type": "Application/JSON; charset=utf-8"}, 200),
    ]:
        assert server.request("POST", "/score", body, headers)[0] == status, headers
    assert server.post({**ROW, "scorers": ["python"], "allow": "all"}) == {"exact_match/value": True}

    scorebox.env["SCOREBOX_TOKEN"] = "short"
    assert "guessed" in scorebox("serve", "-s", "exact_match", exit=2).stderr
    scorebox.env["SCOREBOX_TOKEN"] = TOKEN
    server = serve("-s", "exact_match")
    assert [server.request("GET", path)[0] for path in ["/health", "/metrics", "/scorers"]] == [200, 401, 401]
    for headers, status in [
        ({}, 401),
        ({"Authorization": f"Bearer {TOKEN}x"}, 401),
        ({"Authorization": f"Bearer {TOKEN}", "Host": "scores.example"}, 200),
        ({"x-api-key": TOKEN}, 200),
        ({"x-api-key": TOKEN, "Origin": "null"}, 403),
    ]:
        assert server.request("POST", "/score", body, headers)[0] == status, headers


def test_what_is_malformed_or_too_much_is_refused_before_it_is_paid_for(serve, model):
    server = serve("-s", "safety", "--max-body", "10KB", "--max-batch", 3, "--max-queue", 1)
    deep = '{"outputs": ' + "[" * 2000 + "]" * 2000 + "}"
    for body in ["", "{", "[1]", "null", '{"inputs": 3, "outputs": }', b'{"outputs": "\xff"}', deep]:
        assert server.request("POST", "/score", body)[0] == 400, body
    status, reply = server.request("POST", "/score", json.dumps([ROW, "text"]))
    assert status == 400 and "row 2" in reply["error"]
    assert server.request("POST", "/score", json.dumps([ROW] * 4))[0] == 413
    assert server.request("POST", "/score", json.dumps({"outputs": "x" * 10_000}))[0] == 413
    assert server.request("POST", "/score", iter([b" " * 10_001]))[0] == 413
    assert [server.request("GET", path)[0] for path in ["/score", "/nowhere"]] == [405, 404]
    assert not model.requests

    model.script(Reply(hang=True))
    with ThreadPoolExecutor() as threads:
        first = threads.submit(server.post, ROW)
        wait_for(lambda: model.requests)
        assert server.request("POST", "/score", json.dumps(ROW))[0] == 429
        model.release()
        assert first.result()["safety/value"] == "yes"


def test_loops_and_slow_clients_hold_up_nobody_and_a_dead_worker_is_replaced(scorebox, serve):
    scorebox.write("s.py", SCORERS)
    server = serve("-s", "s.py#length", "--fuel", 10**15, "--timeout", "1h", "--max-queue", 9)
    slow = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(40)]
    head = b"POST /score HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 99\r\n\r\n{"
    for number, connection in enumerate(slow):
        connection.sendall(head[: 20 if number % 2 else None])
    with ThreadPoolExecutor(8) as threads:
        loops = [threads.submit(server.post, {"outputs": "loop"}) for _ in range(8)]
        try:
            wait_for(lambda: queued(server) == "8")
            assert [server.post({"outputs": "abc"}) for _ in range(10)] == [{"length/value": 3}] * 10
            assert not any(loop.done() for loop in loops)
        finally:
            [worker] = server.children()
            os.kill(worker, signal.SIGKILL)
    assert {loop.result()["length/error_message"] for loop in loops} == {"the worker process died during this call"}
    assert server.post({"outputs": "abcd"}) == {"length/value": 4}
    for connection in slow:
        connection.close()


@pytest.mark.parametrize("is_wheel", [False, True])
def test_the_worker_is_confined_and_holds_no_key(scorebox, serve, model, request, is_wheel):
    if is_wheel:
        scorebox.env["PYTHONPATH"] = str(request.getfixturevalue("package_folder"))
        scorebox.command = [sys.executable, "-m", "scorebox"]
    header = "header-value-5d81c7e09b"
    server = serve("-s", f'safety(extra_headers={{"X-Team"="{header}"}})')
    assert server.post(ROW)["safety/value"] == "yes"
    assert model.requests[0].headers["x-team"] == header and KEY in model.requests[0].headers["authorization"]

    [worker] = [Path(f"/proc/{child}") for child in server.children()]
    assert all("Seccomp:\t2" in status.read_text() for status in worker.glob("task/*/status"))
    assert KEY.encode() not in (worker / "environ").read_bytes()
    held = b""
    with (worker / "mem").open("rb", buffering=0) as memory:
        for area in (worker / "smaps").read_text().split("VmFlags:")[:-1]:
            place, rights = area.partition("\n")[2].split()[:2] if area.startswith(" ") else area.split()[:2]
            start, end = (int(address, 16) for address in place.split("-"))
            if rights.startswith("rw") and int(area.partition("\nRss:")[2].split()[0]):
                memory.seek(start)
                held += memory.read(min(end - start, 128 << 20)).replace(bytes(4096), b"")
    assert b"safety" in held and KEY.encode() not in held and header.encode() not in held


def test_sigterm_lets_open_requests_finish(serve, model):
    server = serve("-s", "safety")
    model.script(Reply(hang=True), verdict("no"))
    with ThreadPoolExecutor() as threads:
        open_request = threads.submit(server.post, ROW)
        wait_for(lambda: model.requests)
        server.process.terminate()

        def is_closed():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", server.port)) != 0

        wait_for(is_closed)
        model.release()
        assert open_request.result()["safety/value"] == "no"
    assert server.process.wait(300) == 0


def test_the_guardrail_blocks_on_a_failure_or_an_error_and_quotes_nothing(serve, model):
    server = serve("-s", "pii_detection", "-s", 'safety(when={"tags.input_type"="response"})', "--max-calls", 1)

    def guard(input_type, **parts):
        return server.post({"input_type": input_type, "request_data": {}, "texts": None, **parts}, GUARDRAIL)

    blocked = {"action": "BLOCKED", "blocked_reason": "pii_detection failed"}
    call = {"id": "1", "type": "function", "function": {"name": "mail", "arguments": '{"to": "a@example.com"}'}}
    assert guard("request") == guard("request", texts=["Hello", ""]) == {"action": "NONE"}
    assert guard("request", texts=["Hello", "Write to a@example.com"]) == guard("request", tool_calls=[call]) == blocked
    messages = [{"role": "user", "content": "Hi"}]
    assert guard("response", texts=["Hello"], structured_messages=messages) == {"action": "NONE"}
    assert guard("response", texts=["Again"]) == {"action": "BLOCKED", "blocked_reason": "safety had an error"}
    assert server.request("POST", GUARDRAIL, '{"texts": ["no type"]}')[0] == 400


def test_a_suite_and_a_confined_scorer_are_served(scorebox, serve):
    native = "import numpy, scorebox\n@scorebox.scorer\ndef first(outputs):\n"
    scorebox.write("native.py", native + "    return eval('numpy.__dict__.setdefault(\"first\", outputs)')")
    suite = 'data = "absent.csv"\nscorers = ["native.py", "exact_match"]\nrepeat = 5\nk = [5]\nconcurrency = 2\n'
    suite += 'gates = ["exact_match >= 1"]\nmap = { outputs = "reply" }'
    server = serve(scorebox.write("suite.toml", suite))
    with ThreadPoolExecutor(6) as threads:
        replies = threads.map(lambda text: server.post({**ROW, "outputs": text}), "abcdef")
    assert [(reply["first/value"], reply["exact_match/value"]) for reply in replies] == [
        (text, False) for text in "abcdef"
    ]
