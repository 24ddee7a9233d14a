"""Tracking on Databricks, against a stand-in: a real MLflow server, behind the differences that MLflow's source shows.

MLflow's own client, set to Databricks, must be able to read what scorebox wrote there, and scorebox what it wrote.
"""

import json
import subprocess
import sys
import urllib.parse
import uuid

import pytest
from mlflow_proxy import Proxy
from mock_model import KEY, MockServer, Reply
from test_mlflow_faults import RUN
from test_mlflow_upload import cases

ABSENT = ("/version", "/v1/traces", "/batchGet", "/batchGetInfos", "/get-trace-artifact", "/link-prompts")
READ = """
import json, sys, mlflow
from mlflow.entities import TraceData
from mlflow.store.artifact.databricks_artifact_repo import DatabricksArtifactRepository

experiment = mlflow.get_experiment_by_name(sys.argv[1]).experiment_id
found = []
options = {"return_type": "list", "include_spans": False, "order_by": ["timestamp_ms"]}
for trace in mlflow.search_traces(locations=[experiment], **options):
    place = f"dbfs:/databricks/mlflow-tracking/{experiment}/{trace.info.trace_id}/artifacts"
    [span] = TraceData.from_dict(DatabricksArtifactRepository(place).download_trace_data()).spans
    assert span.trace_id == trace.info.trace_id
    found.append([span.inputs["n"], sorted(one.name for one in trace.info.assessments)])
print(json.dumps(found))
"""


class Workspace:
    def __init__(self, proxy, storage):
        self.proxy, self.storage = proxy, storage
        self.kind = "AWS_PRESIGNED_URL"
        self.files = {}
        self.experiment = f"/Shared/{uuid.uuid4().hex}"
        proxy.rule, storage.answer = self.serve, self.store

    def serve(self, request):
        if request.headers.get("authorization") != f"Bearer {KEY}":
            return 401, {"error_code": "UNAUTHENTICATED", "message": "Invalid token"}
        if request.path.endswith(ABSENT) or not request.path.startswith(("/api/2.0/mlflow/", "/api/3.0/mlflow/")):
            return 404, {"error_code": "ENDPOINT_NOT_FOUND", "message": "No API found"}
        if request.path.startswith("/api/2.0/") and "/credentials-for-data-" in request.path:
            signed = f"{self.storage.origin}/{request.path.split('/')[-2]}?sig=s3cret"
            headers = [{"name": "x-signed", "value": "yes"}]
            return 200, {"credential_info": {"signed_uri": signed, "type": self.kind, "headers": headers}}
        return None

    def store(self, request):
        address = urllib.parse.urlsplit(request.path)
        if "authorization" in request.headers or request.headers.get("x-signed") != "yes":
            return Reply(status=403, body=b"")
        if request.method == "GET":
            return Reply(body=self.files[address.path]) if address.path in self.files else Reply(status=404, body=b"")
        is_whole = {
            "AWS_PRESIGNED_URL": request.method == "PUT",
            "AZURE_SAS_URI": request.headers.get("x-ms-blob-type") == "BlockBlob",
            "AZURE_ADLS_GEN2_SAS_URI": address.path in self.files and "flush=true" in address.query,
        }
        self.files[address.path] = request.raw if is_whole[self.kind] else b""
        return Reply(status=201, body=b"")


@pytest.fixture
def workspace(scorebox, mlflow_server):
    with Proxy(mlflow_server) as proxy, MockServer(None) as storage:
        workspace = Workspace(proxy, storage)
        profiles = scorebox.write("profiles", f"[team]\nhost = {proxy.url}\ntoken = {KEY}\n")
        scorebox.env.update(
            DATABRICKS_CONFIG_FILE=str(scorebox.folder / profiles), MLFLOW_TRACKING_URI="databricks://team"
        )
        scorebox.env["MLFLOW_EXPERIMENT_NAME"] = workspace.experiment
        scorebox.write("cases.jsonl", cases(3))
        yield workspace


def read_by_mlflow(scorebox, workspace):
    environment = scorebox.env | {"DATABRICKS_CONFIG_PROFILE": "team"}
    done = subprocess.run(
        [sys.executable, "-c", READ, workspace.experiment], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_run_is_logged_read_by_mlflows_client_and_scored_again(scorebox, workspace):
    assert f"{workspace.proxy.url}/ml/experiments/" in scorebox(*RUN).stderr
    scorebox("sync")
    scorebox("run", "mlflow:/traces", "-s", "non_empty")
    assert sorted(row["inputs"]["n"] for row in scorebox.rows()) == [0, 1, 2]
    names = ["exact_match", "expected_response", "non_empty", "response_length"]
    assert read_by_mlflow(scorebox, workspace) == [[number, names] for number in range(3)]


@pytest.mark.parametrize("kind", ["AZURE_SAS_URI", "AZURE_ADLS_GEN2_SAS_URI"])
def test_spans_reach_azures_storage(scorebox, workspace, kind):
    workspace.kind = kind
    scorebox(*RUN)
    assert [len(json.loads(file)["spans"]) for file in workspace.files.values()] == [1, 1, 1]


def test_what_is_in_unity_catalog_is_refused_with_a_way_out(scorebox, workspace, mlflow_server):
    import mlflow

    assert "as a file" in scorebox("run", "mlflow:/datasets/main.evals.qa", "-s", "non_empty", exit=2).stderr
    assert "into a file" in scorebox("prompt", "list", exit=2).stderr
    assert "/Shared/evals" in scorebox(*RUN, "--experiment", "plain", exit=2).stderr
    tags = {"mlflow.experiment.databricksTraceDestinationPath": "main.traces"}
    mlflow.MlflowClient(mlflow_server).create_experiment(workspace.experiment, tags=tags)
    assert "Unity Catalog" in scorebox(*RUN, exit=2).stderr and scorebox.json("runs") == []
