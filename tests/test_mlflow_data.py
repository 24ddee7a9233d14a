"""Datasets, traces and runs of a real server as data."""

import json
import time
import uuid

import mlflow
import pytest
from test_mlflow_upload import TRACES, cases, without_trace_ids


def log_traces(count):
    """Traces of an app in production, oldest first. The odd ones are tagged `env=prod`."""
    ids = []
    for n in range(count):
        with mlflow.start_span("answer", span_type="CHAIN") as root:
            root.set_inputs({"n": n})
            with mlflow.start_span("look up", span_type="TOOL"):
                mlflow.update_current_trace(tags={"env": "prod" if n % 2 else "test"})
            root.set_outputs("b" if n == 1 else "a")
        ids.append(root.trace_id)
        # The server orders traces by the millisecond.
        time.sleep(0.005)
    mlflow.flush_trace_async_logging()
    for trace_id in ids:
        mlflow.log_expectation(trace_id=trace_id, name="expected_response", value="a")
    return ids


def records(name):
    [dataset] = mlflow.genai.datasets.search_datasets(filter_string=f"name = '{name}'")
    return sorted(dataset.to_df().to_dict("records"), key=lambda record: record["inputs"]["n"])


def test_scoring_traces_adds_assessments_and_changes_nothing_else(scorebox, tracking):
    ids = log_traces(6)
    before = [trace.to_dict() for trace in tracking.traces()]
    address = "mlflow:/traces?filter=tags.env = 'prod'"
    run_id = scorebox.json("run", address, "-s", "exact_match", "--limit", 2)["mlflow_run_id"]
    scorebox("sync")
    assert [row["id"] for row in scorebox.rows()] == [ids[5], ids[3]]
    assert [trace.info.trace_id for trace in tracking.traces(run_id)] == [ids[3], ids[5]]

    after = [trace.to_dict() for trace in tracking.traces()]
    for n in [3, 5]:
        assessments = after[n]["info"]["assessments"]
        [added] = [given for given in assessments if "feedback" in given]
        assert (added["assessment_name"], added["feedback"]["value"]) == ("exact_match", True)
        assessments.remove(added)
    assert after == before
    assert scorebox.json("compare", f"mlflow:/runs/{run_id}", "latest")["paired"] == 2


def test_spans_in_artifact_storage_are_read_and_a_trace_without_spans_is_still_a_row(scorebox, tracking):
    client = mlflow.tracing.client.TracingClient()
    for line, has_spans in zip(TRACES.read_text().splitlines(), [True, False], strict=False):
        trace = mlflow.entities.Trace.from_json(line)
        trace.info.trace_id = f"tr-{uuid.uuid4().hex}"
        trace.info.trace_location = mlflow.entities.TraceLocation.from_experiment_id(tracking.experiment_id)
        trace.info.assessments = []
        info = client.start_trace(trace.info)
        if has_spans:
            client._upload_trace_data(info, trace.data)
    scorebox("run", "mlflow:/traces", "-s", "response_length(min_length=1)")
    without, stored = scorebox.rows()
    assert stored["outputs"] == "It opens at 9:00 on weekdays. [source:d0]"
    assert (without["inputs"], without["outputs"]) == ({}, None)


def test_a_run_is_data_and_a_baseline(scorebox, tracking):
    rows = [{**row, "id": f"case-{n}", "tags": {"parity": str(n % 2)}} for n, row in enumerate(cases(510))]
    scorer = "exact_match"
    first = scorebox.json("run", scorebox.write("cases.jsonl", rows), "-s", scorer)
    address = f"mlflow:/runs/{first['mlflow_run_id']}"
    gate = ["--baseline", address, "--gate", "no_regression(exact_match)"]

    again = scorebox.json("run", address, "-s", scorer, *gate, "--mlflow-rows", "none")
    assert again["metrics"] == first["metrics"]
    # Only the first run logged its rows, and so links them to traces.
    assert scorebox.rows() == without_trace_ids(scorebox.rows(first["run_id"]))
    assert (again["baseline"]["paired"], again["baseline"]["warnings"]) == (510, [])


def test_people_label_traces_for_calibration(scorebox, tracking):
    scorebox("run", scorebox.write("cases.jsonl", cases(5)), "-s", "exact_match")
    person = mlflow.entities.AssessmentSource("HUMAN", "reviewer")
    traces = tracking.traces()
    for trace, value in zip(traces, [False, True, True, True], strict=False):
        given = mlflow.log_feedback(trace_id=trace.info.trace_id, name="good", value=not value, source=person)
        mlflow.override_feedback(trace_id=given.trace_id, assessment_id=given.assessment_id, value=value, source=person)
    mlflow.log_feedback(trace_id=traces[4].info.trace_id, name="good", value=False)

    found = scorebox.json("calibrate", "latest", "--scorer", "exact_match", "--labels", "mlflow:good")
    assert (found["rows"], found["agreement"]) == (4, 0.75)


def test_a_dataset_goes_up_and_comes_back(scorebox, tracking):
    name = f'{tracking.name} "it\'s" 100%'
    rows = [{"inputs": {"n": n, "é": [1.0]}, "expectations": {"expected_response": "a"}} for n in range(1005)]
    rows[0] |= {"outputs": "a", "tags": {"topic": "first"}}
    created = scorebox.json("dataset", "create", name, scorebox.write("rows.jsonl", rows))
    assert (created["inserted"], created["updated"]) == (1005, 0)
    assert "already has" in scorebox("dataset", "create", name, exit=2).stderr
    assert len(mlflow.genai.datasets.get_dataset(dataset_id=created["dataset_id"]).to_df()) == 1005
    assert "1,005" in scorebox("dataset", "list", "--experiment", tracking.name).stdout

    scorebox("dataset", "export", name, "-o", "back.jsonl")
    exported = [json.loads(line) for line in (scorebox.folder / "back.jsonl").read_text().splitlines()]
    assert sorted(exported, key=lambda row: row["inputs"]["n"]) == rows
    assert scorebox("dataset", "export", name).stdout == (scorebox.folder / "back.jsonl").read_text()


