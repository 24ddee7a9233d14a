"""The steps of the manual's GitHub job, run as a runner would run them."""

import os
import subprocess

import pytest
import yaml
from conftest import BINARY, ROOT
from mock_model import verdict
from test_docs import blocks

SUITE = 'data = "cases.jsonl"\nscorers = ["non_empty", "correctness"]\n'


def check_out(scorebox, folder, answer):
    rows = [{"question": f"{number}?", "outputs": answer, "expected_response": "good"} for number in range(30)]
    scorebox.write(f"{folder}/evals/cases.jsonl", rows)
    scorebox.write(f"{folder}/evals/suite.toml", SUITE)


@pytest.mark.parametrize(
    ("base", "candidate", "has_secret", "code"),
    [("good", "good", True, 0), ("good", "worse", True, 1), (None, "worse", True, 0), ("good", "worse", False, 0)],
    ids=["same", "regression", "adds the suite", "from a fork"],
)
def test_the_job_fails_only_on_a_regression(scorebox, model, base, candidate, has_secret, code):
    [workflow] = [text for language, _, text in blocks(ROOT / "docs" / "guides" / "ci.md") if language == "yaml"]
    steps = {step.get("name"): step.get("run") for step in yaml.safe_load(workflow)["jobs"]["evaluate"]["steps"]}
    model.answer = lambda request: verdict("no" if "worse" in request.last else "yes")
    check_out(scorebox, "candidate", candidate)
    if base:
        check_out(scorebox, "base", base)
    scorebox.env.update(SCOREBOX_DIR=str(scorebox.folder / "runs"), GITHUB_STEP_SUMMARY="step.md")
    scorebox.env.update(
        {"PATH": f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}"} | ({} if has_secret else {"OPENAI_API_KEY": ""})
    )
    for name, expected in [("Score", code), ("Report", 0)]:
        done = subprocess.run(
            ["bash", "-e", "-c", steps[name]], cwd=scorebox.folder, env=scorebox.env, capture_output=True
        )
        assert done.returncode == expected, done.stderr
    assert "non_empty" in (scorebox.folder / "step.md").read_text() and (scorebox.folder / "junit.xml").exists()
