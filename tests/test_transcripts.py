"""A whole conversation in one row. Each tool's form of messages is tested in host/data."""

import json

import pandas
import pytest
from conftest import public_data
from test_datasets import exported, saved

COUNTS = """
from scorebox import scorer

@scorer
def user_messages(turns):
    return sum(turn["user"] is not None for turn in turns)

@scorer
def calls_in_turns(turns):
    return sum(len(turn["tool_calls"]) for turn in turns)

@scorer
def answered_calls(tool_calls):
    return sum(call["result"] is not None for call in tool_calls)
"""
CALL = {"id": "c", "type": "function", "function": {"name": "get_order", "arguments": '{"id": 7}'}}
MESSAGES = [
    {"role": "user", "content": "I am Ada. Where is order 7?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "content": "shipped", "tool_call_id": "c"},
    {"role": "assistant", "content": "It has shipped."},
    {"role": "user", "content": "Who am I?"},
    {"role": "assistant", "content": "You are Ada."},
]
ROW = {"messages": MESSAGES, "expected_tool_calls": [{"name": "get_order", "arguments": {"id": 7}}]}
EXACT_CALLS = "tool_call_correctness(should_exact_match=true)"
FILES = {
    "d.jsonl": lambda: [ROW, ROW],
    "d.csv": lambda: pandas.DataFrame([ROW, ROW]).to_csv(index=False),
    "d.parquet": lambda: saved(pandas.DataFrame([ROW, ROW]).to_parquet),
}


def test_a_scorer_finds_the_turns_and_calls_of_a_transcript(scorebox):
    unanswered = [
        *MESSAGES,
        {"role": "user", "content": "And now?"},
        MESSAGES[1] | {"tool_calls": [CALL | {"id": "d"}]},
    ]
    data = scorebox.write("d.jsonl", [ROW, {"messages": unanswered}])
    scorebox("run", data, "-s", scorebox.write("counts.py", COUNTS))
    names = ["user_messages", "calls_in_turns", "answered_calls"]
    assert [[row[f"{name}/value"] for name in names] for row in scorebox.rows()] == [[2, 1, 1], [3, 2, 1]]


def test_tau_bench_has_its_counts_of_messages_and_calls(scorebox):
    data = public_data("tau-bench/conversations.jsonl")
    summary = scorebox.json("run", data, "-s", scorebox.write("counts.py", COUNTS), "-s", EXACT_CALLS)
    means = [summary["metrics"][f"{name}/mean"] for name in ["user_messages", "calls_in_turns", "answered_calls"]]
    assert (summary["rows"], means) == (100, pytest.approx([8.6, 6.21, 6.21]))
    assert [row["messages"] for row in scorebox.rows()] == [json.loads(line)["messages"] for line in data.open()]


@pytest.mark.parametrize("name", FILES)
def test_each_row_is_a_conversation_for_every_kind_of_scorer(scorebox, model, name):
    scorers = ["conversation_completeness", EXACT_CALLS, 'contains(text="You are Ada")']
    summary = scorebox.json("run", scorebox.write(name, FILES[name]()), *(f"--scorer={spec}" for spec in scorers))
    assert list(summary["metrics"].values()) == [1, 1, 1]
    assert summary["feedback"]["conversation_completeness"]["scored"] == 2
    assert all(text in model.requests[0].text for text in ["order 7?", "It has shipped.", "Who am I?", "You are Ada."])
    assert [row["messages"] for row in scorebox.rows()] == [MESSAGES, MESSAGES]


@pytest.mark.parametrize("tags", [{}, {"session": "a"}])
def test_the_history_in_the_inputs_reaches_a_multi_turn_judge(scorebox, model, tags):
    texts = {"user": "My number is 41.", "assistant": "Noted."}
    history = [{"role": role, "content": text} for role, text in texts.items()] + [{"role": "user", "content": "Mine?"}]
    data = scorebox.write("d.jsonl", [{"inputs": {"messages": history}, "outputs": "99", "tags": tags}])
    scorebox("run", data, "-s", "knowledge_retention")
    assert any(all(text in sent.text for text in [*texts.values(), "Mine?", '"99"']) for sent in model.requests)


@pytest.mark.parametrize("format", ["jsonl", "csv", "parquet"])
def test_an_export_keeps_messages_documents_and_calls(scorebox, format):
    parts = {"messages": MESSAGES, "documents": ["a", {"content": "b"}], "tool_calls": [{"name": "f"}]}
    assert "only its last reply" in scorebox("run", scorebox.write("d.jsonl", [parts]), "-s", "non_empty").stderr
    scorebox("run", exported(scorebox, format), "-s", "non_empty")
    [row] = scorebox.rows()
    assert {part: row[part] for part in parts} == parts and row["outputs"] is None


def test_a_key_within_a_conversation_is_not_stored(scorebox):
    key = scorebox.env["OPENAI_API_KEY"] = "sk-test-9d1c7e5b3a2f4068"
    row = {"messages": [{"role": "user", "content": key}, MESSAGES[-1]], "documents": [key], "tool_calls": [key]}
    scorebox("run", scorebox.write("d.jsonl", [row]), "-s", "non_empty")
    assert key not in json.dumps(scorebox.rows())


def test_transcripts_of_two_apps_pair_by_what_the_user_says(scorebox):
    def chat(question, reply):
        return {"messages": [{"role": "user", "content": question}, {"role": "assistant", "content": reply}]}

    for name, chats in [("old", [chat("a", "yes"), chat("b", "")]), ("new", [chat("b", ""), chat("a", "Yes!")])]:
        scorebox("run", scorebox.write("d.jsonl", chats), "-s", "non_empty", "--name", name)
    found = scorebox.json("compare", "old", "new")
    change = found["feedback"]["non_empty"]
    assert (found["paired"], change["improved"], change["regressed"]) == (2, 0, 0)


def test_mlflow_gets_the_question_and_reply_of_a_transcript(scorebox, tracking):
    scorebox("run", scorebox.write("d.jsonl", [{"messages": MESSAGES}]), "-s", "non_empty")
    [trace] = tracking.traces()
    root = trace.data.spans[0]
    assert (root.inputs, root.outputs) == ({"messages": MESSAGES[:-1]}, "You are Ada.")
