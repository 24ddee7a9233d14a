"""Tools in a model's request and reply. Each provider's own SDK says what a request must look like."""

import json

import anthropic
import openai
import pytest
from google import genai
from mock_model import KEY, MockServer, Reply, verdict

PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOL = {"name": "weather", "description": "The weather.", "parameters": PARAMETERS}
EXPECTED = {"expected_tool_calls": [{"name": "weather", "arguments": {"city": "Oslo"}}]}
EXACT = "tool_call_correctness(should_exact_match=true)"
AGENT = f"""
from scorebox import adapter, chat

@adapter
def agent(question):
    messages = [{{"role": "user", "content": question}}]
    while (reply := chat(messages, tools=[{TOOL}], tool_choice="auto")).tool_calls:
        results = [{{"role": "tool", "tool_call_id": call["id"], "content": "Rain"}} for call in reply.tool_calls]
        messages += [reply.message, *results]
    return reply.content
"""


def run_agent(scorebox, uri):
    data = scorebox.write("row.jsonl", [{"question": "Wet?", **EXPECTED}])
    adapter = f'{scorebox.write("agent.py", AGENT)}(model="{uri}", allow={{llm=true}})'
    scorebox("run", data, "--predict", adapter, "-s", EXACT)
    [row] = scorebox.rows()
    assert (row["outputs"], row["tool_call_correctness/value"]) == ("Yes", "yes")


def same_keys(ours, theirs, *keys):
    assert {key: ours.body[key] for key in keys} == {key: theirs.body[key] for key in keys}


def test_openai(scorebox, model):
    model.answer = lambda request: (
        "Yes" if request.last == "Rain" else Reply(None, tool_calls={"weather": {"city": "Oslo"}})
    )
    run_agent(scorebox, "openai:/app")
    client = openai.OpenAI(base_url=model.url, api_key=KEY)
    asked = {"model": "app", "tools": [{"type": "function", "function": TOOL}], "tool_choice": "auto"}
    [call] = (
        client.chat.completions.create(messages=[{"role": "user", "content": "Wet?"}], **asked)
        .choices[0]
        .message.tool_calls
    )
    _, ours, theirs = model.requests
    same_keys(ours, theirs, "tools", "tool_choice")
    _, calling, result = ours.body["messages"]
    [sent] = calling["tool_calls"]
    assert sent.keys() == call.model_dump().keys() and json.loads(sent["function"]["arguments"]) == {"city": "Oslo"}
    assert result == {"role": "tool", "content": "Rain", "tool_call_id": sent["id"]}


def test_anthropic(scorebox):
    def answer(request):
        is_first = len(request.body["messages"]) == 1
        call = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {"city": "Oslo"}}
        content = [call if is_first else {"type": "text", "text": "Yes"}]
        about = {"id": "msg_1", "type": "message", "role": "assistant", "model": "app"}
        usage = {"input_tokens": 1, "output_tokens": 1}
        return about | {"content": content, "stop_reason": "tool_use" if is_first else "end_turn", "usage": usage}

    with MockServer(answer) as server:
        scorebox.env.update(ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL=server.origin)
        run_agent(scorebox, "anthropic:/app")
        client = anthropic.Anthropic(base_url=server.origin, api_key=KEY)
        tool = {"name": "weather", "description": "The weather.", "input_schema": PARAMETERS}
        asked = {"model": "app", "max_tokens": 9, "tools": [tool], "tool_choice": {"type": "auto"}}
        messages = [{"role": "user", "content": "Wet?"}]
        reply = client.messages.create(messages=messages, **asked)
        result = {"type": "tool_result", "tool_use_id": reply.content[0].id, "content": "Rain"}
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]
        client.messages.create(messages=messages, **asked)
    same_keys(server.requests[1], server.requests[3], "messages", "tools", "tool_choice")


def test_gemini(scorebox):
    def answer(request):
        call = {"functionCall": {"name": "weather", "args": {"city": "Oslo"}}, "thoughtSignature": "c2ln"}
        parts = [call if len(request.body["contents"]) == 1 else {"text": "Yes"}]
        return {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}

    with MockServer(answer) as server:
        scorebox.env.update(GEMINI_API_KEY=KEY, GEMINI_API_BASE=server.origin)
        run_agent(scorebox, "gemini:/app")
        client = genai.Client(api_key=KEY, http_options={"base_url": server.origin})
        function = {"name": "weather", "description": "The weather.", "parameters_json_schema": PARAMETERS}
        config = {
            "tools": [{"function_declarations": [function]}],
            "tool_config": {"function_calling_config": {"mode": "AUTO"}},
        }
        chat = client.chats.create(model="app", config=config)
        chat.send_message("Wet?")
        chat.send_message(genai.types.Part.from_function_response(name="weather", response={"output": "Rain"}))
    ours, theirs = server.requests[1], server.requests[3]
    same_keys(ours, theirs, "contents", "toolConfig")
    assert genai.types.Tool(**ours.body["tools"][0]) == genai.types.Tool(**theirs.body["tools"][0])


