"""The GitHub Action, as the guide uses it: on real git repositories, with a release that is served on loopback."""

import hashlib
import io
import itertools
import json
import os
import subprocess
import tarfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from conftest import BINARY, ROOT
from github_runner import ACTION, Runner, expand
from mock_model import KEY, MockServer, Reply, verdict
from test_docs import blocks

[WORKFLOW] = [text for language, _, text in blocks(ROOT / "docs" / "guides" / "ci.md") if language == "yaml"]
[STEP] = [step for step in yaml.safe_load(WORKFLOW)["jobs"]["evaluate"]["steps"] if step.get("id") == "scorebox"]
ACTION_REPOSITORY, TAG = STEP["uses"].split("@")
PACKAGE = "scorebox-x86_64-unknown-linux-gnu"
ARCHIVE = f"{PACKAGE}.tar.gz"
SUITE = 'data = "cases.jsonl"\nscorers = ["non_empty", "correctness"]\n'
ROWS = 12


def suite_with(answer, suite=SUITE):
    rows = [{"question": f"{number}?", "outputs": answer, "expected_response": "good"} for number in range(ROWS)]
    return {"evals/suite.toml": suite, "evals/cases.jsonl": "".join(json.dumps(row) + "\n" for row in rows)}


@pytest.fixture(scope="module")
def assets():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=0, dereference=True) as archive:
        archive.add(BINARY, f"{PACKAGE}/scorebox")
    sums = f"{'0' * 64}  scorebox-0.1.0-abi3.whl\n{hashlib.sha256(packed.getvalue()).hexdigest()}  {ARCHIVE}\n"
    return {ARCHIVE: packed.getvalue(), "SHA256SUMS": sums.encode()}


class Project:
    """A user's repository, and the jobs that GitHub starts for it."""

    def __init__(self, scorebox, runner, server, release):
        self.scorebox = scorebox
        self.server = server
        self.release = release
        self.origin = scorebox.folder / "origin"
        self.runner = runner
        self.run_ids = itertools.count(1)
        # A runner has no settings for git, not even a name.
        self.env = {name: value for name, value in scorebox.env.items() if not name.startswith("GIT")}
        self.env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "no_proxy": "127.0.0.1"}
        self.origin.mkdir()
        self.git("init", "--initial-branch=main")
        self.commit({"README.md": "An app.\n"})

    def git(self, *arguments, folder=None):
        command = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", *arguments]
        done = subprocess.run(command, cwd=folder or self.origin, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, files):
        for name, text in files.items():
            self.scorebox.write(f"origin/{name}", text)
        self.git("add", ".")
        self.git("commit", "--allow-empty", "--message=Change")
        return self.git("rev-parse", "HEAD")

    def push(self, files, event="push", **options):
        return self.job(self.commit(files), event, {}, **options)

    def pull_request(self, files, source="team/app", meanwhile=None, **options):
        base = self.git("rev-parse", "main")
        self.git("checkout", "--detach")
        head = self.commit(files)
        self.git("checkout", "main")
        if meanwhile:
            self.commit(meanwhile)
        self.git("checkout", "--detach")
        self.git("merge", "--no-ff", "--message=Merge", head)
        merge = self.git("rev-parse", "HEAD")
        self.git("update-ref", "refs/pull/1/merge", merge)
        self.git("checkout", "main")
        event = {"pull_request": {"base": {"sha": base}, "head": {"sha": head, "repo": {"full_name": source}}}}
        checkout = head if options.pop("checks_out_head", False) else merge
        return self.job(checkout, "pull_request", event, **{"key": KEY if source == "team/app" else ""} | options)

    def job(self, commit, event_name, event, key=KEY, ref=TAG, actor="ada", earlier_steps=None, **inputs):
        """Checks out `commit` as actions/checkout does, and runs the guide's step with `inputs` changed."""
        run_id = str(next(self.run_ids))
        self.workspace = self.scorebox.folder / f"workspace {run_id}"
        self.git("init", self.workspace)
        self.git("remote", "add", "origin", self.origin.as_uri(), folder=self.workspace)
        self.git("fetch", "--depth=1", "origin", commit, folder=self.workspace)
        self.git("checkout", commit, folder=self.workspace)
        for name, text in (earlier_steps or {}).items():
            (self.workspace / name).write_text(text)
        status = self.git("status", "--porcelain", folder=self.workspace)

        github = {
            "server_url": self.server.origin,
            "repository": "team/app",
            "action_repository": ACTION_REPOSITORY,
            "action_ref": ref,
            "actor": actor,
            "event_name": event_name,
            "event_path": str(self.scorebox.folder / self.scorebox.write("event.json", json.dumps(event))),
            "run_id": run_id,
            "run_attempt": "1",
        }
        env = self.env | {name: expand(value, {"secrets.OPENAI_API_KEY": key}) for name, value in STEP["env"].items()}
        job = self.runner.use_action(self.workspace, STEP["with"] | inputs, github, env)
        assert "Traceback" not in job.log and "panicked" not in job.log, job.log
        # Later steps must find the checkout as it was.
        assert self.git("rev-parse", "HEAD", folder=self.workspace) == commit
        assert self.git("status", "--porcelain", folder=self.workspace) == status
        return job


