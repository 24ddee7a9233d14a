"""`scorebox compare`."""

import random

import pytest
from conftest import public_data
from made_up import tagged, word_problems
from replay import RAISE, feedback, graded, replay, replay_rows, rows_of
from scipy import optimize, stats

pytest_plugins = ["mock_model"]


def compare(scorebox, base, candidate, *flags):
    return scorebox.json("compare", base["run_id"], candidate["run_id"], *flags)


def test_the_order_of_rows_changes_no_comparison(scorebox):
    def run(rows):
        return scorebox.json("run", scorebox.write("rows.jsonl", rows), "-s", "numeric_match")

    # Without ids, rows pair by their inputs.
    problems = {row["inputs"]["question"]: row | {"id": None} for row in word_problems(300)}
    rows = list(problems.values())
    base = run([row | {"outputs": "A: 0"} if place % 3 else row for place, row in enumerate(rows)])
    in_order = compare(scorebox, base, run(rows), "--slice", "has_detour")
    shuffled = compare(scorebox, base, run(random.Random(1).sample(rows, len(rows))), "--slice", "has_detour")
    assert (in_order["feedback"], in_order["slices"]) == (shuffled["feedback"], shuffled["slices"])
    mended = sum(is_right for place, is_right in enumerate(tagged(rows, "is_right")) if place % 3)
    assert (shuffled["paired"], shuffled["feedback"]["numeric_match"]["improved"]) == (len(rows), mended)


def test_gsm8k_flips_are_the_published_ones(scorebox):
    base = scorebox.json("run", public_data("gsm8k/175b_finetuning.jsonl"), "-s", "numeric_match")
    candidate = scorebox.json("run", public_data("gsm8k/175b_verification.jsonl"), "-s", "numeric_match")
    found = compare(scorebox, base, candidate, "--slice", "steps")
    assert [found[key] for key in ("paired", "only_base", "only_candidate", "warnings")] == [1319, 0, 0, []]
    change = found["feedback"]["numeric_match"]
    assert (change["improved"], change["regressed"], change["delta"]) == (360, 76, 284 / 1319)
    assert sum(part["feedback"]["numeric_match"]["regressed"] for part in found["slices"]["steps"].values()) == 76


@pytest.mark.parametrize("rows", [12, 200, 5000])
def test_pass_or_fail_matches_scipy(scorebox, rows):
    generator = random.Random(rows)
    before, after = ([int(generator.random() < rate) for _ in range(rows)] for rate in (0.5, 0.53))
    change = compare(scorebox, graded(scorebox, before), graded(scorebox, after))["feedback"]["exact_match"]
    rises, falls = (list(zip(before, after, strict=True)).count(flip) for flip in [(0, 1), (1, 0)])
    assert (change["test"], change["improved"], change["regressed"]) == ("mcnemar", rises, falls)
    assert change["p_value"] == pytest.approx(stats.binomtest(rises, rises + falls).pvalue)
    assert [tango_score(rises, falls, rows, end) for end in change["ci95"]] == pytest.approx([1.96, -1.96], abs=1e-3)


def tango_score(rises, falls, rows, change):
    """The score statistic for a true `change`, with the chance of a fall fitted numerically."""

    def misfit(fall):
        return -stats.multinomial.logpmf(
            [rises, falls, rows - rises - falls], rows, [fall + change, fall, 1 - 2 * fall - change]
        )

    fall = optimize.minimize_scalar(misfit, bounds=(max(0, -change), (1 - change) / 2), options={"xatol": 1e-9}).x
    return (rises - falls - rows * change) / (rows * (2 * fall + change * (1 - change))) ** 0.5


@pytest.mark.parametrize("repeat", [1, 3])
@pytest.mark.parametrize("before, after", [([0, 1], [1, 1]), ([0] * 5 + [1] * 3, [1] * 8), ([1, 1], [0, 0])])
def test_the_interval_of_a_pass_rate_is_a_possible_change(scorebox, before, after, repeat):
    runs = [graded(scorebox, marks, "--repeat", repeat) for marks in (before, after)]
    change = compare(scorebox, *runs)["feedback"]["exact_match"]
    low, high = change["ci95"]
    assert -1 <= low <= change["delta"] <= high <= 1 and high - low > 0.5


def test_a_changed_reference_is_named(scorebox):
    def run(*references):
        rows = [{"id": id, "outputs": "Porto", "expected_response": text} for id, text in enumerate(references)]
        return scorebox.json("run", scorebox.write("rows.jsonl", rows), "-s", "exact_match")

    base, candidate = run("Porto", "Porto", "Faro"), run("Porto", "Lisbon", "Braga")
    found = compare(scorebox, base, candidate)
    assert found["changed_references"] == 2 and "The reference changed on 2 paired rows" in found["warnings"][0]
    assert [flip["reference_changed"] for flip in found["flipped"]] == [True]
    scorebox("report", "--baseline", base["run_id"], "-o", "run.md")
    for text in [scorebox("compare", base["run_id"]).stdout, (scorebox.folder / "run.md").read_text()]:
        assert "The reference changed from [Porto] to [Lisbon]" in text


