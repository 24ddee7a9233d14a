"""Run folders written to do harm. No command may hang, crash, start a program or touch the user's other files."""

import json
import os
import shutil
import struct
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness import APP, Place, cases, require

SECRET = "a private row"
Change = Callable[[Path], object]


def edit(change: Callable[[Any], object]) -> Change:
    def apply(folder: Path) -> None:
        manifest = json.loads((folder / "manifest.json").read_text())
        change(manifest)
        (folder / "manifest.json").write_text(json.dumps(manifest))

    return apply


def replace(name: str, make: Change) -> Change:
    def apply(folder: Path) -> None:
        path = next(folder.glob(name), folder / name)
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        make(path)

    return apply


def make_sparse(path: Path) -> None:
    path.write_bytes(struct.pack("<II", 2**32 - 16, 1))
    os.truncate(path, 2**32)


def unfinished(rows: int, change: Callable[[Any], object]) -> Change:
    """A run with `rows` empty rows and no results, under valid checksums."""

    def apply(folder: Path) -> None:
        keys = bytes(11) * rows
        (folder / "rows.log").write_bytes(struct.pack("<II", len(keys), zlib.crc32(keys)) + keys if rows else b"")
        (folder / "results.log").write_bytes(b"")
        edit(lambda manifest: (manifest.update(status="running"), change(manifest)))(folder)

    return apply


def changes(private: Path, marker: Path) -> Iterator[tuple[str, Change]]:
    for name in ["manifest.json", "manifest.draft", "rows.jsonl", "rows.log", "results.log", "lock", "plugins/*"]:
        yield f"{name} as a link", replace(name, lambda path: path.symlink_to(private))
    for name in ["manifest.json", "rows.jsonl", "results.log", "lock", "grants.pad", "mlflow.json", "plugins/*"]:
        yield f"{name} as a FIFO", replace(name, os.mkfifo)
    yield "an endless plugin", replace("plugins/*", lambda path: path.symlink_to("/dev/zero"))
    yield "plugins as a link", replace("plugins", lambda path: path.symlink_to(private.parent))

    def scorer(**keys: object) -> Change:
        return edit(lambda manifest: manifest["scorers"][0].update(keys))

    program = {"source": "command", "digest": None, "config": {"run": ["touch", str(marker)], "cwd": "/"}}
    yield "a program", scorer(**program, runtime="command")
    yield "a program that claims the sandbox", scorer(**program)
    yield "the same with an aggregation", scorer(**program, plan={"custom_aggregations": ["x"]})
    yield "an adapter that claims the sandbox", unfinished(0, lambda manifest: manifest.update(predict=program))
    yield "a folder to read", scorer(access={"read": {"/": str(private.parent)}})
    yield "no limits", scorer(limits=dict.fromkeys(["fuel", "memory_bytes", "timeout_ms", "output_bytes"], 2**64 - 1))
    yield "no room", scorer(limits=dict.fromkeys(["fuel", "memory_bytes", "timeout_ms", "output_bytes"], 0))
    yield "an odd name", scorer(name="../\x1b[2J<script>")
    yield "a private dataset", unfinished(0, lambda manifest: manifest.update(dataset={"source": str(private)}))
    yield "many calls", unfinished(50_000, lambda m: m.update(repeat=1000, scorers=m["scorers"][:1] * 1000))
    yield "calls below the limit", unfinished(200, lambda m: m.update(repeat=1000, scorers=m["scorers"][:1] * 1000))
    yield "many scorers", edit(lambda m: m.update(scorers=[{}] * 3_000_000))
    for name in ["manifest.json", "rows.jsonl", "rows.log", "results.log", "mlflow.json", "plugins/*"]:
        yield f"{name} as a sparse file", replace(name, make_sparse)
    yield "many slices", unfinished(50_000, lambda m: m.update(slices=[str(n) for n in range(100_000)]))
    yield "a plugin many times", edit(lambda m: m.update(plugins={key: [key] * 100_000 for key in m["plugins"]}))
    yield "a path as a part", edit(lambda m: m.update(plugins={key: [str(private)] for key in m["plugins"]}))
    yield "a path as a digest", edit(lambda m: m["plugins"].update({"../../../escaped": []}))
    yield "a path as its id", edit(lambda m: m.update(id="../../escaped"))
    yield "many shards", edit(lambda m: m["dataset"].update(shard=f"1/{2**32 - 1}", rows=2**64 - 1))
    yield "the end of time", edit(lambda m: m.update(started_ms=2**63 - 1, finished_ms=-(2**63)))


def hostile_folders(place: Place) -> str:
    (place.folder / "home").mkdir()
    private = place.folder / place.write("home/private.jsonl", [{"inputs": {"n": 1}, "outputs": SECRET}])
    marker, copy, before = place.folder / "started", place.folder / "sent", private.read_text()
    run = [place.write("data.jsonl", cases(5)), "-s", "exact_match", "--shard", "1/1"]
    predicted = place.json("run", *run, "--predict", place.command(APP))["run_id"]
    original = shutil.copytree(place.runs / predicted, place.folder / "original")
    # With the predictions copied in, the folder has no privileges of its own.
    edit(
        lambda m: (
            m["predict"].update(runtime="sandbox", digest="none", limits={}),
            m["settings"].update(has_copied_predictions=True),
        )
    )(original)
    (original / "grants.pad").unlink()
    commands: list[list[object]] = [
        ["show", copy],
        ["show", copy, "--format", "jsonl"],
        ["runs"],
        ["report", copy, "-o", "report.html"],
        ["compare", copy, original],
        ["verify", copy],
        ["merge", copy],
        ["run", f"run:{copy}", "-s", "non_empty"],
        ["resume", copy, "--errors"],
    ]
    copy = shutil.copytree(original, copy)
    for args in commands:
        place(*args)
    tried = list(changes(private, marker))
    for name, change in tried:
        for folder in [copy, place.runs]:
            shutil.rmtree(folder)
        change(shutil.copytree(original, copy))
        place.runs.mkdir()
        (place.runs / "sent").symlink_to(copy)
        for args in commands:
            ended = place(*args, exits=(0, 1, 2, 3))
            printed = ended.stdout + ended.stderr
            require(SECRET not in printed and "\x1b" not in printed, f"{name}: {args[0]} printed {printed!r}")
            require(not marker.exists(), f"{name}: {args[0]} started a program")
        stored = [path for path in place.runs.glob("*/rows.jsonl") if path.is_file() and not path.is_symlink()]
        stored = [path for path in stored if path.stat().st_size < 2**20]
        require(not any(SECRET in path.read_text() for path in stored), f"{name}: a private file was copied")
        require(private.read_text() == before and not any(place.folder.rglob("escaped")), f"{name}: it wrote outside")
    return f"{len(tried)} folders, {len(commands)} commands on each"
