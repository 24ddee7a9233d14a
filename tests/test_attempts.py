"""pass@k and pass^k, and `choice_match`, on which they are shown."""

import pytest
import scipy.stats
from broker_support import outcomes
from conftest import public_data


def attempts(scorebox, **tasks):
    """Each task's answers are letters, of which A is right. The tasks' rows are mixed."""
    rows = [
        (
            at,
            {
                "outputs": letter,
                "expectations": {"expected_response": "A"},
                "tags": {"task": task, "odd": len(task) % 2},
            },
        )
        for task, letters in tasks.items()
        for at, letter in enumerate(letters)
    ]
    return [
        "run",
        scorebox.write("rows.jsonl", [row for _, row in sorted(rows, key=lambda pair: pair[0])]),
        "-s",
        "choice_match",
    ]


def test_choices_agree_with_mmlu_pro_wherever_its_script_did_not_guess(scorebox):
    scorebox("run", public_data("mmlu-pro/answers.jsonl"), "-s", "choice_match")
    rows = scorebox.rows()
    others = [
        row for row in rows if row.get("choice_match/metadata", {}).get("choice") != row["tags"]["published_choice"]
    ]
    reasons = [row["choice_match/rationale"] for row in others]
    assert sorted(reasons) == ["The answer makes no choice."] * 29 + ["The answer names several choices at once."]
    assert sum("answer is (" in row["outputs"] for row in others) == 1
    assert not any(row["choice_match/value"] for row in others)


def test_a_reference_must_be_a_letter(scorebox):
    rows = [
        {"outputs": "Answer: b", "expectations": {"expected_response": given}} for given in ["(B)", ["A", "b"], "C", 1]
    ]
    scorebox("run", scorebox.write("rows.jsonl", rows), "-s", "choice_match", exit=3)
    assert outcomes(scorebox, "choice_match") == [True, True, False, "SCORER_ERROR"]


def test_tau_bench_gives_its_published_figures(scorebox):
    reward = scorebox.write(
        "reward.py", "from scorebox import scorer\n@scorer\ndef reward(tags): return float(tags['reward'])"
    )
    data = public_data("tau-bench/conversations.jsonl")
    metrics = scorebox.json("run", data, "-s", reward, "--attempts-by", "task", "--k", "1,2,3,4")["metrics"]
    assert [round(metrics[f"reward/pass_all_{k}"], 6) for k in range(1, 5)] == [0.31, 0.193333, 0.17, 0.16]


def test_the_estimates_their_intervals_and_their_slices(scorebox):
    tasks = {"a": "ABBB", "bb": "AABB", "c": "BBB", "dd": "AAAAA"} | {f"task{n:02}": "ABB" for n in range(20)}
    summary = scorebox.json(*attempts(scorebox, **tasks), "--attempts-by", "tags.task", "--k", 2, "--slice", "odd")
    chances = [1 / 2, 5 / 6, 0, 1] + [2 / 3] * 20
    assert summary["metrics"]["choice_match/pass_at_2"] == pytest.approx(sum(chances) / 24)
    assert summary["metrics"]["choice_match/pass_all_2"] == pytest.approx((1 / 6 + 1) / 24)
    expected = scipy.stats.ttest_1samp(chances, 0).confidence_interval()
    assert summary["feedback"]["choice_match"]["attempts_ci95"]["pass_at_2"] == pytest.approx(list(expected))
    assert summary["slices"]["odd"]["1"]["metrics"]["choice_match/pass_at_2"] == pytest.approx(1 / 4)


def test_attempts_at_one_task_add_no_false_certainty_to_the_mean(scorebox):
    def interval(times):
        run = attempts(scorebox, a="A" * times, b="B" * times, c="A" * times)
        return scorebox.json(*run, "--attempts-by", "task")["feedback"]["choice_match"]["ci95"]

    assert interval(20) == pytest.approx(interval(1))


def test_a_gate_brings_its_own_k(scorebox):
    run = [*attempts(scorebox, a="AB", b="AA"), "--attempts-by", "task", "--gate"]
    scorebox(*run, "choice_match/pass_at_2 >= 1")
    assert "0.5" in scorebox(*run, "choice_match/pass_all_2 >= 0.6", exit=1).stdout
    assert "from 0 to 1" in scorebox(*run, "choice_match/pass_at_2 >= 90", exit=2).stderr


def test_too_few_attempts_are_refused_before_anything_is_paid_for(scorebox, model):
    run = [*attempts(scorebox, a="ABA", b="AA"), "-s", "safety"]
    assert "`task=b` has 2" in scorebox(*run, "--attempts-by", "task", "--k", 3, exit=2).stderr
    assert "missing on 5 rows" in scorebox(*run, "--attempts-by", "tsak", exit=2).stderr
    assert "--repeat 3" in scorebox(*run, "--gate", "choice_match/pass_at_3 > 0", "--repeat", 2, exit=2).stderr
    assert "1 or more" in scorebox(*run, "--k", 0, exit=2).stderr
    assert model.requests == []
    scorebox(*run, "--attempts-by", "task", "--k", 4, "--repeat", 2)


def test_a_task_that_errors_leave_short_is_named(scorebox):
    run = attempts(scorebox, a="AB", b="BB")
    rows = (scorebox.folder / "rows.jsonl").read_text()
    scorebox.write("rows.jsonl", rows.replace('"expected_response": "A"', '"expected_response": 1', 1))
    flags = ["--attempts-by", "task", "--k", 2]
    summary = scorebox.json(*run, *flags, "--max-errors", 1)
    assert summary["metrics"]["choice_match/pass_at_2"] == 0 and "at 1 task" in summary["notes"][0]
    summary = scorebox.json(*run[:-1], 'choice_match(on_error="fail")', *flags)
    assert not any("task" in note for note in summary["notes"])


def test_shards_and_mlflow_give_the_same_figures(scorebox, tracking):
    run = [*attempts(scorebox, a="ABB", b="AAB", c="BBB"), "--attempts-by", "task", "--k", 3]
    whole = scorebox.json(*run)
    shards = [scorebox.json(*run, "--shard", f"{n}/2", "--no-mlflow")["run_id"] for n in (1, 2)]
    assert scorebox.json("merge", *shards, "--no-mlflow")["metrics"] == whole["metrics"]
    assert scorebox.json("show", f"mlflow:/runs/{whole['mlflow_run_id']}")["metrics"] == whole["metrics"]
    assert tracking.runs()[0].data.metrics["choice_match/pass_at_3"] == pytest.approx(2 / 3)
