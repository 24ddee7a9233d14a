"""Registries as the OCI distribution spec lets them behave."""

import hashlib
import json
import urllib.parse
import urllib.request

import pytest
from mock_model import MockServer, Reply
from test_sharing import DIGEST, PASSWORD, PLUGIN, docker_registry, empty_cache, log_in, manifest_of

INDEX_TYPE = "application/vnd.oci.image.index.v1+json"
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"


@pytest.fixture
def scorebox(scorebox):
    scorebox.env["DOCKER_CONFIG"] = str(scorebox.folder)
    empty_cache(scorebox)
    return scorebox


def pull(scorebox, address):
    scorebox("pull", address, "-o", "pulled.wasm")
    assert (scorebox.folder / "pulled.wasm").read_bytes() == PLUGIN.read_bytes()


def serve(request):
    return Reply(body=manifest_of(100) if "/manifests/" in request.path else PLUGIN.read_bytes())


def address_of(registry):
    return registry.origin.replace("http", "oci") + "/team/checks:1"


def test_a_printed_digest_an_index_and_a_missing_helper_on_a_real_registry(scorebox, tmp_path_factory):
    scorebox.write("config.json", json.dumps({"credsStore": "not-installed"}))
    with docker_registry(tmp_path_factory.mktemp("registry")) as host:
        printed = scorebox("push", PLUGIN, f"oci://{host}/checks:1").stdout.strip()
        pull(scorebox, f"oci://{host}/checks@{printed}")

        base = f"http://{host}/v2/checks"
        raw = urllib.request.urlopen(
            urllib.request.Request(f"{base}/manifests/1", headers={"Accept": MANIFEST_TYPE})
        ).read()
        config = json.load(urllib.request.urlopen(f"{base}/blobs/{json.loads(raw)['config']['digest']}"))
        assert (
            config["layerDigests"] == [f"sha256:{DIGEST}"]
            and "scorebox:eval/setup@1.0.0" in config["component"]["exports"]
        )
        listed = {"mediaType": MANIFEST_TYPE, "digest": f"sha256:{hashlib.sha256(raw).hexdigest()}", "size": len(raw)}
        pull(scorebox, f"oci://{host}/checks@{listed['digest']}")

        for tag, architecture in [("wasm", "wasm"), ("image", "amd64")]:
            manifests = [listed | {"platform": {"architecture": architecture, "os": "wasip2"}}]
            index = json.dumps({"schemaVersion": 2, "mediaType": INDEX_TYPE, "manifests": manifests}).encode()
            urllib.request.urlopen(
                urllib.request.Request(f"{base}/manifests/{tag}", index, {"Content-Type": INDEX_TYPE}, method="PUT")
            )
        pull(scorebox, f"oci://{host}/checks:wasm")
        assert "an index without" in scorebox("pull", f"oci://{host}/checks:image", exit=2).stderr
        assert "manifest unknown" in scorebox("pull", f"oci://{host}/checks:absent", exit=2).stderr


def test_a_rate_limit_is_waited_for(scorebox):
    with MockServer(serve) as registry:
        registry.script(Reply(body={}), *[Reply(status=429, headers={"Retry-After": "0"}, body={})] * 2)
        pull(scorebox, address_of(registry))


@pytest.mark.parametrize("is_logged_in", [False, True])
def test_a_token_is_fetched_from_the_issuer_that_the_registry_names(scorebox, is_logged_in):
    with MockServer(lambda _: Reply(body={"access_token": "t0ken"})) as issuer:
        challenge = f'Basic realm="a, b", Bearer realm="{issuer.origin}/token?x=1",service="the, registry"'
        refusal = Reply(status=401, headers={"WWW-Authenticate": challenge}, body={})
        with MockServer(
            lambda request: serve(request) if request.headers.get("authorization") == "Bearer t0ken" else refusal
        ) as registry:
            if is_logged_in:
                log_in(scorebox, registry.origin.removeprefix("http://"))
            pull(scorebox, address_of(registry))
    [asked] = issuer.requests
    query = dict(urllib.parse.parse_qsl(asked.path.split("?")[1]))
    assert query == {"x": "1", "service": "the, registry", "scope": "repository:team/checks:pull"}
    assert ("authorization" in asked.headers) == is_logged_in


def test_the_registrys_words_are_shown_as_text_and_without_the_password(scorebox):
    errors = {"errors": [{"code": "DENIED", "message": f"quota \x1b[2J exceeded for {PASSWORD}"}]}
    with MockServer(lambda _: Reply(status=403, body=errors)) as registry:
        registry.script(Reply(status=401, headers={"WWW-Authenticate": 'Basic realm="r"'}, body={}))
        log_in(scorebox, registry.origin.removeprefix("http://"))
        said = scorebox("pull", address_of(registry), exit=2).stderr
    assert "exceeded for" in said and PASSWORD not in said and "\x1b" not in said
