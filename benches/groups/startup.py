"""A small run, from the start of the process to its exit."""

import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import rows
from harness import FEW_ROWS, REFERENCE_SCORERS, Bench, Timing, as_flags, newest_wheel, process, require_same
from peers import importing, plain
from report import Line, sooner

from groups.scripts import SPECS


def measure(bench: Bench) -> Iterator[Line]:
    data = rows.write(bench, rows.reference(bench), FEW_ROWS)

    peer, loop = bench.median(importing.import_mlflow), plain.loop(data)
    warm = bench.run(data)
    require_same(warm, loop)
    yield sooner("Built-in checks", warm, importing.NAME, peer, 50)

    command = install_wheel(bench)

    def first_use(scorers: list[str]) -> Timing:
        os.environ["SCOREBOX_CACHE_DIR"] = tempfile.mkdtemp(dir=bench.folder)
        timing = process(command, "run", data.path, *as_flags(scorers), "--offline", "--json")
        return replace(timing, metrics=timing.json["metrics"])

    for work, scorers in [("Built-in checks", REFERENCE_SCORERS), ("Python scorers", SPECS)]:
        ours = bench.median(partial(first_use, scorers))
        require_same(ours, loop)
        yield sooner(f"{work} from the wheel, with an empty cache", ours, importing.NAME, peer, 1)


def install_wheel(bench: Bench) -> Path:
    environment = bench.folder / "environment"
    process(sys.executable, "-m", "venv", environment)
    process(environment / "bin" / "pip", "install", "--no-index", newest_wheel())
    return environment / "bin" / "scorebox"
