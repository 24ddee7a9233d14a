"""A scorer may name its feedback after each expected fact, so that its names grow with the rows."""

import csv
import json
import re
import runpy

import mlflow
import pytest

SCORERS = """
from mlflow.entities import Feedback
from mlflow.genai import scorer

@scorer
def facts(outputs, expectations):
    if outputs == "raise":
        raise ValueError("unreadable")
    return [Feedback(name=fact, value=fact in outputs.split()) for fact in expectations["expected_facts"]]

@scorer
def with_total(outputs, expectations):
    found = facts(outputs, expectations)
    return [*found, Feedback(name="total", value=sum(each.value for each in found))]
"""


def rows(count, found="ab"):
    """Row `n` expects the facts `an`, `bn` and `cn`, and has those whose letters are in `found`."""
    return [
        {
            "id": n,
            "outputs": " ".join(f"{letter}{n}" for letter in found),
            "expectations": {"expected_facts": [f"{letter}{n}" for letter in "abc"]},
            "tags": {"group": f"g{n % 1000}"},
        }
        for n in range(count)
    ]


def run(scorebox, data, *flags, scorer="facts", exit=0):
    spec = f"{scorebox.write('facts.py', SCORERS)}#{scorer}"
    return scorebox.json("run", scorebox.write("data.jsonl", data), "-s", spec, *flags, exit=exit)


def test_no_score_is_lost_among_30_000_names(scorebox):
    summary = run(scorebox, rows(10_000), "--slice", "group")
    assert (summary["error_rows"], summary["failed_rows"]) == (0, 10_000)
    assert summary["metrics"] == {f"{letter}{n}/mean": float(letter != "c") for n in range(10_000) for letter in "abc"}
    last = summary["feedback"]["c9999"]
    assert (last["scored"], last["skipped"], last["errors"], last["rare"]) == (1, 9999, 0, True)

    group = summary["slices"]["group"]["g7"]
    assert list(group["feedback"]) == [f"{letter}{n}" for n in range(7, 10_000, 1000) for letter in "abc"]
    assert (group["feedback"]["a7"]["skipped"], group["metrics"]["c1007/mean"]) == (9, 0.0)
    values = {key: value for key, value in scorebox.rows()[-1].items() if "/" in key}
    assert values == {"a9999/value": True, "b9999/value": True, "c9999/value": False}


def test_the_summary_has_one_note_in_place_of_the_rare_names(scorebox):
    run(scorebox, rows(2000), "--slice", "group", scorer="with_total")
    printed = scorebox("show").stdout
    assert "gave 6,000 values under 6,000 rare names, such as `a0`, and 2,000 of them failed" in printed
    assert set(re.findall(r"\w+/mean", printed)) == {"total/mean"}


@pytest.mark.parametrize(("count", "is_rare"), [(50, False), (51, True)])
def test_names_are_rare_only_among_more_than_50(scorebox, count, is_rare):
    data = [{"outputs": "x", "expectations": {"expected_facts": [f"f{n}"]}} for n in range(count)]
    assert run(scorebox, data)["feedback"]["f0"].get("rare", False) is is_rare


def test_rare_names_are_compared_and_summed_up(scorebox):
    base = run(scorebox, rows(2000), scorer="with_total")["run_id"]
    # The candidate is in another order, lacks the first 100 rows and has 50 more.
    candidate = run(scorebox, rows(2050, found="c")[:99:-1], "--slice", "group", scorer="with_total")["run_id"]
    changes = scorebox.json("compare", base, candidate)
    deltas = {f"{letter}{n}": 1 if letter == "c" else -1 for n in range(100, 2000) for letter in "abc"}
    assert {name: change["delta"] for name, change in changes["feedback"].items()} == deltas | {"total": -1}
    assert set(changes["slices"]["group"]["g7"]["feedback"]) == {"total", "a1007", "b1007", "c1007"}
    assert changes["warnings"] == [
        "Only the candidate has `a2049`. The same goes for 149 other rare names.",
        "Only the base has `a0`. The same goes for 299 other rare names.",
    ]
    printed = scorebox("compare", base, candidate).stdout
    assert "5,700 rare feedback names, on which 1,900 values improved and 3,800 regressed" in printed
    assert "Regressed on `a1999`" in printed and printed.count("\n") < 250

    scorebox("report", candidate, "--baseline", base, "-o", "run.html")
    page = (scorebox.folder / "run.html").read_text()
    overview = json.loads(re.search(r'<script id="report" type="application/json">(.*?)</script>', page)[1])
    assert [card["name"] for card in overview["cards"]] == [name for name, _ in overview["changes"]] == ["total"]


