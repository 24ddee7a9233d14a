"""What a run looks like on a real server, read back with MLflow's own client."""

import getpass
import json
import runpy
import subprocess

import mlflow
import pytest
from conftest import FIXTURES
from mlflow_proxy import Proxy

SCORERS = """
from mlflow.entities import AssessmentSource, Feedback
from mlflow.genai import scorer

@scorer
def exact(outputs, expectations):
    return outputs == expectations["expected_response"]

@scorer(aggregations=["min", "max", "mean", "median", "variance", "p90"])
def length(outputs):
    return len(str(outputs))

@scorer
def ratio(outputs):
    return len(str(outputs)) / 2

@scorer
def verdict(inputs):
    return Feedback(
        value="yes" if "?" in inputs["question"] else "no",
        rationale="Looked for a question mark in " + inputs["question"][:20],
        metadata={"rule": "mark", "tries": 2, "strict": True},
        source=AssessmentSource("LLM_JUDGE", "openai:/small"),
    )

@scorer
def several(outputs):
    return [Feedback(name="shape", value={"n": 1, "parts": [2.5, "x"]}), Feedback(name="piece", value=1),
            Feedback(name="piece", value=1)]

@scorer
def fragile(outputs):
    if outputs == "42":
        raise ValueError("not this one")
    return None if isinstance(outputs, dict) else True
"""

ROWS = [
    {
        "inputs": {"question": "Où est le café?", "options": {"z": 1.5, "a": [1e-07, None, True]}},
        "outputs": "Ici",
        "expectations": {"expected_response": "Ici", "expected_facts": ["a", "b"], "steps": 3},
        "tags": {"topic": "places"},
    },
    {"inputs": {"question": "Six times seven"}, "outputs": "42", "expectations": {"expected_response": "41"}},
    {"inputs": {"question": "long " * 80 + "?"}, "outputs": {"a": "b"}, "expectations": {"expected_response": "c"}},
]

TRACES = FIXTURES / "mlflow" / "traces-rag.jsonl"


def without_trace_ids(rows):
    return [{key: value for key, value in row.items() if key != "trace_id"} for row in rows]


def cases(count):
    """Every third case fails `exact_match`."""
    return [
        {"inputs": {"n": n}, "outputs": "b" if n % 3 == 0 else "a", "expectations": {"expected_response": "a"}}
        for n in range(count)
    ]


def content(assessment):
    """All that an assessment says, with the type of its value."""
    error = assessment.feedback and assessment.feedback.error
    notes = {
        key: value
        for key, value in (assessment.metadata or {}).items()
        if not key.startswith(("mlflow.", "scorebox.origin"))
    }
    source = (assessment.source.source_type, assessment.source.source_id)
    return repr(
        (type(assessment).__name__, assessment.name, assessment.value, assessment.rationale, sorted(notes.items()))
        + (error and error.error_code, source, sorted(key for key in assessment.metadata if key.startswith("mlflow.")))
    )


def by_inputs(traces):
    """Keyed by the text that the UI pairs rows by."""
    return {trace.info.trace_metadata["mlflow.traceInputs"]: trace for trace in traces}


def test_a_run_equals_one_made_by_evaluate(scorebox, tracking, monkeypatch):
    monkeypatch.setenv("MLFLOW_GENAI_EVAL_MAX_WORKERS", "1")
    scorebox.env["LOGNAME"] = getpass.getuser()
    defined = runpy.run_path(scorebox.folder / scorebox.write("scorers.py", SCORERS)).values()
    scorers = [value for value in defined if isinstance(value, mlflow.genai.Scorer)]
    theirs = mlflow.genai.evaluate(data=ROWS, scorers=scorers).run_id
    done = scorebox("run", scorebox.write("rows.jsonl", ROWS), "-s", "scorers.py", "--max-errors", 1, "--json")
    ours = json.loads(done.stdout)["mlflow_run_id"]
    assert (
        f"{tracking.url}/#/experiments/{tracking.experiment_id}/evaluation-runs?selectedRunUuid={ours}" in done.stderr
    )

    our_run, their_run = mlflow.get_run(ours), mlflow.get_run(theirs)
    assert our_run.data.metrics == pytest.approx(their_run.data.metrics, rel=1e-12)
    assert our_run.data.metrics["fragile/error_count"] == 1
    assert our_run.info.status == "FINISHED"
    for tag in ["mlflow.runType", "mlflow.source.type"]:
        assert our_run.data.tags[tag] == their_run.data.tags[tag]

    our_traces, their_traces = by_inputs(tracking.traces(ours)), by_inputs(tracking.traces(theirs))
    assert our_traces.keys() == their_traces.keys() and len(our_traces) == len(ROWS)
    for inputs, trace in our_traces.items():
        expected = their_traces[inputs]
        assert sorted(map(content, trace.info.assessments)) == sorted(map(content, expected.info.assessments))
        [span], [expected_span] = trace.data.spans, expected.data.spans
        for field in ["name", "span_type", "inputs", "outputs"]:
            assert repr(getattr(span, field)) == repr(getattr(expected_span, field))
        for field in ["state", "request_preview", "response_preview"]:
            assert getattr(trace.info, field) == getattr(expected.info, field)
        assert trace.info.tags.get("topic") == expected.info.tags.get("topic")
        assert {assessment.span_id for assessment in trace.info.assessments} == {span.span_id}

    # A run of evaluate() is also a baseline.
    compared = scorebox.json("compare", f"mlflow:/runs/{theirs}", "latest")
    assert compared["paired"] == len(ROWS)
    assert {name: change["delta"] for name, change in compared["feedback"].items()} == dict.fromkeys(
        ["exact", "length", "ratio", "verdict", "piece", "fragile"], 0
    )


