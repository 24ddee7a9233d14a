"""`passes_tests` on HumanEval samples, beside the `human-eval` package."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from harness import ROOT, TOOLS, Bench, Dataset, Timing, process, require, require_same, run_once
from report import Line, sooner

SAMPLES = Path(os.environ.get("SCOREBOX_TEST_DATA", ROOT.parent / "shared" / "data")) / "humaneval" / "samples.jsonl"
HUMAN_EVAL = "human-eval==1.0.3"
PEER = """
import json, os
from human_eval.evaluation import evaluate_functional_correctness as evaluate
found = evaluate("samples.jsonl", [1, 5, 10], len(os.sched_getaffinity(0)), 3.0, "problems.jsonl")
print(json.dumps({f"passes_tests/pass_at_{key[5:]}": value for key, value in found.items()}))
"""


def measure(bench: Bench) -> Iterator[Line]:
    require(SAMPLES.exists(), f"{SAMPLES} is absent; docs/development.md says what goes there")
    require(bool(shutil.which("bwrap")), "human-eval has no sandbox, so it needs bubblewrap; install that")
    lines = SAMPLES.read_text().splitlines(keepends=True)
    lines = lines[: bench.scaled(len(lines)) // 10 * 10]
    data = Dataset(bench.folder / "rows.jsonl", len(lines))
    data.path.write_text("".join(lines))
    bench.run(replace(data, path=first_row(bench, lines), rows=1), ["passes_tests"])
    ours = bench.median(lambda: run_once(data, ["passes_tests"], "--attempts-by", "task", "--k", "1,5,10"))
    theirs = bench.median(lambda: human_eval(bench, lines))
    require_same(ours, theirs)
    work = f"`passes_tests`, {data.rows:,} samples"
    cpu = [replace(timing, seconds=timing.cpu_seconds) for timing in (ours, theirs)]
    yield sooner(f"{work}: processor time", cpu[0], "`human-eval` 1.0.3", cpu[1], 5)
    yield sooner(f"{work}: time on the clock", ours, "`human-eval` 1.0.3", theirs)


def first_row(bench: Bench, lines: list[str]) -> Path:
    path = bench.folder / "first.jsonl"
    path.write_text(lines[0])
    return path


def human_eval(bench: Bench, lines: list[str]) -> Timing:
    """In namespaces with no network, where it can write only to a scratch folder."""
    packages = TOOLS / "human-eval"
    if not packages.exists():
        subprocess.run(
            [sys.executable, "-m", "uv", "pip", "install", "-q", "--target", packages, HUMAN_EVAL], check=True
        )
    folder = bench.folder / "peer"
    folder.mkdir(exist_ok=True)
    rows = [json.loads(line) for line in lines]
    samples = [{"task_id": row["tags"]["task"], "completion": row["outputs"]} for row in rows]
    problems = [{"task_id": row["tags"]["task"], **row["inputs"], **row["expectations"]} for row in rows]
    for name, records in [("samples", samples), ("problems", problems)]:
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    jail = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", "/var/tmp", "--bind", str(folder), str(folder)]
    jail += ["--chdir", str(folder), "--unshare-all", "--as-pid-1", "--clearenv", "--setenv", "TMPDIR", "/var/tmp"]
    # With no packages but its own, as a sample that imports one then passes or fails by what is installed.
    timing = process(*jail, "--setenv", "PYTHONPATH", packages, sys.executable, "-S", "-c", PEER, rows=len(rows))
    return replace(timing, metrics=json.loads(timing.printed.splitlines()[-1]))
