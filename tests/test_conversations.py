"""Conversations that are put to the app: a row for each turn, a row's `messages`, and a simulated user."""

import json
import shutil
import sys
import threading

import pytest
from conftest import ROOT
from mock_model import MockServer, Reply, agreeable, verdict

TURNS = [{"question": f"{name}{n}", "session": name} for n in range(3) for name in "abcd"]
WHOLE = [
    {"messages": [{"role": role, "content": f"{name}{n}"} for n in range(3) for role in ("user", "assistant")]}
    for name in "abcd"
]
SAID = """
from scorebox import scorer

@scorer
def said(turns):
    return " ".join(f"{turn['user']}>{turn['assistant']}" for turn in turns)

@scorer
def traced(session):
    return len(session)
"""
#: Each answers with all that its user has said.
REMEMBERING = """
from scorebox import adapter
memory = {}

@adapter
def by_id(question, session_id):
    memory.setdefault(session_id, []).append(question)
    return "+".join(memory[session_id])

@adapter
def by_messages(messages):
    return "+".join(message["content"] for message in messages if message["role"] == "user")

@adapter
def by_history(question, history):
    return "+".join([message["content"] for message in history if message["role"] == "user"] + [question])
"""
COMMAND = """
import json, sys, time
memory = {}
for request in map(json.loads, sys.stdin):
    said = memory.setdefault(request["inputs"]["session_id"], [])
    said.append(request["inputs"]["messages"][-1]["content"])
    time.sleep(0.03)
    if said[-1] == sys.argv[-1]:
        sys.exit(1)
    print(json.dumps({"id": request["id"], "outputs": "+".join(said)}), flush=True)
"""
ADAPTERS = {
    "sandboxed": "app.py#by_id",
    "confined": "native.py#by_id",
    "unsandboxed": 'python(call="app:by_id")',
    "unsandboxed messages": 'python(call="app:by_messages")',
    "messages": "app.py#by_messages",
    "history": "app.py#by_history",
    "processes": f'command(run=["{sys.executable}", "command.py"], processes=3)',
    "chat": 'chat(model="openai:/app")',
    "prompt": 'chat(model="openai:/app", system="Be brief.", prompt="{{ question }}")',
}


def heard(request):
    return "+".join(message["content"] for message in request.body["messages"] if message["role"] == "user")


def whole(name):
    return f"{name}0>{name}0 {name}1>{name}0+{name}1 {name}2>{name}0+{name}1+{name}2"


def values(scorebox, key):
    return [row[key] for row in scorebox.rows() if key in row]


@pytest.fixture(autouse=True)
def files(scorebox):
    sources = {"said": SAID, "app": REMEMBERING, "native": f"import ssl{REMEMBERING}", "command": COMMAND}
    for name, source in sources.items():
        scorebox.write(f"{name}.py", source)


@pytest.mark.parametrize("rows", [TURNS, WHOLE], ids=["a row a turn", "one row"])
@pytest.mark.parametrize("adapter", ADAPTERS)
def test_turns_run_in_order_with_their_history(scorebox, model, adapter, rows):
    model.answer = heard
    data = scorebox.write("data.jsonl", rows)
    scorebox("run", data, "--predict", ADAPTERS[adapter], "-s", "said.py", "--repeat", 2)
    assert values(scorebox, "said/value") == [whole(name) for name in "abcd" for _ in range(2)]
    assert values(scorebox, "traced/value") == [3] * 8
    assert scorebox.rows()[-1]["outputs"] == "d0+d1+d2"
    scorebox("verify")
    scorebox("run", "run:latest", "-s", "said.py#said")
    assert values(scorebox, "said/value")[0] == whole("a")


@pytest.mark.parametrize("rows", [TURNS, WHOLE], ids=["a row a turn", "one row"])
def test_conversations_run_side_by_side(scorebox, model, rows):
    everyone = threading.Barrier(4)
    model.answer = lambda request: str(everyone.wait(60))
    scorebox("run", scorebox.write("data.jsonl", rows), "--predict", ADAPTERS["chat"], "--concurrency", 4)
    assert (len(model.requests), model.most_in_flight) == (12, 4)


