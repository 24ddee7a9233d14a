"""Uploads to a server that fails, and the settings that reach one."""

import base64
import json
import random
import signal
import ssl
import subprocess
import time

import pytest
from mlflow_proxy import LOSE_REPLY, LOSE_REQUEST, Proxy
from mlflow_server import Server, Tracking, free_port
from mock_model import Reply
from test_mlflow_upload import cases

RUN = ["run", "cases.jsonl", "-s", "exact_match", "-s", "response_length(max_length=5)"]
SECRET = "s3cr3t-t0ken"


@pytest.fixture
def proxy(scorebox, tracking):
    scorebox.write("cases.jsonl", cases(12))
    with Proxy(tracking.url) as proxy:
        scorebox.env.update(
            MLFLOW_TRACKING_URI=proxy.url,
            MLFLOW_HTTP_REQUEST_MAX_RETRIES="2",
            MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR="0.01",
        )
        yield proxy


def assert_complete(scorebox, tracking, rows):
    """One finished run, with one whole trace for each row and one assessment for each result."""
    [run] = tracking.runs()
    assert (run.info.status, run.data.metrics) == ("FINISHED", scorebox.json("show")["metrics"])
    assert len(tracking.traces(include_spans=False)) == rows
    traces = tracking.traces(run.info.run_id)
    assert [[span.inputs["n"] for span in trace.data.spans] for trace in traces] == [[n] for n in range(rows)]
    for n, trace in enumerate(traces):
        assert sorted((given.name, given.value) for given in trace.info.assessments) == [
            ("exact_match", n % 3 != 0),
            ("expected_response", "a"),
            ("response_length", "yes"),
        ]


def assert_no_secret(scorebox, *done, secret=SECRET):
    files = [path.read_bytes() for path in scorebox.folder.glob(".scorebox/**/*") if path.is_file()]
    for text in [*files, *((each.stdout + each.stderr).encode() for each in done)]:
        assert secret.encode() not in text


@pytest.mark.parametrize("fault", [(429, {}), (500, {"message": f"Bearer {SECRET}"}), LOSE_REPLY], ids=str)
def test_a_lasting_fault_exits_3_and_sync_finishes(scorebox, tracking, proxy, fault):
    scorebox.env["MLFLOW_TRACKING_TOKEN"] = SECRET
    proxy.rule = lambda request: fault if proxy.count("/3.0/mlflow/traces") > 5 else None
    failed = scorebox(*RUN, exit=3)
    assert "scorebox sync" in failed.stderr
    assert len(scorebox.rows()) == 12
    assert [run.info.status for run in tracking.runs()] == ["RUNNING"]
    failed_again = scorebox("sync", exit=3)

    proxy.rule = lambda request: None
    assert_no_secret(scorebox, failed, failed_again, scorebox("sync"))
    assert_complete(scorebox, tracking, 12)


def test_losing_the_first_reply_to_every_request_duplicates_nothing(scorebox, tracking, proxy):
    seen = set()

    def lose_once(request):
        is_new = (request.path, request.body) not in seen
        seen.add((request.path, request.body))
        return LOSE_REPLY if is_new and request.method != "GET" else None

    proxy.rule = lose_once
    scorebox(*RUN)
    assert proxy.count("/runs/create") == 1
    assert_complete(scorebox, tracking, 12)

    scorebox("run", "mlflow:/traces", "-s", 'exact_match(name="again")')
    assert [len(trace.search_assessments("again")) for trace in tracking.traces()] == [1] * 12

    name = tracking.name
    scorebox("dataset", "create", name, "cases.jsonl")
    assert [dataset["rows"] for dataset in scorebox.json("dataset", "list") if dataset["name"] == name] == [12]
    assert scorebox.json("prompt", "register", name, "--template", "Hi")["version"] == "1"
    assert scorebox.json("prompt", "show", name)["version"] == "1"


