"""`scorebox compare` on more than two runs."""

import random

import pytest
from replay import RAISE, feedback, graded, replay
from scipy import stats


def rank(scorebox, *summaries):
    return scorebox.json("compare", *(summary["run_id"] for summary in summaries))


def standings(found, name="s"):
    return [place["standing"] for place in found["ranking"][name]]


def test_each_run_has_its_own_interval_and_a_corrected_test_against_the_best(scorebox):
    draw = random.Random(1)
    hardness = [draw.gauss(0, 1) for _ in range(60)]
    values = [[shift + row + draw.gauss(0, 0.5) for row in hardness] for shift in (0, 0.6, 0.55, 0.3)]
    runs = [replay(scorebox, own) for own in values]
    places = rank(scorebox, *runs)["ranking"]["s"]

    order = sorted(range(4), key=lambda run: -sum(values[run]))
    assert [place["run_id"] for place in places] == [runs[run]["run_id"] for run in order]
    assert [place["ci95"] for place in places] == [runs[run]["feedback"]["s"]["ci95"] for run in order]
    assert [place["mean"] for place in places] == [runs[run]["metrics"]["s/mean"] for run in order]
    near, middle, far = (stats.ttest_rel(values[order[0]], values[run]).pvalue for run in order[1:])
    assert far < middle < near
    assert [place["p_value"] for place in places] == [None, *map(pytest.approx, [near, 2 * middle, 3 * far])]
    assert [place["standing"] for place in places] == ["best", "tied", "behind", "behind"]


def test_six_equal_apps_seldom_have_a_winner(scorebox):
    """The manual says at most 5 times in 100. Each feedback here is a trial of its own."""
    trials, draw = 240, random.Random(7)
    hardness = [[draw.random() for _ in range(trials)] for _ in range(40)]
    runs = [
        replay(scorebox, [[feedback(draw.random() < h, name=f"t{n}") for n, h in enumerate(row)] for row in hardness])
        for _ in range(6)
    ]
    found = rank(scorebox, *runs)
    assert len(found["ranking"]) == trials and found["winner"] is None
    assert sum(standings(found, name)[1:] == ["behind"] * 5 for name in found["ranking"]) <= 0.05 * trials
    first = runs[0]["run_id"]
    called_behind = [
        place["standing"] == "behind"
        for places in found["ranking"].values()
        for place in places
        if place["run_id"] == first
    ]
    assert sum(called_behind) <= 0.05 * trials


def test_lower_can_be_better_and_a_conflict_has_no_winner(scorebox):
    def run(name, right, seconds):
        rows = [[feedback(row < right), feedback(seconds + row / 100, name="time")] for row in range(30)]
        return replay(scorebox, rows, "--name", name)

    found = rank(scorebox, run("a", 5, 2), run("b", 30, 1), run("c", 8, 3))
    assert found["conclusion"] == "There is no winner: `b` is the best on `s`, but is behind `c` on `time`."

    runs = [replay(scorebox, [cost + row for row in range(9)], config='direction="lower"') for cost in (2, 1, 3)]
    assert rank(scorebox, *runs)["winner"] == runs[1]["run_id"]


def test_a_run_cannot_lead_by_failing_on_the_hard_rows(scorebox):
    honest = [replay(scorebox, [row < right for row in range(30)]) for right in (20, 2)]
    dodger = replay(scorebox, [True] * 20 + [RAISE] * 10, "--name", "dodger", exit=3)
    found = rank(scorebox, dodger, *honest)
    assert standings(found) == ["best", "behind", "too_few_rows"]
    assert found["conclusion"] == "There is no winner: `dodger` has too few values of `s` to be ranked."


def test_rows_pair_whatever_their_order_and_slices_have_their_means(scorebox):
    def run(right, order):
        rows = [
            {"id": n, "outputs": "a" if n < right else "b", "expected_response": "a", "tags": {"half": n // 10}}
            for n in order
        ]
        return scorebox.json("run", scorebox.write("rows.jsonl", rows), "-s", "exact_match")

    runs = [run(18, range(20)), run(10, range(19, -1, -1)), run(9, range(19))]
    found = scorebox.json("compare", *(run["run_id"] for run in runs), "--slice", "half")
    assert [place["p_value"] for place in found["ranking"]["exact_match"]] == [None, *[pytest.approx(2 / 256)] * 2]
    assert [mean["mean"] for mean in found["slices"]["half"]["1"]["exact_match"]] == [0.8, 0, 0]
    assert any("share 19 rows" in warning for warning in found["warnings"])


def test_a_run_is_named_once(scorebox):
    graded(scorebox, [True], "--name", "a")
    assert "name the runs" in scorebox("compare", exit=2).stderr
    assert "named twice" in scorebox("compare", "a", "a", "latest", exit=2).stderr
