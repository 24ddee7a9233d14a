"""A gate passes on evidence, and never by accident."""

import re
from xml.etree import ElementTree

import pytest
from conftest import FIXTURES
from replay import RAISE, feedback, graded, replay, replay_rows, rows_of


def gates(*texts):
    return [part for text in texts for part in ("--gate", text)]


def outcomes(summary):
    return [gate["passed"] for gate in summary["gates"]]


def reason(summary):
    return summary["gates"][0]["reason"]


def test_a_pass_has_no_reason_and_a_failure_gives_the_value(scorebox):
    passed = graded(scorebox, [True, False], *gates("exact_match/mean >= 0.5"))
    assert passed["gates"] == [{"gate": "exact_match/mean >= 0.5", "passed": True, "reason": None}]
    failed = graded(scorebox, [True, False], *gates("exact_match > 0.5"), exit=1)
    assert reason(failed) == "`exact_match/mean` is 0.5000, not > 0.5"


def test_mlflows_criteria_work_and_add_their_aggregation(scorebox):
    summary = replay(scorebox, [1, 2, 3, 10], *gates("s >= 4 AND `s/p90` <= 8", "s >= 4 AND s/max <= 9"), exit=1)
    assert outcomes(summary) == [True, False]
    assert set(summary["metrics"]) == {"s/mean", "s/p90", "s/max"}


def test_a_mean_exactly_at_its_threshold_meets_it(scorebox):
    summary = replay(
        scorebox, [0.1, 0.7], *gates("s >= 0.4", "s <= 0.4", "s == 0.4", "s < 0.4", "s >= 0.40001"), exit=1
    )
    assert outcomes(summary) == [True, True, True, False, False]


def test_an_error_fails_the_gate_unless_it_is_allowed(scorebox):
    strict = replay(scorebox, [1, RAISE], *gates("s >= 0.9"), exit=3)
    assert strict["metrics"]["s/mean"] == 1 and outcomes(strict) == [False]
    assert "1 of 2 scored, 1 error" in reason(strict)
    assert "A retry would give the same" in scorebox("show").stdout
    assert outcomes(replay(scorebox, [1, RAISE], *gates("s >= 0.9"), "--max-errors", "50%")) == [True]


def test_incomplete_wins_over_a_failed_gate(scorebox):
    replay(scorebox, [0, RAISE], *gates("s >= 0.9"), exit=3)
    replay(scorebox, [0, RAISE], *gates("s >= 0.9"), "--max-errors", 1, exit=1)


@pytest.mark.parametrize("value", [None, RAISE])
def test_no_scored_row_passes_nothing(scorebox, value):
    summary = replay(scorebox, [value], *gates("s <= 1", "s/share/bad <= 1"), "--max-errors", "100%", exit=3)
    assert outcomes(summary) == [False, False]


def test_an_absent_error_count_is_zero(scorebox):
    assert outcomes(graded(scorebox, [True], *gates("exact_match/error_count == 0"))) == [True]
    replay(scorebox, [1, RAISE, RAISE], *gates("s/error_count <= 1"), "--max-errors", 2, exit=1)


def test_a_number_fails_only_against_a_threshold_even_of_zero(scorebox):
    assert replay(scorebox, [0.07])["failed_rows"] == 0
    assert "s/passed" not in scorebox.rows()[0]
    assert replay(scorebox, [0.07], *gates("s <= 0"), config='pass_if="<= 0"', exit=1)["failed_rows"] == 1


@pytest.mark.parametrize(
    "gate, message",
    [
        ("exact_mach/mean >= 0.5", "did you mean `exact_match`"),
        ("zebra >= 0.5", "known: `exact_match`"),
        ("exact_match/avg >= 0.5", "`median`"),
        ("exact_match = 1", "is not a threshold"),
        ("exact_match/pass_at_k >= 0.5", "--repeat"),
        ("no_regression(exact_match)", "--baseline"),
        ("exact_match >= 90", "write 90% as 0.9"),
        ("exact_match/p90 <= 90", "from 0 to 1"),
        ("exact_match[topic=*] > -1", "outside its range"),
        ("exact_match/share/maybe <= 5", "from 0 to 1"),
        ("exact_match/error_count >= -1", "0 or more"),
    ],
)
def test_a_hopeless_gate_is_refused_before_the_run(scorebox, gate, message):
    data = scorebox.write("rows.jsonl", [{"outputs": "a", "expected_response": "a"}])
    assert message in scorebox("run", data, "-s", "exact_match", *gates(gate), exit=2).stderr
    assert not list(scorebox.folder.glob(".scorebox/runs/*"))


def test_a_bound_beyond_verdicts_passes_nothing_even_if_their_scorer_declares_no_range(scorebox):
    assert "write 5% as 0.05" in reason(replay(scorebox, [True], *gates("s <= 5"), exit=3))


def test_a_name_that_a_dynamic_scorer_never_gave_lists_those_it_did(scorebox):
    assert "known: `s`" in reason(replay(scorebox, [1], *gates("corectness/mean >= 0"), exit=3))


