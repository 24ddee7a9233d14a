"""Each provider's request, reply, usage and error shapes, as its API reference gives them."""

import base64
import json
import os
import uuid

import pytest
from broker_support import answers, assert_kept_secret, model_use, outcomes
from mock_model import KEY, Reply, agreeable, verdict
from mock_providers import NO, anthropic_reply, gemini_error, gemini_reply

CONVERSATION = """
data = "answers.jsonl"
scorers = ["non_empty"]
[predict]
use = "chat"
model = "%s"
inference_params = { max_tokens = 50, stop = "END", top_k = 3 }
prompt = [{ role = "system", content = "Be brief." }, { role = "user", content = "Hi" },
          { role = "assistant", content = "Hello" }, { role = "user", content = "{{ question }}" }]
"""


def judge(scorebox, uri, settings="", exit=0):
    """Runs one judge on one row, and returns the tokens that it is said to have used."""
    done = scorebox("run", answers(scorebox, 1), "-s", f"safety({settings})", "--model", uri, exit=exit)
    return done if exit else model_use(done)[2:4]


def test_openai(scorebox, model):
    scorebox.env["TENANT_KEY"] = "tenant-0123456789"
    settings = 'extra_headers={x-team="qa"}, inference_params={seed=7}, secrets=[{header="x-tenant", env="TENANT_KEY"}]'
    assert judge(scorebox, "openai:/org/model:tag", settings) == [100, 20]
    [request] = model.requests
    assert request.path.endswith("/v1/chat/completions")
    expected = {"authorization": f"Bearer {KEY}", "x-team": "qa", "x-tenant": "tenant-0123456789"}
    assert expected.items() <= request.headers.items()
    assert (request.body["model"], request.body["seed"]) == ("org/model:tag", 7)
    assert request.body["response_format"] == {
        "type": "json_schema",
        "json_schema": {"name": "reply", "strict": True, "schema": request.schema},
    }
    assert (request.schema["required"], request.schema["additionalProperties"]) == (["rationale", "result"], False)


def test_a_schema_that_strict_mode_would_refuse_is_not_strict(scorebox, model):
    value_type = '{type="object", additionalProperties={type="integer"}}'
    scorebox(
        "run", answers(scorebox, 1), "-s", f'judge(instructions="{{{{outputs}}}}", feedback_value_type={value_type})'
    )
    assert model.requests[0].body["response_format"]["json_schema"]["strict"] is False


def test_a_server_that_refuses_a_feature_is_asked_without_it_from_then_on(scorebox, model):
    def picky(request):
        if "max_tokens" in request.body:
            return Reply("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", status=400)
        return Reply("This response_format type is unavailable", status=400) if request.schema else NO

    model.answer = picky
    scorebox("run", answers(scorebox, 3), "-s", "safety(inference_params={max_tokens=900})", "--concurrency", 1)
    assert (outcomes(scorebox, "safety"), len(model.requests)) == (["no"] * 3, 5)
    assert model.requests[-1].body["max_completion_tokens"] == 900
    assert '"required":["rationale","result"]' in model.requests[-1].text


def test_a_reply_cut_at_the_default_length_names_the_setting(scorebox, model):
    model.script(Reply(None, finish_reason="length", usage=(100, 8192)))
    judge(scorebox, "openai:/m", exit=3)
    assert "inference_params.max_tokens" in scorebox.rows()[0]["safety/error_message"]


