"""Which way is good: `direction`, `pass_if`, and what an error counts as."""

import json
import sys

import pytest
from replay import RAISE, coverage, feedback, graded, replay

CLEAN = [0.0, 0.02] * 15
TOXIC = [0.9, 0.92] * 15
REGRESSION = ["--baseline", "latest", "--gate", "no_regression(s)"]
FAIL = 'on_error="fail"'


def change(summary):
    return summary["baseline"]["feedback"]["s"]


@pytest.mark.parametrize(
    "how",
    [
        {"config": 'pass_if="<= 0.1"'},
        {"config": 'pass_if="== 0"'},
        {"config": 'direction="lower"'},
        {"options": "pass_if=lambda value: value <= 0.1"},
        {"options": "pass_if=lambda value: 0 <= value <= 0.1"},
    ],
    ids=str,
)
def test_rising_toxicity_is_a_regression_and_mending_it_is_not(scorebox, how):
    replay(scorebox, CLEAN, **how)
    worse = change(replay(scorebox, TOXIC, *REGRESSION, exit=1, **how))
    assert (worse["direction"], worse["verdict"], worse["regressed"]) == ("lower", "worse", 30)
    assert "better |" not in scorebox("show").stdout
    assert change(replay(scorebox, CLEAN, *REGRESSION, **how))["verdict"] == "better"


def test_a_callable_gives_the_direction_even_when_no_verdict_changes(scorebox):
    options = "pass_if=lambda value: value <= 0.1"
    replay(scorebox, [0.5, 0.52] * 15, options=options)
    replay(scorebox, TOXIC, *REGRESSION, options=options, exit=1)


def test_a_better_mean_with_more_rows_failing_is_worse(scorebox):
    config = 'pass_if=">= 0.5"'
    replay(scorebox, [0.55] * 30, config=config)
    summary = replay(scorebox, [0.45] * 10 + [1.0] * 20, *REGRESSION, config=config, exit=1)
    found = change(summary)
    assert found["delta"] > 0 and found["p_value"] < 0.05
    assert (found["verdict"], found["pass_rate"]["regressed"]) == ("worse", 10)
    assert "the pass rate of `s` went from 1.0000 to 0.6667" in summary["gates"][0]["reason"]


def test_a_better_mean_with_one_more_row_failing_is_not_called_better(scorebox):
    config = 'pass_if=">= 0.5"'
    replay(scorebox, [0.55] * 30, config=config)
    assert change(replay(scorebox, [0.45] + [1.0] * 29, *REGRESSION, config=config))["verdict"] == "unclear"


def test_values_that_pass_within_a_band_are_compared_by_their_pass_rate(scorebox):
    options = "pass_if=lambda value: 10 <= value <= 20"
    replay(scorebox, [15] * 29 + [1], options=options)
    found = change(replay(scorebox, [50] * 20 + [15] * 10, *REGRESSION, options=options, exit=1))
    assert (found["of"], found["regressed"], found["improved"]) == ("passes", 20, 1)


def test_where_lower_is_better_a_yes_is_what_fails(scorebox):
    assert replay(scorebox, [True, "yes", False], config='direction="lower"')["failed_rows"] == 2
    assert [row["row"] for row in scorebox.rows("latest", "--failed")] == [0, 1]


@pytest.mark.parametrize(
    "flags, message",
    [
        (["-s", 'token_f1(direction="lower", pass_if=">= 0.5")'], "`pass_if` passes higher values"),
        (["-s", 'token_f1(pass_if=">= 70")'], "write 70% as 0.7"),
        (["-s", 'own.py(direction="higher")'], "`pass_if` passes lower values"),
        (["--predict", 'chat(model="openai:/m", direction="lower")'], "an adapter gives none"),
        (["--predict", 'chat(model="openai:/m", on_error="fail")'], "an adapter gives none"),
    ],
)
def test_what_cannot_be_meant_is_refused(scorebox, flags, message):
    scorebox.write("own.py", "from scorebox import scorer\n@scorer(pass_if=lambda v: v < 1)\ndef s(outputs): return 0")
    data = scorebox.write("rows.jsonl", [{"inputs": {"q": "a"}, "outputs": "a", "expected_response": "a"}])
    assert message in scorebox("run", data, *flags, exit=2).stderr


