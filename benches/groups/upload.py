"""The same rows and scorers, logged to one new MLflow server by `mlflow.genai.evaluate()` and by scorebox."""

import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import mlflow
import rows
from harness import Bench, Timing, require, run_once, timed
from mlflow.genai.scorers import PIIDetection, RegexMatch, ResponseLength
from report import Line, faster

SPECS = [r"regex_match(pattern='\d+')", "response_length(max_length=16)", "pii_detection"]
START_SECONDS = 300


@contextmanager
def server(bench: Bench) -> Iterator[str]:
    """One worker on a SQLite file."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, log = f"http://127.0.0.1:{port}", bench.folder / "server.log"
    command = f"-m mlflow server --workers 1 --port {port} --backend-store-uri sqlite:///mlflow.db".split()
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with log.open("w") as output:
        child = subprocess.Popen(
            [sys.executable, *command], env=environment, stdout=output, stderr=output, start_new_session=True
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not answers(url):
            require(child.poll() is None and time.monotonic() < deadline, f"no MLflow server:\n{log.read_text()}")
            time.sleep(0.25)
        yield url
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def answers(url: str) -> bool:
    with suppress(OSError), urllib.request.urlopen(f"{url}/api/2.0/mlflow/experiments/search?max_results=1"):
        return True
    return False


def logged(experiment: str) -> dict[str | None, Any]:
    """Each row's answer and assessments, by its question."""
    location = mlflow.set_experiment(experiment).experiment_id
    traces = mlflow.search_traces(locations=[location], include_spans=False, return_type="list")
    return {
        trace.info.request_preview: (
            trace.info.response_preview,
            sorted((assessment.name, assessment.value) for assessment in trace.info.assessments),
        )
        for trace in traces
    }


def evaluate(experiment: str, data: list[rows.Row]) -> Timing:
    mlflow.set_experiment(experiment)
    scorers = [RegexMatch(pattern=r"\d+"), ResponseLength(max_length=16), PIIDetection()]
    return timed(len(data), lambda: mlflow.genai.evaluate(data=data, scorers=scorers).metrics)


def measure(bench: Bench) -> Iterator[Line]:
    pool: list[rows.Row] = [
        {
            "inputs": {"question": f"What is {number} times 7?"},
            "outputs": f"It comes to {number * 7}.",
            "expectations": {"expected_response": str(number * 7)},
        }
        for number in range(1000)
    ]
    data = rows.write(bench, pool, len(pool))
    run_once(data, SPECS)
    with server(bench) as url:
        os.environ["MLFLOW_TRACKING_URI"] = url
        evaluate("warm-up", pool[:5])
        peer = evaluate("theirs", pool[: bench.scaled(300)])
        ours = run_once(data, SPECS, "--experiment", "ours")
        our_rows, their_rows = logged("ours"), logged("theirs")
    require((len(our_rows), len(their_rows)) == (ours.rows, peer.rows), "the server lacks rows")
    for question, theirs in their_rows.items():
        require(our_rows.get(question) == theirs, f"{question} is logged as {our_rows.get(question)} and {theirs}")
    yield faster("Three checks", ours, f"MLflow {mlflow.__version__}, `evaluate()`", peer, 5)
    yield Line("The share of that time in which scorebox computes", f"{ours.cpu_seconds / ours.seconds:.1%}")
