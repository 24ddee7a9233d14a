"""Plugins on the Rust SDK, built and run as a third party would."""

import json
import random
import re
import subprocess

import pytest
from conftest import BINARY, ROOT, TOOLS
from made_up import tagged, word_problems

pytest_plugins = ["mock_model"]

EXAMPLE = ROOT / "examples" / "rust-scorer"

# What the guide's listings leave out.
EXTRA_SCORERS = """
#[scorer]
fn brittle(answer: &str) -> bool {
    assert!(answer != "boom", "cannot take {answer}");
    true
}

#[scorer]
fn moody(answer: &str) -> scorebox_sdk::Result<Vec<scorebox_sdk::Feedback>> {
    use scorebox_sdk::{Failure, Feedback};
    let count_to = |end: u64| (0..end).map(std::hint::black_box).count() as f64;
    Ok(match answer {
        "skip" => vec![],
        "fail" => return Err(Failure::new("cannot say")),
        "panic" => panic!("out of sorts"),
        "yes" => vec![Feedback::new(true)],
        "reasoned" => vec![Feedback::new(false).rationale("because")],
        "slow" => vec![Feedback::new(count_to(500_000))],
        "endless" => vec![Feedback::new(count_to(u64::MAX))],
        _ => vec![Feedback::new(answer.len() as f64)],
    })
}

#[scorer]
fn user_turns(turns: &[scorebox_sdk::trace::Turn], session: &[scorebox_sdk::trace::Trace]) -> bool {
    turns.len() == session.len() && turns.iter().all(|turn| turn.user.is_some()) && session[0].spans[0].parent.is_none()
}
"""