def test_labels_beside_averaged_values_count_as_errors(scorebox):
    values = ["pass", "pass", "maybe"]
    assert "`maybe`" in reason(replay(scorebox, values, *gates("s >= 0.9"), exit=3))
    replay(scorebox, values, *gates("s >= 0.9"), "--max-errors", 1)
    replay(scorebox, values, *gates("s/share/maybe <= 0.4"))


@pytest.mark.parametrize("structure", [{"ok": False}, [0, 0]])
def test_values_that_enter_no_mean_are_counted_apart_and_as_errors(scorebox, structure):
    values = [True] + [feedback(structure)] * 9
    summary = replay(scorebox, values, *gates("s >= 0.9", "s/share/bad <= 0"), exit=3)
    assert outcomes(summary) == [False, False] and "on 9 rows" in reason(summary)
    assert (summary["feedback"]["s"]["scored"], summary["feedback"]["s"]["unaveraged"]) == (1, 9)
    assert "Not averaged" in scorebox("show").stdout
    replay(scorebox, values, *gates("s >= 0.9"), "--repeat", 3, "--max-errors", 9)


def test_the_allowance_counts_rows_and_not_their_repeats(scorebox):
    assert replay(scorebox, [RAISE, 1, 1], *gates("s >= 1"), "--repeat", 3, "--max-errors", 1)["error_rows"] == 1


def test_a_label_that_no_row_has_is_zero_unless_it_looks_misspelt(scorebox):
    texts = ["s/share/unresolved <= 0", "s/share/resolvd <= 0", "s/share/None <= 0", "s/share/no <= 0"]
    assert outcomes(replay(scorebox, ["none", "resolved"], *gates(*texts), exit=3)) == [True, False, False, False]


def test_a_gated_label_counts_however_rare_it_is(scorebox):
    values = [f"common {label}" for label in range(60)] * 2 + ["rare"]
    assert replay(scorebox, values, *gates("s/share/rare <= 0"), exit=1)["metrics"]["s/share/rare"] == 1 / 121


def test_gates_on_slices(scorebox):
    run = {"marks": [True, True, True, False], "topics": ["a b", "a b", "c", "c"]}
    texts = ["exact_match[topic=*] >= 0.6", "exact_match[topic=a b] >= 1", "exact_match[topic=*] >= 0.5"]
    summary = graded(scorebox, run["marks"], *gates(*texts), topics=run["topics"], exit=1)
    assert outcomes(summary) == [False, True, True]
    assert reason(summary) == "in `topic=c`, `exact_match/mean` is 0.5000, not >= 0.6"
    absent = graded(scorebox, run["marks"], *gates("exact_match[topic=d] >= 0"), topics=run["topics"], exit=3)
    assert "no row has" in reason(absent)
    misspelt = scorebox("run", "graded.jsonl", "-s", "exact_match", *gates("exact_match[tpoic=*] >= 0"), exit=2)
    assert "no row has the tag" in misspelt.stderr