def test_a_run_says_what_was_run(scorebox, tracking):
    def git(*args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *args], cwd=scorebox.folder, text=True).strip()

    git("init", "-q")
    git("commit", "-q", "--allow-empty", "-m", "Start")
    scorebox.write("cases.jsonl", cases(3))
    flags = ["--name", "nightly", "--tag", "team=search", "--gate", "response_length >= 0.5"]
    summary = scorebox.json("run", "cases.jsonl", "-s", "response_length(max_length=5)", *flags)

    [run] = tracking.runs()
    manifest = json.loads((scorebox.folder / ".scorebox/runs" / summary["run_id"] / "manifest.json").read_text())
    assert run.info.run_name == "nightly"
    assert run.data.tags["team"] == "search"
    assert run.data.tags["mlflow.source.git.commit"] == git("rev-parse", "HEAD")
    assert json.loads(run.data.tags["mlflow.genaiEvaluate.qualityCriteria"])["rules"] == [
        {"metricKey": "response_length/mean", "comparator": "GTE", "threshold": 0.5}
    ]
    assert run.data.params["scorer.response_length.digest"] == manifest["scorers"][0]["digest"]
    assert json.loads(run.data.params["scorer.response_length.config"]) == {"max_length": 5}
    [used] = mlflow.get_run(run.info.run_id).inputs.dataset_inputs
    assert (used.dataset.name, used.dataset.digest) == ("cases.jsonl", manifest["dataset"]["digest"][:8])
    assert scorebox.json("show")["mlflow_run_id"] == run.info.run_id


def test_an_upload_wastes_no_request_and_a_repeat_writes_no_row(scorebox, tracking):
    with Proxy(tracking.url) as proxy:
        scorebox.env["MLFLOW_TRACKING_URI"] = proxy.url
        scorebox("run", scorebox.write("cases.jsonl", cases(130)), "-s", "exact_match")
        assert proxy.count("/3.0/mlflow/traces") == 130
        assert len(proxy.requests) <= 130 + 20

        proxy.requests.clear()
        next(scorebox.folder.glob(".scorebox/runs/*/mlflow.json")).unlink()
        scorebox("sync")
        assert proxy.count("/traces") == proxy.count("/assessments") == proxy.count("/create") == 0

    [run] = tracking.runs()
    assert [trace.data.spans[0].inputs["n"] for trace in tracking.traces(run.info.run_id)] == list(range(130))
    assert len(tracking.client.get_metric_history(run.info.run_id, "exact_match/mean")) == 1


def test_rows_can_be_chosen_and_added_later(scorebox, tracking):
    def uploaded():
        return [trace.data.spans[0].inputs["n"] for trace in tracking.traces()]

    summary = scorebox.json(
        "run", scorebox.write("cases.jsonl", cases(7)), "-s", "exact_match", "--mlflow-rows", "none"
    )
    [run] = tracking.runs()
    assert (run.info.status, run.data.metrics, uploaded()) == ("FINISHED", summary["metrics"], [])

    scorebox("sync", "--mlflow-rows", "failed")
    scorebox("sync")
    assert uploaded() == [0, 3, 6]
    address = f"mlflow:/runs/{run.info.run_id}"
    assert "--mlflow-rows all" in scorebox("compare", address, "latest", exit=2).stderr

    assert scorebox.json("sync", "--mlflow-rows", "all")["run_id"] == run.info.run_id
    assert uploaded() == list(range(7))
    assert scorebox.json("compare", address, "latest")["paired"] == 7


def test_names_and_values_that_mlflow_refuses_lose_nothing(scorebox, tracking):
    scorer = """
from mlflow.entities import Feedback
from mlflow.genai import scorer

@scorer
def odd(outputs):
    return [Feedback(name="recall@5", value=1), Feedback(name="recall#5", value=0), Feedback(name="plain", value=0.5),
            Feedback(name="topic", value=outputs), Feedback(name="deep", value=eval("[" * 60 + "]" * 60))]
"""
    labels = ["a//b?", "हिंदी", "..", "x" * 100]
    lines = [json.dumps({"inputs": {"n": n}, "outputs": label}) for n, label in enumerate(labels)]
    lines.append(r'{"inputs":{"big":18446744073709551616,"cut":"a\ud83d"},"outputs":"42","expectations":{"e":null}}')
    scorebox.write("rows.jsonl", "\n".join(lines))
    summary = scorebox.json("run", "rows.jsonl", "-s", scorebox.write("odd.py", scorer), "--tag", "a@b=c")
    scorebox("sync")

    [run] = tracking.runs()
    assert sorted(run.data.metrics.values()) == sorted(summary["metrics"].values())
    assert run.data.metrics["plain/mean"] == 0.5
    traces = tracking.traces()
    assert [len(trace.info.assessments) for trace in traces] == [5] * 5
    root = traces[-1].data.spans[0]
    assert (root.inputs, root.outputs) == ({"big": "18446744073709551616", "cut": "a\ufffd"}, "42")