@pytest.fixture(scope="module", autouse=True)
def shared_target():
    """Compiles the SDK once for all projects and all runs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CARGO_TARGET_DIR", str(TOOLS / "rust-guests"))
        yield


def build(project, output):
    subprocess.run(["cargo", "test", "--quiet"], cwd=project, check=True)
    subprocess.run([BINARY, "build", project, "-o", output], check=True)
    return output


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return build(EXAMPLE, tmp_path_factory.mktemp("example") / "solutions.wasm")


@pytest.fixture(scope="module")
def guide(tmp_path_factory):
    """Every listing of the guide, as one plugin."""
    project = tmp_path_factory.mktemp("guide")
    source = "".join(re.findall(r"```rust(?: \S+)?\n(.*?)```", (ROOT / "docs/guides/rust.md").read_text(), re.S))
    # Each listing imports what it uses, so that together they would repeat names.
    names = {name for names in re.findall(r"^use scorebox_sdk::\{(.*)\};", source, re.M) for name in names.split(", ")}
    source = re.sub(r"^use scorebox_sdk::\{.*\n", "", source, flags=re.M) + EXTRA_SCORERS
    source = source.replace(
        "[cites_sources]", "[cites_sources, failed_calls, avoids, polite, app, brittle, moody, user_turns]"
    )
    (project / "src").mkdir()
    (project / "src/lib.rs").write_text(f"use scorebox_sdk::{{{', '.join(names)}}};\n{source}")
    # Under the example's name, cargo would take one for the other in the target folder that they share.
    for name in ["Cargo.toml", "Cargo.lock"]:
        text = (EXAMPLE / name).read_text().replace("worked-solutions", "guide")
        (project / name).write_text(text.replace("../..", ROOT.as_posix()))
    return build(project, project / "guide.wasm")


def test_the_example_scores_its_rows(scorebox, example):
    summary = scorebox.json("run", EXAMPLE / "solutions.jsonl", "-s", "numeric_match", "-s", example)
    assert summary["metrics"]["extra_steps/max"] == 1
    assert [row.get("sums_add_up/value") for row in scorebox.rows()] == [True, False, None]
    assert scorebox.rows()[1]["sums_add_up/rationale"] == "6*8=46 is wrong."
    assert "How far a stated result may be" in json.dumps(scorebox.json("scorers", example))


def test_the_example_runs_beside_a_built_in(scorebox, example):
    problems = word_problems(1000)
    scorebox("run", scorebox.write("rows.jsonl", problems), "-s", "numeric_match", "-s", example)
    rows = scorebox.rows()
    for name, tag in [("numeric_match", "is_right"), ("sums_add_up", "is_right"), ("extra_steps", "has_detour")]:
        assert [row[f"{name}/value"] for row in rows] == tagged(problems, tag), name


def test_a_panic_costs_one_row_and_says_why(scorebox, guide):
    data = scorebox.write("rows.jsonl", [{"outputs": text} for text in ["fine", "boom", "fine"]])
    scorebox("run", data, "-s", f"{guide}#brittle", "-s", f"{guide}#avoids(words=['boom'])", exit=3)
    rows = scorebox.rows()
    assert [row.get("brittle/value") for row in rows] == [True, None, True]
    assert [row["avoids/value"] for row in rows] == [True, False, True]
    assert rows[1]["brittle/error_code"] == "TRAP"
    assert re.search(r"src/lib.rs:\d+:\d+: cannot take boom", rows[1]["brittle/error_message"])


def test_rows_that_share_a_call_keep_their_own_results_and_fuel(scorebox, guide):
    common = {"skip": None, "fail": "SCORER_ERROR", "yes": True, "reasoned": False, "é": 2, "": 0}
    rare = {"panic": "TRAP", "endless": "FUEL_EXHAUSTED", "x" * 20_000: 20_000}
    answers = random.Random(1).choices([*common, *rare], [500] * len(common) + [2] * len(rare), k=6000)
    # Each fits the fuel of a row, but they do not fit it together.
    answers[5000:5030] = ["slow"] * 30
    data = scorebox.write("rows.jsonl", [{"outputs": answer} for answer in answers])
    scorebox("run", data, "-s", f"{guide}#moody", "--fuel", "20000000", exit=3)
    rows = scorebox.rows()
    expected = common | rare | {"slow": 500_000}
    assert [row.get("moody/error_code") or row.get("moody/value") for row in rows] == [*map(expected.get, answers)]
    assert [row.get("moody/rationale") == "because" for row in rows] == [answer == "reasoned" for answer in answers]


def test_typed_traces_give_a_corpus_metric_and_conversations(scorebox, guide):
    fixtures = ROOT / "tests/fixtures/mlflow"
    metrics = scorebox.json("run", fixtures / "traces-agent.jsonl", "-s", f"{guide}#failed_calls")["metrics"]
    spans = [span for line in (fixtures / "traces-agent.jsonl").open() for span in json.loads(line)["data"]["spans"]]
    tools = [span for span in spans if span["attributes"]["mlflow.spanType"] == '"TOOL"']
    failed = [span for span in tools if "ERROR" in span["status"]["code"]]
    assert failed
    assert metrics["failed_calls/corpus"] == pytest.approx(len(failed) / len(tools))

    summary = scorebox.json("run", fixtures / "traces-sessions.jsonl", "-s", f"{guide}#user_turns")
    assert summary["metrics"]["user_turns/mean"] == 1
    assert summary["feedback"]["user_turns"]["scored"] < summary["rows"]


def test_a_scorer_reaches_the_model_once_it_is_granted(scorebox, model, guide):
    data = scorebox.write("rows.jsonl", [{"outputs": "Thank you"}, {"outputs": "Go away"}])
    model.answer = lambda request: "Yes." if request.last == "Thank you" else "Hard to say"
    assert "llm" in scorebox("run", data, "--model=openai:/m", "-s", f"{guide}#polite", exit=2).stderr
    scorebox("run", data, "--model=openai:/m", "-s", f"{guide}#polite(allow={{llm=true}})", exit=3)
    thanked, dismissed = scorebox.rows()
    assert (thanked["polite/value"], dismissed["polite/error_code"]) == (True, "JUDGE_REPLY")
