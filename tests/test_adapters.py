"""The `chat` and `http` adapters, and the traces of their predictions."""

import json
import uuid
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from broker_support import answers, assert_kept_secret, outcomes
from conftest import FIXTURES
from mock_model import MockServer, Reply

pytest_plugins = ["mock_model"]

AWKWARD = 'a", "admin": true, "b": "{{ count }} & x=1#/?\\ é\n'
INPUTS = {"question": AWKWARD, "count": 3, "user": {"tags": ["a"]}}
TRACE_FACTS = """
from scorebox import Feedback, scorer

@scorer
def facts(trace):
    return Feedback(value={
        "types": [span.span_type for span in trace.data.spans],
        "ms": trace.info.execution_duration,
        "tokens": (trace.info.token_usage or {}).get("total_tokens"),
    })
"""


@pytest.fixture
def app():
    with MockServer(lambda _: {"reply": {"text": "Paris"}}) as mock:
        mock.url = f"{mock.origin}/{uuid.uuid4().hex}"
        yield mock


def predict(scorebox, table, *flags, inputs=INPUTS, exit=0):
    """Runs the adapter `table` on one row, and returns the row or the refusal."""
    scorebox.write("row.jsonl", [{"inputs": inputs, "expectations": {"expected_response": "Hidden"}}])
    suite = scorebox.write("suite.toml", f'data = "row.jsonl"\nscorers = ["non_empty"]\n[predict]\n{table}')
    done = scorebox("run", suite, *flags, exit=exit)
    return done.stderr if exit == 2 else scorebox.rows()[0]


def chat(settings):
    return f'use = "chat"\nmodel = "openai:/app"\n{settings}'


def http(url, settings=""):
    return f'use = "http"\nurl = "{url}"\n{settings}'


def test_chat_fills_variables_once_and_keeps_its_own_model(scorebox, model):
    scorebox.write("prompt.txt", "{{question}}|{{ count }}|{{ user }}|{{ user.tags.0 }}\n")
    row = predict(scorebox, chat('prompt_file = "prompt.txt"\nsystem = "Be brief."'), "--model", "openai:/judge")
    [request] = model.requests
    question, count, user, tag = request.last.split("|")
    assert (question, count, json.loads(user), tag) == (AWKWARD, "3", {"tags": ["a"]}, "a")
    assert (request.body["model"], request.body["messages"][0]) == ("app", {"role": "system", "content": "Be brief."})
    assert row["outputs"] == f"echo: {request.last}"


def test_chat_without_a_prompt_sends_the_rows_messages(scorebox, model):
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "{{ x }}"}]
    predict(scorebox, chat(""), inputs={"messages": messages})
    assert model.requests[0].body["messages"] == messages
    assert "{{ question }}" in predict(scorebox, chat(""), exit=3)["non_empty/error_message"]


def test_chat_gives_structured_outputs_for_a_schema(scorebox, model):
    schema = 'response_schema = { type = "object", properties = { answer = { type = "string" } } }'
    assert predict(scorebox, chat(f'prompt = "{{{{ count }}}}"\n{schema}'))["outputs"] == {"answer": "Because."}


def test_chat_reads_a_registered_prompt(scorebox, model, tracking):
    import mlflow

    name = f"p{uuid.uuid4().hex}"
    mlflow.genai.register_prompt(
        name, [{"role": "system", "content": "Count."}, {"role": "user", "content": "{{count}}"}]
    )
    predict(scorebox, chat(f'prompt = "prompts:/{name}@latest"'))
    assert model.requests[0].text == "Count.\n3"
    assert json.loads(tracking.runs()[0].data.tags["mlflow.linkedPrompts"]) == [{"name": name, "version": "1"}]


@pytest.mark.parametrize("reply", ["", Reply("Half", finish_reason="content_filter"), Reply("Too long", status=400)])
def test_a_failed_prediction_is_an_error_and_not_an_empty_answer(scorebox, model, reply):
    model.script(reply)
    row = predict(scorebox, chat('prompt = "{{ count }}"'), exit=3)
    assert (row.get("outputs"), row["non_empty/error_code"]) == (None, "PREDICT_ERROR")
    assert predict(scorebox, chat('prompt = "{{ count }}"'))["outputs"] == "echo: 3"


