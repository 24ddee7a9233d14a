"""The Python package beside MLflow's own `evaluate`."""

import pytest
from mock_model import MockServer, Reply, verdict

APP = """
import mlflow
from mlflow.entities import Document

@mlflow.trace(span_type="RETRIEVER")
def retrieve(question):
    return [Document(page_content=f"About {question}")] * len(question)

@mlflow.trace
def answer(question):
    print("thinking")
    return question.upper() if len(retrieve(question)) < 3 else "unknown"
"""
EVALS = """
from typing import Literal
from mlflow.entities import Feedback, Trace
from mlflow.genai import make_judge
from mlflow.genai.scorers import Correctness, RegexMatch, RetrievalGroundedness, Scorer, scorer
from mlflow.genai.scorers.deepeval import ExactMatch

@scorer(aggregations=["min", "mean", "p90"])
def documents(trace):
    assert isinstance(trace, Trace) and trace.data.spans[0].name == "answer"
    return len(trace.search_spans(span_type="RETRIEVER")[0].outputs)

@scorer
def shape(inputs, outputs):
    ratio = len(outputs) / len(inputs["question"])
    return [Feedback("loud", outputs.isupper(), rationale="case"), Feedback("ratio", ratio)]

class Short(Scorer):
    name: str = "short"
    limit: int = 1
    def __call__(self, outputs): return "yes" if len(outputs) <= self.limit else "no"

kind = make_judge("kind", "Is {{ outputs }} kind?", model="openai:/mock", feedback_value_type=bool)
scorers = [documents, shape, Short(limit=2), ExactMatch(), RegexMatch(pattern="^A", name="starts"), kind,
           Correctness(model="openai:/mock"), RetrievalGroundedness(model="openai:/mock")]
"""
ROWS = [
    {"inputs": {"question": text}, "expectations": {"expected_response": text.upper(), "expected_output": text.upper()}}
    for text in ["a", "bb", "ccc", "ab"]
]


def test_one_script_gives_the_same_metrics_with_either_evaluate(scorebox, script, model, tracking):
    def judge(request):
        is_bool = request.schema["properties"]["result"].get("type") == "boolean"
        agrees = "ccc" not in request.text
        return verdict(agrees if is_bool else "yes" if agrees else "no")

    model.answer = judge
    scorebox.write("app.py", APP)
    scorebox.write("evals.py", EVALS)
    scorebox.write("rows.jsonl", ROWS)
    facts = script("""
        import mlflow, scorebox, app, evals
        rows = [json.loads(line) for line in open("rows.jsonl")]
        ours = scorebox.evaluate(data=rows, scorers=evals.scorers, predict_fn=app.answer)
        mlflow.flush_trace_async_logging()
        report(ours=ours.metrics, run_id=ours.run_id, unsandboxed=ours.unsandboxed, traces=len(mlflow.search_traces()))
        report(theirs=mlflow.genai.evaluate(data=rows, scorers=evals.scorers, predict_fn=app.answer).metrics)
    """)
    assert len(facts["theirs"]) == 11 and facts["ours"] == pytest.approx(facts["theirs"])
    assert facts["unsandboxed"] == ["answer", "documents", "shape", "short", "ExactMatch"]
    assert facts["traces"] == len(ROWS)
    run = tracking.client.get_run(facts["run_id"])
    assert (run.info.status, run.data.metrics) == ("FINISHED", facts["ours"])
    spans = [[span.name for span in trace.data.spans] for trace in tracking.traces(facts["run_id"])]
    assert spans == [["answer", "retrieve"]] * len(ROWS)

    before = len(tracking.traces(include_spans=False))
    summary = scorebox.json(
        "run", "rows.jsonl", "--predict", 'python(call="app:answer")', "-s", 'python(call="evals:scorers")'
    )
    assert (summary["metrics"], summary["unsandboxed"]) == (facts["ours"], facts["unsandboxed"])
    assert len(tracking.traces(include_spans=False)) == before + len(ROWS)


