"""The reference job in plain Python: read a line, score it, and write the row with its results."""

import json
from collections.abc import Iterable
from pathlib import Path

from harness import Dataset, Metrics, Timing, timed

Scored = tuple[str, bool, float]


def exact_match(answer: str, reference: str) -> bool:
    return answer.strip().lower() == reference.strip().lower()


def token_overlap(answer: str, reference: str) -> float:
    left, right = set(answer.lower().split()), set(reference.lower().split())
    shared = len(left & right)
    return shared / (len(left) + len(right) - shared) if left or right else 1.0


def score(line: str) -> Scored:
    row = json.loads(line)
    answer, reference = row["outputs"], row["expectations"]["expected_response"]
    row["exact_match"] = matches = exact_match(answer, reference)
    row["token_overlap"] = overlap = token_overlap(answer, reference)
    return json.dumps(row) + "\n", matches, overlap


def store(results: Iterable[Scored], data: Dataset) -> Metrics:
    all_matches, all_overlap = 0, 0.0
    with open("results.jsonl", "w") as output:
        for line, matches, overlap in results:
            output.write(line)
            all_matches += matches
            all_overlap += overlap
    return {"exact_match/mean": all_matches / data.rows, "token_overlap/mean": all_overlap / data.rows}


def loop(data: Dataset) -> Timing:
    with data.path.open(encoding="utf-8") as lines:
        timing = timed(data.rows, lambda: store(map(score, lines), data))
    Path("results.jsonl").unlink()
    return timing
