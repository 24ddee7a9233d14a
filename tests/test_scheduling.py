"""A scorer gives the same results whatever made the outputs, and the app is really asked."""

import itertools
import json
import random
import time

import pytest
from broker_support import outcomes
from mock_model import Reply

CHAT = 'chat(model="openai:/m", prompt="{{ question }}")'
STATEFUL = """
import os, random, uuid
from scorebox import scorer

seen = []

@scorer
def position(outputs):
    seen.append(outputs)
    return len(seen)

@scorer
def dice(outputs):
    return f"{random.random()} {random.gauss()} {random.randrange(10**9)} {os.urandom(4).hex()} {uuid.uuid4()}"
"""


def questions(scorebox, count):
    rows = [{"question": f"q{n}", "outputs": f"echo: q{n}", "expected": f"echo: q{n}"} for n in range(count)]
    return scorebox.write("data.jsonl", rows)


def test_a_scorer_that_keeps_state_cannot_tell_where_the_outputs_came_from(scorebox, model):
    data, scorers = questions(scorebox, 80), ["-s", scorebox.write("stateful.py", STATEFUL), "--repeat", 2]
    results = []
    for source in [[data], [data, "--predict", CHAT], ["run:latest"]]:
        scorebox("run", *source, *scorers)
        results.append((outcomes(scorebox, "position"), outcomes(scorebox, "dice")))
        scorebox("verify")
    assert results[0] == results[1] == results[2]
    assert max(results[0][0]) > 10 and len(set(results[0][1])) == 160


DICE_JS = """
import { scorer } from "scorebox";
export const dice = scorer({ needs: ["outputs"], score: () => `${Math.random()} ${crypto.randomUUID()}` });
"""


@pytest.mark.parametrize(("file", "source"), [("dice.py", STATEFUL), ("dice.js", DICE_JS)], ids=["python", "js"])
def test_shards_draw_the_random_numbers_of_the_whole_run(scorebox, file, source):
    run = ["run", questions(scorebox, 60), "-s", scorebox.write(file, source) + "#dice"]
    scorebox(*run)
    whole = outcomes(scorebox, "dice")
    scorebox("merge", *[scorebox.json(*run, "--shard", f"{index}/2")["run_id"] for index in [1, 2]])
    assert outcomes(scorebox, "dice") == whole and len(set(whole)) == 60
    scorebox("verify")


@pytest.mark.parametrize("shards", [2, 7])
def test_an_untouched_merge_verifies_whatever_its_scorers_remember(scorebox, shards):
    clock = "import time\n@scorer\ndef now(outputs):\n    return time.time()"
    run = [
        "run",
        questions(scorebox, 150),
        "-s",
        scorebox.write("stateful.py", STATEFUL + clock) + '(isolation="chunk")',
    ]
    scorebox("merge", *[scorebox.json(*run, "--shard", f"{n + 1}/{shards}")["run_id"] for n in range(shards)])
    assert max(outcomes(scorebox, "position")) > 3
    assert scorebox.json("verify")["calls"] == 3 * 150


def test_a_seed_that_the_scorer_chose_gives_pythons_own_numbers(scorebox):
    source = "import random\nfrom scorebox import scorer\n@scorer\ndef pick(outputs):\n"
    source += "    random.seed(outputs)\n    return random.randrange(10**6) + random.random()"
    scorebox("run", questions(scorebox, 20), "-s", scorebox.write("pick.py", source))
    chances = [random.Random(f"echo: q{n}") for n in range(20)]
    assert outcomes(scorebox, "pick") == [chance.randrange(10**6) + chance.random() for chance in chances]


def test_results_appear_while_later_predictions_are_awaited(scorebox, model):
    model.answer = lambda request: Reply(f"echo: {request.last}", hang=request.last == "q99")
    with scorebox.start("run", questions(scorebox, 100), "--predict", CHAT, "-s", "exact_match") as process:
        try:
            model.wait_for(100)
            deadline = time.monotonic() + 120
            while outcomes(scorebox, "exact_match").count(True) < 75:
                assert time.monotonic() < deadline
        finally:
            process.kill()
    model.answer = lambda request: f"echo: {request.last}"
    assert scorebox.json("resume")["feedback"]["exact_match"]["scored"] == 100