class Forgetful:
    """A server that remembers conversations, and fails or hangs on one question."""

    def __init__(self):
        self.memory = {}
        self.trouble = None

    def __call__(self, request):
        said = self.memory.setdefault(request.body["session_id"], [])
        said.append(request.body["messages"][-1]["content"])
        return self.trouble if self.trouble and said[-1] == "b1" else Reply(body="+".join(said).encode())


@pytest.mark.parametrize("rows", [TURNS, WHOLE], ids=["a row a turn", "one row"])
@pytest.mark.parametrize("trouble", ["kill", "error"])
def test_resume_plays_an_unfinished_conversation_from_its_start(scorebox, rows, trouble):
    app = Forgetful()
    with MockServer(app) as server:
        run = ["run", scorebox.write("data.jsonl", rows), "--predict", f'http(url="{server.origin}")']
        run += ["-s", "said.py#said", "-s", "response_length(max_length=5)", "--concurrency", 1]
        if trouble == "kill":
            app.trouble = Reply(hang=True)
            process = scorebox.start(*run)
            while not any(request.body["messages"][-1]["content"] == "b1" for request in server.requests):
                server.wait_for(len(server.requests) + 1)
            process.kill()
            process.communicate()
        else:
            app.trouble = Reply(status=500)
            scorebox(*run, exit=3)
            assert not any("b2" in said for said in app.memory.values())
        app.trouble = None
        scorebox("resume", "--errors")
    assert values(scorebox, "said/value") == [whole(name) for name in "abcd"]
    assert sorted(said for said in app.memory.values() if said[0] == "b0") == [["b0", "b1"], ["b0", "b1", "b2"]]
    assert len(values(scorebox, "response_length/value")) == len(rows)
    scorebox("verify")


def test_no_turn_goes_to_a_process_that_has_lost_the_conversation(scorebox):
    crashing = f'command(run=["{sys.executable}", "command.py", "b1"])'
    scorebox("run", scorebox.write("data.jsonl", TURNS), "--predict", crashing, "-s", "non_empty", exit=3)
    for row in scorebox.rows():
        name, turn = row["inputs"]["question"]
        assert row["outputs"] in (None, "+".join(f"{name}{n}" for n in range(int(turn) + 1)))
    assert any("has ended" in message for message in values(scorebox, "predict/error_message"))


