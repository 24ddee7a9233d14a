"""`scorebox calibrate`."""

import json
import random

import pytest
from conftest import public_data
from made_up import tagged, word_problems
from replay import RAISE, feedback, replay_rows, rows_of
from scipy import stats
from sklearn.metrics import cohen_kappa_score, confusion_matrix


def score(scorebox, values, labels, *flags, **options):
    rows = [{**row, "expectations": {"human": label}} for row, label in zip(rows_of(values), labels, strict=True)]
    return replay_rows(scorebox, rows, *flags, **options)


def calibrate(scorebox, *flags, scorer="s", labels="human", exit=0):
    return scorebox.json("calibrate", "latest", "--scorer", scorer, "--labels", labels, *flags, exit=exit)


def read_lines(relative):
    return [json.loads(line) for line in public_data(relative).read_text().split("\n") if line]


LLMBAR_KAPPAS = {
    "GPT-4": [0.8777, 0.8970],
    "ChatGPT": [0.4341, 0.5267],
    "LLaMA2": [0.4540, 0.5647],
    "PaLM2": [0.4128, 0.5211],
    "Falcon": [0.1034, 0.1883],
}


def test_the_kappas_of_llmbars_judges(scorebox):
    pairs, replies = read_lines("llmbar-natural/pairs.jsonl"), read_lines("llmbar-natural/judge-replies.jsonl")
    verdicts = {pair["id"]: [] for pair in pairs}
    for reply in filter(lambda reply: reply["winner"], replies):
        verdicts[reply["id"]].append(feedback(reply["winner"], name=f"{reply['judge']}_{reply['swapped']}"))
    score(scorebox, verdicts.values(), [pair["label"] for pair in pairs])
    for judge, expected in LLMBAR_KAPPAS.items():
        found = [calibrate(scorebox, scorer=f"{judge}_{swapped}")["kappa"] for swapped in (False, True)]
        assert found == pytest.approx(expected, abs=5e-5)


CHECKS_THE_SUM = """
from scorebox import scorer

@scorer
def sound(outputs):
    # It overlooks an even mistake, and distrusts a long solution.
    product, stated = outputs.rpartition("<<")[2].partition(">>")[0].split("=")
    left, right = map(int, product.split("*"))
    return "yes" if (left * right - int(stated)) % 2 == 0 and "One box" not in outputs else "no"
"""


def test_the_kappa_of_a_python_scorer_is_that_of_scikit_learn(scorebox):
    problems = word_problems(600)
    labels = ["yes" if is_right else "no" for is_right in tagged(problems, "is_right")]
    for problem, label in zip(problems, labels, strict=True):
        problem["expectations"]["human"] = label
    scorebox("run", scorebox.write("rows.jsonl", problems), "-s", scorebox.write("j.py", CHECKS_THE_SUM))
    verdicts = [row["sound/value"] for row in scorebox.rows()]
    found = calibrate(scorebox, scorer="sound", labels="expectations.human")
    assert (found["rows"], found["kappa"]) == (600, pytest.approx(cohen_kappa_score(labels, verdicts)))
    counts = [[found["confusion"][label][verdict] for verdict in ("no", "yes")] for label in ("no", "yes")]
    assert counts == confusion_matrix(labels, verdicts).tolist() and len({*counts[0], *counts[1]}) == 4


def test_grades_match_scikit_learn_and_scipy(scorebox):
    generator = random.Random(1)
    human = [generator.randint(1, 5) for _ in range(120)]
    judge = [min(5, max(1, grade + generator.choice([-1, 0, 0, 2]))) for grade in human]
    score(scorebox, judge, map(str, human))
    found = calibrate(scorebox)
    assert [list(line.values()) for line in found["confusion"].values()] == confusion_matrix(human, judge).tolist()
    expected = [cohen_kappa_score(human, judge), stats.pearsonr(human, judge)[0], stats.spearmanr(human, judge)[0]]
    assert [found["kappa"], found["pearson"], found["spearman"]] == pytest.approx(expected)
    assert found["kappa_ci95"][0] < found["kappa"] < found["kappa_ci95"][1]


def test_label_sets_that_differ_are_reported_not_scored(scorebox):
    score(scorebox, [0, 1, 0, 1], [1, 2, 1, 2])
    found = calibrate(scorebox, exit=3)
    assert (found["kappa"], found["agreement"], found["label_sets_differ"]) == (None, None, True)
    assert "People gave `1`, `2`; the scorer gave `0`, `1`" in found["notes"][0]


def test_a_judge_that_always_says_yes_has_a_kappa_of_zero(scorebox):
    score(scorebox, ["yes"] * 4, ["yes", "yes", "yes", "no"])
    assert (calibrate(scorebox)["agreement"], calibrate(scorebox)["kappa"]) == (0.75, 0)


