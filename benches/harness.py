"""Times processes and functions."""

import json
import math
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(os.environ.get("SCOREBOX_TOOLS", ROOT / "target" / "tools")).resolve()
BINARY = Path(os.environ.get("SCOREBOX_BINARY", ROOT / "target" / "release" / "scorebox")).resolve()
REFERENCE_SCORERS = ["exact_match", "token_overlap"]
FEW_ROWS = 50

Metrics = dict[str, float]


@dataclass(frozen=True)
class Dataset:
    path: Path
    rows: int


@dataclass(frozen=True)
class Timing:
    """One timed piece of work, and what it computed."""

    seconds: float
    rows: int
    metrics: Metrics = field(default_factory=dict)
    cpu_seconds: float = 0
    peak_bytes: int = 0
    printed: str = ""

    @property
    def rate(self) -> float:
        return self.rows / self.seconds

    @property
    def json(self) -> Any:
        return json.loads(self.printed)


@dataclass(frozen=True)
class Bench:
    """The settings, and the scratch folder of one group."""

    folder: Path
    data: Path | None
    scale: float
    repeats: int

    @property
    def store(self) -> Path:
        return self.folder / "store"

    def scaled(self, rows: int) -> int:
        return max(round(rows * self.scale), min(rows, FEW_ROWS))

    def median(self, measure: Callable[[], Timing]) -> Timing:
        """The run of middling time. Each starts with an empty store."""
        timings = []
        for _ in range(self.repeats):
            shutil.rmtree(self.store, ignore_errors=True)
            timings.append(measure())
        shutil.rmtree(self.store, ignore_errors=True)
        return sorted(timings, key=lambda timing: timing.seconds)[self.repeats // 2]

    def run(self, data: Dataset, scorers: Sequence[str] = REFERENCE_SCORERS) -> Timing:
        """The median `scorebox run`, once its plugins are compiled."""
        process(BINARY, "run", data.path, *as_flags(scorers), "--limit", "1")
        return self.median(lambda: run_once(data, scorers))


def process(*command: str | Path, rows: int = 0) -> Timing:
    """Times a whole process, which must succeed."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            raise RuntimeError(f"{command} exited with {child.returncode}:\n{errors.read()}{output.read(2000)}")
        peak_bytes = usage.ru_maxrss * 1024
        return Timing(seconds, rows, {}, usage.ru_utime + usage.ru_stime, peak_bytes, output.read())


def newest_wheel() -> Path:
    return max((ROOT / "target" / "wheels").glob("*.whl"), key=os.path.getmtime)


def as_flags(scorers: Sequence[str]) -> list[str]:
    return [word for scorer in scorers for word in ("-s", scorer)]


def run_once(data: Dataset, scorers: Sequence[str] = REFERENCE_SCORERS, *flags: str) -> Timing:
    """Times `scorebox run`, which must score every row without an error."""
    timing = process(BINARY, "run", data.path, *as_flags(scorers), *flags, "--json", rows=data.rows)
    counts = {name: feedback["scored"] for name, feedback in timing.json["feedback"].items()}
    require(set(counts.values()) == {data.rows}, f"of {data.rows} rows, the run scored {counts}")
    return replace(timing, metrics=timing.json["metrics"])


def timed(rows: int, work: Callable[[], Metrics]) -> Timing:
    """Times a function of this process."""
    start = time.perf_counter()
    metrics = work()
    return Timing(time.perf_counter() - start, rows, metrics)


def require(condition: bool, fault: str) -> None:
    if not condition:
        raise RuntimeError(fault)


def require_same(ours: Timing, peer: Timing) -> None:
    """Fails unless we computed each of the peer's metrics, to nine digits."""
    agrees = (math.isclose(ours.metrics.get(key, math.nan), value) for key, value in peer.metrics.items())
    require(bool(peer.metrics) and all(agrees), f"the results differ: {ours.metrics} and {peer.metrics}")


@contextmanager
def cores(count: int) -> Iterator[None]:
    """Confines this process and those that it starts to `count` cores."""
    allowed = os.sched_getaffinity(0)
    require(len(allowed) >= count, f"this benchmark needs {count} cores")
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
