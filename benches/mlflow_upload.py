"""Logs the same rows to one fresh MLflow server with `mlflow.genai.evaluate()` and with scorebox.

python benches/mlflow_upload.py [ROWS]
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_GENAI_EVAL_PREDICT_RATE_LIMIT="0")

import mlflow  # noqa: E402
from conftest import BINARY  # noqa: E402
from mlflow.genai.scorers import PIIDetection, RegexMatch, ResponseLength  # noqa: E402
from mlflow_server import Server, Tracking  # noqa: E402

THEIRS = [RegexMatch(pattern=r"\d+"), ResponseLength(max_length=16), PIIDetection()]
OURS = ["-s", r"regex_match(pattern='\d+')", "-s", "response_length(max_length=16)", "-s", "pii_detection"]


def logged(tracking):
    """The metrics, and each row's assessments."""
    [run] = tracking.runs()
    traces = tracking.traces(run.info.run_id, include_spans=False)
    values = {t.info.request_preview: sorted((a.name, a.value) for a in t.info.assessments) for t in traces}
    return {name: round(value, 9) for name, value in run.data.metrics.items()}, values


def measure(folder, url, rows):
    theirs = Tracking(url)
    start = time.perf_counter()
    mlflow.genai.evaluate(data=rows, scorers=THEIRS)
    their_seconds = time.perf_counter() - start

    ours = Tracking(url)
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    # Compiles the scorers, which happens once on a machine.
    subprocess.run([BINARY, "run", "rows.jsonl", *OURS, "--no-mlflow"], cwd=folder, check=True, capture_output=True)
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([BINARY, "run", "rows.jsonl", *OURS], cwd=folder, env=os.environ | ours.env, check=True)
    our_seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    our_cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    print(f"evaluate(): {their_seconds:.1f} s, {len(rows) / their_seconds:.1f} rows/s")
    print(f"scorebox:   {our_seconds:.1f} s, {len(rows) / our_seconds:.1f} rows/s, {their_seconds / our_seconds:.1f}x")
    print(f"scorebox computed for {our_cpu / our_seconds:.0%} of that time, and waited for the server for the rest")
    assert logged(ours) == logged(theirs), "the two runs differ"


def main(count):
    rows = [
        {
            "inputs": {"question": f"What is {n} times 7?"},
            "outputs": f"It comes to {n * 7}.",
            "expectations": {"expected_response": str(n * 7)},
        }
        for n in range(count)
    ]
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder)).start()
        try:
            measure(Path(folder), server.url, rows)
        finally:
            server.kill()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
