"""`scorebox compare --judge`."""

import re

import pytest
from mock_model import Reply, verdict
from scipy import stats


def answers(scorebox, name, texts):
    rows = [{"id": n, "inputs": {"question": f"q{n}"}, "outputs": text} for n, text in enumerate(texts)]
    scorebox("run", scorebox.write("rows.jsonl", rows), "-s", "non_empty", "--name", name, exit=None)


def shown(request):
    return re.findall(r"<(?:first|second)_response-\w+>\n(.*)\n", request.last)


def prefers_the_longer(request):
    first, second = map(len, shown(request))
    return verdict("tie" if first == second else "first" if first > second else "second", "It says more.")


@pytest.fixture
def runs(scorebox):
    answers(scorebox, "old", ["a"] * 9 + ["aaa", "a", "same"])
    answers(scorebox, "new", ["bb"] * 10 + ["b", "same"])
    return "compare", "old", "new"


def test_a_judge_that_always_prefers_the_first_gives_only_ties(scorebox, model, runs):
    model.answer = lambda request: verdict("first")
    found = scorebox.json(*runs, "--judge")["preference"]
    assert [found[key] for key in ("wins", "losses", "ties", "splits", "identical")] == [0, 0, 12, 11, 1]
    assert (found["win_rate"], found["position_bias"], found["verdict"]) == (0.5, 1, "unclear")
    assert "leans to the first answer" in scorebox(*runs, "--judge").stdout


def test_a_fair_judge_gives_a_win_rate_and_its_verdicts_are_kept(scorebox, model, runs):
    model.answer = prefers_the_longer
    found = scorebox.json(*runs, "--judge", 'preference(instructions="Prefer detail.")')["preference"]
    assert [found[key] for key in ("wins", "losses", "ties", "splits")] == [9, 1, 2, 0]
    assert (found["win_rate"], found["position_bias"], found["verdict"]) == (pytest.approx(10 / 12), 0, "better")
    assert found["p_value"] == pytest.approx(stats.binomtest(9, 10).pvalue)
    assert 0.5 < found["ci95"][0] < 10 / 12 < found["ci95"][1] < 1
    assert len(model.requests) == 22 and all("Prefer detail." in request.text for request in model.requests)
    assert sorted(shown(request) for request in model.requests if "q9" in request.last) == [
        ["aaa", "bb"],
        ["bb", "aaa"],
    ]

    stored = scorebox.rows(found["folder"])
    assert [(row["tags"], row["preference/value"]) for row in stored[:2]] == [
        ({"row": 0, "first": "base"}, "second"),
        ({"row": 0, "first": "candidate"}, "first"),
    ]
    printed = scorebox("compare", "old", "--judge", 'judge(instructions="Prefer detail.")').stdout
    assert "The judge prefers the candidate" in printed and "22 from the cache" in printed
    assert len(model.requests) == 22 and len(scorebox.json("runs")) == 2


def test_a_pair_without_a_verdict_is_counted_and_decides_nothing(scorebox, model, runs):
    model.answer = lambda request: Reply(status=400) if "q9" in request.last else prefers_the_longer(request)
    found = scorebox.json(*runs, "--judge", "openai:/other", exit=3)["preference"]
    assert (found["wins"], found["losses"], found["errors"]) == (9, 0, 1)
    assert found["first_error"].startswith("row 9: PROVIDER_ERROR") and model.requests[0].body["model"] == "other"
    capped = scorebox.json(*runs, "--judge", "--max-calls", 14, "--concurrency", 1, "--no-cache", exit=3)
    assert capped["preference"]["verdict"] == "unclear"


def test_a_sample_and_a_judge_of_ones_own(scorebox, runs):
    code = "from scorebox import scorer\n@scorer\ndef pick(outputs):\n    return {}"
    scorebox.write("own.py", code.format("min(outputs, key=lambda key: outputs[key])"))
    found = scorebox.json(*runs, "--judge", "own.py", "--sample", 5)["preference"]
    assert (found["wins"], found["losses"] + found["ties"]) == (0, 5)
    scorebox.write("own.py", code.format("True"))
    assert "must give `first`, `second` or `tie`" in scorebox(*runs, "--judge", "own.py", exit=3).stdout
    assert "scores one answer" in scorebox(*runs, "--judge", "correctness", exit=2).stderr


def test_conversations_are_judged_whole_and_without_their_system_prompts(scorebox, model):
    for name in ("old", "new"):
        said = [("system", f"You are {name}."), ("user", "Hi"), ("assistant", name[::-1]), ("user", "Bye")]
        rows = [{"messages": [{"role": role, "content": text} for role, text in [*said, ("assistant", "Bye")]]}]
        scorebox("run", scorebox.write("rows.jsonl", rows), "-s", "non_empty", "--name", name)
    scorebox("compare", "old", "new", "--judge")
    assert len(model.requests) == 2
    assert all("dlo" in asked.last and "wen" in asked.last and "You are" not in asked.last for asked in model.requests)


def test_from_python(scorebox, script, model, runs):
    model.answer = prefers_the_longer
    facts = script(
        """
        import scorebox

        def shorter(outputs):
            return min(outputs, key=lambda key: len(outputs[key]))

        report(model=scorebox.compare("old", "new", judge=True, max_calls=22).preference["wins"])
        report(own=scorebox.compare("old", "new", judge=shorter).preference["losses"])
        """
    )
    assert facts == {"model": 9, "own": 9}