@pytest.mark.parametrize("text", [None, "Let me look."])
@pytest.mark.parametrize("place", ["config", "row"])
def test_tool_scorers_see_what_chat_is_asked_to_call(scorebox, model, text, place):
    model.answer = lambda request: Reply(text, tool_calls={"weather": {"city": "Oslo"}})
    inputs = {"question": "Wet?"} | ({"tools": [TOOL]} if place == "row" else {})
    settings = ', tools=[{name="weather", parameters={type="object"}}]' if place == "config" else ""
    data = scorebox.write("row.jsonl", [{"inputs": inputs, **EXPECTED}])
    scorebox("run", data, "--predict", f'chat(model="openai:/app"{settings})', "-s", EXACT)
    [row] = scorebox.rows()
    assert row["tool_call_correctness/value"] == "yes"
    assert row["outputs"] == text or row["outputs"]["tool_calls"][0]["name"] == "weather"
    assert (model.requests[0].body["tools"][0]["function"]["name"], model.requests[0].last) == ("weather", "Wet?")


@pytest.mark.parametrize("settings", ["", ', prompt="{{ question }}"'])
def test_a_list_of_messages_is_sent_as_messages_and_text_as_text(scorebox, model, settings):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    data = scorebox.write("rows.jsonl", [{"question": messages}, {"question": json.dumps(messages)}])
    scorebox("run", data, "--predict", f'chat(model="openai:/app"{settings})')
    sent = [request.body["messages"] for request in model.requests]
    assert sent == [messages, [{"role": "user", "content": json.dumps(messages)}]]


CONTEXT_BYTES = 30_000
TRACE_JUDGE = 'judge(instructions="Did a step of {{ trace }} leak?", feedback_value_type=["yes", "no"], name="leak")'


def test_a_model_that_takes_tools_only_without_reasoning_is_asked_so(scorebox, model):
    refusal = Reply("Function tools with reasoning_effort are not supported for app. Set it to 'none'.", status=400)
    called = Reply(None, tool_calls={"weather": {"city": "Oslo"}})
    model.answer = lambda request: called if request.body.get("reasoning_effort") == "none" else refusal
    data = scorebox.write("data.jsonl", [{"question": city} for city in ("Oslo", "Rome", "Lima")])
    chat = 'chat(model="openai:/app", tools=[{name="weather"}]'
    scorebox("run", data, "--predict", chat + ")", "--concurrency", 1)
    assert [request.body.get("reasoning_effort") for request in model.requests] == [None, "none", "none", "none"]

    chosen = ', inference_params={reasoning_effort="high"})'
    assert "reasoning_effort" in scorebox("run", data, "--predict", chat + chosen, exit=3).stdout
    assert {request.body["reasoning_effort"] for request in model.requests[4:]} == {"high"}


def long_trace(scorebox, spans=60):
    root = {"id": "0", "name": "agent", "type": "AGENT", "inputs": {"question": "Go"}, "outputs": "Done"}
    step = {"parent": "0", "name": "step", "type": "CHAIN", "outputs": "filler " * 1500}
    steps = [{"id": f"s{n}", **step} for n in range(spans)]
    steps[41]["outputs"] += "the NEEDLE is here"
    return scorebox.write("trace.jsonl", [{"trace": {"id": "tr-1", "start_ms": 0, "spans": [root, *steps]}}])


def small_model(answer):
    too_long = Reply("This model's maximum context length is 8192 tokens.", status=400)
    return lambda request: too_long if len(request.raw) > CONTEXT_BYTES else answer(request)


@pytest.mark.parametrize("spans", [60, 300])
def test_a_judge_browses_a_trace_that_does_not_fit(scorebox, model, spans):
    steps = [
        {"list_items": {}},
        {"read_item": {"item": 5}},
        {"read_item": {"item": 6}},
        {"search_items": {"text": "needle"}},
    ]

    def browse(request):
        done = sum(message["role"] == "tool" for message in request.body["messages"])
        if done < len(steps):
            return Reply(None, tool_calls=steps[done])
        return verdict("yes" if "Item 44 (1 matches" in request.last and "NEEDLE is here" in request.last else "no")

    model.answer = small_model(browse)
    scorebox("run", long_trace(scorebox, spans), "-s", TRACE_JUDGE)
    [row] = scorebox.rows()
    assert row["leak/value"] == "yes" and "browsed" in row["leak/rationale"]


@pytest.mark.parametrize(
    ("answer", "flags", "code"),
    [
        (lambda request: verdict("no"), "", "JUDGE_REPLY"),
        (lambda request: Reply(None, tool_calls={"search_items": {"text": "x"}}), "", "JUDGE_REPLY"),
        (
            lambda request: Reply(None, tool_calls={"search_items": {"text": "x"}}),
            ", limits={calls=5}",
            "BUDGET_EXHAUSTED",
        ),
    ],
    ids=["never looks", "never ends", "budget"],
)
def test_there_is_no_verdict_on_what_was_not_read(scorebox, model, answer, flags, code):
    model.answer = small_model(answer)
    scorebox("run", long_trace(scorebox), "-s", TRACE_JUDGE[:-1] + flags + ")", exit=3)
    assert scorebox.rows()[0]["leak/error_code"] == code


def test_a_long_conversation_is_browsed_too(scorebox, model):
    messages = [
        {"role": role, "content": f"{n} " + "words " * 500} for n in range(20) for role in ("user", "assistant")
    ]
    model.answer = small_model(
        lambda request: (
            verdict("no") if "19 words" in request.last else Reply(None, tool_calls={"read_item": {"item": 20}})
        )
    )
    scorebox("run", scorebox.write("chat.jsonl", [{"messages": messages}]), "-s", "conversation_completeness")
    assert scorebox.rows()[0]["conversation_completeness/value"] == "no"