def test_an_app_that_broke_since_the_last_run_fails_its_gate(scorebox, model):
    run = ["run", questions(scorebox, 5), "--predict", CHAT, "-s", "exact_match", "--gate", "exact_match >= 1"]
    scorebox(*run, "--name", "good")
    model.answer = lambda request: "garbage"
    scorebox(*run, exit=1)
    scorebox("resume", "good")
    scorebox("run", "run:good", "-s", "exact_match", "--gate", "exact_match >= 1")
    assert len(model.requests) == 10


def test_a_judge_of_stored_predictions_sees_them_and_not_the_datasets_outputs(scorebox, model):
    data = scorebox.write("data.jsonl", [{"question": f"q{n}", "outputs": "stale"} for n in range(20)])
    scorebox("run", data, "--predict", CHAT, "--repeat", 2)
    scorebox("run", "run:latest", "-s", "safety")
    judged = [request.text for request in model.requests[40:]]
    assert len(judged) == 40 and all("echo: q" in text and "stale" not in text for text in judged)


def test_scoring_stored_predictions_goes_on_after_a_kill_between_rows_and_their_predictions(scorebox, model):
    scorebox("run", questions(scorebox, 60), "--predict", CHAT, "--name", "app")
    run = ["run", "run:app", "-s", scorebox.write("stateful.py", STATEFUL), "-s", "exact_match", "--sample", 40]
    folder = scorebox.folder / ".scorebox" / "runs" / scorebox.json(*run)["run_id"]
    expected = scorebox.rows()

    def keep_frames(name, count):
        log, end = (folder / name).read_bytes(), 0
        for _ in range(count):
            end += 8 + int.from_bytes(log[end : end + 4], "little")
        (folder / name).write_bytes(log[:end])

    # Each chunk has a frame of rows, and then one of predictions and one of results.
    keep_frames("rows.log", 12)
    keep_frames("results.log", 2 * 11)
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest |= {"status": "running", "results_bytes": None}
    manifest["dataset"] |= {"rows": None, "digest": None}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    assert "add --trust" in scorebox("resume", exit=2).stderr
    scorebox("resume", "--trust")
    assert scorebox.rows() == expected and len(model.requests) == 60


def test_equal_rows_are_each_put_to_the_app_unless_it_is_cached(scorebox, model):
    answers = itertools.cycle(["heads", "tails"])
    model.answer = lambda request: next(answers)
    data = scorebox.write("coin.jsonl", [{"question": "Toss.", "expected": "heads"}] * 40)
    assert scorebox.json("run", data, "--predict", CHAT, "-s", "exact_match")["metrics"] == {"exact_match/mean": 0.5}
    scorebox("run", data, "--predict", CHAT.replace(")", ", cache=true)"))
    scorebox("run", scorebox.write("suite.toml", f"data = '{data}'\ncache = true\npredict = '{CHAT}'"))
    assert len(model.requests) == 41


def test_the_repeats_of_one_bad_row_do_not_end_the_run(scorebox, model):
    model.answer = lambda request: Reply(status=400) if request.last == "q0" else f"echo: {request.last}"
    flags = ["--predict", CHAT, "-s", "exact_match", "--repeat", 3, "--max-errors", 1]
    scorebox("run", questions(scorebox, 6), *flags)
    assert outcomes(scorebox, "exact_match") == ["PREDICT_ERROR"] * 3 + [True] * 15


WORDY = """
from scorebox import Feedback, adapter, scorer

@scorer
def rationale(inputs):
    return Feedback(value=True, rationale="x" * (4_000_000 if inputs["question"] != "q399" else 10))

@scorer
def traceback(inputs):
    return [Feedback(name=f"part{n}", error="x" * 4000) for n in range(200)]

@adapter
def app(question):
    return "x" * 4_000_000
"""


@pytest.mark.parametrize(
    "flags", [["-s", "wordy.py#rationale"], ["-s", "wordy.py#traceback"], ["--predict", "wordy.py#app", "--limit", 30]]
)
def test_a_plugin_cannot_fill_the_disk(scorebox, flags):
    scorebox.write("wordy.py", WORDY)
    done = scorebox("run", questions(scorebox, 400), *flags, exit=3)
    assert "OUTPUT_LIMIT" in done.stdout + done.stderr
    (log,) = scorebox.folder.glob(".scorebox/runs/*/results.log")
    assert 20 << 20 < log.stat().st_size < 48 << 20
