"""`scorebox watch` against a real MLflow server."""

import hashlib
import json
import random
import time
import urllib.request
import uuid
from collections import Counter

from live_support import wait_for
from mlflow_server import Server
from mock_model import verdict

QUICK = ["--interval", "0.1s"]


def log_trace(url, experiment_id, outputs, age=10, session=None):
    """Logs what an OpenTelemetry exporter would, and gives the trace's id."""
    trace_id, start = uuid.uuid4().hex, int((time.time() - age) * 1e9)
    values = {"mlflow.spanInputs": json.dumps({"question": "Hi"}), "mlflow.spanOutputs": json.dumps(outputs)}
    values |= {"session.id": session} if session else {}
    attributes = [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]
    span = {
        "traceId": trace_id,
        "spanId": trace_id[:16],
        "name": "app",
        "attributes": attributes,
        "status": {"code": 1},
    }
    span |= {"startTimeUnixNano": start, "endTimeUnixNano": start + 1000}
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()
    headers = {"Content-Type": "application/json", "x-mlflow-experiment-id": experiment_id}
    urllib.request.urlopen(urllib.request.Request(f"{url}/v1/traces", body, headers)).close()
    return f"tr-{trace_id}"


def log(tracking, outputs, **options):
    return log_trace(tracking.url, tracking.experiment_id, outputs, **options)


def feedback(client, experiment_id):
    """The names and values on each trace."""
    found = client.search_traces(locations=[experiment_id], include_spans=False, max_results=500)
    traces = list(found)
    while found.token:
        found = client.search_traces(
            locations=[experiment_id], include_spans=False, max_results=500, page_token=found.token
        )
        traces += found
    return {one.info.trace_id: sorted((given.name, given.value) for given in one.info.assessments) for one in traces}


def results(tracking):
    return feedback(tracking.client, tracking.experiment_id)


def is_sampled(name, rate):
    return int(hashlib.sha256(name.encode()).hexdigest()[:8], 16) < rate * 2**32


def test_once_scores_what_is_new_and_judges_the_window(scorebox, tracking, model):
    import mlflow

    watch = ["watch", "mlflow:/traces", "-s", "pii_detection", "-s", "safety", "--once"]
    watch += ["--gate", "pii_detection >= 0.6"]
    assert "no traces" in scorebox(*watch).stderr
    mlflow.trace(lambda question: "Hello")("Hi")
    mlflow.flush_trace_async_logging()
    ours = mlflow.get_last_active_trace_id()
    too_old = log(tracking, "Old", age=7200)
    assert "1 trace, pii_detection/mean 1" in scorebox(*watch).stderr
    assert results(tracking) == {ours: [("pii_detection", "yes"), ("safety", "yes")], too_old: []}

    late = log(tracking, "Write to a@example.com", age=1800)
    assert "Gate starts failing" in scorebox(*watch, exit=1).stderr
    assert "2 traces" in scorebox(*watch, exit=1).stderr
    assert results(tracking)[late] == [("pii_detection", "no"), ("safety", "yes")] and len(model.requests) == 2

    chosen = "mlflow:/traces?filter=tags.env = 'prod'"
    tracking.client.set_trace_tag(late, "env", "prod")
    suite = scorebox.write("suite.toml", 'data = "absent.csv"\nscorers = ["response_length(max_length=3)"]')
    scorebox("watch", suite, "--data", chosen, "--once")
    assert [len(results(tracking)[trace]) for trace in (ours, late)] == [2, 3]
    assert "filter" in scorebox("watch", "mlflow:/traces?filter=no such thing", "-s", "safety", "--once", exit=2).stderr


