"""A run's verdict is its own, and its folder leads to no other."""

import json
import shutil

from replay import graded

REGRESSION = ["--baseline", "base", "--gate", "no_regression(exact_match)"]


def folder_of(scorebox, summary):
    return scorebox.folder / ".scorebox" / "runs" / summary["run_id"]


def record_a_path(folder, path):
    """Makes `folder` one that names its baseline by a path, and has no copy of it."""
    shutil.rmtree(folder / "baseline", ignore_errors=True)
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps({**manifest, "baseline": str(path)}))


def test_the_verdict_stays_when_the_baseline_changes_or_goes(scorebox):
    base = folder_of(scorebox, graded(scorebox, [True] * 10, "--name", "base"))
    summary = graded(scorebox, [True] * 9 + [False], *REGRESSION)
    (base / "results.log").write_bytes(b"")
    assert scorebox.json("show", summary["run_id"]) == summary
    shutil.rmtree(base)
    sent = shutil.move(folder_of(scorebox, summary), scorebox.folder / "sent")
    assert scorebox.json("show", sent) == summary
    scorebox("resume", sent)
    scorebox("report", sent, "-o", "run.md")
    assert "Regressed on `exact_match`: 1 of 1 row" in (scorebox.folder / "run.md").read_text()


def test_merged_shards_keep_their_baseline(scorebox):
    base = folder_of(scorebox, graded(scorebox, [True] * 20, "--name", "base"))
    shards = [graded(scorebox, [False] * 20, "--baseline", "base", "--shard", f"{i}/2")["run_id"] for i in (1, 2)]
    shutil.rmtree(base)
    scorebox("merge", *shards, "--gate", "no_regression(exact_match)", exit=1)


def test_a_folder_from_elsewhere_cannot_name_one_of_the_users_runs(scorebox):
    private = folder_of(scorebox, graded(scorebox, [True] * 10, "--name", "base"))
    sent = scorebox.folder / "inbox" / "runs" / "sent"
    shutil.move(folder_of(scorebox, graded(scorebox, [False] * 10, *REGRESSION, exit=1)), sent)
    record_a_path(sent, private)
    (sent.parent / private.name).symlink_to(private)
    summary = scorebox.json("show", sent)
    assert "baseline" not in summary and "no usable copy of its baseline" in summary["gates"][0]["reason"]
    scorebox("report", sent, "-o", "run.md")
    assert private.name not in (scorebox.folder / "run.md").read_text()


def test_a_run_without_a_copy_finds_its_baseline_in_its_own_store(scorebox):
    base = graded(scorebox, [True] * 10, "--name", "base")
    summary = graded(scorebox, [True] * 10, *REGRESSION)
    record_a_path(folder_of(scorebox, summary), f"/moved/.scorebox/runs/{base['run_id']}")
    assert scorebox.json("show") == summary
