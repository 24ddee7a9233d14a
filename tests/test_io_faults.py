"""A disk that fails is not bad usage, and leaves no earlier verdict in sight."""

import subprocess
from pathlib import Path

import pytest
from conftest import BINARY

ROWS = [{"outputs": "a", "expected_response": "a"}]
RUN = ["run", "rows.jsonl", "-s", "exact_match"]

pytestmark = pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")


@pytest.mark.parametrize(
    "command",
    [
        ["report", "-o", "full.md"],
        ["report", "-o", "full.html"],
        ["show", "--format", "csv", "-o", "full.md"],
        ["show", "--format", "parquet", "-o", "full.md"],
        ["resume", "--junit", "full.md"],
    ],
)
def test_a_full_device_gives_exit_3(scorebox, command):
    scorebox.write("rows.jsonl", ROWS)
    scorebox(*RUN)
    for name in ("full.md", "full.html"):
        (scorebox.folder / name).symlink_to("/dev/full")
    assert "No space left" in scorebox(*command, exit=3).stderr


def test_no_earlier_verdict_outlives_a_fault(scorebox):
    scorebox.write("rows.jsonl", ROWS)
    arguments = [*RUN, "--name", "nightly", "--junit", "gates.xml"]
    scorebox(*arguments)
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [BINARY, *arguments], cwd=scorebox.folder, env=scorebox.env, stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 3 and "No space left" in done.stderr
    assert not (scorebox.folder / "gates.xml").exists()
    assert [scorebox.json("show", run)["status"] for run in ("latest", "nightly")] == ["failed", "failed"]
