"""`serve` beside FastAPI, under `wrk` on the same cores; and `reward` beside a run."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import rows
from harness import BINARY, REFERENCE_SCORERS, ROOT, TOOLS, Bench, Timing, as_flags, process, require, timed
from report import Line, figure, longer, memory_growth

from groups.package import import_scorebox

CONNECTIONS = 64
SECONDS = 3
REWARD_BATCH = 256
#: uvicorn's quicker event loop and parser.
ACCELERATORS = ["uvloop", "httptools"]
LOAD = """
local requests, sent = {}, 0
function init()
  for line in io.lines("bodies.jsonl") do
    table.insert(requests, wrk.format("POST", "/score", {["Content-Type"] = "application/json"}, line))
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function done(summary, latency)
  local e = summary.errors
  print(string.format("[%d, %d, %d, %d]", summary.requests, summary.duration, latency:percentile(99),
    e.connect + e.read + e.write + e.status + e.timeout))
end
"""
SCRIPT = """
import scorebox

@scorebox.scorer
def exact_match(outputs, expected_response):
    return outputs.strip().lower() == expected_response.strip().lower()

@scorebox.scorer
def token_overlap(outputs, expected_response):
    left, right = set(outputs.lower().split()), set(expected_response.lower().split())
    return len(left & right) / len(left | right) if left or right else 1.0
"""


def measure(bench: Bench) -> Iterator[Line]:
    require(bool(shutil.which("wrk")), "this needs wrk; install it")
    pool = rows.reference(bench)[:1000]
    Path("bodies.jsonl").write_text("".join(json.dumps(row) + "\n" for row in pool))
    Path("load.lua").write_text(LOAD)
    Path("scorers.py").write_text(SCRIPT)
    with serving(fastapi(), pool[0]) as (url, expected, _):
        theirs = load(bench, url)
    for work, scorers in [
        ("Built-ins", REFERENCE_SCORERS),
        ("Python in the sandbox, new instances for each request", ["scorers.py"]),
        ('Python in the sandbox, `isolation = "any"`', ['scorers.py(isolation="any")']),
    ]:
        with serving([str(BINARY), "serve", *as_flags(scorers)], pool[0]) as (url, reply, server):
            require(reply == expected, f"the results differ: {reply} and {expected}")
            ours = load(bench, url)
            has_target = scorers == REFERENCE_SCORERS
            yield from beside(work, ours, theirs, has_target)
            if has_target:
                yield memory(bench, url, server)
    yield from rewards(bench)


def fastapi() -> list[str]:
    packages = TOOLS / "uvicorn"
    if not packages.exists():
        process(sys.executable, "-m", "uv", "pip", "install", "-q", "--target", packages, *ACCELERATORS)
    command = [
        "env",
        f"PYTHONPATH={packages}:{ROOT / 'benches'}",
        sys.executable,
        "-m",
        "uvicorn",
        "peers.fastapi_app:app",
    ]
    workers = str(len(os.sched_getaffinity(0)))
    return [*command, "--workers", workers, "--loop", "uvloop", "--http", "httptools", "--no-access-log"]


@contextmanager
def serving(command: list[str], row: rows.Row) -> Iterator[tuple[str, Any, int]]:
    """The server's address, its reply to `row`, and its process."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    request = urllib.request.Request(f"{url}/score", json.dumps(row).encode(), {"Content-Type": "application/json"})
    with subprocess.Popen([*command, "--port", str(port)], stderr=subprocess.DEVNULL) as server:
        try:
            while not is_listening(port):
                require(server.poll() is None, f"{command} did not start")
                time.sleep(0.1)
            yield url, json.load(urllib.request.urlopen(request, timeout=60)), server.pid
        finally:
            server.terminate()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def load(bench: Bench, url: str) -> Timing:
    wrk(url, 1)
    return sorted((wrk(url, SECONDS) for _ in range(bench.repeats)), key=lambda one: one.rate)[bench.repeats // 2]


def wrk(url: str, seconds: int) -> Timing:
    printed = process(
        "wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout", "60s", "-s", "load.lua", url
    ).printed
    requests, microseconds, p99, errors = json.loads(printed.splitlines()[-1])
    require(errors == 0, f"{errors} requests failed:\n{printed}")
    return Timing(microseconds / 1e6, requests, {"p99": p99 / 1e6})


def beside(work: str, ours: Timing, theirs: Timing, has_target: bool) -> Iterator[Line]:
    peer = "FastAPI"
    ratio = ours.rate / theirs.rate
    line = Line(work, f"{figure(ours.rate)} requests/s", peer, f"{figure(theirs.rate)} requests/s", f"{figure(ratio)}x")
    yield replace(line, target="≥ 3x", met=ratio >= 3) if has_target else line
    ours, theirs = (Timing(timing.metrics["p99"], 1) for timing in (ours, theirs))
    yield longer("The same: 99th percentile", ours, peer, theirs, 1 if has_target else None)


def memory(bench: Bench, url: str, server: int) -> Line:
    before = resident(server)
    requests = 0
    while requests < bench.scaled(1_000_000):
        requests += wrk(url, SECONDS).rows
    return memory_growth("Memory with the worker, a million requests later", resident(server), "Before", before, 1.2)


def resident(server: int) -> Timing:
    workers = [child for task in Path(f"/proc/{server}/task").glob("*/children") for child in task.read_text().split()]
    statuses = "".join(Path(f"/proc/{one}/status").read_text() for one in [server, *workers])
    return Timing(0, 0, peak_bytes=1024 * sum(map(int, re.findall(r"VmRSS:\s*(\d+)", statuses))))


def rewards(bench: Bench) -> Iterator[Line]:
    scorebox, pool = import_scorebox(bench), rows.reference(bench)
    data = rows.write(bench, pool, 256_000)
    dicts = rows.repeated(pool, data.rows)
    batches = [
        {
            "prompts": [row["inputs"]["question"] for row in batch],
            "completions": [row["outputs"] for row in batch],
            "answer": [row["expectations"]["expected_response"] for row in batch],
        }
        for batch in (dicts[start : start + REWARD_BATCH] for start in range(0, data.rows, REWARD_BATCH))
    ]
    for work, spec in [
        *((f"`{name}`", name) for name in REFERENCE_SCORERS),
        ("a Python scorer", "scorers.py#token_overlap"),
    ]:
        run, reward = bench.run(data, [spec]), scorebox.reward(spec)

        def mean(reward: Any = reward) -> dict[str, float]:
            return {"mean": sum(sum(reward(**batch)) for batch in batches) / data.rows}

        ours = bench.median(lambda: timed(data.rows, mean))
        require(abs(ours.metrics["mean"] - run.metrics[f"{reward.__name__}/mean"]) < 1e-9, "the means differ")
        yield longer(f"`reward` with {work}, {data.rows:,} rows in batches of 256", ours, "`scorebox run`", run, 1.5)
