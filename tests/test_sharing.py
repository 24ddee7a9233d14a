"""Publishing and pinning plugins, against a real registry and misbehaving servers on loopback."""

import base64
import hashlib
import json
import socket
import ssl
import subprocess
import threading
import time
import urllib.request
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import FIXTURES, Scorebox
from mlflow_server import free_port
from mock_model import MockServer, Reply

PLUGIN = FIXTURES / "plugin-1.0.wasm"
DIGEST = hashlib.sha256(PLUGIN.read_bytes()).hexdigest()
ROWS = [{"inputs": {"secret": "s"}, "outputs": "Paris", "expected_response": "paris"}]
PASSWORD = "correct-horse-7"

FIRST = """
from mlflow.genai import scorer

@scorer
def size(outputs):
    return len(outputs)
"""
SECOND = FIRST.replace("(outputs):", "(outputs, inputs):").replace("len(outputs)", "0")


@contextmanager
def docker_registry(folder, password=None):
    host = f"127.0.0.1:{free_port()}"
    storage = {"filesystem": {"rootdirectory": str(folder / "storage")}}
    config = {"version": "0.1", "storage": storage, "http": {"addr": host}}
    if password:
        subprocess.run(["htpasswd", "-Bbc", folder / "users", "author", password], check=True, capture_output=True)
        config["auth"] = {"htpasswd": {"realm": "test", "path": str(folder / "users")}}
    (folder / "registry.yml").write_text(json.dumps(config))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["docker-registry", "serve", folder / "registry.yml"], **quiet) as process:
        try:
            while True:
                assert process.poll() is None, "the registry did not start"
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", int(host.split(":")[1]))) == 0:
                        break
                time.sleep(0.05)
            yield host
        finally:
            process.terminate()


@pytest.fixture
def scorebox(scorebox, tmp_path_factory):
    scorebox.env["DOCKER_CONFIG"] = str(tmp_path_factory.mktemp("docker"))
    scorebox.write("data.jsonl", ROWS)
    return scorebox


def empty_cache(scorebox):
    scorebox.env["SCOREBOX_CACHE_DIR"] = str(scorebox.folder / f"cache-{time.monotonic_ns()}")


def log_in(scorebox, host, password=PASSWORD):
    auth = base64.b64encode(f"author:{password}".encode()).decode()
    with open(f"{scorebox.env['DOCKER_CONFIG']}/config.json", "w") as config:
        json.dump({"auths": {host: {"auth": auth}}}, config)


def assert_nothing_ran(scorebox):
    assert scorebox.json("runs") == []
    assert not (scorebox.folder / "scorebox.lock").exists()


def test_a_plugin_built_for_interface_1_0_still_runs(scorebox):
    assert scorebox.json("run", "data.jsonl", "-s", PLUGIN)["metrics"] == {
        "exact_match_c/mean": 1,
        "token_overlap_c/mean": 1,
    }


def test_a_python_scorer_is_pushed_run_from_a_clean_folder_and_run_offline(scorebox, tmp_path_factory):
    user = Scorebox(tmp_path_factory.mktemp("user"))
    user.write("data.jsonl", ROWS)
    empty_cache(user)
    scorebox("build", scorebox.write("size.py", FIRST), "-o", "size.wasm")
    digest = hashlib.sha256((scorebox.folder / "size.wasm").read_bytes()).hexdigest()
    with docker_registry(tmp_path_factory.mktemp("registry")) as host:
        address = f"oci://{host}/team/size:1"
        assert scorebox("push", "size.wasm", address).stdout.strip() == f"sha256:{digest}"
        accept = {"Accept": "application/vnd.oci.image.manifest.v1+json"}
        manifest = json.load(
            urllib.request.urlopen(urllib.request.Request(f"http://{host}/v2/team/size/manifests/1", headers=accept))
        )
        assert manifest["config"]["mediaType"] == "application/vnd.wasm.config.v0+json"
        assert [(layer["mediaType"], layer["digest"]) for layer in manifest["layers"]] == [
            ("application/wasm", f"sha256:{digest}")
        ]

        assert "--offline" in user("run", "data.jsonl", "-s", address, "--offline", exit=2).stderr
        assert "--locked" in user("run", "data.jsonl", "-s", address, "--locked", exit=2).stderr
        assert user.json("run", "data.jsonl", "-s", f"{address}#size")["metrics"] == {"size/mean": 5}
    assert digest in (user.folder / "scorebox.lock").read_text()
    assert user.json("run", "data.jsonl", "-s", address, "--offline", "--locked")["metrics"] == {"size/mean": 5}