def test_a_failed_call_fails_its_row_and_not_the_facts_of_other_rows(scorebox):
    data = rows(100, found="abc")
    data[5]["outputs"] = "raise"
    failing = "facts(on_error='fail')"
    summary = run(scorebox, data, scorer=failing)
    assert (summary["failed_rows"], summary["metrics"]["a0/mean"]) == (1, 1.0)
    [failed] = scorebox.rows("latest", "--failed")
    assert [key for key in failed if key.endswith("/passed")] == ["facts/passed"]

    [gate] = run(scorebox, data, "--gate", "a0 >= 1", scorer=failing, exit=3)["gates"]
    assert "`a0` has errors on 1 row" in gate["reason"]
    run(scorebox, data, "--gate", "a0 >= 1", "--max-errors", 1, scorer=failing)


def test_a_gate_on_a_rare_name_in_a_slice_without_it_has_no_value(scorebox):
    [gate] = run(scorebox, rows(100), "--slice", "group", "--gate", "a0[group=g1] >= 1", exit=3)["gates"]
    assert "`a0` has no value" in gate["reason"]


def test_a_table_of_too_many_columns_gives_the_rare_names_one(scorebox):
    summary = run(scorebox, rows(700), scorer="with_total")
    scorebox("show", "--format", "csv", "-o", "rows.csv")
    with (scorebox.folder / "rows.csv").open() as file:
        last = list(csv.DictReader(file))[-1]
    assert {key for key in last if "/" in key} == {"total/value", "with_total/rare_names/value"}
    shared = json.loads(last["with_total/rare_names/value"])
    assert shared == {"a699/value": True, "b699/value": True, "c699/value": False}

    scorebox("show", "--format", "parquet", "-o", "rows.parquet")
    for export in ("rows.csv", "rows.parquet"):
        assert scorebox.json("run", export, "-s", "facts.py#with_total")["metrics"] == summary["metrics"]


def test_rare_names_go_to_mlflow_and_come_back_from_it(scorebox, tracking, monkeypatch):
    monkeypatch.setenv("MLFLOW_GENAI_EVAL_MAX_WORKERS", "1")
    # More names than a run may have scorers, or a batch metrics.
    facts = [[f"{n}-{each}" for each in range(92)] for n in range(11)]
    data = [
        {"inputs": {"n": n}, "outputs": own[0], "expectations": {"expected_facts": own}} for n, own in enumerate(facts)
    ]
    ours = run(scorebox, data)
    defined = runpy.run_path(scorebox.folder / "facts.py")
    theirs = mlflow.genai.evaluate(data=data, scorers=[defined["facts"]]).run_id
    assert mlflow.get_run(ours["mlflow_run_id"]).data.metrics == mlflow.get_run(theirs).data.metrics == ours["metrics"]
    for base in (ours["mlflow_run_id"], theirs):
        changes = scorebox.json("compare", f"mlflow:/runs/{base}", ours["run_id"])["feedback"]
        assert {f"{name}/mean": change["base"] for name, change in changes.items()} == ours["metrics"]


FLOOD = """
from mlflow.entities import Feedback
from mlflow.genai import scorer

def names(prefix, n, width):
    return [Feedback(name=f"{prefix}{n}-{each}".ljust(width, "x"), value=1) for each in range(100)]

@scorer
def one(n, width=0):
    return names("a", n, width)

@scorer
def two(n):
    return names("b", n, 0)
"""


@pytest.mark.parametrize(
    ("spec", "fitting_rows", "names"), [("flood.py", 500, 100_000), ("flood.py#one(width=200)", 419, 41_900)]
)
def test_a_plugins_names_are_limited_in_number_and_size(scorebox, spec, fitting_rows, names):
    scorebox.write("flood.py", FLOOD)
    data = scorebox.write("data.jsonl", [{"inputs": {"n": n}, "outputs": ""} for n in range(fitting_rows + 1)])
    assert len(scorebox.json("run", data, "-s", spec, "--limit", fitting_rows)["metrics"]) == names
    [error, *_] = scorebox.json("run", data, "-s", spec, exit=3)["errors"]
    assert error["code"] == "INVALID_SCORER_VALUE" and "100,000 feedback names, or their 8 MiB" in error["message"]
