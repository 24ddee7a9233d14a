"""`[matrix]`: a run for each combination, from the command line and from Python."""

import itertools
import json
import signal
import time

import pytest
from mock_model import KEY, Reply

ROWS = [{"id": n, "inputs": {"question": f"{n}"}, "expectations": {"expected_response": f"{n}"}} for n in range(12)]
SUITE = """
name = "pick"
data = "rows.jsonl"
scorers = ["exact_match"]
predict = { use = "chat" }
prices = { "openai:/small" = { input = 1, output = 1 }, "openai:/large" = { input = 10, output = 10 } }

[matrix]
prompt = ["terse.txt", "polite.txt", "Think: {{ question }}"]
model = ["openai:/small", "openai:/large"]
"""


def right_if(is_good):
    """A model that repeats the question where `is_good(model, prompt)`."""
    return lambda request: request.last.split()[-1] if is_good(request.body["model"], request.last) else "no idea"


@pytest.fixture
def suite(scorebox, model):
    scorebox.write("rows.jsonl", ROWS)
    scorebox.write("terse.txt", "Terse: {{ question }}")
    scorebox.write("polite.txt", "Please: {{ question }}")
    model.answer = right_if(lambda name, prompt: name == "large" and prompt.startswith("Please"))
    return scorebox.write("suite.toml", SUITE)


def test_three_prompts_by_two_models_name_their_winner(scorebox, model, suite):
    printed = scorebox("run", suite, "--junit", "gates.xml").stdout
    assert printed.rstrip().endswith(
        "The winner is `prompt=polite.txt, model=openai:/large`: it beats every other run on `exact_match`."
    )
    asked = {(request.last.split(":")[0], request.body["model"]) for request in model.requests}
    assert asked == set(itertools.product(["Terse", "Please", "Think"], ["small", "large"]))
    assert len(model.requests) == 6 * len(ROWS)
    assert (scorebox.folder / "gates.xml").read_text().count("<testsuite ") == 6

    found = scorebox.json("compare", "pick")
    assert found == scorebox.json("compare")
    [winner] = [run for run in found["runs"] if run["run_id"] == found["winner"]]
    assert winner["matrix"] == {"prompt": "polite.txt", "model": "openai:/large"}
    assert winner["cost"] == pytest.approx(12 * 120 * 10 / 1e6) and winner["tokens"] == 12 * 120
    assert winner["latency_ms"] > 0
    # Each is an ordinary run.
    assert scorebox.json("show", winner["run_id"])["metrics"] == {"exact_match/mean": 1}
    assert {scorebox("verify", run["run_id"]).returncode for run in found["runs"]} == {0}
    assert len(scorebox.json("runs", "--tag", "model=openai:/small")) == 3
    assert "is a matrix, and this takes one run" in scorebox("show", "pick", exit=2).stderr


def test_equal_apps_have_no_winner_and_the_worst_verdict_is_the_exit_code(scorebox, model, suite):
    model.answer = right_if(lambda name, prompt: True)
    assert "There is no winner: these rows cannot tell the 6 runs apart." in scorebox("run", suite).stdout
    model.answer = right_if(lambda name, prompt: name == "large")
    found = scorebox.json("run", suite, "--gate", "exact_match >= 0.9", exit=1)
    assert [summary["verdict"] for summary in found["summaries"]] == ["gate_failed", "passed"] * 3
    assert (found["winner"], found["verdict"]) == (None, "gate_failed")


def test_the_runs_share_one_budget_also_when_they_are_resumed(scorebox, model, suite):
    found = scorebox.json("run", suite, "--max-calls", 30, exit=3)
    assert len(model.requests) == 30
    assert [summary["error_rows"] for summary in found["summaries"]] == [0, 0, 6, 12, 12, 12]
    assert found["winner"] is None
    scorebox("resume", "pick", "--errors", exit=3)
    assert len(model.requests) == 30
    scorebox("resume", found["summaries"][0]["run_id"], "--errors", "--max-calls", 50, exit=3)
    assert len(model.requests) == 50
    assert "The winner is" in scorebox("resume", "--errors", "--max-calls", 72).stdout
    assert len(model.requests) == 72


def test_the_runs_share_one_rate_limit(scorebox, model, suite):
    began = time.monotonic()
    scorebox("run", suite, "--limit", 1, "--rate-limit", 5)
    assert model.requests[-1].time - began >= 5 / 5 - 0.01


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_matrix_is_resumed_whole(scorebox, model, suite, stop):
    answer = model.answer
    model.answer = lambda request: Reply(hang=True) if len(model.requests) > 30 else answer(request)
    with scorebox.start("run", suite, "--concurrency", 1) as process:
        model.wait_for(31)
        process.send_signal(stop)
        printed, notes = process.communicate()
    if stop == signal.SIGINT:
        assert "not every run has finished" in printed and "Continue with: scorebox resume" in notes
    model.answer = answer
    model.release()
    assert "The winner is `prompt=polite.txt" in scorebox("resume", "pick").stdout
    assert len(model.requests) == 72 + 1


