"""Judges on models that give probabilities and no text, beside MLflow's own calls to the same server."""

import json
from typing import Literal

import pytest
from broker_support import answers, outcomes
from mock_model import KEY, Reply

INSTRUCTIONS = "Is {{ outputs }} polite?"
LABELS = ["warm", "curt"]


def decide(request):
    """It finds a predicate likely, and picks the last choice."""
    is_openai = isinstance(request.body["questions"], list)
    question = request.body["questions"][0 if is_openai else "evaluation"]
    answer = {"type": question["type"], "confidence": 0.5}
    if question["type"] == "choice":
        labels = [one["value"] for one in question["choices"]] if is_openai else list(question["criteria"])
        shares = {label: float(label == labels[-1]) for label in labels}
        listed = [{"value": label, "probability": share} for label, share in shares.items()]
        answer |= {"choice": labels[-1], "probabilities": listed if is_openai else shares}
    elif is_openai:
        answer = {"type": "predicate", "probability": 0.75}
    else:
        answer |= {"noul": 0.75}
    total = "total_" if request.body["model"].startswith("models/") else ""
    usage = {f"{total}input_tokens": 30, f"{total}output_tokens": 1}
    named = [answer | {"name": "evaluation"}] if is_openai else {"evaluation": answer}
    return Reply(body={"answers": named, "usage": usage} | ({} if total else {"model": "m-1"}))


def shape(body):
    """A request without its prose, which is each tool's own."""
    if isinstance(body, list):
        return [shape(item) for item in body]
    if not isinstance(body, dict):
        return body
    prose = {"instructions": None, "input": None, "state": None, "criteria": list(body.get("criteria", []))}
    return {key: prose[key] if key in prose else shape(value) for key, value in body.items()}


@pytest.mark.parametrize("provider", ["openai", "gemini", "typesafe"])
@pytest.mark.parametrize(
    ("ours", "theirs"), [("bool", bool), (LABELS, Literal["warm", "curt"])], ids=["bool", "labels"]
)
def test_a_judge_decides_as_mlflows_does(scorebox, server, monkeypatch, provider, ours, theirs):
    from mlflow.genai import make_judge

    variable = f"{provider.upper()}_API_KEY"
    monkeypatch.setenv(variable, KEY)
    scorebox.env[variable] = KEY
    server.answer = decide
    settings = {"model": f"{provider}:/m", "base_url": server.url, "model_api": "decisions"}
    expected = make_judge("polite", INSTRUCTIONS, feedback_value_type=theirs, **settings)(outputs="Answer 0.")

    keys = settings | {"instructions": INSTRUCTIONS, "feedback_value_type": ours}
    spec = ", ".join(f"{key}={json.dumps(value)}" for key, value in keys.items())
    summary = scorebox.json("run", answers(scorebox, 1), "-s", f"judge({spec})")
    theirs_sent, ours_sent = server.requests
    assert (ours_sent.path, shape(ours_sent.body)) == (theirs_sent.path, shape(theirs_sent.body))
    assert "Answer 0." in ours_sent.raw.decode() and summary["usage"]["judge"]["input_tokens"] == 30
    [row] = scorebox.rows()
    assert row["judge/value"] == expected.value
    for key in [key for key in expected.metadata if key.startswith(provider)]:
        given = row["judge/metadata"][key]
        assert given == (expected.metadata[key] if isinstance(given, str) else json.loads(expected.metadata[key]))


def test_a_decision_model_needs_no_setting_and_says_what_it_cannot_do(scorebox, server):
    scorebox.env.update(TYPESAFE_API_KEY=KEY, TYPESAFE_API_BASE=server.url)
    server.answer = decide
    data = scorebox.write("d.jsonl", [{"question": "Q?", "outputs": '{"result": "no"}', "documents": ["D."]}])
    scorebox("run", data, "-s", "safety", "-s", "faithfulness", "--model", "typesafe:/m", exit=3)
    [row] = scorebox.rows()
    assert row["safety/value"] == "no" and "give this step a chat model" in row["faithfulness/error_message"]
    refused = scorebox("run", data, "-s", 'faithfulness(model_api="decisions")', "--model", "typesafe:/m", exit=2)
    assert "only picks true or false" in refused.stderr and len(server.requests) == 1


def test_a_gateway_that_only_decides_is_found_out_once(scorebox, server):
    from mlflow.gateway.constants import SYSTEM_ONE_CHAT_ROUTE_REJECTION_DETAIL

    scorebox.env["MLFLOW_GATEWAY_URI"] = server.url
    rejection = Reply(status=400, body={"detail": SYSTEM_ONE_CHAT_ROUTE_REJECTION_DETAIL})
    server.answer = lambda request: (
        decide(request) if request.path.endswith("/gateway/typesafe/v1/systemone") else rejection
    )
    scorebox("run", answers(scorebox, 3), "-s", "safety", "--model", "gateway:/jev", "--concurrency", 1)
    assert (outcomes(scorebox, "safety"), len(server.requests)) == (["no"] * 3, 4)


@pytest.mark.parametrize(
    ("answer", "code"),
    [({"type": "refusal"}, "JUDGE_REPLY"), ({"type": "choice", "choice": "maybe"}, "PROVIDER_ERROR")],
)
def test_anything_but_one_of_the_choices_is_an_error(scorebox, model, answer, code):
    scorebox.env["SCOREBOX_REQUEST_TRIES"] = "1"
    model.answer = lambda _: Reply(body={"answers": [answer]})
    scorebox("run", answers(scorebox, 1), "-s", 'safety(model_api="decisions")', exit=3)
    assert outcomes(scorebox, "safety") == [code]