def test_a_moved_tag_changes_nothing_until_update_shows_the_change(scorebox, tmp_path_factory):
    with docker_registry(tmp_path_factory.mktemp("registry")) as host:
        address = f"oci://{host}/size:latest"
        scorebox.write("evals/suite.toml", f'data = "../data.jsonl"\nscorers = ["{address}"]')
        first = scorebox("push", scorebox.write("size.py", FIRST), address).stdout.strip()
        assert scorebox.json("run", "evals/suite.toml")["metrics"] == {"size/mean": 5}
        scorebox("push", scorebox.write("size.py", SECOND), address)
        # The pinned bytes come from the registry too, when the cache has lost them.
        (scorebox.folder / scorebox.env["SCOREBOX_CACHE_DIR"] / "plugins-v1" / first.removeprefix("sha256:")).unlink()

        assert "reads: outputs -> " in scorebox("update", "evals/suite.toml", "--dry-run").stdout.replace(
            " (if present)", ""
        )
        assert scorebox.json("run", "evals/suite.toml")["metrics"] == {"size/mean": 5}
        assert "size: CHANGED" in scorebox("update", "evals/suite.toml").stdout
        assert scorebox.json("run", "evals/suite.toml", "--locked")["metrics"] == {"size/mean": 0}
        assert "unchanged" in scorebox("update", "evals/suite.toml").stdout


def test_a_registry_with_a_password_uses_dockers_credentials(scorebox, tmp_path_factory):
    empty_cache(scorebox)
    with docker_registry(tmp_path_factory.mktemp("registry"), PASSWORD) as host:
        address = f"oci://{host}/checks:1"
        assert "docker login" in scorebox("push", PLUGIN, address, exit=2).stderr
        log_in(scorebox, host)
        scorebox("push", PLUGIN, address)
        scorebox("pull", address)
        assert (scorebox.folder / "checks.wasm").read_bytes() == PLUGIN.read_bytes()
        assert f"sha256:{DIGEST}" in scorebox("scorers", address).stdout
        assert_nothing_ran(scorebox)
        scorebox("run", "data.jsonl", "-s", address)
        log_in(scorebox, host, "wrong")
        assert "401" in scorebox("pull", address, exit=2).stderr
    stored = [path for path in scorebox.folder.rglob("*") if path.is_file()]
    assert not [path for path in stored if PASSWORD.encode() in path.read_bytes()]


def test_a_tampered_blob_and_a_wrong_digest_are_refused(scorebox, tmp_path_factory):
    empty_cache(scorebox)
    folder = tmp_path_factory.mktemp("registry")
    with docker_registry(folder) as host:
        address = f"oci://{host}/checks:1"
        scorebox("push", PLUGIN, address)
        scorebox("run", "data.jsonl", "-s", f'{address}(sha256="{"0" * 64}")', exit=2)
        assert "not the pinned" in scorebox("run", "data.jsonl", "-s", f'{PLUGIN}(sha256="{"0" * 64}")', exit=2).stderr
        blob = next(folder.rglob(f"{DIGEST}/data"))
        blob.write_bytes(blob.read_bytes().replace(b"exact_match_c", b"exact_match_x"))
        assert "so it was not run" in scorebox("run", "data.jsonl", "-s", address, exit=2).stderr
    assert_nothing_ran(scorebox)