def test_a_refused_combination_costs_nothing_and_leaves_no_run(scorebox, model, suite):
    (scorebox.folder / "polite.txt").unlink()
    assert "in run 3 of the matrix" in scorebox("run", suite, exit=2).stderr
    scorebox.write("polite.txt", "Please: {{ topic }}")
    assert "topic" in scorebox("run", suite, exit=2).stderr
    assert (model.requests, scorebox.json("runs")) == ([], [])
    assert "several runs" in scorebox("optimize", suite, exit=2).stderr


def test_any_adapter_can_vary_on_rows_from_standard_input(scorebox):
    scorebox.write(
        "app.py", "def answer(question, below, **more):\n    return question if int(question) < below else 'no'"
    )
    lines = "".join(json.dumps(row) + "\n" for row in ROWS)
    flags = ["-", "-s", "exact_match", "--predict", 'python(call="app:answer")', "--matrix", "below=3,12"]
    found = scorebox.json("run", *flags, "--sample", 12, input=lines)
    assert [summary["metrics"]["exact_match/mean"] for summary in found["summaries"]] == [0.25, 1]

    for name, reply in [("echo", "question"), ("mute", "'no'")]:
        code = f"from scorebox import adapter\n@adapter\ndef app(question):\n    return {reply}"
        scorebox.write(f"{name}.py", code)
    flags = [scorebox.write("rows.jsonl", ROWS), "-s", "exact_match"]
    assert "The winner is `use=echo.py`" in scorebox("run", *flags, "--matrix", "use=mute.py,echo.py").stdout
    refused = scorebox("run", *flags, "--predict", "echo.py", "--matrix", "model=openai:/a,openai:/b", exit=2)
    assert "would change nothing" in refused.stderr


def test_a_key_among_the_values_is_in_no_name(scorebox, model, suite):
    values = f'extra_headers.X-Team=["alpha-team-pass", "{KEY}"]'
    done = scorebox(
        "run", "rows.jsonl", "--predict", 'chat(model="openai:/small")', "-s", "non_empty", "--matrix", values
    )
    assert {request.headers["x-team"] for request in model.requests} == {"alpha-team-pass", KEY}
    assert "X-Team=#2" in done.stdout
    manifests = "".join(path.read_text() for path in scorebox.folder.glob(".scorebox/runs/*/manifest.json"))
    assert not any(secret in done.stdout + manifests for secret in ["alpha-team-pass", KEY])


def test_mlflow_groups_the_runs(scorebox, suite, tracking):
    scorebox("run", suite, "--limit", 2)
    [parent] = [run for run in tracking.runs() if "mlflow.parentRunId" not in run.data.tags]
    children = [run for run in tracking.runs() if run.data.tags.get("mlflow.parentRunId") == parent.info.run_id]
    assert (parent.info.run_name, parent.info.status, len(children)) == ("pick", "FINISHED", 6)
    best = max(children, key=lambda run: run.data.metrics["exact_match/mean"])
    assert (best.data.tags["matrix.prompt"], best.data.tags["matrix.model"]) == ("polite.txt", "openai:/large")
    assert len(tracking.traces(best.info.run_id)) == 2


def test_a_function_gets_each_combination_as_keywords(scorebox, script, tracking):
    facts = script(
        f"""
        import mlflow, scorebox

        is_down = True

        def app(question, model, depth):
            if is_down and depth == 2:
                raise OSError("down")
            return question if (model, depth) == ("large", 2) else "no"

        matrix = {{"model": ["small", "large"], "depth": [1, 2]}}
        with mlflow.start_run() as own:
            first = scorebox.evaluate(iter({ROWS}), ["exact_match"], app, matrix=matrix)
        is_down = False
        result = scorebox.resume(first, ["exact_match"], app, errors=True)
        scorebox.report(result, output="matrix.html")
        report(first=first.winner, winner=result.winner["matrix"], passed=[run.passed for run in result.runs])
        report(own=own.info.run_id, same=scorebox.compare(result).ranking == result.ranking, reason=result.reason)
        try:
            scorebox.evaluate({ROWS}, ["exact_match"], app, matrix={{"modle": ["a", "b"]}})
        except scorebox.UsageError as error:
            report(refusal=str(error))
        """
    )
    assert (facts["first"], facts["winner"]) == (None, {"model": "large", "depth": "2"})
    assert facts["passed"] == [False, False, False, True] and facts["same"]
    assert facts["reason"].startswith("model=small, depth=1: no_failed_rows")
    assert "did you mean `model`" in facts["refusal"]
    assert [run.data.tags.get("mlflow.parentRunId") for run in tracking.runs()].count(facts["own"]) == 4
