"""The same scorer files give the same values and metrics in the sandbox as under the real MLflow and pydantic."""

import json
import os
import subprocess
import sys

import pytest
from conftest import FIXTURES, ROOT

FILES = FIXTURES / "python"
ANSWERS = ["Paris", "PARIS", "42", "The capital is Paris, à la française", "write to ann@example.com", "7"]
ROWS = [
    {"inputs": {"question": "Name the capital"}, "outputs": answer, "expectations": {"expected_response": "Paris"}}
    for answer in ANSWERS
]


def run_python(*args, path=(), **options):
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path)), "PYTHONDONTWRITEBYTECODE": "1"}
    env |= {"MLFLOW_GENAI_EVAL_PREDICT_RATE_LIMIT": "0", "MLFLOW_GENAI_EVAL_MAX_WORKERS": "1"}
    done = subprocess.run([sys.executable, *args], env=env, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def mlflow_runs(tmp_path_factory):
    """For each scorer file, its dataset and what MLflow made of it."""
    folder = tmp_path_factory.mktemp("mlflow")
    traces = {name: (FIXTURES / f"mlflow/traces-{name}.jsonl").read_text() for name in ("rag", "agent", "sessions")}
    datasets = {
        "row_scorers": "".join(json.dumps(row) + "\n" for row in ROWS),
        "trace_scorers": traces["rag"] + traces["agent"],
        "session_scorers": traces["sessions"],
    }
    for module, text in datasets.items():
        (folder / f"{module}.jsonl").write_text(text)
    run_python(FILES / "evaluate_with_mlflow.py", *(a for m in datasets for a in (m, f"{m}.jsonl")), cwd=folder)
    results = json.loads((folder / "results.json").read_text())
    return {module: (folder / f"{module}.jsonl", results[module]) for module in datasets}


def run_ours(scorebox, mlflow_runs, module):
    data, theirs = mlflow_runs[module]
    summary = scorebox.json("run", data, "-s", FILES / f"{module}.py", "--max-errors", "100%")
    # MLflow has no metric for labels, and we count each label's share.
    return {key: value for key, value in summary["metrics"].items() if "/share/" not in key}, theirs


def assert_same_feedback(rows, theirs, own_wording=()):
    for row, expected in zip(rows, theirs, strict=True):
        names = {key.rpartition("/")[0] for key in row if key.endswith(("/value", "/error_code"))}
        assert names == set(expected)
        for name, (value, rationale, error_code) in expected.items():
            assert name in own_wording or row.get(f"{name}/rationale") == rationale, name
            assert (row.get(f"{name}/value"), row.get(f"{name}/error_code")) == (value, error_code), name


def test_row_scorers_of_every_kind(scorebox, mlflow_runs):
    metrics, theirs = run_ours(scorebox, mlflow_runs, "row_scorers")
    assert_same_feedback(scorebox.rows(), theirs["feedback"], ("pii_detection", "has_capital", "vote", "both"))
    assert metrics == pytest.approx(theirs["metrics"], rel=1e-9)
    assert {"length/spread", "has_digit/mean", "raises/error_count", "weighted_3/max"} <= metrics.keys()


def test_a_trace_arrives_without_loss(scorebox, mlflow_runs):
    metrics, theirs = run_ours(scorebox, mlflow_runs, "trace_scorers")
    assert_same_feedback(scorebox.rows(), theirs["feedback"])
    assert metrics["documents/mean"] > 0 and metrics["failed_tools/mean"] > 0


def test_multi_turn_scorers(scorebox, mlflow_runs):
    metrics, theirs = run_ours(scorebox, mlflow_runs, "session_scorers")
    assert len(theirs["metrics"]) == 3
    assert {key: metrics[key] for key in theirs["metrics"]} == pytest.approx(theirs["metrics"], rel=1e-9)


def test_the_stand_in_validates_as_pydantic_does():
    real = run_python(FILES / "pydantic_cases.py").splitlines()
    ours = run_python(FILES / "pydantic_cases.py", path=[ROOT / "host/assets/sdk/python"]).splitlines()
    assert len(real) > 1000
    assert [pair for pair in zip(real, ours, strict=True) if pair[0] != pair[1]] == []
