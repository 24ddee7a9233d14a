"""Which rows a run takes, which of them each scorer sees, and what it refuses before it pays."""

import pytest
from mock_model import Reply, agreeable

CHAT = 'chat(model="openai:/m", prompt="{{ question }}")'
TURNS = """
from scorebox import scorer

@scorer
def is_whole(turns):
    return len(turns) == 4
"""


def conversations(count, interleaved):
    turns = [(chat, turn) for chat in range(count) for turn in range(4)]
    return [
        {"session": f"c{chat}", "question": f"q{chat}.{turn}", "response": "a", "expected": "a"}
        for chat, turn in sorted(turns, key=lambda pair: pair[::-1] if interleaved else pair)
    ]


def questions(scorebox):
    return [row["inputs"]["question"] for row in scorebox.rows()]


@pytest.mark.parametrize("interleaved", [False, True])
def test_a_sample_or_a_limit_takes_whole_conversations(scorebox, interleaved):
    rows = conversations(400, interleaved)
    run = ["run", scorebox.write("chats.jsonl", rows), "-s", scorebox.write("turns.py", TURNS)]
    for flags, count in [
        (["--sample", 40], 40),
        (["--sample", 41], 44),
        (["--limit", 6], 24 if interleaved else 8),
        (["--limit", 100, "--sample", 1], 4),
    ]:
        summary = scorebox.json(*run, *flags)
        assert (summary["rows"], summary["metrics"]) == (count, {"is_whole/mean": 1.0})
        chosen = questions(scorebox)
        assert chosen == [row["question"] for row in rows if row["question"] in chosen]


@pytest.mark.parametrize("key", ["question", "id"])
def test_a_sample_stays_paired_when_rows_come_and_go(scorebox, key):
    def sample(rows, *flags):
        scorebox("run", scorebox.write("data.jsonl", rows), "-s", "non_empty", "--sample", 50, *flags)
        return {row["outputs"] for row in scorebox.rows()}

    rows = [{key: f"r{n}", "outputs": f"r{n}"} for n in range(1500)]
    before = sample(rows)
    assert len(before) == 50 and len(before & sample(rows, "--seed", 1)) < 10
    assert len(before & sample([{key: "new", "outputs": "new"}, *rows[:700], *rows[701:]])) >= 49
    assert sample(rows[::-1]) == before


def test_stored_predictions_follow_their_rows_into_a_sample_or_a_shard(scorebox, model):
    scorebox("run", scorebox.write("chats.jsonl", conversations(10, True)), "--predict", CHAT, "--name", "app")
    for flags, count in [(["--limit", 2], 8), (["--sample", 10], 12), (["--shard", "2/3"], 13)]:
        scorebox("run", "run:app", "-s", "non_empty", *flags)
        assert [row["outputs"] for row in scorebox.rows()] == [f"echo: {asked}" for asked in questions(scorebox)]
        assert len(scorebox.rows()) == count
    assert len(model.requests) == 40
    refusal = scorebox("run", "run:latest", "-s", scorebox.write("turns.py", TURNS), exit=2).stderr
    assert "a shard splits the conversations" in refusal


@pytest.mark.parametrize("count", [1000, 1001, 5000])
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-s", "exact_match"], "needs `expectations.expected_response`, and no row has it"),
        (["-s", "non_empty", "--slice", "topic"], "no row has the tag `topic`"),
        (["-s", "non_empty", "--map", "tags.gold=Gold"], "no row has `Gold`"),
        (["-s", 'non_empty(when={"tags.knd"="rag"})'], "did you mean `kind`"),
        (["-s", 'exact_match(when={"tags.kind"="rag"})'], "no row that its `when` admits has it"),
    ],
)
def test_what_no_row_has_is_refused_before_paying_at_any_size(scorebox, model, count, flags, message):
    rows = [{"question": f"q{n}", "outputs": "a", "tags": {"kind": "rag"}} for n in range(count)]
    data = scorebox.write("data.jsonl", rows)
    assert message in scorebox("run", data, "--predict", CHAT, *flags, exit=2).stderr
    assert model.requests == []
    assert message in scorebox("run", data, *flags, exit=2).stderr


def test_a_field_that_only_the_last_row_has_is_no_refusal(scorebox):
    rows = [{"outputs": "a"}] * 3000 + [{"outputs": "a", "Gold": "a", "tags": {"topic": "x"}}]
    flags = ["-s", "exact_match", "--map", "expected_response=Gold", "--slice", "topic", "--max-errors", 3000]
    assert scorebox.json("run", scorebox.write("data.jsonl", rows), *flags)["feedback"]["exact_match"]["scored"] == 1


MIXED = """question,response,expected,tags.kind,tags.level
a,yes,yes,exact,1
b,anything,,free,2
c,no,yes,Exact ,2
d,yes,yes,quiz,3
"""


@pytest.mark.parametrize(
    ("when", "values"),
    [
        ('{ "tags.kind" = "exact" }', [True, None, False, None]),
        ('{ tags.kind = ["exact", "quiz"] }', [True, None, False, True]),
        ('{ "tags.kind" = "exact", "tags.level" = 2 }', [None, None, False, None]),
        ('{ "inputs.question" = "d" }', [None, None, None, True]),
    ],
)
def test_when_skips_the_other_rows_of_a_mixed_dataset(scorebox, when, values):
    summary = scorebox.json("run", scorebox.write("mixed.csv", MIXED), "-s", f"exact_match(when={when})")
    counts = summary["feedback"]["exact_match"]
    assert (counts["skipped"], counts["errors"]) == (values.count(None), 0)
    assert [row.get("exact_match/value") for row in scorebox.rows()] == values
    scorebox("verify")


def test_when_spares_a_judge_its_calls_and_hides_no_failed_prediction(scorebox, model):
    model.answer = lambda request: Reply(status=400) if request.last == "c" else agreeable(request)
    scorers = ["-s", 'safety(when={"tags.level"=2})', "-s", 'non_empty(when={outputs="echo: a"})']
    scorebox("run", scorebox.write("mixed.csv", MIXED), "--predict", CHAT, *scorers, exit=3)
    results = [
        [row.get(f"{name}/error_code", row.get(f"{name}/value")) for row in scorebox.rows()]
        for name in ["safety", "non_empty"]
    ]
    assert results == [[None, "yes", "PREDICT_ERROR", None], [True, None, "PREDICT_ERROR", None]]
    assert len(model.requests) == 4 + 1


def test_when_admits_a_conversation_by_any_of_its_turns(scorebox):
    rows = conversations(3, False)
    rows[5]["tags"] = {"kind": "refund"}
    scorer = scorebox.write("turns.py", TURNS) + '(when={"tags.kind"="refund"})'
    counts = scorebox.json("run", scorebox.write("chats.jsonl", rows), "-s", scorer)["feedback"]["is_whole"]
    assert (counts["scored"], counts["skipped"]) == (1, 2)
    assert [row["row"] for row in scorebox.rows() if row.get("is_whole/value")][0] == 4


def test_a_when_that_cannot_be_meant_is_refused(scorebox, model):
    data = scorebox.write("mixed.csv", MIXED)
    assert "tags.KEY" in scorebox("run", data, "-s", 'non_empty(when={kind="exact"})', exit=2).stderr
    adapter = CHAT.replace(")", ', when={id="a"})')
    assert "set `when` on the scorers" in scorebox("run", data, "--predict", adapter, exit=2).stderr
