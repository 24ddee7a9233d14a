"""One quick case of each kind of fault that the scenarios in stress/ and reviews have found."""

import json
import os
import shutil
import signal
import socket
import struct
import sys
import zlib

import pytest
from mock_model import MockServer, Reply


@pytest.fixture
def data(scorebox):
    return scorebox.write("data.jsonl", [{"inputs": {"n": n}, "outputs": "a", "tags": {"topic": n}} for n in range(3)])


@pytest.fixture
def sent(scorebox, data):
    """A run folder as someone else might send it."""
    run_id = scorebox.json("run", data, "-s", "non_empty")["run_id"]
    scorebox.write("private.jsonl", [{"outputs": "private"}])
    return shutil.move(scorebox.folder / ".scorebox/runs" / run_id, scorebox.folder / "sent")


def edit(folder, scorer=(), **keys):
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["scorers"][0].update(scorer)
    (folder / "manifest.json").write_text(json.dumps(manifest | keys))


def program(scorebox, reply, *arguments):
    """A scorer whose `reply`, less the id, is an expression of the input `n`."""
    source = f"""
import json, sys
for row in map(json.loads, sys.stdin):
    n = row["inputs"]["n"]
    print(json.dumps(dict({reply}, id=row["id"])))
"""
    return f"command(run={json.dumps([sys.executable, '-u', scorebox.write('program.py', source), *arguments])})"


def test_a_program_cannot_pass_for_a_sandboxed_scorer(scorebox, sent):
    config = {"run": ["touch", "started"], "cwd": str(scorebox.folder)}
    edit(sent, {"source": "command", "digest": None, "config": config, "plan": {"custom_aggregations": ["x"]}})
    assert "--trust" in scorebox("resume", sent, exit=2).stderr
    assert "no pure scorer" in scorebox("verify", sent, exit=2).stderr
    assert not (scorebox.folder / "started").exists()


def test_a_run_folder_cannot_name_a_file_to_copy(scorebox, sent):
    edit(sent, status="running", dataset={"source": str(scorebox.folder / "private.jsonl")})
    for log in sent.glob("*.log"):
        log.write_bytes(b"")
    assert "would copy" in scorebox("resume", sent, exit=2).stderr
    assert "private" not in (sent / "rows.jsonl").read_text()
    assert scorebox.json("resume", sent, "--trust")["rows"] == 1


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to("../private.jsonl")])
def test_links_and_special_files_in_a_run_folder_are_refused(scorebox, sent, make):
    (sent / "rows.jsonl").unlink()
    make(sent / "rows.jsonl")
    for command in [["run", f"run:{sent}", "-s", "non_empty"], ["show", sent], ["resume", sent]]:
        assert "special file" in scorebox(*command, exit=2, timeout=60).stderr


def test_only_your_own_run_raises_limits(scorebox, data, sent):
    edit(sent, {"limits": {"timeout_ms": 10**12}})
    for command in ["verify", "resume"]:
        assert "--trust" in scorebox(command, sent, exit=2).stderr
    scorebox("verify", sent, "--trust")
    scorebox("run", data, "-s", "non_empty")
    scorebox("resume", "--timeout", "1m")
    scorebox("resume")
    scorebox("verify")


def test_a_small_folder_cannot_claim_billions_of_calls(scorebox, sent):
    keys = bytes(11) * 10_000
    (sent / "rows.log").write_bytes(struct.pack("<II", len(keys), zlib.crc32(keys)) + keys)
    edit(sent, status="running", repeat=1000, scorers=[{"name": "a"}] * 1000)
    assert "200,000,000 calls" in scorebox("show", sent, exit=2).stderr


