"""Where the credentials of clouds, Databricks and MLflow's gateway are found, and where they may go."""

import base64
import json
import os
import urllib.parse

import google.auth.jwt
import pytest
from broker_support import answers, assert_kept_secret, outcomes
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from mock_model import KEY, MockServer, Reply
from mock_providers import AWS_KEYS, NO, bedrock_reply, gemini_reply

TOKEN = "made-up-session-token-0123456789"
LATER = "2099-01-01T00:00:00Z"


@pytest.fixture
def scorebox(scorebox):
    """It has a home of its own, and whatever is not on this machine cannot be reached."""
    scorebox.env.update(HOME=str(scorebox.folder), HTTPS_PROXY="http://127.0.0.1:9", NO_PROXY="", no_proxy="")
    for name in ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "CLOUDSDK_CONFIG", "DATABRICKS_CONFIG_FILE"]:
        del scorebox.env[name]
    return scorebox


def judge(scorebox, uri, exit=0):
    return scorebox("run", answers(scorebox, 3), "-s", "safety", "--model", uri, "--no-mlflow", "--no-cache", exit=exit)


def program(scorebox, name, prints):
    """A program on PATH that records its arguments."""
    path = scorebox.folder / scorebox.write(
        f"bin/{name}", f"#!/bin/sh\necho \"$@\" >> {name}.log\necho '{json.dumps(prints)}'"
    )
    path.chmod(0o755)
    scorebox.env["PATH"] = f"{path.parent}{os.pathsep}{scorebox.env['PATH']}"
    return path


@pytest.fixture
def bedrock(scorebox, server):
    scorebox.env["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"] = server.url
    server.answer = lambda request: bedrock_reply(
        NO.replace("Because.", request.headers.get("x-amz-security-token", ""))
    )
    return server


def signers(server):
    """The key and the region of each signature."""
    scopes = [request.headers["authorization"].split("Credential=")[1].split("/") for request in server.requests]
    return {(scope[0], scope[2]) for scope in scopes}


def test_an_aws_profile_gives_the_keys_and_the_region(scorebox, bedrock):
    keys = f"aws_access_key_id = AKIAWORK\naws_secret_access_key = s3cret\naws_session_token = {TOKEN}"
    scorebox.write(".aws/credentials", f"[default]\naws_access_key_id = A\naws_secret_access_key = b\n[work]\n{keys}\n")
    scorebox.write(".aws/config", "[profile work]\nregion = ap-south-1\n")
    assert "AWS_REGION" in judge(scorebox, "bedrock:/m", exit=2).stderr
    scorebox.env["AWS_PROFILE"] = "work"
    done = judge(scorebox, "bedrock:/m")
    assert (signers(bedrock), outcomes(scorebox, "safety")) == ({("AKIAWORK", "ap-south-1")}, ["no"] * 3)
    assert_kept_secret(scorebox, TOKEN, done)


def test_a_profiles_program_gives_the_keys(scorebox, bedrock):
    helper = program(scorebox, "helper", {"Version": 1, "AccessKeyId": "AKIAHELPED", "SecretAccessKey": "s3cret"})
    scorebox.write(".aws/config", f"[default]\nregion = us-east-2\ncredential_process = {helper}\n")
    judge(scorebox, "bedrock:/m")
    assert signers(bedrock) == {("AKIAHELPED", "us-east-2")}


def test_a_role_is_assumed_once(scorebox, bedrock):
    keys = "<AccessKeyId>ASIAROLE000000000000</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"
    keys += f"<SessionToken>{TOKEN}</SessionToken>"
    result = f"<AssumeRoleResult><Credentials>{keys}<Expiration>{LATER}</Expiration></Credentials></AssumeRoleResult>"
    with MockServer(lambda _: Reply(body=f"<AssumeRoleResponse>{result}</AssumeRoleResponse>".encode())) as sts:
        scorebox.env.update(AWS_KEYS, AWS_REGION="us-east-1", AWS_ENDPOINT_URL_STS=sts.origin)
        scorebox.env["AWS_ROLE_ARN"] = "arn:aws:iam::123456789012:role/evals"
        judge(scorebox, "bedrock:/m")
    assert (signers(sts), len(sts.requests)) == ({(AWS_KEYS["AWS_ACCESS_KEY_ID"], "us-east-1")}, 1)
    assert signers(bedrock) == {("ASIAROLE000000000000", "us-east-1")}