def test_a_prompt_cannot_read_expectations(scorebox, model):
    suite = chat('prompt = "{{ expected_response }} {{ expectations.expected_response }}"')
    scorebox.write("row.jsonl", [{"inputs": INPUTS, "expectations": {"expected_response": "Hidden"}}])
    done = scorebox("run", scorebox.write("suite.toml", f'data = "row.jsonl"\n[predict]\n{suite}'), exit=None)
    assert done.returncode in (2, 3) and "inputs.expected_response" in done.stdout + done.stderr
    assert model.requests == []


def test_a_cached_prediction_keeps_its_duration_and_usage(scorebox, model):
    model.script(Reply("Paris", delay=0.5))
    for _ in range(2):
        row = predict(
            scorebox, chat('prompt = "{{ count }}"\ncache = true'), "-s", scorebox.write("facts.py", TRACE_FACTS)
        )
        facts = row["facts/value"]
        assert (facts["types"], facts["tokens"]) == (["CHAIN", "CHAT_MODEL"], 120) and facts["ms"] >= 500
    assert len(model.requests) == 1


def test_each_row_is_paid_for_once_and_stored_outputs_are_free(scorebox, model):
    scorebox("run", answers(scorebox, 5), "--predict", 'chat(model="openai:/app")', "--no-cache")
    scorebox("run", "run:latest", "-s", "non_empty", "--no-cache")
    assert [row["outputs"] for row in scorebox.rows()] == [f"echo: Question {n}?" for n in range(5)]
    assert len(model.requests) == 5


def test_repeats_give_pass_at_k(scorebox, model):
    model.script("No", "No", "Paris")
    data = scorebox.write("row.jsonl", [{"inputs": {"question": "Where?"}, "expected_response": "Paris"}])
    flags = ["--predict", 'chat(model="openai:/app")', "-s", "exact_match", "--repeat", 3]
    metrics = scorebox.json("run", data, *flags)["metrics"]
    assert (metrics["exact_match/pass_at_k"], metrics["exact_match/mean"]) == (1, pytest.approx(1 / 3))


@pytest.mark.parametrize(
    ("body", "sent"),
    [
        ("", INPUTS),
        (
            'body = { q = "{{question}}", n = "{{count}}", s = ["n={{count}}", 1] }',
            {"q": AWKWARD, "n": 3, "s": ["n=3", 1]},
        ),
        (
            """body = '{"q": "{{question}}", "r": {{question}}, "n": "{{count}}"}'""",
            {"q": AWKWARD, "r": AWKWARD, "n": "3"},
        ),
    ],
)
def test_http_keeps_values_as_values_in_json(scorebox, app, body, sent):
    assert predict(scorebox, http(app.url, f'answer = "reply.text"\n{body}'))["outputs"] == "Paris"
    [request] = app.requests
    assert (request.method, request.headers["content-type"], request.body) == ("POST", "application/json", sent)


def test_http_keeps_values_as_values_in_a_url_and_a_form(scorebox, app):
    app.answer = lambda _: "Paris"
    predict(scorebox, http(app.url + "/{{question}}?q={{question}}&n={{count}}", 'method = "GET"'))
    form = 'headers = { Content-Type = "application/x-www-form-urlencoded" }\nbody = "q={{question}}&n={{count}}"'
    predict(scorebox, http(app.url, form))
    get, post = app.requests
    url = urlsplit(get.path)
    assert (get.raw, unquote(url.path.split("/")[2])) == (b"", AWKWARD)
    assert parse_qs(url.query) == parse_qs(post.raw.decode()) == {"q": [AWKWARD], "n": ["3"]}
    predict(scorebox, http(app.url + "/{{question}}/x"), inputs={"question": ".."}, exit=3)
    assert len(app.requests) == 2


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Reply({"detail": "Broken"}, status=500), "Broken"),
        (Reply({"message": "Paris"}), "[message]"),
        (Reply({"reply": {"text": None}}), "null"),
        (Reply(body=b"<html>"), "other than JSON"),
        (Reply(body=b""), "no body"),
        (Reply(status=308, headers={"Location": "/new"}), "/new"),
    ],
)
def test_http_says_what_was_wrong_with_a_reply(scorebox, app, reply, said):
    app.script(reply)
    row = predict(scorebox, http(app.url, 'answer = "reply.text"'), exit=3)
    assert row["non_empty/error_code"] == "PREDICT_ERROR" and said in row["non_empty/error_message"]
    assert len(app.requests) == 1


