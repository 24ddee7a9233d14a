"""A run folder is for its owner to read, and one from elsewhere takes memory in proportion to what it holds."""

import json
import os
import shutil
import struct
import subprocess
import sys
import zlib

import pytest
from conftest import BINARY

MOST_BYTES = 300 << 20
HUGE = 1 << 30


def test_what_holds_the_users_data_is_private(scorebox, model):
    rows = [{"inputs": {"question": f"{n}?"}, "expected_response": "a"} for n in range(4)]
    flags = [scorebox.write("data.jsonl", rows), "--predict", 'chat(model="openai:/m", prompt="{{question}}")']
    (scorebox.folder / ".scorebox/runs").mkdir(parents=True)
    previous = os.umask(0)
    try:
        scorebox("optimize", *flags, "-s", "contains", "--trials", 0)
    finally:
        os.umask(previous)
    made = [path for path in scorebox.folder.glob(".scorebox/**/*") if path.name != "runs"]
    assert {"rows.jsonl", "results.log", "held-out.jsonl"} <= {path.name for path in made}
    assert [path for path in made if path.stat().st_mode & 0o077] == []


def edit(folder, **keys):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | keys, separators=(",", ":")))


def frame(payload):
    return struct.pack("<II", len(payload), zlib.crc32(payload)) + payload


def unscored(folder, keys, **manifest):
    (folder / "rows.log").write_bytes(frame(keys))
    (folder / "rows.jsonl").write_text("{}\n" * 5000)
    (folder / "results.log").write_bytes(b"")
    edit(folder, status="running", dataset={}, **manifest)


def many_calls(folder):
    unscored(folder, (b"\3" + bytes(10)) * 200, repeat=1000, scorers=[{"name": f"s{n}"} for n in range(1000)])


def many_slices(folder):
    keys = b"".join(b"\3" + bytes(9) + b"\x0c" + b'{"t":"%04d"}' % n for n in range(5000))
    names = [{"name": f"n{n}"} for n in range(1000)]
    unscored(folder, keys, slices=["t"], scorers=[{"name": "s", "plan": {"feedback": names}}])


def many_scorers(folder):
    edit(folder, scorers=[{}] * 1_000_000)


def long_frame(folder):
    (folder / "results.log").write_bytes(struct.pack("<II", HUGE - 8, 1))
    os.truncate(folder / "results.log", HUGE)


def long_row(folder):
    unscored(folder, b"\x80\x80\x80\x80\x04" + bytes(10))
    os.truncate(folder / "rows.jsonl", HUGE)


def long_manifest(folder):
    os.truncate(folder / "manifest.json", HUGE)


def long_plugin(folder):
    os.truncate(next(folder.glob("plugins/*")), HUGE)


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read in Linux's unit")
@pytest.mark.parametrize(
    ("change", "command"),
    [
        (many_calls, "show"),
        (many_calls, "resume"),
        (many_slices, "show"),
        (many_scorers, "show"),
        (long_frame, "show"),
        (long_row, "show --format jsonl"),
        (long_manifest, "show"),
        (long_plugin, "verify"),
    ],
)
def test_a_small_folder_cannot_cost_gigabytes(scorebox, change, command):
    run_id = scorebox.json("run", scorebox.write("data.jsonl", [{"outputs": "a"}]), "-s", "non_empty")["run_id"]
    folder = shutil.copytree(scorebox.folder / ".scorebox/runs" / run_id, scorebox.folder / "sent")
    change(folder)
    # A child's peak starts at that of its parent, so a small process stands between.
    measure = (
        "import resource, subprocess, sys; code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode; "
        "print(code, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"
    )
    arguments = [sys.executable, "-S", "-c", measure, BINARY, *command.split(), "sent"]
    done = subprocess.run(arguments, cwd=scorebox.folder, env=scorebox.env, capture_output=True, text=True)
    code, peak_bytes = map(int, done.stdout.split())
    assert code == 2 and "sent" in done.stderr and peak_bytes < MOST_BYTES, done
