"""A real `mlflow server` on a loopback port, shared by all tests.

`conftest.py` loads this as a plugin. Ask for `tracking` to point `scorebox` and MLflow's Python client at a new
experiment, or for `mlflow_server` to get just the address.
"""

import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
import uuid

import pytest

# To save the start-up while working on a test, name a server of your own here.
RUNNING_SERVER = os.environ.get("SCOREBOX_TEST_MLFLOW")

RESERVED_PORTS = []


def free_port():
    """A port for a server that cannot pick its own, or for one that is down. It refuses connections until then.

    It stays bound, as the system would otherwise give it to the next server of any test. A server can still listen on
    it, since servers ask to reuse their address.
    """
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
        holder.setsockopt(socket.SOL_SOCKET, option, 1)
    RESERVED_PORTS.append(holder)
    return holder.getsockname()[1]


class Server:
    """One worker on a SQLite file in `folder`. It can be killed and started again at the same address."""

    def __init__(self, folder, python=sys.executable, flags=(), env=None):
        self.folder = folder
        self.python = python
        self.flags = flags
        self.env = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"} | (env or {})
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        log = self.folder / "server.log"
        with log.open("a") as output:
            self.process = subprocess.Popen(
                [self.python, "-m", "mlflow", "server", "--workers", "1", "--port", str(self.port)]
                + ["--backend-store-uri", f"sqlite:///{self.folder / 'mlflow.db'}", *self.flags],
                cwd=self.folder,
                env=os.environ | self.env,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        deadline = time.monotonic() + 600
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                # The first search also opens the database.
                urllib.request.urlopen(f"{self.url}/api/2.0/mlflow/experiments/search?max_results=1").close()
                return self
            except OSError as error:
                if getattr(error, "code", None) == 401:
                    return self
                time.sleep(0.25)
        self.kill()
        raise RuntimeError(f"mlflow server did not start:\n{log.read_text()}")

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class Tracking:
    """One experiment, read back with MLflow's own client."""

    def __init__(self, url):
        import mlflow

        mlflow.set_tracking_uri(url)
        self.url = url
        self.name = f"test-{uuid.uuid4().hex[:12]}"
        self.experiment_id = mlflow.set_experiment(self.name).experiment_id
        self.client = mlflow.MlflowClient(url)
        self.env = {"MLFLOW_TRACKING_URI": url, "MLFLOW_EXPERIMENT_NAME": self.name}

    def runs(self):
        return self.client.search_runs([self.experiment_id])

    def traces(self, run_id=None, include_spans=True):
        """The traces of a run or of the experiment, oldest first."""
        import mlflow

        return mlflow.search_traces(
            locations=[self.experiment_id],
            run_id=run_id,
            order_by=["timestamp_ms ASC"],
            include_spans=include_spans,
            return_type="list",
        )


@pytest.fixture(scope="session")
def mlflow_server(tmp_path_factory):
    """The address of the server."""
    if RUNNING_SERVER:
        yield RUNNING_SERVER
        return
    server = Server(tmp_path_factory.mktemp("mlflow")).start()
    yield server.url
    server.kill()


@pytest.fixture
def tracking(mlflow_server, scorebox):
    import mlflow

    before = dict(os.environ)
    tracking = Tracking(mlflow_server)
    scorebox.env.update(tracking.env)
    yield tracking
    # MLflow keeps its settings in globals and in the environment, where they would reach the next test.
    mlflow.set_tracking_uri(None)
    mlflow.tracking.fluent._active_experiment_id = None
    os.environ.clear()
    os.environ.update(before)
