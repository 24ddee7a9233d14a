"""A scorer file gives the same values and metrics at each level of trust as under the real MLflow and pydantic."""

import json
import os
import random
import shutil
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


@pytest.fixture(params=["sandboxed", "confined", "unsandboxed"])
def level(request):
    return request.param


def spec_at(level, scorebox, source, name="scorers"):
    """The SPEC that runs `source` at `level`. It must define `name`."""
    scorebox.write("s.py", source + ("\nimport ssl\n" if level == "confined" else ""))
    return f'python(call="s:{name}")' if level == "unsandboxed" else "s.py"


def run_ours(scorebox, mlflow_runs, module, level):
    data, theirs = mlflow_runs[module]
    shutil.copytree(FILES / "house", scorebox.folder / "house")
    spec = spec_at(level, scorebox, (FILES / f"{module}.py").read_text())
    summary = scorebox.json("run", data, "-s", spec, "--max-errors", "100%")
    assert [name for name in ("confined", "unsandboxed") if summary[name]] == [level] * (level != "sandboxed")
    # MLflow has no metric for labels, and we count each label's share.
    return {key: value for key, value in summary["metrics"].items() if "/share/" not in key}, theirs


def assert_same_feedback(rows, theirs, own_wording=()):
    for row, expected in zip(rows, theirs, strict=True):
        names = {key.rpartition("/")[0] for key in row if key.endswith(("/value", "/error_code"))}
        assert names == set(expected)
        for name, (value, rationale, error_code) in expected.items():
            assert name in own_wording or row.get(f"{name}/rationale") == rationale, name
            assert (row.get(f"{name}/value"), row.get(f"{name}/error_code")) == (value, error_code), name


def test_row_scorers_of_every_kind(scorebox, mlflow_runs, level):
    metrics, theirs = run_ours(scorebox, mlflow_runs, "row_scorers", level)
    assert_same_feedback(scorebox.rows(), theirs["feedback"], ("pii_detection", "has_capital", "vote", "both"))
    assert metrics == pytest.approx(theirs["metrics"], rel=1e-9)
    assert {"length/spread", "has_digit/mean", "raises/error_count", "weighted_3/max"} <= metrics.keys()


def test_a_trace_arrives_without_loss(scorebox, mlflow_runs, level):
    metrics, theirs = run_ours(scorebox, mlflow_runs, "trace_scorers", level)
    assert_same_feedback(scorebox.rows(), theirs["feedback"])
    assert metrics["documents/mean"] > 0 and metrics["failed_tools/mean"] > 0


def test_multi_turn_scorers(scorebox, mlflow_runs, level):
    metrics, theirs = run_ours(scorebox, mlflow_runs, "session_scorers", level)
    assert len(theirs["metrics"]) == 3
    assert {key: metrics[key] for key in theirs["metrics"]} == pytest.approx(theirs["metrics"], rel=1e-9)


ONE_RULE = """
from decimal import Decimal
from fractions import Fraction
from mlflow.entities import Feedback
from mlflow.genai.scorers import scorer
from scorebox import adapter
@scorer
def decimal(): return Decimal("0.5")
@scorer
def fraction(): return Feedback(value=Fraction(1, 4))
@scorer
def endless(): return [Feedback(name="bad", value=[float("nan")]), Feedback(name="good", value=1)]
@scorer
def quick(trace): return trace.info.execution_duration < 100
@scorer
def unread(outputs, trace): return outputs
scorers = [decimal, fraction, endless, quick, unread]
@adapter
def app(inputs, tags, a): return f"{sorted(inputs)} {tags} {a}"
"""


def test_every_level_binds_by_one_rule(scorebox, level):
    untraced = {"inputs": {"a": 1, "b": 2}, "outputs": "x", "tags": {"t": "u"}}
    trace = json.loads((FIXTURES / "mlflow/traces-rag.jsonl").read_text().split("\n")[0])
    scorebox.write("data.jsonl", [untraced, untraced | {"trace": trace}])
    scorebox("run", "data.jsonl", "-s", spec_at(level, scorebox, ONE_RULE), exit=3)
    row, traced = scorebox.rows()
    assert "quick/value" in traced
    assert [row[f"{name}/value"] for name in ("decimal", "fraction", "good", "unread")] == [0.5, 0.25, 1, "x"]
    assert (row["bad/error_code"], row["quick/error_code"]) == ("INVALID_SCORER_VALUE", "MISSING_FIELD")
    scorebox("run", "data.jsonl", "--predict", spec_at(level, scorebox, ONE_RULE, "app"))
    assert scorebox.rows()[0]["outputs"] == "['a', 'b'] {'t': 'u'} 1"


def test_any_json_reaches_a_scorer_as_python_reads_it(scorebox, level):
    generator = random.Random(5)
    atoms = [
        None,
        True,
        False,
        0,
        -7,
        2**31,
        -(2**31),
        10**30,
        0.1,
        1.0,
        -0.0,
        "",
        'é\n"😀',
        "\0",
        "a\u2028b",
        [1],
        {"a": {}},
    ]
    keys = [f"{letter}{number}" for letter in "aé" for number in range(30)]
    rows = [{"inputs": {key: generator.choice(atoms) for key in generator.sample(keys, 2)}} for _ in range(600)]
    scorebox.write("data.jsonl", rows)
    source = "from scorebox import scorer\nscorers = [scorer(name='f')(lambda inputs: ascii(inputs))]"
    scorebox("run", "data.jsonl", "-s", spec_at(level, scorebox, source))
    assert [row["f/value"] for row in scorebox.rows()] == [ascii(row["inputs"]) for row in rows]


def test_a_scorer_in_the_callers_process_gets_the_object_that_the_app_returned(script):
    facts = script("""
        import dataclasses, scorebox
        @dataclasses.dataclass
        class Reply:
            text: str
        def text(outputs): return outputs["messages"][0].text
        rows = [{"inputs": {"n": n}} for n in range(50)]
        result = scorebox.evaluate(rows, [text], lambda n: {"messages": [Reply(str(n))]})
        report(texts=list(result.result_df["text/value"]), stored=result.result_df["outputs"][3])
    """)
    assert facts == {"texts": [str(n) for n in range(50)], "stored": {"messages": [{"text": "3"}]}}


def test_the_stand_in_validates_as_pydantic_does():
    real = run_python(FILES / "pydantic_cases.py").splitlines()
    ours = run_python(FILES / "pydantic_cases.py", path=[ROOT / "host/assets/sdk/python"]).splitlines()
    assert len(real) > 1000
    assert [pair for pair in zip(real, ours, strict=True) if pair[0] != pair[1]] == []
