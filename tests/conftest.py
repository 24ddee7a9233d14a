"""Fixtures for the end-to-end tests, which drive the real binary in a scratch folder."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from cache_support import own_cache

pytest_plugins = ["live_support", "mlflow_server", "mock_model", "mock_providers", "package_support", "report_support"]

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(os.environ.get("SCOREBOX_TOOLS", ROOT / "target" / "tools")).resolve()
BINARY = Path(os.environ.get("SCOREBOX_BINARY", ROOT / "target" / "release" / "scorebox"))
DATA = Path(os.environ.get("SCOREBOX_TEST_DATA", ROOT.parent / "shared" / "data"))
FIXTURES = ROOT / "tests" / "fixtures"

# Settings of whoever runs the tests must not send a test to a real server.
FOREIGN_PREFIXES = (
    *("MLFLOW_", "OPENAI_", "AZURE_", "ANTHROPIC_", "GEMINI_", "DATABRICKS_", "OLLAMA_", "SCOREBOX_DIR"),
    *("AWS_", "GOOGLE_", "VERTEX", "TYPESAFE_", "SCOREBOX_TOKEN"),
)
for name in [name for name in os.environ if name.startswith(FOREIGN_PREFIXES)]:
    del os.environ[name]
os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true",
    DO_NOT_TRACK="1",
    DEEPEVAL_TELEMETRY_OPT_OUT="1",
    # No credential chain may find the tester's own files, or ask a metadata server.
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_EC2_METADATA_DISABLED="true",
    CLOUDSDK_CONFIG=os.devnull,
    GCE_METADATA_HOST="127.0.0.1:9",
    DATABRICKS_CONFIG_FILE=os.devnull,
    # An outage is otherwise waited out for a minute.
    SCOREBOX_REQUEST_TRIES="3",
    # The `cache` fixture names a real one. Whatever runs before it must not find the tester's own.
    SCOREBOX_CACHE_DIR=os.devnull,
    # A run evicts what is beyond this size, and the toolchains are every test's.
    SCOREBOX_CACHE_SIZE="1PiB",
)


@pytest.fixture(scope="module", autouse=True)
def module_cache():
    """The cache of a module's fixtures, which run before a test has its own."""
    with own_cache(TOOLS / "cache") as cache, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCOREBOX_CACHE_DIR", str(cache.folder))
        yield cache


@pytest.fixture(autouse=True)
def cache(module_cache, monkeypatch):
    """The cache of every process that this test starts. For a cold start, name an empty folder instead."""
    module_cache.share_new_code()
    with own_cache(module_cache.shared) as cache:
        monkeypatch.setenv("SCOREBOX_CACHE_DIR", str(cache.folder))
        yield cache


class Scorebox:
    """Runs `scorebox` in one folder."""

    def __init__(self, folder):
        self.folder = folder
        self.env = dict(os.environ)
        self.command = [BINARY]
        self.user = None

    def __call__(self, *args, exit=0, input=None, timeout=600):
        """Runs a command and checks its exit code, unless `exit` is None."""
        done = subprocess.run(
            [*self.command, *map(str, args)],
            user=self.user,
            cwd=self.folder,
            env=self.env,
            input=input or "",
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert "panicked" not in done.stderr, done.stderr
        assert exit in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def start(self, *args):
        """Starts a command and returns its process."""
        return subprocess.Popen(
            [BINARY, *map(str, args)],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def json(self, *args, **options):
        """Runs a command with `--json` and returns what it printed."""
        return json.loads(self(*args, "--json", **options).stdout)

    def rows(self, run="latest", *flags):
        """The per-row results of a run."""
        printed = self("show", run, "--format", "jsonl", *flags).stdout
        return [json.loads(line) for line in printed.split("\n") if line]

    def write(self, name, content):
        """Writes text, bytes, or a list of rows as JSON Lines, and returns `name`."""
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name


@pytest.fixture
def scorebox(tmp_path, cache):
    return Scorebox(tmp_path)


def public_data(relative):
    """The path of a public data file, which is not part of this repository.

    The test is skipped without it, so this is only for checks of a data set's own labels, counts or figures.
    """
    path = DATA / relative
    if not path.exists():
        pytest.skip(f"the public data {relative} is absent; docs/development.md says where it goes")
    return path