def test_keys_in_a_programs_arguments_are_not_recorded(scorebox, data):
    arguments = ["--api-key", "hush1", "TOKEN=hush2", "Authorization: hush3", "--max-tokens", "77"]
    spec = program(scorebox, "dict(value=sys.argv[2][-1] == '1')", *arguments)
    scorebox("run", data, "-s", spec)
    (manifest,) = scorebox.folder.glob(".scorebox/runs/*/manifest.json")
    assert "hush" not in manifest.read_text() and '"77"' in manifest.read_text()
    edit(manifest.parent, status="running")
    (manifest.parent / "results.log").write_bytes(b"")
    assert scorebox.json("resume")["metrics"] == {"command/mean": 1}


def test_keys_that_an_apps_error_page_repeats_are_not_recorded(scorebox, data):
    with MockServer(lambda request: Reply(status=404, body=f"No {request.path} {request.headers}".encode())) as app:
        spec = f"http(url='{app.origin}/ask?key=hush-in-the-query', headers={{x-team='hush-in-a-header'}})"
        printed = scorebox("run", data, "--predict", spec, exit=3).stdout
    stored = b"".join(path.read_bytes() for path in scorebox.folder.glob(".scorebox/runs/*/*.*"))
    assert "No /ask?key=" in printed and "hush" not in printed and b"hush-" not in stored


def test_timeouts_that_end_together_are_no_streak(scorebox):
    data = scorebox.write("data.jsonl", [{"inputs": {"n": n}} for n in range(120)])
    reply = 'id=${row#*\\"id\\":}; echo "{\\"id\\":${id%%,*},\\"value\\":1}"'
    scorebox.write("odd.sh", f"while read -r row; do case $row in *[13579]}}*) sleep 60;; *) {reply};; esac; done")
    spec = 'command(run=["sh", "odd.sh"], processes=24)'
    summary = scorebox.json("run", data, "-s", spec, "--concurrency", 24, "--timeout", "2s", exit=3)
    assert [error["code"] for error in summary["errors"]] == ["TIMEOUT"]


@pytest.mark.parametrize("value", ["1e200 * n", "1.7e308"])
def test_values_too_large_for_statistics_do_not_crash_compare(scorebox, data, value):
    runs = [
        scorebox.json("run", data, "-s", program(scorebox, f"dict(value={each})"))["run_id"] for each in ["0", value]
    ]
    assert "3 rows paired" in scorebox("compare", *runs).stdout


def test_settings_that_would_do_nothing_are_refused(scorebox, data):
    assert "did you mean `topic`" in scorebox("run", data, "-s", "non_empty", "--slice", "tpoic", exit=2).stderr
    assert "sha256" in scorebox("run", data, "-s", f"non_empty(sha256='{'0' * 64}')", exit=2).stderr


def test_thousands_of_jobs_do_not_stall_a_run(scorebox, data):
    assert scorebox.json("run", data, "-s", "non_empty", "--jobs", 4096, timeout=60)["rows"] == 3


def test_merge_judges_gates_of_its_own(scorebox, data):
    shards = [scorebox.json("run", data, "-s", "non_empty", "--shard", shard)["run_id"] for shard in ["1/2", "2/2"]]
    scorebox("merge", *shards, "--gate", "non_empty < 1", exit=1)
    scorebox("merge", *shards, "--gate", "non_emtpy < 1", exit=2)


def test_ctrl_c_ends_a_download(scorebox, data):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        process = scorebox.start("run", data, "-s", f"http://127.0.0.1:{server.getsockname()[1]}/a.wasm")
        with server.accept()[0]:
            process.send_signal(signal.SIGINT)
            assert "Stopped before" in process.communicate(timeout=30)[1]
    assert process.returncode == 3


def test_only_the_reader_of_rows_may_leave_early(scorebox):
    scorebox("run", scorebox.write("data.jsonl", [{"outputs": "x" * 1000}] * 1000), "-s", "non_empty")
    process = scorebox.start("show", "--format", "jsonl")
    process.stdout.close()
    assert process.wait() == 0
    os.mkfifo(scorebox.folder / "pipe")
    process = scorebox.start("show", "--format", "jsonl", "-o", "pipe")
    (scorebox.folder / "pipe").open().close()
    assert process.wait() == 3