def test_verdicts_agree_however_they_are_spelt(scorebox):
    score(scorebox, [True, "no", "PASS", False, "yes", 0], ["Yes", False, 1, "0", "TRUE", " fail"])
    found = calibrate(scorebox)
    assert found["kappa"] == 1 and found["kappa_ci95"][0] < 0.5


def test_a_measurement_has_a_correlation_and_with_pass_if_a_kappa(scorebox):
    values, labels = [0.9, 0.8, 0.3, 0.6], [True, True, False, False]
    score(scorebox, values, labels)
    found = calibrate(scorebox)
    assert (found["kappa"], found["pearson"]) == (None, pytest.approx(stats.pearsonr(values, [1, 1, 0, 0])[0]))
    calibrate(scorebox, "--min-kappa", 0, exit=3)
    score(scorebox, values, labels, config='pass_if=">= 0.7"')
    assert calibrate(scorebox)["kappa"] == 1


def test_the_gate_and_the_disagreeing_rows(scorebox):
    score(scorebox, [True, True, False, feedback(False, rationale="Too curt")], [True, True, False, True])
    calibrate(scorebox, "--min-kappa", 0.5)
    [row] = calibrate(scorebox, "--min-kappa", 0.51, exit=1)["disagreements"]
    assert (row["row"], row["human"], row["value"], row["rationale"]) == (3, "yes", False, "Too curt")
    assert "why: Too curt" in scorebox("calibrate", "--scorer", "s", "--labels", "human").stdout


def test_errors_are_counted_and_stop_the_gate(scorebox):
    score(scorebox, [True, False, RAISE, None, True], [True, False, True, True, None], exit=3)
    found = calibrate(scorebox, "--min-kappa", 0.5, exit=3)
    assert (found["rows"], found["unscored"], found["unlabelled"], found["kappa"]) == (2, 2, 1, 1)


def test_labels_may_be_tags_and_unknown_names_list_the_known(scorebox):
    replay_rows(scorebox, rows_of(["a", "b"], topics="ab"))
    assert calibrate(scorebox, labels="tags.topic")["kappa"] == 1
    assert "`tags.topic`" in scorebox("calibrate", "--scorer", "s", "--labels", "expectations.topic", exit=2).stderr
    assert "known: `s`" in scorebox("calibrate", "--scorer", "t", "--labels", "topic", exit=2).stderr


@pytest.mark.parametrize("measure", ["verdict", "number"])
def test_the_corrected_rate_is_that_of_ppi_python(scorebox, measure):
    import numpy
    import ppi_py

    chance = random.Random(1)
    labels = numpy.array(chance.choices(["yes", "no"], weights=[4, 6], k=1500))
    leads = [chance.gauss(0.2 if label == "yes" else -0.1, 0.3) for label in labels]
    values = [lead > 0 for lead in leads] if measure == "verdict" else leads
    is_labelled = numpy.array([chance.random() < 0.2 for _ in labels])
    score(scorebox, values, numpy.where(is_labelled, labels, "").tolist())
    found = calibrate(scorebox, exit=None)["corrected"]

    numbers = numpy.array(values, dtype=float)
    arrays = (labels[is_labelled] == "yes").astype(float), numbers[is_labelled], numbers[~is_labelled]
    assert found["rate"] == pytest.approx(ppi_py.ppi_mean_pointestimate(*arrays).item(), abs=1e-12)
    assert found["ci95"] == pytest.approx([end.item() for end in ppi_py.ppi_mean_ci(*arrays, alpha=0.05)], abs=1e-12)


def test_a_lenient_judges_rate_is_corrected_and_equal_labels_claim_no_certainty(scorebox):
    # Of each four rows, people pass two and the scorer three.
    score(scorebox, [True, True, True, False] * 100, ["yes", "yes", "no", "no"] * 20 + [None] * 320)
    found = calibrate(scorebox)["corrected"]
    assert (found["rate"], found["scorer_rate"], found["rows"]) == (pytest.approx(0.5), 0.75, 400)
    assert found["labels_ci95"][0] < found["ci95"][0] < 0.5 < found["ci95"][1] < found["labels_ci95"][1]
    assert "Corrected by the labels" in scorebox("calibrate", "--scorer", "s", "--labels", "human").stdout

    score(scorebox, [True, False] * 10, ["yes"] * 4 + [None] * 16)
    assert calibrate(scorebox)["corrected"]["ci95"] == [pytest.approx(0.51, abs=0.01), 1]
    score(scorebox, [True, False], ["yes", "no"])
    assert calibrate(scorebox)["corrected"] is None
