"""From scores to metrics, intervals and slices."""

import json
import random
import sys

import numpy as np
import pytest
from conftest import FIXTURES, public_data
from replay import RAISE, coverage, feedback, graded, replay
from scipy import stats

SIX = ["min", "max", "mean", "median", "variance", "p90"]
CASES = json.loads((FIXTURES / "mlflow" / "aggregation-cases.json").read_text())["cases"]

# Where MLflow loses or miscounts a value, and what we give instead.
DEPARTURES = {
    "padded yes and other strings": {"s/mean": 1, "s/share/ no": 0.25, "s/share/1": 0.25},
    "only other strings": {"s/mean": 0.5},
    "named feedback ignores the scorer's aggregations": {"n/max": 3},
    "feedback with a value and an error": {"s/error_count": 1, "s/mean": 1},
    "slash in a feedback name": {"part/s/max": 3, "s/part/max": 2},
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["label"])
def test_metrics_are_mlflows(scorebox, case):
    summary = replay(scorebox, case["returns"], "--max-errors", "100%", options=f"aggregations={case['aggregations']}")
    assert summary["metrics"] == pytest.approx(DEPARTURES.get(case["label"], case["metrics"]), rel=1e-12)


def test_gsm8k_has_the_published_accuracy_and_wilsons_interval(scorebox):
    data = public_data("gsm8k/175b_verification.jsonl")
    summary = scorebox.json("run", data, "-s", "numeric_match", "--slice", "steps")
    assert summary["metrics"] == {"numeric_match/mean": 742 / 1319}
    assert summary["feedback"]["numeric_match"]["ci95"] == pytest.approx([0.5356, 0.5891], abs=5e-5)
    assert sum(part["rows"] for part in summary["slices"]["steps"].values()) == 1319


def test_slices_that_are_numbers_come_in_their_order(scorebox):
    summary = graded(scorebox, [True] * 4, "--slice", "topic", topics=["10", "9", "2", "10"])
    assert list(summary["slices"]["topic"]) == ["2", "9", "10"]


def test_numbers_match_numpy_and_scipy_in_every_slice(scorebox):
    generator = random.Random(1)
    topics = [generator.choice("aaaabbc") for _ in range(150)]
    values = [generator.lognormvariate(0, 1) for _ in topics]
    summary = replay(scorebox, values, "--slice", "topic", topics=topics, options=f"aggregations={SIX}")
    for topic, found in [(None, summary), *summary["slices"]["topic"].items()]:
        part = [value for value, other in zip(values, topics, strict=True) if topic in (None, other)]
        expected = [min(part), max(part), np.mean(part), np.median(part), np.var(part), np.percentile(part, 90)]
        assert [found["metrics"][f"s/{name}"] for name in SIX] == pytest.approx(expected, rel=1e-12)
        assert found["feedback"]["s"]["ci95"] == pytest.approx(list(stats.ttest_1samp(part, 0).confidence_interval()))


@pytest.mark.parametrize("passes, rows", [(0, 7), (7, 7), (1, 1), (13, 40)])
def test_a_pass_rate_has_scipys_wilson_interval(scorebox, passes, rows):
    found = graded(scorebox, [row < passes for row in range(rows)])["feedback"]["exact_match"]["ci95"]
    assert found == pytest.approx(list(stats.binomtest(passes, rows).proportion_ci(method="wilson")))


def test_neither_workers_nor_row_order_change_a_digit(scorebox):
    generator = random.Random(2)
    values = [generator.uniform(-1, 1) * 10 ** generator.randint(-8, 8) for _ in range(100)]
    first = replay(scorebox, values, "--jobs", 1, options=f"aggregations={SIX}")
    generator.shuffle(values)
    second = replay(scorebox, values, "--jobs", 8, options=f"aggregations={SIX}")
    assert (first["metrics"], first["feedback"]) == (second["metrics"], second["feedback"])


def test_scored_skipped_and_errors_are_counted_apart(scorebox):
    summary = replay(scorebox, [1.0, {"$float": "nan"}, 0.5, None], "--slice", "topic", topics="aabb", exit=3)
    assert summary["metrics"] == {"s/mean": 0.75, "s/error_count": 1}
    assert coverage(summary["feedback"]["s"]) == (2, 1, 1)
    assert [coverage(part["feedback"]["s"]) for part in summary["slices"]["topic"].values()] == [(1, 0, 1), (1, 1, 0)]
    assert (summary["failed_rows"], summary["error_rows"]) == (0, 1)


