"""Runs the suite on the base commit, then on the checkout against that, and exits as the second run does."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runner import fail, set_output, summarise

# Other events can run a stranger's commit with the right to write the default branch's cache.
EVENTS_THAT_SAVE = ("push", "pull_request", "schedule")


@dataclass
class Base:
    """What came of scoring the base commit."""

    is_scored: bool = False
    # Why it is not, for the summary.
    remark: str = ""
    has_failed: bool = False
    skipped_scorers: list[str] = field(default_factory=list)


def git(*arguments: str) -> str:
    done = subprocess.run(["git", *arguments], capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode != 0:
        fail(f"`git {' '.join(arguments)}` failed: {done.stderr.strip()}")
    return done.stdout.strip()


def git_has(name: str) -> bool:
    return subprocess.run(["git", "cat-file", "-e", name], stderr=subprocess.DEVNULL).returncode == 0


def scorebox(*arguments: str | Path) -> int:
    return subprocess.run([os.environ["SCOREBOX_BINARY"], *arguments], stdin=subprocess.DEVNULL).returncode


def has_secrets(event: dict[str, Any]) -> bool:
    if os.environ["GITHUB_ACTOR"] == "dependabot[bot]":
        return False
    if "pull_request" not in event:
        return True
    # A fork that has been deleted is null.
    source = event["pull_request"]["head"]["repo"] or {}
    return bool(source.get("full_name") == os.environ["GITHUB_REPOSITORY"])


def base_commit(event: dict[str, Any]) -> str | None:
    if "merge_group" in event:
        return str(event["merge_group"]["base_sha"])
    if "pull_request" not in event:
        return None
    # The checkout is usually a trial merge. Its first parent may be newer than the base that the event names, and
    # what others changed in between is not this pull request's doing.
    header = git("cat-file", "commit", "HEAD").partition("\n\n")[0]
    parents: list[str] = re.findall(r"^parent (\w+)$", header, re.MULTILINE)
    if parents[1:] == [event["pull_request"]["head"]["sha"]]:
        return parents[0]
    return str(event["pull_request"]["base"]["sha"])


@contextlib.contextmanager
def checked_out(commit: str) -> Iterator[None]:
    """Switches the job's own checkout, and puts it back with the edits of earlier steps.

    A second checkout would lack what the job installed, and an app installed with `pip install -e` would still be the
    pull request's: it would be compared with itself, and always pass.
    """
    place = git("branch", "--show-current") or git("rev-parse", "HEAD")
    edits = git("stash", "create")
    git("checkout", "--quiet", "--detach", commit)
    try:
        yield
    finally:
        git("checkout", "--quiet", "--force", place, "--")
        if edits:
            git("stash", "apply", "--quiet", "--index", edits)


def score_base(commit: str | None, suite: str, flags: list[str]) -> Base:
    if commit is None:
        return Base(remark="Only a pull request has a base to compare with.")
    if not git_has(commit):
        git("fetch", "--quiet", "--no-tags", "--depth=1", "origin", commit)
    if not git_has(f"{commit}:./{Path(os.path.relpath(suite)).as_posix()}"):
        return Base(remark="The suite is new, so there is no base to compare with.")

    print(f"::group::The base commit, {commit}", flush=True)
    command = [os.environ["SCOREBOX_BINARY"], "run", *flags, "--name=base", "--json", "--", suite]
    # Python would take the base's bytecode for that of a file of the same size that is checked out in the same second.
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    with checked_out(commit):
        done = subprocess.run(command, env=variables, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    print("::endgroup::", flush=True)
    # Its own gates may fail, and so may some rows. A regression gate knows when too few are left.
    try:
        return Base(is_scored=True, skipped_scorers=list(json.loads(done.stdout)["skipped_scorers"]))
    except (ValueError, KeyError):
        return Base(remark="**The base commit could not be scored.** The log says why.", has_failed=True)


def needs_base(gate: str) -> bool:
    return "no_regression" in gate


def can_check(gate: str, base: Base, with_secrets: bool) -> bool:
    if not base.is_scored:
        # Without a run, nothing says which scorers need a key.
        return with_secrets and not needs_base(gate)
    without_slices = re.sub(r"\[.*?\]", "", gate)
    patterns = [rf"(?<![\w/-]){re.escape(name)}(?![\w-])" for name in base.skipped_scorers]
    return not any(re.search(pattern, without_slices) for pattern in patterns)


def write_reports(folder: Path) -> None:
    if scorebox("report", "candidate", "-o", folder / "summary.md") == 0:
        summarise((folder / "summary.md").read_text(encoding="utf-8"))
        scorebox("report", "candidate", "-o", folder / "report.html")
    else:
        summarise("**The suite could not be run.** The log says why.")
    for output, name in [("report", "report.html"), ("junit", "junit.xml")]:
        if (folder / name).exists():
            set_output(output, folder / name)


def main() -> int:
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    suite = os.environ["INPUT_SUITE"]
    gates = [line.strip() for line in os.environ["INPUT_GATES"].splitlines() if line.strip()]
    try:
        flags = shlex.split(os.environ["INPUT_ARGUMENTS"])
    except ValueError as error:
        fail(f"Cannot read the input `arguments`: {error}")
    # Anywhere else, a missing key is a mistake, and must not pass for a clean run.
    with_secrets = has_secrets(event)
    if not with_secrets:
        flags.append("--skip-unavailable")
    folder = Path(tempfile.mkdtemp(prefix="scorebox-results-", dir=os.environ["RUNNER_TEMP"]))
    os.environ["SCOREBOX_DIR"] = str(folder / "store")

    base = score_base(base_commit(event), suite, flags)
    checked = [gate for gate in gates if can_check(gate, base, with_secrets)]
    flags += [f"--gate={gate}" for gate in checked]
    if base.is_scored:
        flags.append("--baseline=base")
    code = scorebox("run", *flags, "--name=candidate", "--junit", folder / "junit.xml", "--", suite)

    write_reports(folder)
    if base.remark:
        summarise(base.remark)
    unchecked = [gate for gate in gates if gate not in checked]
    if unchecked:
        summarise("These gates were not checked:\n\n" + "\n".join(f"- `` {gate} ``" for gate in unchecked))
    has_replies = Path(os.environ["SCOREBOX_CACHE_DIR"], "replies-v1").is_dir()
    if has_replies and with_secrets and os.environ["GITHUB_EVENT_NAME"] in EVENTS_THAT_SAVE:
        set_output("save-replies", "true")
    if base.has_failed and unchecked:
        fail("The base commit could not be scored, so a regression cannot be ruled out.")
    return code


if __name__ == "__main__":
    sys.exit(main())
