"""A result never replaces an input, and never outlives the run that failed to renew it."""

import os

import pytest

ROWS = [{"inputs": {"q": "a"}, "outputs": "a", "expected_response": "a"}] * 3
SUITE = 'data = "d.jsonl"\nname = "nightly"\nscorers = ["exact_match"]\ngates = ["exact_match >= 1"]\n'


@pytest.fixture
def passed(scorebox):
    """The id of a run named `nightly` that passed, with its result files."""
    scorebox.write("d.jsonl", ROWS)
    run = scorebox.json("run", scorebox.write("suite.toml", SUITE), "--junit", "out.xml")["run_id"]
    scorebox("report", "-o", "out.md")
    scorebox("report", "-o", "out.html")
    scorebox("show", "--format", "csv", "-o", "out.csv")
    return run


def contents(scorebox):
    files = [path for path in scorebox.folder.rglob("*") if path.is_file() and "refused" not in path.parts]
    return {path: path.read_bytes() for path in files}


@pytest.mark.parametrize(
    "target", ["d.jsonl", "./new/../d.jsonl", "soft.md", "hard.md", "suite.toml", "RUN/results.log", "RUN/new.md"]
)
def test_no_output_replaces_an_input(scorebox, passed, target):
    os.symlink("d.jsonl", scorebox.folder / "soft.md")
    os.link(scorebox.folder / "d.jsonl", scorebox.folder / "hard.md")
    target = target.replace("RUN", f".scorebox/runs/{passed}")
    before = contents(scorebox)
    for command in [
        ["show", passed, "-o"],
        ["show", passed, "--format", "jsonl", "-o"],
        ["report", passed, "-o"],
        ["resume", passed, "--junit"],
        ["run", "suite.toml", "--junit"],
        ["run", f"run:{passed}", "-s", "non_empty", "--junit"],
        ["optimize", "suite.toml", "-o"],
    ]:
        assert "; name a" in scorebox(*command, target, exit=2).stderr
    assert contents(scorebox) == before


def test_no_output_replaces_a_prompt_or_a_scorers_module(scorebox, model):
    scorebox.write("evals/d.jsonl", ROWS)
    scorebox.write("evals/prompt.md", "Answer {{ q }}")
    scorebox.write("helper.py", "LIMIT = 3\n")
    suite = scorebox.write(
        "evals/s.toml", 'data = "d.jsonl"\npredict = \'chat(model="openai:/m", prompt="prompt.md")\''
    )
    run = scorebox.json("run", suite, "-s", "non_empty")["run_id"]
    before = contents(scorebox)
    for target in ["evals/prompt.md", "helper.py"]:
        for command in [["report", run, "-o"], ["run", suite, "--junit"], ["optimize", suite, "-o"]]:
            assert "would replace" in scorebox(*command, target, exit=2).stderr
    assert contents(scorebox) == before


def test_a_dataset_named_as_the_junit_file_by_a_slip_survives(scorebox, passed):
    scorebox("run", "--junit", "d.jsonl", "typo.jsonl", "-s", "exact_match", exit=2)
    assert (scorebox.folder / "d.jsonl").read_text().count("\n") == 3


@pytest.mark.parametrize(
    "file, content, flags",
    [
        ("d.jsonl", '{"outputs": "a", "expected_response": "a"}\n' * 3000 + "{oops\n", []),
        ("d.jsonl", "{oops\n", []),
        ("suite.toml", SUITE + "oops = [\n", []),
        ("suite.toml", SUITE, ["-s", "no_such_scorer"]),
        ("suite.toml", SUITE, ["--max-errors", "some"]),
    ],
    ids=["late in the data", "early in the data", "suite", "scorer", "flag"],
)
def test_after_exit_2_nothing_says_passed(scorebox, passed, file, content, flags):
    scorebox.write(file, content)
    scorebox("run", "suite.toml", *flags, "--junit", "out.xml", exit=2)
    assert not (scorebox.folder / "out.xml").exists()
    for reference in ["latest", "nightly"]:
        summary = scorebox.json("show", reference)
        assert (summary["status"], summary["verdict"]) == ("failed", "incomplete")
    for name in ["out.md", "out.html"]:
        scorebox("report", "nightly", "-o", name)
        assert "The run failed" in (scorebox.folder / name).read_text()
    scorebox("show", "--format", "csv", "-o", "out.csv", exit=2)
    assert not (scorebox.folder / "out.csv").exists()
    assert "failed" in scorebox("run", f"run:{passed}", "-s", "non_empty", "--baseline", "nightly", exit=2).stderr
    assert "failed" in scorebox("run", "run:latest", "-s", "non_empty", exit=2).stderr
    assert scorebox.json("show", passed)["verdict"] == "passed"


def test_a_report_that_cannot_be_made_leaves_no_earlier_one(scorebox, passed):
    for name in ["out.md", "out.html"]:
        scorebox("report", "absent", "-o", name, exit=2)
        assert not (scorebox.folder / name).exists()


def test_a_refusal_is_not_the_run_that_its_own_mended_command_reads(scorebox, passed):
    for slip in [["-s", "no_such_scorer"], ["--max-errors", "some"]]:
        before = scorebox.json("show")["run_id"]
        command = ["run", "run:latest", "-s", "exact_match", "--baseline", "latest"]
        scorebox(*command, *slip, exit=2)
        assert scorebox.json(*command)["baseline"]["base_run_id"] == before
