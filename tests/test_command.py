"""`command`, the way out of the sandbox."""

import json

import pytest
from program_support import command


@pytest.fixture
def data(scorebox):
    return scorebox.write(
        "data.jsonl", [{"inputs": {"n": n}, "outputs": "x" * n, "expected_response": "xx"} for n in range(6)]
    )


def test_one_process_scores_every_row_and_is_labelled_unsandboxed(scorebox, data):
    body = """own = {"value": row["outputs"] == row["expectations"]["expected_response"], "rationale": "why"}
reply = {"feedback": [own, {"name": "pid", "value": os.getpid()}]}"""
    summary = scorebox.json("run", data, "-s", command(scorebox, body, ', name="mine"'))
    assert (summary["metrics"]["mine/mean"], summary["unsandboxed"]) == (1 / 6, ["mine"])
    assert len({row["pid/value"] for row in scorebox.rows()}) == 1
    assert scorebox.rows()[0]["mine/rationale"] == "why"
    assert "unsandboxed" in scorebox("show").stdout.lower()
    assert "unsandboxed" in scorebox("scorers", "command").stdout


@pytest.mark.parametrize(
    ("misdeed", "code", "evidence"),
    [
        ("raise ValueError('boom')", "SCORER_ERROR", "ValueError: boom"),
        ("time.sleep(600)", "TIMEOUT", "--timeout"),
        ("reply = {'value': float('nan')}", "INVALID_SCORER_VALUE", "NaN"),
        ("reply = {'score': 1}", "INVALID_SCORER_VALUE", "neither `value` nor `error`"),
        ("reply = {'error': 'no good'}", "SCORER_ERROR", "no good"),
        ("reply = {'name': 'exact_match', 'value': 1}", "INVALID_SCORER_VALUE", "belongs to the scorer `exact_match`"),
    ],
)
def test_a_bad_reply_costs_only_its_row(scorebox, data, misdeed, code, evidence):
    spec = command(scorebox, f"reply = {{'value': n}}\nif n == 2: {misdeed}")
    summary = scorebox.json("run", data, "-s", spec, "-s", "exact_match", "--timeout", "3s", exit=3)
    rows = scorebox.rows()
    assert [row.get("command/value") for row in rows] == [0, 1, None, 3, 4, 5]
    assert rows[2]["command/error_code"] == code
    assert evidence in json.dumps(summary["errors"])
    assert summary["metrics"]["exact_match/mean"] == 1 / 6


def test_a_missing_program_is_refused(scorebox, data):
    assert (
        "cannot start `no-such-program`"
        in scorebox("run", data, "-s", 'command(run=["no-such-program"])', exit=2).stderr
    )


def test_a_model_that_the_program_would_never_see_is_refused(scorebox, data):
    spec = command(scorebox, "reply = {'outputs': 'x'}", ', model="small"')
    assert "`model`" in scorebox("run", data, "--predict", spec, exit=2).stderr


def test_an_app_sees_no_expectations_and_its_spans_are_scored(scorebox, data):
    body = """assert row["expectations"] == {} and row["outputs"] is None
reply = {"outputs": "x" * 2 * n, "spans": [{"name": "lookup", "type": "TOOL", "error": "gone" if n else None}]}"""
    summary = scorebox.json(
        "run", data, "--predict", command(scorebox, body), "-s", "exact_match", "-s", "no_span_errors"
    )
    assert [row["exact_match/value"] for row in scorebox.rows()] == [False, True, False, False, False, False]
    assert summary["metrics"]["no_span_errors/mean"] == 1 / 6


def test_an_app_that_fails_at_once_is_not_called_for_every_row(scorebox, data):
    spec = command(
        scorebox,
        "print(n, file=open('calls', 'a'), flush=True)\nif not os.path.exists('fixed'): sys.exit(1)\n"
        "reply = {'outputs': 'fine'}",
    )
    summary = scorebox.json("run", data, "--predict", spec, "-s", "non_empty", exit=3)
    assert summary["metrics"] == {"predict_error_count": 6}
    assert {row["non_empty/error_code"] for row in scorebox.rows()} == {"PREDICT_ERROR"}
    assert (scorebox.folder / "calls").read_text().split() == ["0", "1", "2"]
    scorebox.write("fixed", "")
    assert scorebox.json("resume", "--errors")["metrics"] == {"non_empty/mean": 1}


def test_stored_predictions_are_scored_again_without_the_app(scorebox, data):
    spec = command(scorebox, "reply = {'outputs': 'x' * (n % 3)}")
    scorebox("run", data, "--predict", spec, "--repeat", 2, "--name", "outputs")
    (scorebox.folder / "program.py").unlink()
    summary = scorebox.json("run", "run:outputs", "-s", "exact_match")
    assert (summary["rows"], summary["feedback"]["exact_match"]["scored"]) == (6, 12)
    assert summary["metrics"]["exact_match/mean"] == 1 / 3