def test_a_broken_app_is_not_tried_on_every_conversation(scorebox, model):
    model.answer = lambda request: Reply(status=400)
    data = scorebox.write("data.jsonl", [{"question": "Hi", "session": n // 2} for n in range(200)])
    scorebox("run", data, "--predict", ADAPTERS["chat"], "--concurrency", 1, exit=3)
    assert len(model.requests) < 20 and len(values(scorebox, "predict/error_code")) == 200


def test_a_rows_own_session_id_is_kept_once_and_never_used_again(scorebox):
    rows = [{"inputs": {"question": f"a{n}", "session_id": "s1"}} for n in range(3)]
    scorebox.write("ids.py", "def app(question, session_id): return session_id")
    scorebox("run", scorebox.write("data.jsonl", rows), "--predict", 'python(call="ids:app")', "--repeat", 2)
    outputs = values(scorebox, "outputs")
    assert outputs[0::2] == ["s1"] * 3 and len(set(outputs[1::2])) == 1 and outputs[1].startswith("s1-")


def test_a_session_that_the_app_sets_on_its_trace_is_seen(scorebox):
    source = "import mlflow\ndef app(question):\n"
    source += "    mlflow.update_current_trace(metadata={'mlflow.trace.session': question[0]})\n    return question"
    scorebox.write("traced.py", source)
    data = scorebox.write("data.jsonl", [{"question": row["question"]} for row in TURNS])
    scorebox("run", data, "--predict", 'python(call="traced:app")', "-s", "said.py#traced")
    assert values(scorebox, "traced/value") == [3] * 4


def test_a_shard_cannot_split_what_the_app_must_hear_in_order(scorebox, model):
    flags = ["--predict", ADAPTERS["chat"], "--shard", "1/2"]
    assert "would split" in scorebox("run", scorebox.write("data.jsonl", TURNS), *flags, exit=2).stderr
    assert not model.requests
    scorebox("run", scorebox.write("data.jsonl", WHOLE), *flags)


GOALS = "goal,persona\nBuy 2 pears,A cook\nBuy 9 plums,\n"


def shopper(request):
    """Asks for one more each turn, and is content with as many as its goal names."""
    wanted = int(request.text.partition("Buy ")[2][0])
    if request.schema:
        return verdict("yes" if f"n{wanted}" in request.last else "no")
    return f"n{len(request.body['messages']) // 2}"


def test_a_simulated_user_talks_until_its_goal_or_the_cap(scorebox, model):
    model.answer = shopper
    flags = ["--user", "simulated_user", "--max-turns", 3, "--model", "openai:/user"]
    scorers = ["-s", "said.py#said", "-s", "response_length(max_length=5)"]
    summary = scorebox.json("run", scorebox.write("goals.csv", GOALS), "--predict", "app.py#by_id", *flags, *scorers)
    assert values(scorebox, "said/value") == ["n1>n1 n2>n1+n2", "n1>n1 n2>n1+n2 n3>n1+n2+n3"]
    assert values(scorebox, "response_length/values") == [["yes", "yes"], ["yes", "yes", "no"]]
    assert scorebox.rows()[0]["messages"][-1] == {"role": "assistant", "content": "n1+n2"}
    assert {request.body["model"] for request in model.requests} == {"user"}
    assert any("A cook" in request.text for request in model.requests)
    assert summary["usage"].keys() == {"simulated_user"}
    assert summary["usage"]["simulated_user"]["calls"] == len(model.requests)
    assert "1 conversation reached `--max-turns` before the goal." in summary["notes"]
    scorebox("verify")


def test_the_simulated_user_is_under_the_budget_and_its_goal_is_kept_from_the_app(scorebox, model):
    model.answer = shopper
    with MockServer(lambda request: Reply(body=b"Here")) as app:
        flags = ["--predict", f'http(url="{app.origin}")', "--user", "simulated_user", "--max-turns", 2]
        scorebox("run", scorebox.write("goals.csv", GOALS), *flags, "--max-calls", 3, "--concurrency", 1, exit=3)
        assert len(model.requests) == 3 and values(scorebox, "predict/error_code") == ["BUDGET_EXHAUSTED"] * 2
        scorebox("resume", "--errors", "--max-calls", 100)
    assert [len(row["messages"]) for row in scorebox.rows()] == [4, 4]
    assert not any(b"Buy" in request.raw or b"cook" in request.raw for request in app.requests)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--user", "simulated_user"], "--predict"),
        (["--predict", "app.py#by_id", "--max-turns", 2], "--user"),
        (["--predict", "app.py#by_id", "--user", "simulated_user"], "inputs.goal"),
    ],
)
def test_a_simulation_that_lacks_a_part_is_refused(scorebox, model, flags, said):
    assert said in scorebox("run", scorebox.write("data.jsonl", TURNS), *flags, exit=2).stderr


def test_mlflows_simulator_runs_as_ours(scorebox, model, script):
    model.answer = lambda request: shopper(request) if request.body["model"] == "user" else agreeable(request)
    facts = script("""
        import scorebox
        from mlflow.genai.scorers import Safety
        from mlflow.genai.simulators import BaseSimulatedUserAgent, ConversationSimulator

        def app(input, shop, **others):
            return f"{shop} {len(input)} {sorted(others)}"

        cases = [{"goal": "Buy 2 pears", "context": {"shop": "Mart"}, "expectations": {"kind": "fruit"}}]
        result = scorebox.evaluate(ConversationSimulator(cases, 3, "openai:/user"), [Safety(), "said.py#said"], app)
        [row] = result.rows()
        scores = {"said": row["said/value"], "safety": row["safety/values"]}
        report(**scores, expected=row["expectations"], own=result.unsandboxed)

        class Counting(BaseSimulatedUserAgent):
            def generate_message(self, context): return f"n{context.turn + 1}"

        result = scorebox.evaluate(ConversationSimulator(cases, 3, "openai:/user", Counting), [], app)
        report(custom=[message["content"] for message in result.rows()[0]["messages"][::2]])
    """)
    assert facts == {
        "said": "n1>Mart 1 ['mlflow_session_id'] n2>Mart 3 ['mlflow_session_id']",
        "safety": ["yes", "yes"],
        "expected": {"kind": "fruit"},
        "own": ["app"],
        "custom": ["n1", "n2"],
    }


def support_models(request):
    """The example's agent, its customer and its judges."""
    messages = request.body["messages"]
    if "tools" in request.body:
        if messages[-1]["role"] == "tool":
            return f"Your order is {request.last}."
        for order, tool in [("A17", "order_status"), ("B22", "cancel_order")]:
            if order in request.last:
                return Reply(None, tool_calls={tool: {"order_id": order}})
        return f"You have asked {sum(message['role'] == 'user' for message in messages)} things."
    if "<goal-" in request.text:
        return verdict("yes" if "Your order is" in request.last else "no")
    return agreeable(request) if request.schema else ("Hello" if len(messages) == 2 else "It is A17")


def test_the_agent_example(scorebox, model, script, tracking):
    shutil.copytree(ROOT / "examples" / "agent", scorebox.folder, dirs_exist_ok=True)
    model.answer = support_models
    summary = scorebox.json("run", "scripted.toml")
    rows = scorebox.rows()
    assert [row["outputs"] for row in rows] == ["You have asked 2 things.", "You have asked 3 things."]
    assert rows[0]["messages"][1]["content"] == "Your order is sent on Monday."
    assert [len(row["retrieval_groundedness/values"]) for row in rows] == [2, 3]
    assert summary["metrics"]["tool_call_correctness/mean"] == 1 and summary["metrics"]["time_to_first_token/mean"] > 0
    assert (summary["usage"]["chat"]["calls"], summary["usage"]["chat"]["input_tokens"]) == (7, 700)
    assert summary["usage"]["chat"]["cost"] == pytest.approx(7 * (100 * 0.1 + 20 * 0.5) / 1e6)
    logged = {trace.info.trace_id: trace for trace in tracking.traces()}
    assert [len(logged[row["trace_id"]].search_spans("TOOL")) for row in rows] == [1, 1]

    scorebox("run", "simulated.toml", "--no-mlflow")
    said = [message["content"] for message in scorebox.rows()[0]["messages"]]
    assert said == ["Hello", "You have asked 1 things.", "It is A17", "Your order is sent on Monday."]

    script("import runpy; runpy.run_path('evaluate.py')")
    assert scorebox.json("show")["metrics"] == {"conversation_completeness/mean": 1, "safety/mean": 1}
    assert json.dumps(scorebox.rows("latest", "--traces")).count('"RETRIEVER"') == 2


def test_evaluate_traces_the_app_and_links_rows_and_prompts_to_mlflow(scorebox, model, script, tracking):
    facts = script("""
        import mlflow, openai, scorebox
        from mlflow.entities import Trace

        prompt = mlflow.genai.register_prompt(f"p{mlflow.set_experiment('own').experiment_id}", "Say {{ q }}")
        def app(q):
            messages = [{"role": "user", "content": mlflow.genai.load_prompt(prompt.uri).format(q=q)}]
            return openai.OpenAI().chat.completions.create(model="app", messages=messages).choices[0].message.content

        result = scorebox.evaluate([{"inputs": {"q": "a"}}], ["token_usage"], app)
        [row] = result.result_df.to_dict("records")
        logged, own = mlflow.get_trace(row["trace_id"]), Trace.from_json(row["trace"])
        linked = mlflow.get_run(result.run_id).data.tags["mlflow.linkedPrompts"]
        report(types=[[span.span_type for span in trace.data.spans] for trace in (logged, own)], metrics=result.metrics)
        report(same=own.info.trace_id == logged.info.trace_id, linked=prompt.name in linked)

        again = scorebox.evaluate([logged], ["non_empty"])
        report(in_place=list(again.result_df["trace_id"]) == [row["trace_id"]])
        app("b")
        mlflow.flush_trace_async_logging()
        report(traces=len(mlflow.search_traces()))
    """)
    assert facts == {
        "types": [["CHAIN", "CHAT_MODEL"]] * 2,
        "metrics": {"token_usage/mean": 120},
        "same": True,
        "linked": True,
        "in_place": True,
        "traces": 1,
    }