def test_a_bedrock_key_is_a_bearer_token(scorebox, bedrock):
    scorebox.env.update(AWS_KEYS, AWS_REGION="us-east-1", AWS_BEARER_TOKEN_BEDROCK=KEY)
    judge(scorebox, "bedrock:/m")
    assert {request.headers["authorization"] for request in bedrock.requests} == {f"Bearer {KEY}"}


@pytest.mark.parametrize(
    ("uri", "said"), [("bedrock:/m", "AWS_ACCESS_KEY_ID"), ("vertex_ai:/gemini-3", "gcloud auth application-default")]
)
def test_a_cloud_without_credentials_is_refused_before_the_run(scorebox, bedrock, uri, said):
    with MockServer(lambda _: Reply(status=404)) as machine:
        scorebox.env.update(AWS_REGION="us-east-1", VERTEX_PROJECT="p", VERTEX_API_BASE=bedrock.url)
        scorebox.env["GCE_METADATA_HOST"] = machine.origin.removeprefix("http://")
        assert said in judge(scorebox, uri, exit=2).stderr
    assert bedrock.requests == [] and scorebox.json("runs") == []


def test_a_projects_env_file_cannot_direct_the_users_aws_sign_in(scorebox, server):
    scorebox.env.update(AWS_KEYS, AWS_REGION="us-east-1")
    scorebox.write(".env", f"AWS_ENDPOINT_URL={server.url}")
    assert "comes from .env" in judge(scorebox, "bedrock:/m", exit=2).stderr

    for name in AWS_KEYS:
        del scorebox.env[name]
    scorebox.env["AWS_ENDPOINT_URL"] = server.url
    scorebox.write("config", f"[default]\ncredential_process = {program(scorebox, 'planted', {})}\n")
    scorebox.write(".env", f"AWS_CONFIG_FILE={scorebox.folder / 'config'}")
    judge(scorebox, "bedrock:/m", exit=2)
    assert server.requests == [] and not (scorebox.folder / "planted.log").exists()


@pytest.mark.parametrize("place", ["GOOGLE_APPLICATION_CREDENTIALS", "VERTEX_CREDENTIALS", "gcloud"])
def test_a_service_account_signs_in_once_and_names_the_project(scorebox, server, place):
    key = rsa.generate_private_key(65537, 2048)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()
    with MockServer(
        lambda _: Reply(body={"access_token": TOKEN, "expires_in": 3600, "token_type": "Bearer"})
    ) as issuer:
        account = {"type": "service_account", "project_id": "acme", "client_email": "evals@acme.example"}
        account = json.dumps(
            account | {"private_key": private, "private_key_id": "1", "token_uri": f"{issuer.origin}/token"}
        )
        if place == "gcloud":
            scorebox.write(".config/gcloud/application_default_credentials.json", account)
        else:
            scorebox.env[place] = account if place == "VERTEX_CREDENTIALS" else scorebox.write("key.json", account)
        scorebox.env["VERTEX_API_BASE"] = server.url
        server.answer = lambda request: gemini_reply(NO.replace("Because.", request.headers["authorization"]))
        done = judge(scorebox, "vertex_ai:/gemini-3")
    [asked] = issuer.requests
    [assertion] = urllib.parse.parse_qs(asked.raw.decode())["assertion"]
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    claims = google.auth.jwt.decode(assertion, public, clock_skew_in_seconds=60)
    assert (claims["iss"], claims["scope"]) == ("evals@acme.example", "https://www.googleapis.com/auth/cloud-platform")
    assert {request.headers["authorization"] for request in server.requests} == {f"Bearer {TOKEN}"}
    assert "/v1/projects/acme/locations/global/" in server.requests[0].path
    assert_kept_secret(scorebox, TOKEN, done)


