"""Apps that stream, and what their replies cost."""

import json
import time

import pytest
from mock_model import MockServer, Reply, as_events

ROW = {"inputs": {"question": "Who?"}, "expectations": {"expected_response": "Write to ada@example.com now"}}
ANSWER = ROW["expectations"]["expected_response"]
CALLS = [{"name": "find", "arguments": {"who": "Ada"}}]
GENERATORS = """
import asyncio, json, time
from scorebox import adapter
PIECES = ["Write to a", "da@exam", "ple.com now"]

@adapter
def plain(question):
    yield from PIECES

@adapter
async def waiting(question):
    for piece in PIECES:
        await asyncio.sleep(0)
        yield piece

@adapter
async def returned(question):
    return waiting.function(question)

@adapter
def octets(question):
    return (bytes([byte]) for byte in "".join(PIECES).encode())

@adapter
def events(question):
    return (f"data: {json.dumps({'token': piece})}\\n\\n" for piece in PIECES)

@adapter
def whole_bytes(question):
    return "".join(PIECES).encode()
"""


def run(scorebox, adapter, *flags, row=ROW, exit=0):
    summary = scorebox.json("run", scorebox.write("row.jsonl", [row]), "--predict", adapter, *flags, exit=exit)
    return scorebox.rows()[0], summary


@pytest.mark.parametrize("name", ["plain", "waiting", "returned", "octets", "events", "whole_bytes"])
@pytest.mark.parametrize("spec", ["app.py#{}", 'python(call="app:{}")'])
def test_a_generator_is_scored_on_its_joined_text(scorebox, spec, name):
    scorebox.write("app.py", GENERATORS)
    row, _ = run(scorebox, spec.format(name), "-s", "exact_match", "-s", "pii_detection")
    assert (row["outputs"], row["exact_match/value"], row["pii_detection/value"]) == (ANSWER, True, "no")


def test_a_javascript_generator_is_joined_too(scorebox):
    source = (
        'import { adapter } from "scorebox";\nexport default adapter({ async *predict() { yield "a"; yield "b"; } });'
    )
    assert run(scorebox, scorebox.write("app.js", source))[0]["outputs"] == "ab"


@pytest.mark.parametrize(
    ("returned", "said"),
    [
        ("object()", "has no JSON form"),
        ("{'answer': iter('ab')}", "has no JSON form"),
        ("iter([object()])", "has no JSON form"),
        ("iter([{'city': 'Paris'}])", "no text in a chunk"),
        ("iter([])", "was empty"),
        ("b'\\xff'", "utf-8"),
        ("(str(1 / n) for n in (1, 0))", "ZeroDivisionError"),
    ],
)
def test_what_has_no_faithful_form_is_an_error(scorebox, returned, said):
    scorebox.write("app.py", f"def app(question): return {returned}")
    row, _ = run(scorebox, 'python(call="app:app")', "-s", "pii_detection", exit=3)
    assert row["outputs"] is None and said in row["pii_detection/error_message"]


SDK_STREAMS = {
    "sync": "OpenAI().chat.completions.create(**asked, stream=True)",
    "async": "AsyncOpenAI().chat.completions.create(**asked, stream=True)",
    "helper": "OpenAI().chat.completions.stream(**asked)",
    "not streamed": "OpenAI().chat.completions.create(**asked)",
}


@pytest.mark.parametrize("kind", SDK_STREAMS)
def test_the_openai_sdk_keeps_its_text_calls_tokens_and_cost(scorebox, model, kind):
    model.answer = lambda request: Reply(ANSWER, tool_calls={"find": {"who": "Ada"}})
    scorebox.write(
        "app.py",
        "from openai import AsyncOpenAI, OpenAI\ndef app(question):\n"
        "    asked = {'model': 'app-2027-01-01', 'messages': [{'role': 'user', 'content': question}]}\n"
        f"    return {SDK_STREAMS[kind]}",
    )
    scorers = ["exact_match", "tool_call_correctness(should_exact_match=true)", "token_usage", "cost"]
    flags = [flag for spec in scorers for flag in ("-s", spec)] + ["--price", "openai:/app=1000,5000"]
    row, summary = run(scorebox, 'python(call="app:app")', *flags, row=ROW | {"expected_tool_calls": CALLS})
    assert [row[f"{spec.partition('(')[0]}/value"] for spec in scorers] == [True, "yes", 120, pytest.approx(0.2)]
    used = summary["usage"]["app"]
    assert (used["calls"], used["input_tokens"], used["output_tokens"]) == (1, 100, 20)
    assert used["cost"] == pytest.approx(0.2)


def slowly(*parts):
    """Waits before the first text, and after it."""
    yield b": keep-alive\n\n"
    for part in parts:
        time.sleep(0.1)
        yield part


@pytest.mark.parametrize(
    ("kind", "parts", "settings"),
    [
        ("text/event-stream", as_events({"choices": [{"delta": {"content": text}}]} for text in "ab"), ""),
        ("text/event-stream", [b"data: a\r\n\r\n", b"data: b\r\n\r\n"], ""),
        ("text/event-stream", as_events({"part": {"said": text}} for text in "ab"), ', answer="part.said"'),
        ("application/x-ndjson", [json.dumps({"response": text}).encode() + b"\n" for text in "ab"], ""),
    ],
    ids=["openai", "bare", "path", "lines"],
)
def test_http_joins_events_and_times_the_first(scorebox, kind, parts, settings):
    body = slowly(*parts)
    if "ndjson" in kind:
        next(body)
    with MockServer(lambda _: Reply(body=body, headers={"Content-Type": kind})) as app:
        row, _ = run(scorebox, f'http(url="{app.origin}"{settings})', "-s", "time_to_first_token", "-s", "latency")
    assert row["outputs"] == "ab" and 100 <= row["time_to_first_token/value"] <= row["latency/value"]


def test_a_first_token_or_a_cost_that_is_unknown_is_no_zero(scorebox, model):
    row, _ = run(scorebox, 'chat(model="openai:/app")', "-s", "time_to_first_token", "-s", "cost", exit=3)
    assert row["time_to_first_token/error_code"] == row["cost/error_code"] == "MISSING_FIELD"
    row, _ = run(scorebox, 'chat(model="openai:/app")', "-s", "cost(max_cost=0.1)", "--price", "openai:/app=1000,5000")
    assert (row["cost/value"], row["cost/passed"]) == (pytest.approx(0.2), False)


def test_an_apps_own_tokens_do_not_use_up_the_judges_budget(scorebox, model):
    reply = {"choices": [{"message": {"content": "Hi"}}], "usage": {"prompt_tokens": 10**6, "completion_tokens": 1}}
    with MockServer(lambda _: reply) as app:
        run(scorebox, f'http(url="{app.origin}")')
    assert scorebox.json("run", "run:latest", "-s", "safety", "--max-tokens", 50_000)["metrics"]["safety/mean"] == 1