def test_a_dataset_made_in_python_is_scored_and_linked(scorebox, tracking):
    dataset = mlflow.genai.datasets.create_dataset(name=tracking.name).merge_records(cases(3))
    summary = scorebox.json("run", f"mlflow:/datasets/{tracking.name}", "-s", "exact_match")
    assert summary["metrics"] == {"exact_match/mean": 2 / 3}
    [used] = mlflow.get_run(summary["mlflow_run_id"]).inputs.dataset_inputs
    assert (used.dataset.name, used.dataset.source_type) == (tracking.name, "mlflow_evaluation_dataset")
    assert json.loads(used.dataset.source) == {"dataset_id": dataset.dataset_id}

    # MLflow lets names repeat. The experiment decides between them, where it can.
    mlflow.genai.datasets.create_dataset(name=tracking.name, experiment_id="0")
    assert len(scorebox("dataset", "export", tracking.name).stdout.splitlines()) == 3
    mlflow.genai.datasets.create_dataset(name=tracking.name)
    assert dataset.dataset_id in scorebox("dataset", "export", tracking.name, exit=2).stderr


def test_failures_become_regression_cases(scorebox, tracking):
    ids = log_traces(3)
    scorebox("dataset", "create", tracking.name)
    scorebox("run", "mlflow:/traces", "-s", "exact_match")
    assert scorebox.json("dataset", "merge", tracking.name, "run:latest", "--failed")["inserted"] == 1
    [record] = records(tracking.name)
    assert (record["inputs"], record["expectations"]) == ({"n": 1}, {"expected_response": "a"})
    assert (record["source_type"], record["source_id"]) == ("TRACE", ids[1])

    merged = scorebox.json("dataset", "merge", tracking.name, "mlflow:/traces")
    assert (merged["inserted"], merged["updated"]) == (2, 1)

    scorebox.write("bad.jsonl", [{"inputs": {"n": 9}}, {"outputs": "no inputs"}])
    assert "row 1 has no inputs" in scorebox("dataset", "merge", tracking.name, "bad.jsonl", exit=2).stderr
    assert [record["inputs"]["n"] for record in records(tracking.name)] == [0, 1, 2]


def test_runs_are_listed_and_filtered(scorebox, tracking):
    scorebox.write("cases.jsonl", cases(3))
    for name, limit in [("bad\x1b[2J", 1), ("good", 3)]:
        scorebox("run", "cases.jsonl", "-s", "exact_match", "--name", name, "--limit", limit, "--mlflow-rows", "none")
    assert [run["name"] for run in scorebox.json("runs", "--mlflow")] == ["good", "bad\x1b[2J"]
    assert "\x1b" not in scorebox("runs", "--mlflow").stdout
    table = scorebox("runs", "--mlflow", "--filter", "metrics.`exact_match/mean` > 0.5").stdout
    assert "good" in table and "0.6667" in table and "bad" not in table


@pytest.mark.parametrize(
    "address, advice",
    [
        ("mlflow:/datasets/absent", "scorebox dataset list"),
        ("mlflow:/runs/absent", "scorebox runs --mlflow"),
        ("mlflow:/traces?filter=no such = thing", "MLflow refused"),
        ("mlflow:/traces", "empty"),
        ("mlflow:/dataset/gold", "mlflow:/datasets/NAME"),
    ],
)
def test_a_wrong_address_is_refused(scorebox, tracking, address, advice):
    assert advice in scorebox("run", address, "-s", "exact_match", exit=2).stderr
    assert tracking.runs() == []


def test_a_limit_takes_whole_conversations_from_the_server(scorebox, tracking):
    for turn in range(3):
        for session in ["first", "it's the second", "third"]:
            with mlflow.start_span("answer") as root:
                mlflow.update_current_trace(metadata={"mlflow.trace.session": session}, tags={"env": "prod"})
                root.set_inputs({"session": session, "turn": turn})
                root.set_outputs("a")
            time.sleep(0.005)
    mlflow.flush_trace_async_logging()

    def sessions(address, limit):
        scorebox("run", address, "-s", "non_empty", "--limit", limit, "--no-mlflow")
        return sorted(row["inputs"]["session"] for row in scorebox.rows())

    assert sessions("mlflow:/traces?filter=tags.env = 'prod'", 2) == ["it's the second"] * 3 + ["third"] * 3
    assert sessions("mlflow:/traces", 1) == ["third"] * 3
    run_id = scorebox.json("run", "mlflow:/traces", "-s", "non_empty")["mlflow_run_id"]
    assert sessions(f"mlflow:/runs/{run_id}", 1) == ["first"] * 3

    name = f"chats-{uuid.uuid4().hex}"
    rows = [{"inputs": {"session": n % 3, "turn": n}, "outputs": "a", "session": n % 3} for n in range(9)]
    scorebox("dataset", "create", name, scorebox.write("chats.jsonl", rows))
    chosen = sessions(f"mlflow:/datasets/{name}", 1)
    assert chosen == [chosen[0]] * 3
