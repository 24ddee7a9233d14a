"""`optimize` against scripted models."""

import json
import re
from collections import Counter

import pytest
from mock_model import INPUT_TOKENS, OUTPUT_TOKENS

SUITE = """
data = "sums.jsonl"
model = "openai:/writer"
predict = { use = "chat", model = "openai:/app", prompt = "Work out {{question}}" }
scorers = ["exact_match"]
"""
APP = """
def make(prompt):
    assert prompt != "Refuse me", "too rude"
    return lambda question: str(prompt)
"""
BETTER = "Work out {{question}} Reply with digits only."


def script(model, rewrites, obeys):
    rewrites = iter(rewrites)

    def answer(request):
        if request.body["model"] == "writer":
            return {"diagnosis": "Too wordy.", "prompt": next(rewrites)}
        number = int(re.search(r"\d+", request.last)[0])
        return str(2 * number) if obeys(request.last, number) or number % 5 == 0 else f"It is {2 * number}."

    model.answer = answer


def asked(model, name):
    return [request for request in model.requests if request.body["model"] == name]


@pytest.fixture(autouse=True)
def suite(scorebox):
    scorebox.write(
        "sums.jsonl", [{"inputs": {"question": f"{n} + {n}?"}, "expected_response": str(2 * n)} for n in range(40)]
    )
    scorebox.write("suite.toml", SUITE)


def test_a_better_prompt_is_chosen_on_one_split_and_reported_on_the_other(scorebox, model):
    script(
        model,
        ["Forgot the variable. Digits only.", "Please work out {{question}}", BETTER],
        lambda text, _: "digits only" in text,
    )
    found = scorebox.json("optimize", "suite.toml", "--trials", 3, "-o", "best.txt")
    assert (found["gain"], found["held_out"]["candidate"], found["held_out"]["regressed"]) == ("significant", 1, 0)
    assert (scorebox.folder / "best.txt").read_text().strip() == BETTER
    assert "variables" in found["trials"][1]["problem"]
    assert found["calls"] == len(model.requests)

    selection, held_out = (
        {row["inputs"]["question"] for row in scorebox.rows(run)}
        for run in [found["trials"][3]["run_id"], found["held_out_runs"][1]]
    )
    assert (len(selection), len(held_out), selection & held_out) == (20, 20, set())
    shown = {
        json.loads(case["inputs"])["question"]
        for request in asked(model, "writer")
        for case in json.loads(request.last)["weak_cases"]
    }
    assert shown and shown <= selection


def test_pass_if_says_which_way_a_prompt_improves(scorebox, model):
    script(model, [BETTER], lambda text, _: "digits only" in text)
    scorebox.write("suite.toml", SUITE.replace('"exact_match"', "'token_f1(pass_if=\"<= 0.6\")'"))
    found = scorebox.json("optimize", "suite.toml", "--trials", 1)
    assert found["trials"][1]["score"] > found["trials"][0]["score"]
    assert (found["gain"], found["prompt"]) == ("none", None)


def test_no_gain_is_reported_when_the_prompt_does_not_matter(scorebox, model):
    script(model, [BETTER, "Think. {{question}}"], lambda *_: False)
    assert "No gain" in scorebox("optimize", "suite.toml", "--trials", 2, "-o", "best.txt").stdout
    assert not (scorebox.folder / "best.txt").exists()


def test_a_prompt_that_only_fits_the_selection_rows_is_no_gain(scorebox, model):
    seen = set()

    def obeys(text, number):
        if not asked(model, "writer"):
            seen.add(number)
        return "digits only" in text and number in seen

    script(model, [BETTER], obeys)
    found = scorebox.json("optimize", "suite.toml", "--trials", 1)
    assert (found["trials"][1]["score"], found["gain"], found["prompt"]) == (1, "none", None)


def test_the_budget_is_kept_with_room_for_the_held_out_rows(scorebox, model):
    script(model, [f"{BETTER} {'!' * n}" for n in range(9)], lambda text, _: "digits only" in text)
    found = scorebox.json("optimize", "suite.toml", "--trials", 9, "--max-calls", 110)
    assert (len(found["trials"]), found["gain"], len(model.requests)) == (3, "significant", 102)
    assert "at least 81 calls" in scorebox("optimize", "suite.toml", "--max-calls", 50, exit=2).stderr


@pytest.mark.parametrize(("cap", "trials"), [(2000, None), (3500, 1), (13_000, 3)])
def test_max_tokens_caps_the_whole_search(scorebox, model, cap, trials):
    script(model, [f"{BETTER} {'!' * n}" for n in range(9)], lambda text, _: "digits only" in text)
    done = scorebox("optimize", "suite.toml", "--trials", 9, "--max-tokens", cap, "--json", exit=0 if trials else 2)
    paid = len(model.requests) * (INPUT_TOKENS + OUTPUT_TOKENS)
    assert 0 < paid <= cap
    if trials:
        found = json.loads(done.stdout)
        assert (len(found["trials"]), found["tokens"]) == (trials, paid)
        assert found["gain"] == ("significant" if trials > 1 else "none")


def test_a_models_text_is_never_read_as_a_path_or_an_address(scorebox, model):
    scorebox.write("notes.txt", "the user's private notes")
    scorebox.write("start.txt", "Follow the style of rules.md")
    scorebox.write("app.py", APP)
    adapter = '{ use = "python", factory = "app:make", prompt = "start.txt" }'
    scorebox.write("suite.toml", f'data = "sums.jsonl"\nscorers = ["exact_match"]\npredict = {adapter}')
    rewrites = ["notes.txt", "Answer as in README.md", "prompts:/private/1"]
    model.script(*({"prompt": text} for text in ["Refuse me", *rewrites]))
    original, refused, *others = scorebox.json("optimize", "suite.toml", "--trials", 4)["trials"]
    assert "too rude" in refused["problem"]
    used = [scorebox.rows(trial["run_id"])[0]["outputs"] for trial in [original, *others]]
    assert used == ["Follow the style of rules.md", *rewrites]
    assert not any("private notes" in path.read_text() for path in scorebox.folder.glob(".scorebox/runs/*/*.json"))


def test_a_conversation_stays_on_one_side_of_the_split(scorebox, model):
    rows = [{"inputs": {"question": f"{n}?"}, "expected_response": "0", "tags": {"session": n // 4}} for n in range(40)]
    scorebox.write("sums.jsonl", rows)
    script(model, [], lambda *_: True)
    run_id = scorebox.json("optimize", "suite.toml", "--trials", 0)["trials"][0]["run_id"]
    assert list(Counter(row["tags"]["session"] for row in scorebox.rows(run_id)).values()) == [4] * 5


def test_the_winner_is_registered_and_trials_are_logged(scorebox, model, tracking):
    script(model, [BETTER], lambda text, _: "digits only" in text)
    done = scorebox("optimize", "suite.toml", "--trials", 1, "--register", "optimised-sums", "--mlflow-rows", "none")
    uri = re.search(r"prompts:/optimised-sums/\d+", done.stderr)[0]
    assert BETTER in scorebox("prompt", "show", uri).stdout
    assert len(tracking.runs()) == 4
