"""The reference job as fast as a Python user can write it, on every core. Starting the workers is not counted."""

import multiprocessing
import os
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path

import orjson
from harness import Dataset, Metrics, Timing, timed

ORJSON = f"orjson {version('orjson')}, a process for each core"
POLARS = f"Polars {version('polars')}"
BUFFER_BYTES = 1 << 20


def score_range(path: Path, start: int, end: int) -> tuple[int, float]:
    """Copies out, with its scores, each line that starts within the range."""
    all_matches, all_overlap = 0, 0.0
    with path.open("rb", BUFFER_BYTES) as lines, open(f"results-{start}.jsonl", "wb", BUFFER_BYTES) as output:
        place = start
        if start:
            lines.seek(start - 1)
            place += len(lines.readline()) - 1
        for line in lines:
            if place >= end:
                break
            place += len(line)
            row = orjson.loads(line)
            answer, reference = row["outputs"].lower(), row["expectations"]["expected_response"].lower()
            matches = answer.strip() == reference.strip()
            left, right = set(answer.split()), set(reference.split())
            shared = len(left & right)
            overlap = shared / (len(left) + len(right) - shared) if left or right else 1.0
            scores = orjson.dumps({"exact_match": matches, "token_overlap": overlap})
            output.write(b"%b,%b\n" % (line[:-2], scores[1:]))
            all_matches += matches
            all_overlap += overlap
    return all_matches, all_overlap


def with_orjson(data: Dataset) -> Timing:
    cores, size = len(os.sched_getaffinity(0)), data.path.stat().st_size
    ranges = [(data.path, *ends) for ends in pairwise(size * part // cores for part in range(cores + 1))]

    def work() -> Metrics:
        matches, overlap = map(sum, zip(*workers.starmap(score_range, ranges), strict=True))
        return {"exact_match/mean": matches / data.rows, "token_overlap/mean": overlap / data.rows}

    with multiprocessing.get_context("spawn").Pool(cores) as workers:
        workers.starmap(score_range, [(data.path, 0, 0)] * cores)
        timing = timed(data.rows, work)
    for results in Path().glob("results-*.jsonl"):
        results.unlink()
    return timing


def with_polars(data: Dataset) -> Timing:
    # Here, so that the workers above do not import it.
    import polars

    answer = polars.col("outputs").str.to_lowercase()
    reference = polars.col("expectations").struct.field("expected_response").str.to_lowercase()
    left, right = (text.str.extract_all(r"\S+") for text in (answer, reference))
    shared, either = left.list.set_intersection(right).list.len(), left.list.set_union(right).list.len()
    scores = {
        "exact_match": answer.str.strip_chars() == reference.str.strip_chars(),
        "token_overlap": (shared / either).fill_nan(1.0),
    }

    def work() -> Metrics:
        polars.scan_ndjson(data.path).with_columns(**scores).sink_ipc("results.arrow")
        means = polars.scan_ipc("results.arrow").select(polars.col(*scores).mean()).collect()
        return {f"{name}/mean": means[name][0] for name in scores}

    timing = timed(data.rows, work)
    Path("results.arrow").unlink()
    return timing


PEERS = {ORJSON: with_orjson, POLARS: with_polars}