def test_an_error_can_count_as_a_failed_row_and_stays_an_error(scorebox):
    values = [True, True, RAISE, feedback(None, error="no verdict")]
    flags = ["--slice", "topic", "--gate", "s >= 0.9", "--junit", "out.xml"]
    summary = replay(scorebox, values, *flags, topics="aabb", config=FAIL, exit=1)
    assert summary["metrics"] == {"s/mean": 0.5, "s/error_count": 2}
    assert (summary["failed_rows"], summary["error_rows"], coverage(summary["feedback"]["s"])) == (2, 2, (2, 0, 2))
    assert summary["slices"]["topic"]["b"]["metrics"]["s/mean"] == 0
    assert 'failures="1" errors="0"' in (scorebox.folder / "out.xml").read_text()
    for kind in ["--failed", "--errors"]:
        rows = scorebox.rows("latest", kind)
        assert [(row["row"], row["s/value"], row["s/passed"]) for row in rows] == [(2, False, False), (3, False, False)]
        assert all(row["s/error_code"] for row in rows)
    assert "counted as failed" in scorebox("show", "--failed").stdout
    scorebox("verify")


@pytest.mark.parametrize("direction, mean", [("higher", 2), ("lower", 4)])
def test_the_worst_value_is_the_bad_end_of_the_range(scorebox, direction, mean):
    summary = replay(scorebox, [3, RAISE], options="range=(1, 5)", config=f'{FAIL}, direction="{direction}"')
    assert summary["metrics"]["s/mean"] == mean


def test_errors_that_fail_are_regressions(scorebox):
    replay(scorebox, [True] * 20, "--name", "base", config=FAIL)
    assert change(replay(scorebox, [True] * 10 + [RAISE] * 10, *REGRESSION, config=FAIL, exit=1))["regressed"] == 10
    flip = scorebox.json("compare", "base")["flipped"][0]["candidate"]
    assert flip["value"] is False and "boom" in flip["rationale"]


@pytest.mark.parametrize(
    "value, gate, why",
    [
        (0.95, "s >= 0.9", "declare the scorer's range"),
        (False, "s <= 0.1", "`direction`"),
        (False, "s == 0", "`direction`"),
        ("good", "s/share/bad <= 0", "cannot count them"),
    ],
)
def test_errors_that_fail_never_help_a_gate(scorebox, value, gate, why):
    summary = replay(scorebox, [value] + [RAISE] * 9, "--gate", gate, config=FAIL, exit=3)
    assert summary["failed_rows"] >= 9 and why in summary["gates"][0]["reason"]


def test_another_scorers_errors_still_count_against_the_allowance(scorebox):
    scorers = ["-s", f"token_f1(reference='expectations.absent', {FAIL})"]
    rows = [{"outputs": "a", "expectations": {"absent": "a"}}, {"outputs": "a"}]
    assert scorebox.json("run", scorebox.write("rows.jsonl", rows), *scorers)["metrics"]["token_f1/mean"] == 0.5
    scorebox("run", "rows.jsonl", *scorers, "-s", "contains(reference='expectations.absent')", exit=3)


def test_a_failed_prediction_fails_the_row_and_is_still_the_apps_error(scorebox):
    scorebox.write("app.py", "def answer(q):\n    assert q != 'q1'\n    return 'right'\n")
    graded(scorebox, [True] * 4)
    app = f'python(call="app:answer", python={json.dumps(sys.executable)})'
    flags = ["run", "graded.jsonl", "--predict", app, "-s", f"exact_match({FAIL})", "--repeat", 3]
    scorebox(*flags, exit=3)
    summary = scorebox.json(*flags, "--max-errors", 1)
    assert (summary["metrics"]["exact_match/mean"], summary["error_rows"]) == (0.75, 1)
