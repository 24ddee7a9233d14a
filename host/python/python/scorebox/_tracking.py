"""Where MLflow would log, as the variables that the engine's uploader reads."""

import atexit
import functools
import os
import secrets
import subprocess
import sys
from typing import Any

from scorebox._process import command_for
from scorebox.errors import UsageError

_URI = "MLFLOW_TRACKING_URI"


def settings(logs: bool, reads: bool = False) -> dict[str, Any]:
    """The settings for work that `reads` from MLflow, or that `logs` its run if the caller has set MLflow up."""
    if not (logs or reads):
        return {"environment": {}, "owns_mlflow_run": False}
    variables: dict[str, str] = {}
    uri, run, mlflow = os.environ.get(_URI), None, sys.modules.get("mlflow")
    # The package mlflow-tracing has no runs.
    if mlflow and hasattr(mlflow, "active_run"):
        run, experiment = mlflow.active_run(), mlflow.tracking.fluent._active_experiment_id
        if reads or run or experiment or mlflow.is_tracking_uri_set():
            uri = mlflow.get_tracking_uri()
        if experiment:
            variables |= {"MLFLOW_EXPERIMENT_ID": experiment, "MLFLOW_EXPERIMENT_NAME": ""}
        if run:
            variables["MLFLOW_RUN_ID"] = run.info.run_id
    if uri:
        is_server = uri.lower().startswith(("http://", "https://", "databricks"))
        variables |= {_URI: uri} if is_server else _serve(uri, os.getcwd())
    return {"environment": variables, "owns_mlflow_run": run is not None}


@functools.cache
def _serve(uri: str, folder: str) -> dict[str, str]:
    """Starts a server on a database. As that takes seconds, it stays until this process ends."""
    token = secrets.token_urlsafe()
    pipe = subprocess.PIPE
    # In a session of its own, it outlives a Ctrl-C that only interrupts a notebook's cell.
    server = subprocess.Popen(
        command_for("_store_server"), cwd=folder, stdin=pipe, stdout=pipe, encoding="utf-8", start_new_session=True
    )
    atexit.register(server.communicate)
    print(token, uri, sep="\n", file=server.stdin, flush=True)
    port = server.stdout.readline().strip() if server.stdout else ""
    if not port.isdigit():
        atexit.unregister(server.communicate)
        server.communicate()
        raise UsageError(f"cannot open MLflow's database ({port}); to run without it, pass mlflow=False")
    # What the user has set for some other server does not apply to this one.
    unset = ("USERNAME", "PASSWORD", "AUTH", "AWS_SIGV4")
    variables = {_URI: f"http://127.0.0.1:{port}", "MLFLOW_TRACKING_TOKEN": token}
    return variables | {f"MLFLOW_TRACKING_{name}": "" for name in unset}