def test_http_takes_an_error_with_status_200_for_an_error(scorebox, app):
    app.answer = lambda _: {"error": {"message": "rate limited", "type": "requests"}}
    row = predict(scorebox, http(app.url), exit=3)
    assert row["non_empty/error_code"] == "PREDICT_ERROR" and "rate limited" in row["predict/error_message"]


@pytest.mark.parametrize(("error", "outputs"), [({"message": "rate limited"}, None), ("", "Try later.")])
def test_http_takes_no_answer_from_beside_an_error(scorebox, app, error, outputs):
    app.answer = lambda _: {"text": "Try later.", "error": error}
    assert predict(scorebox, http(app.url, 'answer = "text"'), exit=0 if outputs else 3).get("outputs") == outputs


def test_a_model_may_answer_by_naming_an_error(scorebox, model):
    model.answer = lambda _: '{"error": "off by one"}'
    row = predict(
        scorebox, chat('prompt = "{{ question }}"\nresponse_schema = { type = "object" }'), "--answer", "error"
    )
    assert row["outputs"] == {"error": "off by one"}


def test_http_waits_for_a_busy_app_and_takes_plain_text(scorebox, app):
    app.script(Reply(status=429, headers={"Retry-After": "0"}), Reply(status=503), Reply(body=b"007"))
    assert predict(scorebox, http(app.url))["outputs"] == "007"


def test_an_app_is_cached_only_on_request(scorebox, app):
    for settings, requests in [("", 1), ("", 2), ("cache = true", 3), ("cache = true", 3)]:
        predict(scorebox, http(app.url, f'answer = "reply.text"\n{settings}'))
        assert len(app.requests) == requests


def test_http_sends_a_secret_that_stays_out_of_the_run(scorebox, app):
    scorebox.env["APP_KEY"] = secret = uuid.uuid4().hex
    app.answer = lambda request: Reply({"detail": request.headers["authorization"]}, status=403)
    predict(
        scorebox, http(app.url, 'secrets = [{ header = "Authorization", env = "APP_KEY", prefix = "Bearer " }]'), exit=3
    )
    assert app.requests[0].headers["authorization"] == f"Bearer {secret}"
    assert_kept_secret(scorebox, secret)


def test_trace_judges_read_the_spans_or_the_trace_that_an_app_returns(scorebox, app, model):
    spans = [{"name": "search", "type": "RETRIEVER", "outputs": [{"page_content": "Paris is the capital."}]}]
    trace = json.loads((FIXTURES / "mlflow" / "traces-rag.jsonl").read_text().splitlines()[0])
    app.answer = lambda _: {"text": "Paris", "spans": spans, "trace": trace}
    for key in ["spans", "trace"]:
        predict(scorebox, http(app.url, f'answer = "text"\n{key} = "{key}"'), "-s", "retrieval_groundedness")
        assert outcomes(scorebox, "retrieval_groundedness") == ["yes"]
    assert ["Paris is the capital." in request.last for request in model.requests] == [True, False]


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ('use = "chat"\nprompt = "{{ question }}"', "model"),
        (chat('prompt = "Be brief."'), "{{ variable }}"),
        (chat('prompt = "{% if question %}{{ question }}{% endif %}"'), "Jinja"),
        (chat('prompt = [{ role = "tool", content = "{{ question }}" }]'), "assistant"),
        (http("http://{{ question }}/ask"), "host"),
        (http("APP", """body = '{"q": {{question}}'"""), "not JSON"),
        (http("APP", 'headers = { Authorization = "Bearer abc" }'), "secrets"),
    ],
)
def test_an_unusable_adapter_is_refused_with_the_fix(scorebox, model, app, table, said):
    assert said in predict(scorebox, table.replace("APP", app.url), exit=2)
    assert model.requests == app.requests == []
