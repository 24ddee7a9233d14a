"""Replies that look like answers and are none, and refusals that no waiting would cure."""

import pytest
from broker_support import RELAY, answers, outcomes
from mock_model import KEY, Reply, verdict
from mock_providers import (
    AWS_KEYS,
    NO,
    anthropic_error,
    anthropic_reply,
    bedrock_error,
    bedrock_reply,
    gemini_error,
    gemini_reply,
)

HI = {"messages": [{"role": "user", "content": "Hi"}]}


@pytest.fixture
def anywhere(scorebox, model):
    """Every provider is at the mock, which then sends whole bodies."""
    scorebox.env.update(AWS_KEYS, AWS_REGION="us-east-1", AWS_ENDPOINT_URL=model.url, OLLAMA_API_BASE=model.url)
    scorebox.env.update(
        ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL=model.url, GEMINI_API_KEY=KEY, GEMINI_API_BASE=model.url
    )
    return model


def predict(scorebox, uri="openai:/m", settings="", rows=1, exit=0):
    app = f'chat(model="{uri}", cache=true, {settings})'
    return scorebox("run", answers(scorebox, rows), "--predict", app, "-s", "non_empty", exit=exit)


def openai_error(status, message, code=None):
    return Reply(status=status, body={"error": {"message": message, "type": "invalid_request_error", "code": code}})


@pytest.mark.parametrize(
    ("uri", "reply", "said"),
    [
        ("openai:/m", Reply("Half", finish_reason="length"), "cut off by its own limit"),
        ("openai:/m", Reply("Half", finish_reason="model_length"), "cut off by its own limit"),
        ("openai:/m", Reply("Half", finish_reason="insufficient_system_resource"), "`insufficient_system_resource`"),
        ("openai:/m", Reply("Half", finish_reason="something_new"), "`something_new`"),
        ("anthropic:/m", anthropic_reply("Half", "model_context_window_exceeded"), "cut off by its own limit"),
        ("gemini:/m", gemini_reply("Half", "MALFORMED_RESPONSE"), "`MALFORMED_RESPONSE`"),
        ("gemini:/m", gemini_reply("Half", "OTHER"), "`OTHER`"),
        ("bedrock:/m", bedrock_reply("Half", "malformed_model_output"), "`malformed_model_output`"),
    ],
)
@pytest.mark.parametrize("settings", ["", "inference_params={max_tokens=500}"])
def test_an_unfinished_reply_is_an_error_and_is_not_cached(scorebox, anywhere, uri, reply, said, settings):
    scorebox.env["SCOREBOX_REQUEST_TRIES"] = "1"
    anywhere.answer = lambda _: reply
    for runs in (1, 2):
        done = predict(scorebox, uri, settings, exit=3)
        assert said in done.stdout + done.stderr and len(anywhere.requests) == runs
        assert outcomes(scorebox, "non_empty") == ["PREDICT_ERROR"]


def test_answers_that_the_users_own_cap_cut_are_scored_and_counted(scorebox, model):
    model.answer = lambda request: Reply("Half", finish_reason="stop" if "0" in request.last else "length")
    for _ in range(2):
        assert "cut off 2 answers" in predict(scorebox, settings="inference_params={max_tokens=20}", rows=3).stdout
    assert len(model.requests) == 3 and [row["outputs"] for row in scorebox.rows()] == ["Half"] * 3


@pytest.mark.parametrize(
    ("uri", "words", "read"), [("ollama:/m", 10_000, 2050), ("ollama:/m", 3500, 4096), ("openai:/m", 10_000, 2050)]
)
def test_no_verdict_is_given_on_a_prompt_that_the_server_cut(scorebox, anywhere, uri, words, read):
    anywhere.answer = lambda _: Reply(verdict("yes"), usage=(read, 20))
    data = scorebox.write("long.jsonl", [{"inputs": {"q": "?"}, "outputs": "word " * words}])
    scorebox("run", data, "-s", "safety", "--model", uri, exit=3)
    assert f"read only {read:,} tokens" in scorebox.rows()[0]["safety/error_message"]


@pytest.mark.parametrize(
    "refusal",
    [
        openai_error(
            400, "'max_tokens' or 'max_completion_tokens' is too large: 8192. The maximum context length is 4096"
        ),
        openai_error(
            413, "Request too large on tokens per minute (TPM): Limit 6000, Requested 8500", "rate_limit_exceeded"
        ),
    ],
)
def test_a_small_context_or_plan_works_by_default_and_under_a_budget(scorebox, model, refusal):
    model.answer = lambda request: refusal if request.body.get("max_tokens", 0) > 3000 else verdict("yes")
    scorebox("run", answers(scorebox, 1), "-s", "safety", "--no-cache")
    scorebox("run", answers(scorebox, 1), "-s", "safety", "--no-cache", "--max-tokens", 100_000)
    assert [request.body.get("max_tokens") for request in model.requests] == [None, 8192, 4096, 2048]


def test_a_request_that_no_minute_could_hold_fails_alone_and_at_once(scorebox, model):
    too_large = openai_error(429, "Request too large for m on tokens per min (TPM): Limit 30000", "rate_limit_exceeded")
    model.answer = lambda request: too_large if "Answer 1." in request.text else verdict("yes")
    scorebox("run", answers(scorebox, 3), "-s", "safety", exit=3)
    assert (outcomes(scorebox, "safety"), len(model.requests)) == (["yes", "PROVIDER_ERROR", "yes"], 3)


