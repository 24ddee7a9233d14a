"""What a server's version, its storage and earlier uploads mean for a run."""

import shutil
import threading

import pytest
from conftest import Scorebox
from mlflow_proxy import Proxy
from test_mlflow_faults import RUN, assert_complete
from test_mlflow_upload import cases
from test_sign_in import basic


@pytest.fixture
def proxy(scorebox, tracking):
    scorebox.write("cases.jsonl", cases(3))
    with Proxy(tracking.url) as proxy:
        scorebox.env["MLFLOW_TRACKING_URI"] = proxy.url
        yield proxy


def log_trace(answer="Paris"):
    import mlflow

    with mlflow.start_span("app") as span:
        span.set_inputs({"question": "Capital?"})
        span.set_outputs(answer)
    mlflow.flush_trace_async_logging()
    return span.trace_id


def test_no_scorer_passes_a_trace_whose_spans_the_server_cannot_fetch(scorebox, proxy):
    log_trace()
    answers = {"batchGet": (200, {}), "get-trace-artifact": (404, {"error_code": "NOT_FOUND"})}
    proxy.rule = lambda request: answers.get(request.path.split("/")[-1])
    scorers = ["no_span_errors", "latency", "non_empty"]
    flags = [*(f"--scorer={name}" for name in scorers), "--gate", "no_span_errors/mean >= 1", "--no-mlflow"]
    done = scorebox("run", "mlflow:/traces", *flags, exit=None)
    assert done.returncode in (2, 3)
    scorebox("run", "mlflow:/traces", "-s", "no_span_errors", "-s", "latency", "--no-mlflow", exit=3)
    [row] = scorebox.rows()
    assert all("artifact store" in row[f"{name}/error_message"] for name in scorers[:2])


@pytest.mark.parametrize(
    ("version", "has_span_route", "said"),
    [
        ("3.10.1", True, "need 3.12 or later"),
        ("2.22.0", True, "is version 2.22"),
        ("3.15.0", False, "3.16 or later behind"),
    ],
)
def test_an_old_server_is_refused_before_the_run(scorebox, tracking, proxy, version, has_span_route, said):
    answers = {"/version": (200, version.encode())} | ({} if has_span_route else {"/v1/traces": (404, {})})
    proxy.rule = lambda request: answers.get(request.path)
    refused = scorebox(*RUN, exit=2).stderr
    assert said in refused and "--no-mlflow" in refused and scorebox.json("runs") == []
    scorebox(*RUN, "--no-mlflow")
    assert said in scorebox("sync", exit=2).stderr and tracking.runs() == []


@pytest.mark.parametrize("uri", ["sqlite:///mlflow.db", "databricks", "databricks://scope:key"])
def test_an_address_that_cannot_be_used_names_the_way_around_it(scorebox, uri):
    scorebox.write("cases.jsonl", cases(3))
    scorebox.env["MLFLOW_TRACKING_URI"] = uri
    assert "--no-mlflow" in scorebox(*RUN, exit=2).stderr
    scorebox(*RUN, "--no-mlflow")


def test_mlflows_file_of_credentials_is_read(scorebox, proxy):
    scorebox.env["HOME"] = str(scorebox.folder)
    scorebox.write(".mlflow/credentials", "[mlflow]\nmlflow_tracking_username = ann\nmlflow_tracking_password = pw\n")
    scorebox(*RUN)
    assert {request.headers.get("authorization") for request in proxy.requests} == {basic("ann", "pw")}


def test_scoring_a_trace_again_replaces_our_assessments_and_no_others(scorebox, tracking):
    import mlflow

    mlflow.log_feedback(trace_id=log_trace(), name="response_length", value="by a person")
    first = scorebox.json("run", "mlflow:/traces", "-s", "response_length(max_length=9)", "-s", "non_empty")
    for most in [3, 2]:
        scorebox("run", "mlflow:/traces", "-s", f"response_length(max_length={most})")
    scorebox("sync", first["run_id"])
    earlier = scorebox.json("compare", f"mlflow:/runs/{first['mlflow_run_id']}", "latest")
    assert earlier["feedback"]["response_length"]["delta"] == -1
    [trace] = tracking.traces()
    assert sorted((one.name, one.value) for one in trace.info.assessments) == [
        ("non_empty", True),
        ("response_length", "by a person"),
        ("response_length", "no"),
    ]


def test_what_is_too_long_for_mlflow_is_named(scorebox, tracking):
    data = scorebox.write("d.jsonl", [{"outputs": "a", "tags": {"notes": "n" * 5000, "short": "s"}}])
    assert "Too long" not in scorebox("run", scorebox.write("cases.jsonl", cases(1)), "-s", "non_empty").stderr
    note = scorebox("run", data, "-s", "non_empty", "--name", "x" * 300, "--tag", "why=" + "w" * 9000).stderr
    assert all(named in note for named in ["row tag `notes`", "tag `why`", "run name"]) and "short" not in note


@pytest.mark.parametrize("at_once", [False, True])
def test_two_copies_of_a_folder_sync_to_one_run(scorebox, tracking, proxy, tmp_path_factory, at_once):
    scorebox(*RUN, "--no-mlflow")
    other = Scorebox(shutil.copytree(scorebox.folder, tmp_path_factory.mktemp("copy"), dirs_exist_ok=True))
    other.env = scorebox.env
    if at_once:
        both_have_searched = threading.Barrier(2)

        def hold(request):
            if request.path.endswith("runs/create"):
                proxy.lock.release()
                both_have_searched.wait(120)
                proxy.lock.acquire()

        proxy.rule = hold
        for process in [scorebox.start("sync"), other.start("sync")]:
            process.communicate()
        assert proxy.count("runs/create") == 2
    assert scorebox.json("sync")["run_id"] == other.json("sync")["run_id"]
    assert_complete(scorebox, tracking, 3)
