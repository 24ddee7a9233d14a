"""`scorebox test` fails what it should."""

import pytest

SCORER = """
from mlflow.genai import scorer
calls = []

@scorer
def mine(outputs):
    {body}
"""


def problems(scorebox, body, cases, exit):
    scorebox.write("cases.jsonl", cases)
    report = scorebox.json("test", scorebox.write("mine.py", SCORER.format(body=body)), "--fuel", 50_000_000, exit=exit)
    return report, {check["check"]: check["problem"] for check in report["checks"] if check["problem"]}


def test_a_good_scorer_passes_and_its_fuel_and_memory_are_reported(scorebox):
    cases = [
        {"outputs": "abc", "expect": 3},
        {"outputs": "", "expect": {"mine": 0}},
        {"outputs": 5, "expect_error": "SCORER_ERROR"},
    ]
    report, _ = problems(scorebox, "return len(outputs)", cases, exit=0)
    peak = report["usage"]["mine"]
    assert 0 < peak["fuel"] < peak["fuel_limit"] and 0 < peak["memory"] < peak["memory_limit"]


@pytest.mark.parametrize(
    ("body", "expect", "check"),
    [
        ("return len(outputs)", 4, "case on line 1"),
        ("vars(list)['append'](globals()['calls'], 1); return len(calls)", 1, "carries no state between rows"),
        ("return sum(1 for a in outputs for b in outputs)", 9, "survives a 10 KB answer"),
    ],
)
def test_each_fault_fails_its_own_check(scorebox, body, expect, check):
    _, found = problems(scorebox, body, [{"outputs": "abc", "expect": expect}], exit=1)
    assert list(found) == [check]


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("parts = outputs.split('. '); return max(map(parts.count, parts))", "FUEL_EXHAUSTED"),
        ("return outputs * 5", "OUTPUT_LIMIT"),
    ],
)
def test_a_limit_that_only_a_huge_answer_reaches_is_a_warning(scorebox, body, code):
    scorebox.write("mine.py", SCORER.format(body=body))
    report = scorebox.json("test", "mine.py", "--fuel", 1_000_000_000)
    [warned] = [check for check in report["checks"] if "warning" in check]
    assert (warned["check"], warned["problem"]) == ("survives a 1 MB answer", None) and code in warned["warning"]
    assert report["usage"]["mine"]["fuel"] < 500_000_000
    assert "warning survives a 1 MB answer" in scorebox("test", "mine.py", "--fuel", 1_000_000_000).stdout


def test_a_case_that_expects_nothing_is_refused(scorebox):
    scorebox.write("cases.jsonl", [{"outputs": "abc", "expected": 3}])
    refused = scorebox("test", scorebox.write("mine.py", SCORER.format(body="return 1")), exit=2)
    assert "cases.jsonl, line 1" in refused.stderr and '{"outputs": "Paris", "expect": true}' in refused.stderr