@pytest.mark.parametrize("rows", [2, 9, 300])
def test_numbers_match_scipy(scorebox, rows):
    generator = random.Random(rows)
    before = [generator.gauss(5, 2) for _ in range(rows)]
    after = [value + generator.gauss(0.1, 0.5) for value in before]
    change = compare(scorebox, replay(scorebox, before), replay(scorebox, after))["feedback"]["s"]
    expected = stats.ttest_rel(after, before)
    assert (change["test"], change["p_value"]) == ("paired_t", pytest.approx(expected.pvalue))
    assert change["ci95"] == pytest.approx(list(expected.confidence_interval()))


def test_repeats_count_as_one_row(scorebox):
    before, after = [1, 1, 1, 0, 1, 1, 0, 1], [0, 1, 0, 0, 1, 0, 1, 0]
    runs = graded(scorebox, before, "--repeat", 4), graded(scorebox, after, "--repeat", 3)
    change = compare(scorebox, *runs)["feedback"]["exact_match"]
    assert (change["rows"], change["p_value"]) == (8, pytest.approx(stats.ttest_rel(after, before).pvalue))


def test_what_did_not_pair_is_listed(scorebox):
    rows = rows_of([1, 1, 1, 1, 1])
    base = replay_rows(scorebox, rows[:4])
    candidate = replay_rows(scorebox, [rows[4], {**rows[3], "outputs": {"returns": RAISE}}, rows[1]], exit=3)
    found = compare(scorebox, base, candidate)
    assert (found["paired"], found["only_base"], found["only_candidate"]) == (2, 2, 1)
    assert found["unpaired"] == {"base": [0, 2], "candidate": [0]}
    assert (found["feedback"]["s"]["rows"], found["feedback"]["s"]["regressed"]) == (1, 0)
    assert found["warnings"] == ["`s` leaves out 1 paired row with a value in one run only."]
    assert "2 only in the base (at 0, 2)" in scorebox("compare", base["run_id"]).stdout


def test_ids_pair_before_inputs_unless_one_run_has_none(scorebox):
    plain = rows_of([0, 1])
    named = replay_rows(scorebox, [{**row, "id": place} for place, row in enumerate(plain)])
    swapped = replay_rows(scorebox, [{**row, "id": str(1 - place)} for place, row in enumerate(plain)])
    by_id = compare(scorebox, named, swapped)
    assert by_id["feedback"]["s"]["improved"] == 1 and "inputs differ on 2 rows" in by_id["warnings"][0]
    by_inputs = compare(scorebox, replay_rows(scorebox, plain), swapped)
    assert (by_inputs["paired"], by_inputs["feedback"]["s"]["improved"]) == (2, 0)


def test_flipped_rows_have_both_answers_and_rationales(scorebox):
    base = replay(scorebox, [feedback(0.9, rationale="was good"), 0.5, 0.5, 0.5])
    candidate = replay(scorebox, [feedback(0.1, rationale="now bad"), 0.4, 0.6, 0.5])
    worst, best = compare(scorebox, base, candidate, "--limit", 1)["flipped"]
    assert (worst["inputs"], worst["improved"], best["improved"]) == ({"q": "q0"}, False, True)
    assert [(worst[side]["value"], worst[side]["rationale"]) for side in ("base", "candidate")] == [
        (0.9, "was good"),
        (0.1, "now bad"),
    ]
    assert best["candidate"]["outputs"] == {"returns": 0.6}
    printed = scorebox("compare", base["run_id"], candidate["run_id"]).stdout
    assert "why: was good" in printed and "why: now bad" in printed


def test_lower_can_be_better_and_other_bytes_are_a_warning(scorebox):
    found = compare(scorebox, replay(scorebox, [5, 7]), replay(scorebox, [3, 4], options='direction="lower"'))
    assert (found["feedback"]["s"]["improved"], found["feedback"]["s"]["delta"]) == (2, -2.5)
    assert found["warnings"] == ["The scorer `s` differs between the runs in its plugin bytes."]


def test_another_config_model_or_scorer_is_a_warning(scorebox, model):
    data = scorebox.write("rows.jsonl", [{"inputs": {"q": "Hi"}, "outputs": "Hello"}])
    shared = ["run", data, "-s", "safety"]
    base = scorebox.json(*shared, "--model", "openai:/a", "-s", "response_length(max_length=9)", "-s", "non_empty")
    candidate = scorebox.json(*shared, "--model", "openai:/b", "-s", "response_length(max_length=8)")
    assert compare(scorebox, base, candidate)["warnings"] == [
        "The scorer `safety` differs between the runs in its judge model.",
        "The scorer `response_length` differs between the runs in its config.",
        "Only the base has `non_empty`.",
    ]
