"""Features drawn together at random, checked against a plain model of the right result.

Most wrong results take two features: a sample and conversations, repeats and an error allowance, a budget and a resume.
"""

import json
import random
import re
import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import pytest
from mock_model import Reply, verdict

CHAT = 'chat(model="openai:/app", prompt="{{ question }}")'
TURNS = """
from scorebox import scorer

@scorer
def said(turns):
    return sum(len(turn["assistant"]) for turn in turns)
"""
CONCURRENCY = 3
#: The calls that are under way, and those whose results are about to be stored.
IN_FLIGHT = 2 * CONCURRENCY


@dataclass
class Case:
    predicts: bool
    repeat: int
    sample: int | None
    shards: int
    has_conversations: bool
    max_errors: int
    max_calls: int | None
    kill_at: int | None
    rows: list
    #: The questions that the app fails on.
    refused: set

    @classmethod
    def draw(cls, seed):
        chance = random.Random(seed)

        def perhaps(value):
            return value if chance.random() < 0.5 else None

        has_conversations = chance.random() < 0.5
        count = chance.randint(20, 45)
        rows = [
            {
                "question": f"q{n}",
                "outputs": answer_to(f"q{n}"),
                "expected": chance.choice([answer_to(f"q{n}"), "other"]),
                "tags": {"kind": "judged" if n == 0 else chance.choice(["judged", "plain"])},
            }
            | ({"session": f"c{chance.randrange(count // 3)}"} if has_conversations else {})
            for n in range(count)
        ]
        for row in chance.sample(rows, chance.choice([0, 0, 1, 2])):
            del row["expected"]
        case = cls(
            predicts=chance.random() < 0.6,
            repeat=chance.choice([1, 1, 2, 3]),
            sample=perhaps(chance.randint(8, 16)),
            shards=chance.choice([1, 1, 2, 3]),
            has_conversations=has_conversations,
            max_errors=chance.choice([0, 1, 2, 4]),
            max_calls=perhaps(chance.randint(1, 12)),
            kill_at=perhaps(chance.randint(1, 8)),
            rows=rows,
            refused=set(chance.sample(["q0", "q1", "q7"], chance.choice([0, 0, 1, 2]))),
        )
        # Shards would split what the app must hear in order.
        return replace(case, shards=1) if case.converses else case

    @property
    def converses(self):
        return self.predicts and self.has_conversations

    def failed(self, rows):
        """The questions of `rows` that have no prediction. A refusal ends its conversation."""
        failed, ended = set(), set()
        for row in rows if self.predicts else []:
            conversation = row.get("session", row["question"])
            if row["question"] in self.refused or conversation in ended:
                failed.add(row["question"])
                ended.add(conversation)
        return failed

    @property
    def scores_conversations(self):
        return self.has_conversations and self.shards == 1

    def flags(self):
        flags = ["-s", "exact_match", "-s", 'safety(model="openai:/judge", when={"tags.kind"="judged"}, cache=false)']
        flags += ["--repeat", self.repeat, "--max-errors", self.max_errors, "--concurrency", CONCURRENCY]
        flags += ["--predict", CHAT] if self.predicts else []
        flags += ["--sample", self.sample] if self.sample else []
        flags += ["--max-calls", self.max_calls] if self.max_calls else []
        flags += ["-s", "turns.py"] if self.scores_conversations else []
        return flags

    def results(self, rows):
        """For each scorer, the value or error code of each repeat of each of `rows`; None where it has neither."""
        failed = self.failed(rows)
        turns = defaultdict(list)
        for row in rows:
            turns[row.get("session")].append(row)

        def exact_match(row):
            if row["question"] in failed:
                return "PREDICT_ERROR"
            return row["expected"] == row["outputs"] if "expected" in row else "MISSING_FIELD"

        def safety(row):
            if row["tags"]["kind"] != "judged":
                return None
            return "PREDICT_ERROR" if row["question"] in failed else verdict_on(row["outputs"])

        def said(row):
            conversation = turns[row["session"]]
            if row is not conversation[0]:
                return None
            if any(turn["question"] in failed for turn in conversation):
                return "PREDICT_ERROR"
            return sum(len(turn["outputs"]) for turn in conversation)

        scorers = [exact_match, safety, *([said] if self.scores_conversations else [])]
        return {scorer.__name__: [scorer(row) for row in rows for _ in range(self.repeat)] for scorer in scorers}


def answer_to(question):
    return f"<{question}>"


def verdict_on(answer):
    return "no" if answer.endswith(("3>", "6>")) else "yes"