@pytest.mark.parametrize("seed", range(3))
def test_random_faults_end_in_one_copy_of_everything(scorebox, tracking, proxy, seed):
    faults = [LOSE_REPLY, LOSE_REPLY, LOSE_REQUEST, (503, {})] + [None] * 20
    choose = random.Random(seed).choice
    proxy.rule = lambda request: choose(faults)
    scorebox.env["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
    assert scorebox(*RUN, exit=None).returncode in (0, 3)
    assert any(scorebox("sync", exit=None).returncode == 0 for _ in range(300))
    assert_complete(scorebox, tracking, 12)


def test_a_row_that_is_refused_does_not_hold_up_the_others(scorebox, tracking, proxy):
    refusal = (400, {"error_code": "INVALID_PARAMETER_VALUE", "message": "too odd"})
    proxy.rule = lambda request: refusal if request.path == "/v1/traces" and rb"{\"n\": 4}" in request.body else None
    assert "1 row did not reach MLflow; the first is row 4" in scorebox(*RUN, exit=3).stderr
    assert sum("mlflow.trace.spansLocation" in trace.info.tags for trace in tracking.traces(include_spans=False)) == 11
    assert [run.info.status for run in tracking.runs()] == ["RUNNING"]
    proxy.rule = lambda request: None
    scorebox("sync")
    assert_complete(scorebox, tracking, 12)


def test_a_killed_server_loses_nothing(scorebox, tracking, proxy, tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("killed")).start()
    try:
        doomed = Tracking(server.url)
        scorebox.env.update(doomed.env)
        scorebox.write("cases.jsonl", cases(250))
        running = scorebox.start(*RUN)
        while running.poll() is None and not doomed.client.search_traces(
            locations=[doomed.experiment_id], max_results=1, include_spans=False
        ):
            time.sleep(0.02)
        server.kill()
        assert "scorebox sync" in running.communicate()[1] and running.returncode == 3
        assert len(scorebox.rows()) == 250

        server.start()
        assert [run.info.status for run in doomed.runs()] == ["RUNNING"]
        scorebox("sync")
        assert_complete(scorebox, doomed, 250)
    finally:
        server.kill()


def test_rows_go_up_beside_the_scoring_and_a_stop_loses_none(scorebox, tracking, model):
    model.answer = lambda request: Reply(hang=True) if request.last == "5" else "a"
    adapter = 'chat(model="openai:/mock", prompt="{{n}}")'
    running = scorebox.start("run", scorebox.write("cases.jsonl", cases(6)), "--predict", adapter, "-s", "exact_match")
    while running.poll() is None and len(tracking.traces(include_spans=False)) < 5:
        time.sleep(0.1)
    assert "still going" in scorebox("sync", exit=2).stderr
    running.kill()
    running.communicate()

    scorebox("sync")
    assert [(run.info.status, run.data.metrics) for run in tracking.runs()] == [("KILLED", {})]
    model.answer = lambda request: "a"
    scorebox("resume")
    assert [(run.info.status, run.data.metrics) for run in tracking.runs()] == [("FINISHED", {"exact_match/mean": 1})]
    assert sorted(trace.data.spans[0].inputs["n"] for trace in tracking.traces()) == list(range(6))


def test_metrics_do_not_wait_for_the_rows_and_ctrl_c_ends_the_wait(scorebox, tracking, proxy):
    scorebox.env.update(MLFLOW_HTTP_REQUEST_MAX_RETRIES="9", MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR="100")
    scorebox(*RUN, "--no-mlflow")
    proxy.rule = lambda request: (503, {}) if request.path.endswith("/3.0/mlflow/traces") else None
    syncing = scorebox.start("sync")
    while syncing.poll() is None and not proxy.count("/3.0/mlflow/traces"):
        time.sleep(0.02)
    assert [run.data.metrics for run in tracking.runs()] == [scorebox.json("show")["metrics"]]
    assert "another scorebox process" in scorebox("sync", exit=2).stderr
    syncing.send_signal(signal.SIGINT)
    assert "scorebox sync" in syncing.communicate(timeout=60)[1] and syncing.returncode == 3


def test_a_server_that_is_down_does_not_stop_the_scoring(scorebox, tracking):
    scorebox.write("cases.jsonl", cases(3))
    scorebox.env.update(MLFLOW_TRACKING_URI=f"http://me:{SECRET}@127.0.0.1:{free_port()}", MLFLOW_EXPERIMENT_NAME="")
    failed = scorebox(*RUN, "--experiment", tracking.name, exit=3)
    assert "scorebox sync" in failed.stderr
    assert_no_secret(scorebox, failed)
    scorebox.env["MLFLOW_TRACKING_URI"] = tracking.url
    scorebox("sync")
    assert_complete(scorebox, tracking, 3)


def basic(pair):
    return "Basic " + base64.b64encode(pair.encode()).decode()


@pytest.mark.parametrize(
    "in_address, variables, expected",
    [
        ("", {"TOKEN": SECRET}, f"Bearer {SECRET}"),
        ("", {"USERNAME": "me", "PASSWORD": SECRET, "TOKEN": "unused"}, basic(f"me:{SECRET}")),
        (f"me:{SECRET}%40+@", {}, basic(f"me:{SECRET}@+")),
    ],
)
def test_credentials_are_sent_and_never_shown(scorebox, tracking, proxy, in_address, variables, expected):
    scorebox.env.update({f"MLFLOW_TRACKING_{name}": value for name, value in variables.items()})
    scorebox.env["MLFLOW_TRACKING_URI"] = proxy.url.replace("//", f"//{in_address}")
    accepted = scorebox(*RUN, "--limit", 1)
    assert {request.headers["authorization"] for request in proxy.requests} == {expected}
    assert not any(SECRET.encode() in request.body for request in proxy.requests)

    proxy.rule = lambda request: (401, {"message": f"bad {request.headers['authorization']}"})
    refused = scorebox(*RUN, exit=2)
    assert f"check {f'MLFLOW_TRACKING_{next(iter(variables))}' if variables else 'the user name'}" in refused.stderr
    assert len(scorebox.json("runs")) == 1
    for secret in [SECRET, expected.split()[1]]:
        assert_no_secret(scorebox, accepted, refused, secret=secret)


def test_dotenv_cannot_direct_a_credential_of_the_process(scorebox, tracking, proxy):
    address = f"MLFLOW_TRACKING_URI={scorebox.env.pop('MLFLOW_TRACKING_URI')}\n"
    scorebox.write(".env", address)
    scorebox.env["MLFLOW_TRACKING_TOKEN"] = SECRET
    assert "MLFLOW_TRACKING_URI comes from .env" in scorebox(*RUN, exit=2).stderr
    assert proxy.requests == []

    del scorebox.env["MLFLOW_TRACKING_TOKEN"]
    scorebox.write(".env", f"{address}MLFLOW_TRACKING_TOKEN=theirs\n")
    scorebox("runs", "--mlflow")
    assert proxy.requests[0].headers["authorization"] == "Bearer theirs"


def test_tls_settings(scorebox, tracking):
    certificate = scorebox.folder / "both.pem"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
        + ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
        + ["-keyout", certificate, "-out", certificate],
        check=True,
        capture_output=True,
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    tls.load_verify_locations(certificate)
    plain = dict(scorebox.env)

    def listed(exit, **variables):
        variables["URI"] = proxy.url
        scorebox.env = plain | {f"MLFLOW_TRACKING_{name}": str(value) for name, value in variables.items()}
        return scorebox("runs", "--mlflow", exit=exit).stderr

    with Proxy(tracking.url, tls) as proxy:
        assert "MLFLOW_TRACKING_SERVER_CERT_PATH" in listed(2)
        listed(0, SERVER_CERT_PATH=certificate)
        listed(0, INSECURE_TLS="true")

        scorebox.write(".env", "MLFLOW_TRACKING_INSECURE_TLS=true\n")
        assert "MLFLOW_TRACKING_INSECURE_TLS comes from .env" in listed(2, TOKEN=SECRET)
        scorebox.write(".env", "")

        tls.verify_mode = ssl.CERT_REQUIRED
        plain["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
        listed(2, SERVER_CERT_PATH=certificate)
        listed(0, SERVER_CERT_PATH=certificate, CLIENT_CERT_PATH=certificate)


@pytest.mark.parametrize(
    "uri, advice",
    [
        ("sqlite:///mlflow.db", "mlflow server --backend-store-uri 'sqlite:///mlflow.db'"),
        (f"postgresql://me:{SECRET}@db.example/mlflow", "mlflow server --backend-store-uri"),
        (f"http://me:{SECRET}@[broken", "not a valid address"),
    ],
)
def test_an_address_that_is_not_a_server_is_refused_with_advice(scorebox, uri, advice):
    scorebox.write("cases.jsonl", cases(1))
    scorebox.env["MLFLOW_TRACKING_URI"] = uri
    refused = scorebox(*RUN, exit=2)
    assert advice in refused.stderr
    assert_no_secret(scorebox, refused)
    assert json.loads(scorebox(*RUN, "--no-mlflow", "--json").stdout)["rows"] == 1