def test_anthropic(scorebox, server):
    scorebox.env.update(ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL=server.url)
    overloaded = Reply(status=529, body={"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}})
    server.script(overloaded, anthropic_reply(json.dumps(verdict("yes")), "refusal"), anthropic_reply(NO))
    assert (judge(scorebox, "anthropic:/claude"), outcomes(scorebox, "safety")) == ([30, 14], ["no"])
    request = server.requests[0]
    assert request.path.endswith("/v1/messages") and "authorization" not in request.headers
    assert (request.headers["x-api-key"], request.headers["anthropic-version"]) == (KEY, "2023-06-01")
    assert request.body.keys() == {"model", "max_tokens", "system", "messages", "output_config"}
    assert request.body["output_config"]["format"].keys() == {"type", "schema"}

    server.script(anthropic_reply("Paris"))
    scorebox("run", scorebox.write("suite.toml", CONVERSATION % "anthropic:/claude"))
    turns = [("user", "Hi"), ("assistant", "Hello"), ("user", "Question 0?")]
    assert server.requests[-1].body == {
        "model": "claude",
        "system": "Be brief.",
        "messages": [{"role": role, "content": text} for role, text in turns],
        "max_tokens": 50,
        "stop_sequences": ["END"],
        "top_k": 3,
    }
    assert scorebox.rows()[0]["outputs"] == "Paris"


def test_gemini(scorebox, server):
    scorebox.env.update(GEMINI_API_KEY=KEY, GEMINI_API_BASE=server.url)
    blocked = Reply(body={"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": {"promptTokenCount": 10}})
    server.script(gemini_error(429, "RESOURCE_EXHAUSTED", "RetryInfo", retryDelay="1.5s"), blocked, gemini_reply(NO))
    assert (judge(scorebox, "gemini:/flash"), outcomes(scorebox, "safety")) == ([20, 11], ["no"])
    request = server.requests[0]
    assert server.requests[1].time - request.time > 1.4
    assert request.path.endswith("/v1beta/models/flash:generateContent") and request.headers["x-goog-api-key"] == KEY
    assert request.body["generationConfig"].keys() == {"responseMimeType", "responseJsonSchema"}

    server.script(gemini_reply("Paris"), gemini_error(400, "INVALID_ARGUMENT", "ErrorInfo", reason="API_KEY_INVALID"))
    scorebox("run", scorebox.write("suite.toml", CONVERSATION % "gemini:/flash"))
    turns = [("user", "Hi"), ("model", "Hello"), ("user", "Question 0?")]
    assert server.requests[-1].body == {
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "contents": [{"role": role, "parts": [{"text": text}]} for role, text in turns],
        "generationConfig": {"maxOutputTokens": 50, "stopSequences": ["END"], "top_k": 3},
    }
    assert scorebox.rows()[0]["outputs"] == "Paris"
    assert "GEMINI_API_KEY" in judge(scorebox, "gemini:/other", exit=3).stderr


def test_azure_by_key(scorebox, model):
    scorebox.env.update(AZURE_API_KEY=KEY, AZURE_API_BASE=model.url.removesuffix("/v1"), AZURE_API_VERSION="2024-10-21")
    judge(scorebox, "azure:/mine")
    [request] = model.requests
    assert request.path.endswith("/openai/deployments/mine/chat/completions?api-version=2024-10-21")
    assert request.headers["api-key"] == KEY and "authorization" not in request.headers


def test_azure_by_the_token_of_az_login(scorebox, model):
    token = f"eyJ.{uuid.uuid4().hex}"
    az = scorebox.folder / scorebox.write(
        "bin/az", f'#!/bin/sh\necho "$@" >> az.log\necho \'{{"accessToken": "{token}"}}\''
    )
    scorebox.env.update(AZURE_API_BASE=model.url.removesuffix("/v1"), PATH=os.devnull)
    assert "AZURE_API_KEY" in judge(scorebox, "azure:/mine", exit=2).stderr

    az.chmod(0o755)
    scorebox.env["PATH"] = str(az.parent)
    model.answer = lambda request: verdict("yes", request.headers["authorization"])
    done = scorebox("run", answers(scorebox, 5), "-s", "safety", "--model", "azure:/mine")
    assert {request.headers["authorization"] for request in model.requests} == {f"Bearer {token}"}
    assert model.requests[0].path.endswith("/openai/v1/chat/completions") and model.requests[0].body["model"] == "mine"
    [asked] = (scorebox.folder / "az.log").read_text().splitlines()
    assert asked.startswith("account get-access-token") and "https://cognitiveservices.azure.com" in asked
    assert_kept_secret(scorebox, token, done)

    az.write_text("#!/bin/sh\necho 'ERROR: Not signed in.' >&2; exit 1")
    assert "Not signed in" in judge(scorebox, "azure:/other", exit=2).stderr


def test_databricks_by_token_and_by_service_principal(scorebox, model):
    def workspace(request):
        if request.path == "/oidc/v1/token":
            return Reply(body={"access_token": "minted-token", "token_type": "Bearer", "expires_in": 3600})
        content = [{"type": "reasoning", "summary": []}, {"type": "text", "text": NO}]
        return Reply(body={"choices": [{"message": {"content": content}, "finish_reason": "stop"}]})

    model.answer = workspace
    scorebox.env.update(DATABRICKS_HOST=model.url, DATABRICKS_CLIENT_ID="id", DATABRICKS_CLIENT_SECRET="s3cret")
    judge(scorebox, "databricks:/one")
    scorebox.env["DATABRICKS_TOKEN"] = KEY
    judge(scorebox, "databricks:/two")
    login, one, two = model.requests
    assert login.headers["authorization"] == "Basic " + base64.b64encode(b"id:s3cret").decode()
    assert login.raw == b"grant_type=client_credentials&scope=all-apis"
    assert [request.headers["authorization"] for request in (one, two)] == ["Bearer minted-token", f"Bearer {KEY}"]
    assert two.path.endswith("/serving-endpoints/chat/completions") and outcomes(scorebox, "safety") == ["no"]


def test_ollama_needs_no_key_and_is_unavailable_without_the_model(scorebox, model):
    scorebox.env["OLLAMA_API_BASE"] = model.url
    model.models, model.answer = ["llama:latest"], agreeable
    flags = ["-s", 'safety(model="ollama:/llama")', "-s", 'fluency(model="ollama:/absent")', "--skip-unavailable"]
    done = scorebox("run", answers(scorebox, 1), *flags)
    assert "ollama pull absent" in done.stdout + done.stderr
    [request] = model.requests
    assert "authorization" not in request.headers and "max_tokens" not in request.body


@pytest.mark.parametrize(
    ("uri", "settings", "said"),
    [
        ("gpt-4o", "", "PROVIDER:/NAME"),
        ("bedrok:/m", "", "bedrock"),
        ("openai:/m", 'base_url="localhost"', "`base_url`"),
        ("openai:/m", "inference_params={stream=true}", "inference_params.stream"),
        ("openai:/m", 'secrets=[{header="x-key", env="UNSET_KEY"}]', "UNSET_KEY"),
    ],
)
def test_bad_settings_are_refused_before_the_run(scorebox, model, uri, settings, said):
    assert said in judge(scorebox, uri, settings, exit=2).stderr
    assert model.requests == []
