"""The oldest MLflow that takes our uploads, an older one, and one set up as a team would."""

import contextlib
import os
import pwd
import shutil
import tempfile

import pytest
from installed import conda, python, run
from mlflow_server import Server, Tracking, free_port
from test_mlflow_faults import RUN, assert_complete
from test_mlflow_upload import cases

PASSWORD = "made-up-password-1"


@contextlib.contextmanager
def started(*arguments, **options):
    server = Server(*arguments, **options).start()
    try:
        yield server
    finally:
        server.kill()


def upload_and_score_again(scorebox, url):
    tracking = Tracking(url)
    scorebox.env.update(tracking.env)
    scorebox.write("cases.jsonl", cases(30))
    scorebox(*RUN)
    scorebox("sync")
    assert_complete(scorebox, tracking, 30)
    for _ in range(2):
        assert scorebox.json("run", "mlflow:/traces", "-s", "non_empty")["metrics"] == {"non_empty/mean": 1}
    names = [[given.name for given in trace.info.assessments] for trace in tracking.traces()]
    assert [each.count("non_empty") for each in names] == [1] * 30


def test_the_oldest_that_we_claim(scorebox):
    with started(scorebox.folder, python("mlflow-3.12", "mlflow==3.12.0")) as server:
        upload_and_score_again(scorebox, server.url)


def test_an_older_one_is_refused_before_the_run(scorebox):
    with started(scorebox.folder, python("mlflow-3.10", "mlflow==3.10.1")) as server:
        scorebox.env["MLFLOW_TRACKING_URI"] = server.url
        scorebox.write("cases.jsonl", cases(3))
        assert "is version 3.10, but uploads need 3.12" in scorebox(*RUN, exit=2).stderr
        assert scorebox.json("runs") == []


@pytest.fixture
def postgresql():
    programs, port = conda("postgresql", "postgresql"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        # PostgreSQL refuses to run as root.
        user = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)
        run(programs / "initdb", "--username=mlflow", "--auth=trust", folder, user=user, cwd=folder)
        control = [programs / "pg_ctl", "--pgdata", folder, "--log", f"{folder}/log"]
        run(*control, "-o", f"-p {port} -h 127.0.0.1 -k {folder}", "start", user=user, cwd=folder)
        yield f"postgresql+psycopg2://mlflow@127.0.0.1:{port}/postgres"
        run(*control, "--mode=immediate", "stop", user=user, cwd=folder)


@pytest.mark.parametrize("workspace", [None, "support"])
def test_basic_auth_on_postgresql(scorebox, postgresql, monkeypatch, workspace):
    import mlflow

    settings = {"default_permission": "READ", "database_uri": "sqlite:///auth.db"}
    settings |= {"admin_username": "admin", "admin_password": PASSWORD}
    scorebox.write("auth.ini", "[mlflow]\n" + "".join(f"{key} = {value}\n" for key, value in settings.items()))
    env = {"MLFLOW_AUTH_CONFIG_PATH": "auth.ini", "MLFLOW_FLASK_SERVER_SECRET_KEY": "made-up"}
    flags = ["--app-name=basic-auth", f"--backend-store-uri={postgresql}"] + ["--enable-workspaces"] * bool(workspace)
    with started(
        scorebox.folder, python("mlflow-auth", "mlflow[auth]==3.19.0", "psycopg2-binary"), flags, env
    ) as server:
        scorebox.env["MLFLOW_TRACKING_URI"] = server.url
        scorebox.write("cases.jsonl", cases(3))
        assert "MLFLOW_TRACKING_USERNAME" in scorebox(*RUN, exit=2).stderr

        variables = {"MLFLOW_TRACKING_USERNAME": "admin", "MLFLOW_TRACKING_PASSWORD": PASSWORD}
        for name, value in (variables | ({"MLFLOW_WORKSPACE": workspace} if workspace else {})).items():
            monkeypatch.setenv(name, value)
            scorebox.env[name] = value
        if workspace:
            mlflow.MlflowClient(server.url).create_workspace(workspace)
        upload_and_score_again(scorebox, server.url)