def test_traces_from_elsewhere_are_copied_whole(scorebox, tracking):
    originals = [mlflow.entities.Trace.from_json(line) for line in TRACES.read_text().splitlines()]
    scorebox("run", TRACES, "-s", "response_length(max_length=40)", "--max-errors", 1)

    def spans(trace):
        return {
            span.span_id: (span.parent_id, span.name, span.status, span.start_time_ns, span.end_time_ns)
            + ({key: value for key, value in span.attributes.items() if key != "mlflow.traceRequestId"},)
            + ([(event.name, event.timestamp, event.attributes) for event in span.events],)
            for span in trace.data.spans
        }

    def expectations(trace):
        return {given.name: given.value for given in trace.search_assessments(type="expectation")}

    for copy, original in zip(tracking.traces(), originals, strict=True):
        assert copy.info.trace_id != original.info.trace_id
        assert spans(copy) == spans(original)
        assert expectations(copy) == expectations(original)
        assert [given.name for given in copy.search_assessments(type="feedback")] == ["response_length"]
        assert (copy.info.state, copy.info.token_usage) == (original.info.state, original.info.token_usage)
        assert copy.info.tags.get("env") == original.info.tags.get("env")


def test_a_conversation_is_assessed_on_its_first_turn(scorebox, tracking):
    scorer = "from mlflow.genai import scorer\n@scorer\ndef turns(session):\n    return len(session)\n"
    sessions = FIXTURES / "mlflow" / "traces-sessions.jsonl"
    scorebox("run", sessions, "-s", scorebox.write("turns.py", scorer), "--max-errors", 1)

    conversations = {}
    for trace in tracking.traces():
        conversations.setdefault(trace.info.trace_metadata.get("mlflow.trace.session"), []).append(trace)
    del conversations[None]
    assert len(conversations) == 3
    for session, [first, *later] in conversations.items():
        [turns] = first.search_assessments("turns")
        assert (turns.value, turns.metadata["mlflow.trace.session"]) == (1 + len(later), session)
        assert not any(trace.search_assessments("turns") for trace in later)


def test_an_existing_run_takes_several_evaluations(scorebox, tracking):
    run_id = tracking.client.create_run(tracking.experiment_id, run_name="training").info.run_id
    scorebox.env["MLFLOW_RUN_ID"] = run_id
    scorebox.write("cases.jsonl", cases(2))
    for limit in [0, 5]:
        scorebox("run", "cases.jsonl", "-s", f"response_length(max_length={limit})")
    scorebox("sync")

    [run] = tracking.runs()
    assert (run.info.run_id, run.info.run_name) == (run_id, "training")
    assert run.data.metrics == {"response_length/mean": 1}
    configs = [json.loads(value) for key, value in run.data.params.items() if key.endswith(".config")]
    assert sorted(config["max_length"] for config in configs) == [0, 5]
    assert len(tracking.traces(run_id)) == 4


def test_the_experiment_is_chosen_by_flag_name_or_id(scorebox, tracking):
    def experiment(*flags):
        run_id = scorebox.json("run", "cases.jsonl", "-s", "exact_match", *flags)["mlflow_run_id"]
        return run_id and mlflow.get_experiment(mlflow.get_run(run_id).info.experiment_id).name

    scorebox.write("cases.jsonl", cases(1))
    assert experiment("--experiment", f"{tracking.name} & 'new'") == f"{tracking.name} & 'new'"
    assert experiment("--no-mlflow") is None
    scorebox.env["MLFLOW_EXPERIMENT_ID"] = "0"
    assert "unset one" in scorebox("run", "cases.jsonl", "-s", "exact_match", exit=2).stderr
    del scorebox.env["MLFLOW_EXPERIMENT_NAME"]
    scorebox.env["MLFLOW_EXPERIMENT_ID"] = tracking.experiment_id
    assert experiment() == tracking.name


def test_a_run_folder_cannot_direct_an_upload_into_another_run(scorebox, tracking):
    other = tracking.client.create_run(tracking.experiment_id).info.run_id
    local = scorebox.json("run", scorebox.write("cases.jsonl", cases(1)), "-s", "exact_match", "--no-mlflow")["run_id"]
    scorebox.write(f".scorebox/runs/{local}/mlflow.json", json.dumps({"run_id": other, "url": "https://x.example"}))
    uploaded = scorebox.json("sync")
    assert uploaded["run_id"] != other and uploaded["url"].startswith(tracking.url)
    assert mlflow.get_run(other).data.metrics == {}