def manifest_of(size):
    config = {"mediaType": "application/vnd.wasm.config.v0+json", "digest": f"sha256:{'1' * 64}", "size": 2}
    return {
        "schemaVersion": 2,
        "config": config,
        "layers": [{"mediaType": "application/wasm", "digest": f"sha256:{DIGEST}", "size": size}],
    }


def too_much():
    return Reply(body=(bytes(1 << 20) for _ in range(150)))


@pytest.mark.parametrize(
    "answers",
    [
        {"manifests": lambda: Reply(body=manifest_of(1 << 30))},
        {"manifests": lambda: Reply(body=manifest_of(100)), "blobs": too_much},
        {"manifests": too_much},
    ],
)
def test_an_oversized_download_is_refused(scorebox, answers):
    empty_cache(scorebox)
    with MockServer(lambda request: answers.get(request.path.split("/")[-2], lambda: Reply(body={}))()) as registry:
        address = registry.origin.replace("http", "oci") + "/big:1"
        assert "larger than the limit" in scorebox("run", "data.jsonl", "-s", address, exit=2).stderr
    assert_nothing_ran(scorebox)


def test_credentials_never_follow_a_redirect(scorebox):
    empty_cache(scorebox)

    def storage_answer(request):
        return (
            Reply(body=PLUGIN.read_bytes())
            if request.path == "/second"
            else Reply(status=307, headers={"Location": "/second"}, body={})
        )

    def registry_answer(request):
        if "authorization" not in request.headers:
            return Reply(status=401, headers={"WWW-Authenticate": 'Basic realm="test"'}, body={})
        if "/manifests/" in request.path:
            return Reply(body=manifest_of(PLUGIN.stat().st_size))
        return Reply(
            status=202 if request.method == "POST" else 307, headers={"Location": f"{storage.origin}/first"}, body={}
        )

    with MockServer(storage_answer) as storage, MockServer(registry_answer) as registry:
        host = registry.origin.removeprefix("http://")
        log_in(scorebox, host)
        scorebox("push", PLUGIN, f"oci://{host}/checks:1")
        uploads = [request for request in storage.requests if request.path == "/second"]
        assert [request.method for request in uploads] == ["PUT"] * 2 and uploads[0].raw == PLUGIN.read_bytes()
        refused = scorebox("run", "data.jsonl", "-s", f"http://author:{PASSWORD}@{host}/checks.wasm", exit=2)
        assert "holds a password" in refused.stderr and PASSWORD not in refused.stderr
        assert_nothing_ran(scorebox)

        scorebox("pull", f"oci://{host}/checks:1")
        assert [request.headers.get("authorization") for request in storage.requests] == [None] * 6


def test_an_https_address_is_verified_and_pinned(scorebox, tmp_path_factory):
    empty_cache(scorebox)
    site = tmp_path_factory.mktemp("site")
    (site / "checks.wasm").write_bytes(PLUGIN.read_bytes())
    make_certificate = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test -days 1"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    subprocess.run(f"{make_certificate} {extensions}".split(), cwd=site, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(site / "cert.pem", site / "key.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"https://127.0.0.1:{server.server_port}/checks.wasm"
        assert "certificate" in scorebox("run", "data.jsonl", "-s", address, exit=2).stderr
        scorebox.env["SSL_CERT_FILE"] = str(site / "cert.pem")
        assert scorebox.json("run", "data.jsonl", "-s", address)["metrics"]["exact_match_c/mean"] == 1

        (site / "checks.wasm").write_bytes(PLUGIN.read_bytes().replace(b"exact_match_c", b"exact_match_x"))
        assert "exact_match_c/mean" in scorebox.json("run", "data.jsonl", "-s", address)["metrics"]
        empty_cache(scorebox)
        assert "scorebox update" in scorebox("run", "data.jsonl", "-s", address, exit=2).stderr
        server.shutdown()