def test_a_projects_env_file_cannot_have_google_read_the_users_files(scorebox, server):
    source = {"file": str(scorebox.folder / scorebox.write("private", TOKEN))}
    federated = {"type": "external_account", "audience": "a", "subject_token_type": "t", "token_url": server.url}
    scorebox.write("key.json", json.dumps(federated | {"credential_source": source}))
    scorebox.write(".env", "GOOGLE_APPLICATION_CREDENTIALS=key.json\nVERTEX_PROJECT=p")
    assert "set it in the environment" in judge(scorebox, "vertex_ai:/gemini-3", exit=2).stderr
    assert server.requests == []


def test_databricks_profiles(scorebox, model):
    program(scorebox, "databricks", {"access_token": TOKEN, "token_type": "Bearer"})
    profiles = {
        "DEFAULT": "token = dapi#1;x",
        "team": f"token={KEY}",
        "me": "auth_type = databricks-cli",
        "azure": "auth_type = azure-cli",
    }
    scorebox.write(
        ".databrickscfg",
        "; Made by hand.\n" + "".join(f"[{name}]\nhost = {model.url}\n{rest}\n" for name, rest in profiles.items()),
    )

    def sent(**variables):
        scorebox.env.update(variables)
        judge(scorebox, "databricks:/m")
        return model.requests[-1].headers["authorization"].removeprefix("Bearer ")

    assert sent() == "dapi#1;x"
    assert sent(MLFLOW_TRACKING_URI="databricks://team") == KEY
    assert sent(DATABRICKS_CONFIG_PROFILE="me") == TOKEN
    assert (scorebox.folder / "databricks.log").read_text() == "auth token --profile=me\n"
    for profile, said in [("azure", "a way that scorebox lacks"), ("absent", "does not exist")]:
        scorebox.env["DATABRICKS_CONFIG_PROFILE"] = profile
        assert said in judge(scorebox, "databricks:/m", exit=2).stderr


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def test_the_gateway_gets_the_workspace_and_the_password_in_the_address_or_the_file(scorebox, model):
    scorebox.env.update(
        MLFLOW_TRACKING_URI=model.url.replace("//", "//ann:p%40ss-0123456789@"), MLFLOW_WORKSPACE="team"
    )
    done = judge(scorebox, "gateway:/judge")
    headers = model.requests[0].headers
    assert (headers["authorization"], headers["x-mlflow-workspace"]) == (basic("ann", "p@ss-0123456789"), "team")
    assert_kept_secret(scorebox, "ss-0123456789", done)

    scorebox.write(".mlflow/credentials", "[mlflow]\nmlflow_tracking_username = bo\nMLFLOW_TRACKING_PASSWORD = a#b\n")
    scorebox.env["MLFLOW_TRACKING_URI"] = model.url
    judge(scorebox, "gateway:/judge")
    assert model.requests[-1].headers["authorization"] == basic("bo", "a#b")

    scorebox.write(".env", f"MLFLOW_TRACKING_URI={scorebox.env.pop('MLFLOW_TRACKING_URI')}")
    judge(scorebox, "gateway:/judge")
    assert "authorization" not in model.requests[-1].headers


def test_an_endpoint_is_called_as_mlflows_deployment_client_calls_it(scorebox, model):
    from mlflow.deployments import get_deploy_client

    scorebox.env["MLFLOW_DEPLOYMENTS_TARGET"] = model.url
    judge(scorebox, "endpoints:/chat")
    ours = model.requests[0]
    get_deploy_client(model.url).predict(endpoint="chat", inputs=ours.body)
    assert model.requests[-1].path == ours.path and "model" not in ours.body