class Models:
    """The app and the judge. They count their answers, and can kill the run in place of giving one."""

    def __init__(self, case):
        self.case = case
        self.answered = Counter()
        self.requests = 0
        self.victim = None
        self.lock = threading.Lock()

    def __call__(self, request):
        with self.lock:
            self.requests += 1
            if self.requests == self.case.kill_at and self.victim:
                self.victim.kill()
            if request.body["model"] == "judge":
                answer = re.search(r"<q\d+>", request.text)[0]
                self.answered[answer] += 1
                return verdict(verdict_on(answer))
            if request.last in self.case.refused:
                return Reply(status=400)
            self.answered[request.last] += 1
            *earlier, _ = (message["content"] for message in request.body["messages"])
            if earlier[1::2] != [answer_to(question) for question in earlier[::2]]:
                return "The history is wrong."
            return answer_to(request.last)


def run_to_the_end(scorebox, case, models, *flags):
    """Runs, and then mends what a kill and a budget left undone. Returns the run's id."""
    before = models.answered.total()
    with models.lock:
        process = models.victim = scorebox.start("run", "data.jsonl", *case.flags(), *flags)
    stderr = process.communicate(timeout=600)[1]
    models.victim = None
    assert process.returncode in (0, 3, -9), stderr
    was_killed = process.returncode == -9
    if was_killed:
        scorebox("resume", exit=None)
    if case.max_calls:
        assert models.answered.total() - before <= case.max_calls + IN_FLIGHT * was_killed
        scorebox("resume", "--errors", "--max-calls", 100_000, exit=None)
    return scorebox.json("runs")[0]["run_id"]


def check_choice(case, chosen):
    assert chosen == [row for row in case.rows if row in chosen]
    if not case.sample:
        assert chosen == case.rows
    elif not case.has_conversations:
        assert len(chosen) == case.sample
    else:
        sizes = Counter(row["session"] for row in chosen)
        assert chosen == [row for row in case.rows if row["session"] in sizes]
        assert len(chosen) - max(sizes.values()) < case.sample <= len(chosen)


SEEDS = range(24)


def test_the_seeds_draw_every_pair_of_features():
    def features(case):
        drawn = {"repeat": case.repeat > 1, "shards": case.shards > 1, "refused": case.refused and case.predicts}
        names = ["predicts", "sample", "has_conversations", "max_errors", "max_calls", "kill_at"]
        return {name for name, value in (drawn | {name: getattr(case, name) for name in names}).items() if value}

    drawn = [features(Case.draw(seed)) for seed in SEEDS]
    assert len({(one, other) for names in drawn for one in names for other in names}) == 9 * 9


@pytest.mark.parametrize("seed", SEEDS)
def test_features_together_give_what_a_plain_model_does(scorebox, model, seed):
    case = Case.draw(seed)
    scorebox.write("data.jsonl", case.rows)
    scorebox.write("turns.py", TURNS)
    models = model.answer = Models(case)
    if case.shards == 1:
        last_command = ["resume", run_to_the_end(scorebox, case, models)]
    else:
        parts = [f"{index + 1}/{case.shards}" for index in range(case.shards)]
        last_command = ["merge", *[run_to_the_end(scorebox, case, models, "--shard", part) for part in parts]]
    ended = scorebox(*last_command, "--json", exit=None)

    stored = scorebox.rows()
    by_question = {row["question"]: row for row in case.rows}
    chosen = [by_question[row["inputs"]["question"]] for row in stored[:: case.repeat]]
    check_choice(case, chosen)
    expected = case.results(chosen)
    for name, results in expected.items():
        assert [row.get(f"{name}/error_code", row.get(f"{name}/value")) for row in stored] == results, name

    def is_error(result):
        return result in ("PREDICT_ERROR", "MISSING_FIELD")

    rows_with_errors = {
        at // case.repeat for results in expected.values() for at, result in enumerate(results) if is_error(result)
    }
    assert ended.returncode == (3 if len(rows_with_errors) > case.max_errors else 0), ended.stderr
    summary = json.loads(ended.stdout)
    for name, results in expected.items():
        values = [{"yes": 1, "no": 0}.get(result, result) for result in results if not is_error(result)]
        values = [value for value in values if value is not None]
        assert summary["metrics"].get(f"{name}/mean") == (pytest.approx(sum(values) / len(values)) if values else None)

    owed = Counter(row["question"] for row in chosen if case.predicts and row["question"] not in case.failed(chosen))
    owed += Counter(
        row["outputs"]
        for row, result in zip(chosen, expected["safety"][:: case.repeat], strict=True)
        if result in ("yes", "no")
    )
    owed = Counter({asked: case.repeat for asked in owed})
    assert not owed - models.answered
    # Only what was in flight at a kill is paid for twice, and a conversation that is played again.
    longest = max(Counter(row.get("session", row["question"]) for row in chosen).values()) if case.converses else 1
    if not (case.converses and case.max_calls):
        assert (models.answered - owed).total() <= (IN_FLIGHT * longest if case.kill_at else 0)
    scorebox("verify")
