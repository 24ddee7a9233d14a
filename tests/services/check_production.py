"""`serve` behind LiteLLM's proxy and under schemathesis, and `watch` on a thousand traces."""

import json
import os
import urllib.error
import urllib.request

import installed
from mlflow_server import free_port
from test_watch import survive_kills

TOKEN = "t0ken-for-these-tests-only"
MASTER_KEY = "sk-made-up-master-key-5d81c7e09b3a"


def test_litellms_proxy_blocks_what_fails(scorebox, serve, model):
    scorebox.env["SCOREBOX_TOKEN"] = TOKEN
    server = serve("-s", "pii_detection")
    upstream = {
        "model": "openai/mock",
        "api_base": scorebox.env["OPENAI_BASE_URL"],
        "api_key": "os.environ/OPENAI_API_KEY",
    }
    guardrail = {"guardrail": "generic_guardrail_api", "mode": ["pre_call", "post_call"], "default_on": True}
    guardrail |= {"api_base": f"http://127.0.0.1:{server.port}", "api_key": "os.environ/SCOREBOX_TOKEN"}
    config = {
        "model_list": [{"model_name": "app", "litellm_params": upstream}],
        "guardrails": [{"guardrail_name": "scorebox", "litellm_params": guardrail}],
    }
    port = free_port()
    proxy = installed.python("litellm", "litellm[proxy]==1.108.36").with_name("litellm")
    command = [
        proxy,
        "--config",
        scorebox.write("litellm.yaml", json.dumps(config)),
        "--host",
        "127.0.0.1",
        "--port",
        port,
    ]
    env = scorebox.env | {"LITELLM_MASTER_KEY": MASTER_KEY, "LITELLM_TELEMETRY": "False"}
    # It would otherwise download these.
    for name in ["MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "BLOG_POSTS", "POLICY_TEMPLATES", "AUTOROUTER_PRESETS"]:
        env[f"LITELLM_LOCAL_{name}"] = "True"

    def chat(text):
        body = json.dumps({"model": "app", "messages": [{"role": "user", "content": text}]}).encode()
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {MASTER_KEY}"}
        try:
            reply = urllib.request.urlopen(urllib.request.Request(f"{url}/v1/chat/completions", body, headers))
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read().decode()
        return 200, json.load(reply)["choices"][0]["message"]["content"]

    url = f"http://127.0.0.1:{port}"
    with installed.serving(
        command, f"{url}/health/liveliness", scorebox.folder / "proxy.log", cwd=scorebox.folder, env=env
    ):
        assert chat("Hello") == (200, "echo: Hello")
        status, reason = chat("I am a@example.com")
        assert status == 400 and "pii_detection failed" in reason and len(model.requests) == 1
        model.script("Write to b@example.com")
        status, reason = chat("Whom do I ask?")
        assert status == 400 and "pii_detection failed" in reason and "b@example.com" not in reason


def test_schemathesis_finds_no_server_error(scorebox, serve):
    scorers = ["exact_match", "rouge", "pii_detection", "latency(max_ms=5)"]
    server = serve(*(word for scorer in scorers for word in ("-s", scorer)))
    tool = installed.python("schemathesis", "schemathesis").with_name("schemathesis")
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    address = f"http://127.0.0.1:{server.port}/openapi.json"
    flags = ["--checks", checks, "--max-examples", 300, "--seed", 1]
    print(installed.run(tool, "run", address, *flags, cwd=scorebox.folder, env=os.environ))
    assert 'path="/score",status="200"' in server.request("GET", "/metrics")[1]


def test_a_thousand_traces_are_scored_once_through_ten_kills(scorebox, background):
    survive_kills(scorebox, background, count=1000, kills=10)
