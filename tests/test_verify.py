"""`verify` confirms all that a run's gates and listed metrics come from."""

import json
import struct
import zlib

import pytest

ROWS = [
    {"outputs": f"the cat sat {n}", "expected_response": "a cat sat down", "tags": {"topic": "ab"[n % 2]}}
    for n in range(6)
]


@pytest.fixture
def folder(scorebox, model):
    flags = ["-s", "safety", "-s", "chrf", "--slice", "topic", "--gate", "chrf/corpus >= 90"]
    run_id = scorebox.json("run", scorebox.write("data.jsonl", ROWS), *flags, exit=1)["run_id"]
    return scorebox.folder / ".scorebox/runs" / run_id


EDITS = [
    (lambda manifest: manifest["totals"][0].update(value={"Ok": 99}), "chrf/corpus: stored 99,"),
    (lambda manifest: manifest["totals"][1].update(value={"Ok": 1.0}), "chrf/corpus where topic is a"),
    (lambda manifest: manifest["totals"].pop(0), "stored nothing"),
    (lambda manifest: manifest["totals"].append({"metric": "safety/mean", "value": {"Ok": 0}}), "now nothing"),
    (lambda manifest: manifest["metrics"].update({"chrf/mean": 1}), "the listed metric chrf/mean"),
    (lambda manifest: manifest["metrics"].update({"safety/mean": 0.5}), "the listed metric safety/mean"),
    (lambda manifest: manifest.update(gates=["chrf/corpus >= 0.01"]), "gates"),
    (lambda manifest: manifest.update(max_errors={"rows": 6}), "settings"),
]


def test_an_edited_manifest_is_different(scorebox, model, folder):
    assert "Identical" in scorebox("verify").stdout
    whole = (folder / "manifest.json").read_text()
    for edit, message in EDITS:
        manifest = json.loads(whole)
        edit(manifest)
        (folder / "manifest.json").write_text(json.dumps(manifest))
        assert message in scorebox("verify", exit=1).stdout
    assert len(model.requests) == len(ROWS)


def test_a_row_that_was_moved_to_another_slice_is_different(scorebox, folder):
    log = (folder / "rows.log").read_bytes()
    (length,) = struct.unpack_from("<I", log)
    keys = log[8 : 8 + length].replace(b'"a"', b'"b"')
    (folder / "rows.log").write_bytes(struct.pack("<II", length, zlib.crc32(keys)) + keys + log[8 + length :])
    assert "the tag topic of row 0: stored b, now a" in scorebox("verify", exit=1).stdout


def test_an_edited_baseline_is_different(scorebox):
    flags = [scorebox.write("data.jsonl", ROWS), "-s", "chrf"]
    scorebox("run", *flags, "--name", "base")
    scorebox("run", *flags, "--baseline", "base")
    scorebox("verify")
    (manifest,) = scorebox.folder.glob(".scorebox/runs/*/baseline/manifest.json")
    manifest.write_text(manifest.read_text().replace('"on_error": "error"', '"on_error": "fail"'))
    assert "baseline/manifest.json" in scorebox("verify", exit=1).stdout