def test_traces_wait_for_the_next_budget_which_a_restart_does_not_renew(scorebox, tracking, model):
    for number in range(3):
        log(tracking, f"Answer {number}")
    watch = ["watch", "mlflow:/traces", "-s", "safety", "-s", "pii_detection", "--once", "--max-calls", 2]
    spending = scorebox.folder / ".scorebox" / "watch"
    assert "1 trace must wait" in scorebox(*watch, exit=3).stderr
    [file] = spending.glob("*.spent")
    _, calls, tokens = json.loads(file.read_text())
    # So that the test does not depend on when the day ends.
    file.write_text(json.dumps([2**40, calls, tokens]))
    scorebox(*watch, exit=3)
    assert sorted(map(len, results(tracking).values())) == [1, 2, 2] and len(model.requests) == 2
    file.write_text(json.dumps([0, calls, tokens]))
    scorebox(*watch)
    assert sorted(map(len, results(tracking).values())) == [2, 2, 2] and len(model.requests) == 3


def test_a_conversation_is_scored_when_quiet_and_keeps_one_result(scorebox, tracking, model):
    model.answer = lambda request: verdict("unresolved" if "Third" in request.text else "none")
    session = 'it\'s "ours"'
    first = log(tracking, "First", age=900, session=session)
    second = log(tracking, "Second", age=800, session=session)
    busy = [log(tracking, "Busy", age=age, session="busy") for age in (900, 20)]
    watch = ["watch", "mlflow:/traces", "-s", "user_frustration", "--once"]
    for _ in range(2):
        scorebox(*watch)
    assert results(tracking) == {first: [("user_frustration", "none")], second: [], busy[0]: [], busy[1]: []}
    assert len(model.requests) == 1 and "Second" in model.requests[0].text
    log(tracking, "Third", age=700, session=session)
    scorebox(*watch)
    assert {trace: found for trace, found in results(tracking).items() if found} == {
        first: [("user_frustration", "unresolved")]
    }


def test_a_gate_is_heard_of_when_it_starts_and_stops_failing(scorebox, tracking, background):
    watch = ["watch", "mlflow:/traces", "-s", "pii_detection", "--gate", "pii_detection >= 0.5", *QUICK]
    watcher = background(*watch)
    watcher.says("Watching")
    assert "another `scorebox watch`" in scorebox(*watch, exit=2).stderr
    log(tracking, "Write to a@example.com")
    watcher.says("Gate starts failing")
    log(tracking, "Hello", age=600)
    watcher.says("Gate stops failing")
    watcher.process.terminate()
    assert watcher.process.wait(300) == 0 and "2 traces, pii_detection/mean 0.5" in watcher.log


def survive_kills(scorebox, background, count, kills):
    """Logs `count` traces, some late, while the watcher is killed and the server restarted."""
    import mlflow

    server = Server(scorebox.folder).start()
    try:
        scorebox.env["MLFLOW_TRACKING_URI"] = server.url
        client = mlflow.MlflowClient(server.url)
        scorebox.write("s.py", TWO_FEEDBACKS)
        watch = ["watch", "mlflow:/traces", "-s", "pii_detection", "-s", "s.py", "--sample-rate", 0.5, *QUICK]
        chance = random.Random(5)
        traces = []
        watcher = background(*watch)
        for life in range(kills):
            watcher.says("Watching|trying on")
            for _ in range(count // kills):
                traces.append(log_trace(server.url, "0", "Hello", age=chance.choice([6, 6, 6, 300])))
            time.sleep(chance.random() / 2)
            if life == kills // 2:
                server.kill()
                watcher.says("trying on")
                server.start()
                watcher.says("answers again")
            watcher.kill()
            watcher = background(*watch)
        names = {trace: ["a", "b", "pii_detection"] if is_sampled(trace, 0.5) else [] for trace in traces}

        def given():
            return {trace: [name for name, _ in found] for trace, found in feedback(client, "0").items()}

        wait_for(
            lambda: time.sleep(0.5) or given() == names, lambda: (Counter(map(tuple, given().values())), watcher.log)
        )
        watcher.kill()
        scorebox(*watch, "--once")
        assert given() == names and 0 < sum(map(bool, names.values())) < count
    finally:
        server.kill()


TWO_FEEDBACKS = """
import scorebox

@scorebox.scorer
def pair(outputs):
    return [scorebox.Feedback(name=name, value=len(outputs)) for name in "ab"]
"""


def test_each_sampled_trace_is_scored_once_through_kills_and_an_outage(scorebox, background):
    survive_kills(scorebox, background, count=120, kills=4)