def test_a_value_outside_the_declared_range_is_not_averaged(scorebox):
    summary = replay(scorebox, [1, -1.5, 0.5], options="range=(0, 1)", exit=3)
    assert summary["metrics"] == {"s/mean": 0.75, "s/error_count": 1}
    assert summary["feedback"]["s"]["ci95"] == [0, 1]


def test_the_overall_mean_is_of_rows_and_untagged_rows_have_a_slice(scorebox):
    marks = [row < 9 for row in range(10)] + [row < 45 for row in range(90)]
    summary = graded(scorebox, marks, "--slice", "topic", topics=["A"] * 10 + [None] * 90)
    assert summary["metrics"]["exact_match/mean"] == 0.54
    means = {label: part["metrics"]["exact_match/mean"] for label, part in summary["slices"]["topic"].items()}
    assert means == {"A": 0.9, "(none)": 0.5}


def test_several_values_are_pooled_everywhere(scorebox):
    values = [[feedback(1, name="acc"), feedback(0, name="acc")], feedback(1, name="acc")]
    summary = replay(scorebox, values, "--slice", "topic", topics="aa")
    assert summary["metrics"] == summary["slices"]["topic"]["a"]["metrics"] == {"acc/mean": 2 / 3}
    assert scorebox.json("compare", "latest", "latest")["feedback"]["acc"]["base"] == pytest.approx(2 / 3)


def test_other_labels_are_counted(scorebox):
    summary = replay(scorebox, ["pass", "fail", "maybe"])
    assert summary["metrics"] == {"s/mean": 0.5, "s/share/maybe": 1 / 3}
    assert "leaves out 1 value" in summary["notes"][0]


def test_repeats_of_a_steady_scorer_do_not_narrow_the_interval(scorebox):
    marks = [row % 3 == 0 for row in range(30)]
    once, often = (graded(scorebox, marks, "--repeat", times) for times in (1, 5))
    assert often["feedback"]["exact_match"]["ci95"] == pytest.approx(once["feedback"]["exact_match"]["ci95"])
    assert (often["rows"], often["feedback"]["exact_match"]["scored"]) == (30, 150)


APP = """
import json, sys
seen = set()
for line in sys.stdin:
    question = json.loads(line)["inputs"]["q"]
    is_right = question == "always" or (question == "once" and question not in seen)
    seen.add(question)
    reply = {"error": "no idea"} if question == "crash" else {"outputs": "yes" if is_right else "no"}
    print(json.dumps({"id": json.loads(line)["id"], **reply}), flush=True)
"""


def test_pass_at_k_and_failed_predictions(scorebox):
    rows = [{"inputs": {"q": q}, "expected_response": "yes"} for q in ["always", "once", "never", "crash"]]
    app = f"command(run={json.dumps([sys.executable, scorebox.write('app.py', APP)])})"
    flags = ["--predict", app, "-s", "exact_match", "--repeat", 3, "--concurrency", 1, "--jobs", 1]
    summary = scorebox.json("run", scorebox.write("rows.jsonl", rows), *flags, exit=3)
    assert summary["metrics"] == {"exact_match/mean": 4 / 9, "exact_match/pass_at_k": 2 / 3, "predict_error_count": 3}
    assert coverage(summary["feedback"]["exact_match"]) == (9, 0, 3)
    assert [(error["code"], error["count"], error["row"]) for error in summary["errors"]] == [("PREDICT_ERROR", 3, 3)]
    assert "ran unsandboxed" in scorebox("show").stdout


def test_a_tag_that_cannot_be_sliced_by_is_explained(scorebox):
    summary = graded(scorebox, [True] * 10_001, "--slice", "topic", topics=range(10_001))
    assert summary["slices"] == {} and "10,001 values" in summary["notes"][0]
    assert "No row has the tag `tpoic`" in scorebox("compare", "latest", "--slice", "tpoic").stdout


def test_only_errors_give_no_mean(scorebox):
    summary = replay(scorebox, [RAISE, RAISE], exit=3)
    assert summary["metrics"] == {"s/error_count": 2}
    assert summary["feedback"]["s"]["ci95"] is None