DAILY = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]}


@pytest.mark.parametrize(
    ("uri", "refusal", "said"),
    [
        ("openai:/m", openai_error(429, "No quota.", "insufficient_quota"), "No quota"),
        ("openai:/m", openai_error(429, "No credit.", "credit_balance_exhausted"), "No credit"),
        ("openai:/m", openai_error(429, "Spent.", "project_spend_limit_exceeded"), "Spent"),
        ("anthropic:/m", anthropic_error(400, "invalid_request_error", "Your credit balance is too low."), "too low"),
        (
            "anthropic:/m",
            anthropic_error(400, "invalid_request_error", "You have reached your specified API usage limits."),
            "limits",
        ),
        ("gemini:/m", gemini_error(429, "RESOURCE_EXHAUSTED", "QuotaFailure", **DAILY), "429"),
        ("bedrock:/m", bedrock_error(403, "UnrecognizedClientException", "The token is invalid."), "AWS_PROFILE"),
        ("openai:/m", openai_error(404, "The model is retired.", "model_not_found"), "--model PROVIDER:/NAME"),
        (
            "bedrock:/m",
            bedrock_error(400, "ValidationException", "The provided model identifier is invalid."),
            "--model",
        ),
    ],
)
def test_what_would_fail_every_row_stops_the_calls_and_is_said_once(scorebox, anywhere, uri, refusal, said):
    anywhere.answer = lambda _: refusal
    done = scorebox("run", answers(scorebox, 5), "-s", "safety", "--model", uri, "--concurrency", 1, exit=3)
    assert len(anywhere.requests) == 1 and outcomes(scorebox, "safety") == ["PROVIDER_ERROR"] * 5
    assert done.stderr.count(said) == 1


def without_temperature(request):
    refusal = openai_error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    return refusal if "temperature" in request.body else "Fine"


def test_a_plugins_setting_that_the_model_refuses_is_left_out_with_a_note(scorebox, model):
    model.answer = without_temperature
    data = scorebox.write("calls.jsonl", [{"outputs": [["chat", HI | {"temperature": 0, "top_p": 0.5}]] * 2}])
    done = scorebox("run", data, "-s", f"{RELAY}#with_llm", "--allow", "with_llm:llm")
    assert done.stderr.count("refuses the `temperature`") == 1
    assert [("temperature" in request.body, request.body["top_p"]) for request in model.requests] == [
        (True, 0.5),
        (False, 0.5),
        (False, 0.5),
    ]


def test_the_users_own_setting_is_never_left_out(scorebox, model):
    model.answer = without_temperature
    scorebox("run", answers(scorebox, 1), "-s", "safety(inference_params={temperature=0})", exit=3)
    assert "remove `inference_params.temperature`" in scorebox.rows()[0]["safety/error_message"]
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "name", ["gemini-2.0-flash", "gemini-2.5-flash", "gemini-2.5-pro", "gemini-3-flash", "gemini-3-pro"]
)
def test_reasoning_effort_becomes_what_mlflow_makes_of_it(scorebox, anywhere, name):
    from mlflow.gateway.providers.gemini import _reasoning_effort_to_thinking_config

    anywhere.answer = lambda _: gemini_reply(NO)
    efforts = ["none", "minimal", "low", "medium", "high", "xhigh", "max"]
    for effort in efforts:
        settings = f'model="gemini:/{name}", inference_params={{reasoning_effort="{effort}"}}'
        scorebox("run", answers(scorebox, 1), "-s", f"safety({settings})")
    sent = [request.body["generationConfig"].get("thinkingConfig") for request in anywhere.requests]
    assert sent == [_reasoning_effort_to_thinking_config(effort, name) for effort in efforts]


def test_a_short_outage_is_waited_out(scorebox, model):
    del scorebox.env["SCOREBOX_REQUEST_TRIES"]
    model.script(*[Reply(status=503, headers={"Retry-After": "0"})] * 7)
    scorebox("run", answers(scorebox, 1), "-s", "safety")
    assert (outcomes(scorebox, "safety"), len(model.requests)) == (["yes"], 8)


def test_half_of_an_emoji_in_a_reply_is_scored(scorebox, model):
    model.script("Lisbon \ud83d, \U0001f600 \\ud83d")
    predict(scorebox)
    assert (scorebox.rows()[0]["outputs"], len(model.requests)) == ("Lisbon \ufffd, \U0001f600 \\ud83d", 1)


@pytest.mark.parametrize(("price", "cost"), [("1000,2000", 0.029), ("1000,2000,100", 0.0245)])
def test_input_that_the_provider_had_cached_has_its_own_price(scorebox, anywhere, price, cost):
    anywhere.answer = lambda _: anthropic_reply(NO)
    flags = ["-s", "safety", "--model", "anthropic:/m", "--price", f"anthropic:/m={price}"]
    assert scorebox.json("run", answers(scorebox, 1), *flags)["usage"]["safety"]["cost"] == pytest.approx(cost)