@pytest.fixture
def project(scorebox, cache, model, assets):
    release = dict(assets)

    def serve(request):
        name = request.path.removeprefix(f"/{ACTION_REPOSITORY}/releases/download/{TAG}/")
        return Reply(body=release[name]) if name in release else Reply(status=404)

    model.answer = lambda request: verdict("no" if "worse" in request.last else "yes")
    with MockServer(serve) as server:
        yield Project(scorebox, Runner(cache), server, release)


def gates_of(job):
    """Whether each gate in the JUnit file passed."""
    cases = ElementTree.parse(job.outputs["junit"]).iter("testcase")
    return {
        case.get("name"): not {"failure", "error"} & {child.tag for child in case}
        for case in cases
        if case.get("classname").endswith("gates")
    }


def test_a_pull_request_that_changes_no_answer_passes(project):
    project.commit(suite_with("good"))
    job = project.pull_request({"README.md": "A fine app.\n"})
    assert job.code == 0, job.log
    assert gates_of(job) == {"no_regression(correctness)": True, "no_regression(non_empty)": True}
    assert "no_regression(correctness)" in job.summary and "not checked" not in job.summary
    assert "<html" in Path(job.outputs["report"]).read_text()
    assert Path(job.path, "scorebox").read_bytes() == BINARY.read_bytes()


@pytest.mark.parametrize("checks_out_head", [False, True])
def test_a_regression_fails_the_job_and_is_reported(project, checks_out_head):
    project.commit(suite_with("good"))
    job = project.pull_request(suite_with("worse"), checks_out_head=checks_out_head)
    assert job.code == 1, job.log
    assert gates_of(job) == {"no_regression(correctness)": False, "no_regression(non_empty)": True}
    assert "no_regression(correctness)" in job.summary and Path(job.outputs["report"]).exists()
    assert len(project.runner.caches) == 1


def test_what_others_merged_meanwhile_is_not_held_against_it(project):
    project.commit(suite_with("good"))
    job = project.pull_request({"README.md": "A fine app.\n"}, meanwhile=suite_with("worse"))
    assert job.code == 0 and len(gates_of(job)) == 2, job.log


@pytest.mark.parametrize(
    ("sender", "answer", "code"),
    [({"source": "stranger/app"}, "worse", 0), ({"source": "stranger/app"}, "", 1)]
    + [({"actor": "dependabot[bot]", "key": ""}, "worse", 0)],
)
def test_without_secrets_the_checks_still_gate_and_the_judges_do_not(project, model, sender, answer, code):
    project.commit(suite_with("good"))
    job = project.pull_request(suite_with(answer), **sender)
    assert job.code == code, job.log
    assert gates_of(job) == {"no_regression(non_empty)": code == 0}
    assert "no_regression(correctness)" in job.summary.partition("not checked")[2]
    assert model.requests == [] and project.runner.caches == {}


def test_a_key_that_is_missing_at_home_is_no_pass(project):
    job = project.push(suite_with("good"), key="")
    assert job.code == 2 and "OPENAI_API_KEY" in job.log
    assert "could not be run" in job.summary and job.outputs == {"report": "", "junit": ""}