def test_a_database_an_active_run_and_data_from_mlflow(script):
    facts = script("""
        import os, urllib.request, mlflow, scorebox
        from mlflow.genai.datasets import create_dataset
        from mlflow.genai.scorers import scorer
        from scorebox import _tracking

        @scorer
        def root_agrees(trace, expected_response): return trace.data.spans[0].outputs == expected_response
        rows = [{"inputs": {"q": q}, "outputs": q, "expectations": {"expected_response": "a"}} for q in "ab"]
        agrees = scorer(name="agrees")(lambda outputs: outputs == "a")
        scorebox.evaluate(rows, [agrees])
        report(before=sorted(set(os.listdir()) - {"__pycache__"}))

        mlflow.set_tracking_uri("sqlite:///runs.db")
        experiment = mlflow.set_experiment("support").experiment_id
        with mlflow.start_run() as active:
            inside = scorebox.evaluate(rows, ["exact_match", agrees])
            run = mlflow.get_run(inside.run_id)
            report(same=inside.run_id == active.info.run_id, status=run.info.status, metrics=run.data.metrics)

        dataset = create_dataset("gold")
        dataset.merge_records([{key: row[key] for key in ("inputs", "expectations")} for row in rows])
        async def app(q):
            with mlflow.start_span("step"): return q
        stored = scorebox.evaluate(dataset, [root_agrees], app)
        run, traces = mlflow.get_run(stored.run_id), mlflow.search_traces(run_id=stored.run_id, return_type="list")
        report(own=[run.info.status, run.info.experiment_id == experiment, run.inputs.dataset_inputs[0].dataset.name])
        report(spans=[[span.name for span in trace.data.spans] for trace in traces])
        frame = mlflow.search_traces(run_id=stored.run_id)
        again = [scorebox.evaluate(data, [root_agrees]) for data in (traces, frame)]
        report(means=[result.metrics for result in (stored, *again, scorebox.load_run(stored.run_id))])
        report(traces=len(mlflow.search_traces()))

        server = _tracking.settings(True)["environment"]["MLFLOW_TRACKING_URI"]
        try: urllib.request.urlopen(f"{server}/api/2.0/mlflow/experiments/search?max_results=1")
        except urllib.error.HTTPError as error: report(without_token=error.code)
    """)
    assert facts == {
        "before": [".scorebox", "script.py"],
        "same": True,
        "status": "RUNNING",
        "metrics": {"exact_match/mean": 0.5, "agrees/mean": 0.5},
        "own": ["FINISHED", True, "gold"],
        "spans": [["app", "step"]] * 2,
        "means": [{"root_agrees/mean": 0.5}] * 4,
        "traces": 4,
        "without_token": 401,
    }


def test_every_builtin_of_mlflow_runs_as_ours(script, model):
    facts = script("""
        import inspect, typing, scorebox
        from mlflow.genai import make_judge, scorers
        from mlflow.genai.scorers.builtin_scorers import BuiltInScorer

        needed = {"guidelines": ["Be kind"], "pattern": "a", "max_length": 3}
        classes = [getattr(scorers, name) for name in scorers.__all__]
        classes = [c for c in classes if inspect.isclass(c) and not inspect.isabstract(c)]
        classes = [c for c in classes if issubclass(c, BuiltInScorer)]
        listed = [kind(**{key: needed[key] for key in needed.keys() & kind.model_fields.keys()}) for kind in classes]
        types = [str, int, typing.Literal["yes", "no"], typing.Literal[1, 2], list[str], float | None]
        listed += [make_judge(f"j{n}", "Rate {{ outputs }}", feedback_value_type=t) for n, t in enumerate(types)]
        @scorers.scorer
        def turns(session): return len([trace.info.trace_id for trace in session])
        def app(q):
            with scorebox.span("search", "RETRIEVER") as span: span.set_outputs([{"page_content": q}])
            return q
        expectations = {"expected_response": "a", "guidelines": ["Be kind"]}
        rows = [{"inputs": {"q": q}, "expectations": expectations, "tags": {"session": "s"}} for q in "ab"]
        result = scorebox.evaluate(rows, [*listed, turns], app)
        report(classes=len(classes), unsandboxed=result.unsandboxed, errors=result.summary["errors"])
        report(turns=result.metrics["turns/mean"])
    """)
    assert facts == {"classes": 24, "unsandboxed": ["app", "turns"], "errors": [], "turns": 2}


def test_a_plugin_scores_inside_mlflow_and_stays_sandboxed(scorebox, script, model, tracking):
    scorebox.write(
        "metric.py",
        "import scorebox\n"
        "@scorebox.scorer(aggregations=['max'])\ndef length(outputs): return len(outputs)\n"
        "@scorebox.scorer\ndef steps(trace): return len(trace.data.spans)\n"
        "@scorebox.scorer\ndef snoops(outputs): return open('metric.py').name and open('script.py').read()\n",
    )
    scorebox("build", "metric.py", "-o", "metric.wasm")
    facts = script("""
        import mlflow, scorebox
        scorers = [*scorebox.load("metric.wasm"), *scorebox.load("exact_match")]
        scorers += scorebox.load("safety", model="openai:/mock")
        rows = [{"inputs": {"q": 1}, "outputs": "a" * n, "expectations": {"expected_response": "a"}} for n in (1, 3)]
        report(metrics=mlflow.genai.evaluate(data=rows, scorers=scorers).metrics)
        report(code=scorers[2](outputs="a").error_code)
    """)
    values = {"length/max": 3, "steps/mean": 1, "snoops/error_count": 2, "exact_match/mean": 0.5, "safety/mean": 1}
    assert facts == {"metrics": values, "code": "DENIED"}


def test_a_failed_upload_raises_with_the_result(scorebox, script):
    with MockServer(lambda request: Reply(status=503)) as down:
        scorebox.env.update(MLFLOW_TRACKING_URI=down.origin, MLFLOW_HTTP_REQUEST_MAX_RETRIES="0")
        facts = script("""
            import scorebox
            try: scorebox.evaluate([{"outputs": "a", "expected": "a"}], ["exact_match"])
            except scorebox.UploadError as error: report(**error.result.metrics)
        """)
    assert facts == {"exact_match/mean": 1}