def test_junit_tells_failures_from_errors(scorebox):
    texts = ["s >= 0", "s >= 2", "`<x>&\uffff` >= 0"]
    replay(scorebox, [1], *gates(*texts), "--junit", "out.xml", exit=3)
    suite = ElementTree.parse(scorebox.folder / "out.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("4", "1", "1")
    assert suite.find("testcase[failure]").get("name") == "s >= 2"


REGRESSION = ["--baseline", "base", "--gate", "no_regression(exact_match)"]


@pytest.mark.parametrize("lost, exit", [(0, 0), (5, 0), (6, 1)])
def test_no_regression_fails_on_a_significant_drop(scorebox, lost, exit):
    graded(scorebox, [True] * 100, "--name", "base")
    summary = graded(scorebox, [row >= lost for row in range(100)], *REGRESSION, exit=exit)
    assert summary["baseline"]["feedback"]["exact_match"]["regressed"] == lost
    if exit == 0:
        assert 0.06 < float(re.search(r"could have missed a drop of up to ([\d.]+)", reason(summary))[1]) < 0.15
    assert scorebox.json("show")["gates"] == summary["gates"]


@pytest.mark.parametrize("lost, exit", [(2, 0), (3, 1)])
def test_a_margin_fails_on_any_drop_beyond_it(scorebox, lost, exit):
    graded(scorebox, [True] * 100, "--name", "base")
    flags = ["--baseline", "base", *gates("no_regression(exact_match, margin=0.02)")]
    graded(scorebox, [row >= lost for row in range(100)], *flags, exit=exit)


def test_a_rise_is_the_regression_where_lower_is_better(scorebox):
    slow, fast = [10 + row % 3 for row in range(20)], [5 + row % 2 for row in range(20)]
    flags, options = ["--baseline", "latest", *gates("no_regression(s)")], 'direction="lower"'
    replay(scorebox, slow, options=options)
    replay(scorebox, fast, *flags, options=options)
    replay(scorebox, slow, *flags, options=options, exit=1)


def test_a_regression_in_one_slice_is_found_behind_a_steady_total(scorebox):
    topics = "a" * 20 + "b" * 20
    graded(scorebox, [topic == "a" for topic in topics], "--name", "base", topics=topics)
    flags = [*gates("no_regression(exact_match[topic=*])"), *REGRESSION]
    summary = graded(scorebox, [topic == "b" for topic in topics], *flags, topics=topics, exit=1)
    assert outcomes(summary) == [False, True] and reason(summary).startswith("in `topic=a`")


def test_a_baseline_that_proves_nothing_passes_nothing(scorebox):
    flags = ["--baseline", "base", *gates("no_regression(s)", "no_regression(s, margin=1)")]
    strangers = [{**row, "inputs": {"q": f"other {place}"}} for place, row in enumerate(rows_of([1] * 10))]
    for rows, why in [
        (strangers, "no row pairs"),
        (rows_of([1] * 4), "under 90%"),
        (rows_of([None] * 10), "in both this run and the baseline"),
    ]:
        replay_rows(scorebox, rows, "--name", "base")
        summary = replay(scorebox, [1] * 10, *flags, exit=3)
        assert outcomes(summary) == [False, False] and why in reason(summary)


@pytest.mark.parametrize(
    "candidate",
    [
        rows_of([1] * 3),
        rows_of([1] * 51) + [{"inputs": {"q": f"new {row}"}, "outputs": {"returns": 0}} for row in range(49)],
        rows_of([1] * 55 + [None] * 45),
        rows_of([1] * 89),
        rows_of([1] * 100 + [0] * 12),
    ],
    ids=["few rows", "other rows", "skips", "just too few", "added rows"],
)
def test_nine_in_ten_of_each_runs_values_must_pair(scorebox, candidate):
    replay(scorebox, [1] * 100, "--name", "base")
    texts = ["no_regression(s)", "no_regression(s, margin=0.1)", "no_regression(s, min_paired=3%, margin=0.1)"]
    summary = replay_rows(scorebox, candidate, "--baseline", "base", *gates(*texts), exit=3)
    assert outcomes(summary) == [False, False, True] and "under 90%" in reason(summary)


def test_rows_must_pair_in_each_gated_slice(scorebox):
    topics = "a" * 90 + "b" * 10
    graded(scorebox, [True] * 100, "--name", "base", topics=topics)
    for rows, why in [(95, "in `topic=b`"), (90, "only the baseline has rows whose `topic` is `b`")]:
        flags = [*gates("no_regression(exact_match[topic=*])"), *REGRESSION]
        summary = graded(scorebox, [True] * rows, *flags, topics=topics[:rows], exit=3)
        assert outcomes(summary) == [False, True] and why in reason(summary)


def test_measured_time_needs_a_margin_and_a_share_one_that_fits(scorebox):
    traces = FIXTURES / "mlflow" / "traces-rag.jsonl"
    run = ["run", traces, "-s", 'latency(name="wait")', "-s", "no_span_errors"]
    run += ["--baseline", scorebox.json(*run)["run_id"]]
    assert "shifts all rows together" in scorebox(*run, *gates("no_regression(wait)"), exit=2).stderr
    assert "wider than" in scorebox(*run, *gates("no_regression(no_span_errors, margin=5)"), exit=2).stderr
    scorebox(*run, *gates("no_regression(wait, margin=50)"))


def test_a_drop_on_too_few_rows_to_test_is_no_pass(scorebox):
    graded(scorebox, [True] * 5, "--name", "base")
    assert "too few" in reason(graded(scorebox, [False] * 5, *REGRESSION, exit=3))


def test_a_damaged_baseline_is_refused_and_a_damaged_copy_costs_only_the_gate(scorebox):
    base = graded(scorebox, [True] * 10, "--name", "base")["run_id"]
    run = graded(scorebox, [True] * 10, *REGRESSION)["run_id"]
    for folder in [base, f"{run}/baseline"]:
        scorebox.write(f".scorebox/runs/{folder}/results.log", b"")
    assert "damaged" in scorebox("run", "graded.jsonl", "-s", "exact_match", *REGRESSION, exit=2).stderr
    summary = scorebox.json("show", run)
    assert (summary["metrics"], summary["verdict"]) == ({"exact_match/mean": 1}, "incomplete")
    assert "damaged" in summary["notes"][0]


def test_an_unfinished_run_passes_no_gate(scorebox):
    run = graded(scorebox, [True], *gates("exact_match >= 0"))["run_id"]
    manifest = scorebox.folder / ".scorebox" / "runs" / run / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"finished"', '"running"'))
    summary = scorebox.json("show")
    assert (summary["status"], summary["verdict"], outcomes(summary)) == ("interrupted", "incomplete", [False])
    assert f"scorebox resume {run}" in summary["incomplete"]


def test_an_unavailable_judge_is_left_out_unless_a_gate_needs_it(scorebox):
    flags = ["-s", "safety", "--skip-unavailable"]
    assert list(graded(scorebox, [True], *flags, *gates("exact_match >= 1"))["skipped_scorers"]) == ["safety"]
    assert "`safety` was skipped" in scorebox("show").stdout
    assert "OPENAI_API_KEY" in scorebox("run", "graded.jsonl", *flags, *gates("safety >= 1"), exit=2).stderr