@pytest.mark.parametrize(
    ("source", "code", "judged"), [("team/app", 1, {"correctness > 0.5": False}), ("stranger/app", 0, {})]
)
def test_a_new_suite_meets_the_gates_that_need_no_base(project, source, code, judged):
    files = suite_with("worse", SUITE + 'gates = ["non_empty >= 1"]')
    job = project.pull_request(files, source, gates="no_regression(non_empty)\n\ncorrectness > 0.5")
    assert job.code == code, job.log
    assert gates_of(job) == {"non_empty >= 1": True} | judged
    assert "The suite is new" in job.summary and "no_regression(non_empty)" in job.summary.partition("not checked")[2]


def test_a_base_that_fails_its_gates_is_compared_with_and_a_broken_one_is_no_pass(project):
    gated = SUITE + 'gates = ["correctness >= 1"]'
    project.commit(suite_with("worse", gated))
    job = project.pull_request(suite_with("good", gated))
    assert job.code == 0 and len(gates_of(job)) == 3, job.log

    project.commit(suite_with("good", "scorers = 1"))
    job = project.pull_request(suite_with("good"))
    assert job.code == 2 and "could not be scored" in job.summary and "correctness" in job.summary


def test_a_push_caches_replies_and_nothing_else(project, model):
    job = project.push(suite_with("good"))
    assert job.code == 0 and gates_of(job) == {}, job.log
    [(path, files)] = project.runner.caches.values()
    assert path.name == "replies-v1" and KEY.encode() not in b"".join(files.values())
    assert project.pull_request({}).code == 0 and len(model.requests) == ROWS

    saved = list(project.runner.caches)
    assert project.push({}, event="issue_comment").code == 0 and len(model.requests) == ROWS
    assert project.push({}, cache="false").code == 0 and len(model.requests) == 2 * ROWS
    assert list(project.runner.caches) == saved


def test_the_base_runs_its_own_app_with_what_the_job_installed(project):
    suite = 'data = "cases.jsonl"\nscorers = ["exact_match"]\npredict = \'python(call="app:answer")\'\n'
    app = "from installed import WORDS\ndef answer(question): return WORDS[{}]\n"
    cases = "".join(json.dumps({"question": f"{n}?", "expected_response": "good"}) + "\n" for n in range(ROWS))
    files = {"suite.toml": suite, "cases.jsonl": cases, "app.py": app.format(0), ".gitignore": "__pycache__"}
    project.commit({f"service/{name}": text for name, text in files.items()})
    job = project.pull_request(
        {"service/app.py": app.format(1)},
        earlier_steps={"service/installed.py": "WORDS = ['good', 'bad']", "README.md": "Edited."},
        suite="suite.toml",
        gates="no_regression(exact_match)",
        **{"working-directory": "service"},
    )
    assert job.code == 1 and gates_of(job) == {"no_regression(exact_match)": False}, job.log
    assert (project.workspace / "README.md").read_text() == "Edited."


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (ARCHIVE, lambda content: content + b"\0", "but SHA256SUMS lists"),
        ("SHA256SUMS", lambda content: content.replace(b".tar.gz", b".tar.gz.sig"), "has no checksum"),
    ],
)
def test_a_release_with_a_bad_checksum_is_not_installed(project, model, name, damage, message):
    project.release[name] = damage(project.release[name])
    job = project.push(suite_with("good"))
    assert job.code == 2 and message in job.log
    assert job.path == "" and list(project.runner.temporary.iterdir()) == [] and model.requests == []


def test_an_action_that_is_pinned_to_a_commit_needs_a_version(project):
    job = project.push(suite_with("good"), ref="a" * 40)
    assert job.code == 2 and "give that tag as `version`" in job.log
    project.server.script(Reply(status=503))
    assert project.push({}, ref="a" * 40, version=TAG).code == 0


def test_the_event_that_gives_a_fork_secrets_is_refused(project):
    job = project.push(suite_with("good"), event="pull_request_target")
    assert job.code == 2 and "Use `pull_request`" in job.log and project.server.requests == []


def test_inputs_are_never_code(project, model):
    assert [step["run"] for step in ACTION["runs"]["steps"] if "${{" in step.get("run", "")] == []
    name = "evals/$(touch ran) `touch ran`'; touch ran; \".toml"
    project.commit(suite_with("good") | {name: SUITE})
    job = project.pull_request({}, suite=name, arguments="--limit 3 --tag 'note=$(touch ran)'")
    assert job.code == 0 and len(gates_of(job)) == 2 and len(model.requests) == 3, job.log
    assert list(project.scorebox.folder.rglob("ran")) == []
