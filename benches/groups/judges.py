"""The `correctness` judge on a mock model, with the reply cache on and empty."""

import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator

import rows
from harness import Bench, Timing, require, run_once
from peers import mock_model
from report import Line, faster

CONCURRENCY = 256
MODEL = "openai:/mock"


def measure(bench: Bench) -> Iterator[Line]:
    with subprocess.Popen([sys.executable, mock_model.__file__], stdout=subprocess.PIPE, text=True) as mock:
        try:
            assert mock.stdout
            os.environ.update(
                OPENAI_API_BASE=f"http://127.0.0.1:{int(mock.stdout.readline())}/v1", OPENAI_API_KEY="mock"
            )
            yield from compare(bench)
        finally:
            mock.kill()


def new_rows(bench: Bench, count: int) -> list[rows.Row]:
    """Rows that no cache has seen, of which the mock fails every fifth."""
    return [
        row | {"outputs": f"{row['outputs']} {uuid.uuid4().hex} {'' if number % 5 else mock_model.WRONG}"}
        for number, row in enumerate(rows.repeated(rows.reference(bench), count))
    ]


def judge(bench: Bench, count: int) -> Timing:
    data = rows.write(bench, new_rows(bench, bench.scaled(count)), count)
    timing = run_once(data, ["correctness"], "--model", MODEL, "--concurrency", str(CONCURRENCY))
    usage = timing.json["usage"]["correctness"]
    require((usage["calls"], usage["cached_calls"]) == (data.rows, 0), f"not every row was a call: {usage}")
    failed = data.rows - round(timing.metrics["correctness/mean"] * data.rows)
    require(failed == len(range(0, data.rows, 5)), f"{failed} rows failed, and not every fifth")
    return timing


def compare(bench: Bench) -> Iterator[Line]:
    os.environ["SCOREBOX_CACHE_DIR"] = tempfile.mkdtemp(dir=bench.folder)
    judge(bench, 5)
    ours = bench.median(lambda: judge(bench, 20_000))
    ideal = Timing(ours.rows * mock_model.LATENCY_SECONDS / CONCURRENCY, ours.rows)
    work = f"`correctness`, {CONCURRENCY} calls at once"
    yield faster(work, ours, "The most that 100 ms a call allows", ideal, 0.8)
