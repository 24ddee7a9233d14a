"""What goes wrong around a run: disks, other processes, pipes and editors."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import APP, Place, cases, finish, require


def mount(*args: object) -> None:
    done = subprocess.run(["mount", *map(str, args)], capture_output=True, text=True)
    require(done.returncode == 0, f"this scenario needs to mount a tmpfs; use `unshare -rm`: {done.stderr}")


@contextmanager
def small_disk(folder: Path, options: str) -> Iterator[Path]:
    folder.mkdir(exist_ok=True)
    mount("-t", "tmpfs", "-o", options, "tmpfs", folder)
    try:
        yield folder
    finally:
        subprocess.run(["umount", folder], check=True)


def full_store(place: Place) -> str:
    many, few = place.write("many.jsonl", cases(4000)), place.write("few.jsonl", cases(300))
    exits = []
    for run in [[many, "-s", "exact_match"], [few, "-s", "exact_match", "--predict", place.command(APP)]]:
        expected = place.results(place.json("run", *run)["run_id"])
        (folder,) = place.runs.iterdir()
        plugin_kib = sum(path.stat().st_size for path in folder.glob("plugins/*")) >> 10
        own_kib = sum(path.stat().st_size for path in folder.glob("*.*")) >> 10
        shutil.rmtree(place.runs.parent)
        for size_kib in [4, plugin_kib + 8, *(plugin_kib + place.random.randrange(own_kib + 30) for _ in range(10))]:
            with small_disk(place.runs.parent, f"size={size_kib}k") as disk:
                ended = place("run", *run, exits=(0, 2, 3))
                exits.append(ended.returncode)
                require(ended.returncode == 0 or "No space left" in ended.stderr, ended.stderr)
                if place.json("runs"):
                    place("resume", exits=(0, 2, 3))
                    mount("-o", "remount,size=64m", disk)
                    place("resume")
                    require(place.results() == expected, f"the results differ after a disk of {size_kib} KiB")
    require(3 in exits, "no disk filled during a run")
    return f"{len(exits)} disks, exits {sorted(exits)}"


def bad_cache(place: Place) -> str:
    run = [place.write("data.jsonl", cases(20)), "-s", "exact_match", "--predict", place.command(APP)]
    place("run", *run)
    expected = place.results()
    for options in ["size=8k", "size=1m,ro"]:
        with small_disk(place.folder / "cache", options) as disk:
            place.env["SCOREBOX_CACHE_DIR"] = str(disk)
            place("run", *run)
            require(place.results() == expected, f"the results differ with a cache of {options}")
    return "a full and a read-only cache"


def at_once(place: Place) -> str:
    run = [place.write("data.jsonl", cases(3000)), "-s", "exact_match"]
    place("run", *run)
    expected, refused = place.results(), 0
    for _ in range(5):
        shutil.rmtree(place.runs.parent)
        for process in [place.start("run", *run, "--name", name) for name in "abc"]:
            finish(process)
        require(all(place.results(name) == expected for name in "abc"), "runs at once differ")
        shutil.rmtree(place.runs)
        process = place.start("run", *run)
        place.wait_for_rows(process)
        process.kill()
        process.communicate()
        for process in [place.start(command) for command in ["resume", "resume", "show", "runs"]]:
            ended = finish(process, exits=(0, 2))
            require(ended.returncode == 0 or "in use" in ended.stderr, ended.stderr)
            refused += ended.returncode == 2
        require(place.results() == expected, "resuming twice at once changed the results")
    return f"5 rounds of three runs, then of two resumes beside readers; {refused} resumes were turned away"


def cleaning(place: Place) -> str:
    run = [place.write("data.jsonl", cases(20_000)), "-s", "exact_match", "-s", "pii_detection"]
    place.env |= {"SCOREBOX_CACHE_DIR": str(place.folder / "cache"), "SCOREBOX_CACHE_SIZE": "1KiB"}
    place("run", *run)
    expected, cleans = place.json("show")["metrics"], 0
    for _ in range(8):
        running = [place.start("run", *run, "--json") for _ in range(2)]
        while any(process.poll() is None for process in running):
            place("clean", "--keep", 2, "--cache")
            cleans += 1
            time.sleep(place.random.uniform(0, 0.2))
        for process in running:
            summary = json.loads(finish(process).stdout)
            require(summary["metrics"] == expected, "a run beside `clean` gave other results")
            place("verify", summary["run_id"])
    return f"{cleans} cleanings beside 16 runs"


def closed_pipes(place: Place) -> str:
    run = ["run", place.write("data.jsonl", cases(2000)), "-s", "exact_match"]
    commands = [
        (run, 0),
        ([*run, "--gate", "exact_match > 0.9", "--json"], 1),
        ([*run, "-s", "no_such_scorer"], 2),
        ([*run, "--fuel", "1"], 3),
        *((["show", "--format", name, "--limit", "2000"], 0) for name in ["table", "jsonl", "csv", "parquet"]),
        *(([name], 0) for name in ["show", "runs", "verify", "--help"]),
        (["compare", "latest"], 0),
        (["scorers", "exact_match"], 0),
        (["completions", "bash"], 0),
    ]
    for args, code in commands:
        reader, writer = os.pipe()
        os.close(reader)
        finish(place.start(*args, stdout=writer, stderr=writer), exits=[code])
        os.close(writer)
    return "each command kept its exit code"


def changed_data(place: Place) -> str:
    path, run = place.folder / "data.jsonl", ["data.jsonl", "-s", "exact_match", "--jobs", "1"]
    original = (place.folder / place.write(path.name, cases(60_000))).read_text()
    place("run", *run)
    expected, edited = place.results(), original.replace("answer 1", "answer 3")
    half = original.index("\n", len(original) * 3 // 4) + 1

    def overwrite() -> None:
        with path.open("r+") as file:
            file.write(edited)

    changes: dict[str, Callable[[], object]] = {
        "cut": lambda: os.truncate(path, half),
        "overwritten": overwrite,
        "replaced": lambda: (place.folder / place.write("new", edited)).replace(path),
        "deleted": path.unlink,
    }
    exits = {}
    for name, change in changes.items():
        shutil.rmtree(place.runs)
        path.write_text(original)
        process = place.start("run", *run)
        place.wait_for_rows(process)
        change()
        exits[name] = finish(process, exits=(0, 2, 3)).returncode
        require(exits[name] != 0 or place.results() == expected, f"a dataset that was {name} gave other results")
    return f"exits {exits}"
