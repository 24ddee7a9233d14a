"""Pure scorers on an app's outputs and on conversations, beside the same work on a file."""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import rows
from harness import BINARY, REFERENCE_SCORERS, ROOT, Bench, Dataset, Timing, process, require_same, run_once
from report import Line, longer

from groups.scripts import SPECS as PYTHON_SCORERS

AT_MOST = 2
TURNS = 4
PAIRS = 5
APP = ROOT / "benches" / "peers" / "replaying_app.py"
SAME_WORK = """
from scorebox import scorer

def overlap(question, answer):
    asked, said = set(question.lower().split()), set(answer.lower().split())
    return len(asked & said) / len(asked | said)

@scorer
def by_row(input_text, output_text):
    return overlap(input_text, output_text)

@scorer
def by_conversation(turns):
    return sum(overlap(turn["user"], turn["assistant"]) for turn in turns) / len(turns)
"""


def measure(bench: Bench) -> Iterator[Line]:
    # Each question has one answer, so that the app can give the file's own.
    pool = list({row["inputs"]["question"]: row for row in rows.reference(bench)}.values())
    answers = rows.write(replace(bench, scale=1), pool, len(pool))
    app = ["--predict", f"command(run={json.dumps([sys.executable, str(APP), str(answers.path)])})"]
    for name, scorers, count in [("Built-ins", REFERENCE_SCORERS, 200_000), ("Python", PYTHON_SCORERS, 50_000)]:
        data = rows.write(bench, pool, count)
        on_file = bench.run(data, scorers)
        yield from on_predictions(bench, name, scorers, data, app, on_file)

        chats = as_conversations(data)
        on_chats = bench.run(chats, scorers)
        require_same(on_chats, on_file)
        yield longer(
            f"{name} on each turn of conversations, {data.rows:,} rows", on_chats, "On a file", on_file, AT_MOST
        )

    script = bench.folder / "overlap.py"
    script.write_text(SAME_WORK)
    by_row = bench.run(chats, [f'{script}#by_row(name="overlap")'])
    whole = ["-s", f'{script}#by_conversation(name="overlap")', "--json"]
    by_conversation = bench.median(lambda: process(BINARY, "run", chats.path, *whole, rows=chats.rows))
    require_same(replace(by_conversation, metrics=by_conversation.json["metrics"]), by_row)
    yield longer(f"Python on whole conversations, {chats.rows:,} turns", by_conversation, "Row by row", by_row, AT_MOST)


def on_predictions(
    bench: Bench, name: str, scorers: Sequence[str], data: Dataset, app: Sequence[str], on_file: Timing
) -> Iterator[Line]:
    predict = partial(process, BINARY, "run", data.path, *app, "--json", rows=data.rows)
    predicted = Dataset(Path(f"run:{predict().json['run_id']}"), data.rows)
    # `bench.median` would empty the store.
    timings = sorted((run_once(predicted, scorers) for _ in range(bench.repeats)), key=lambda timing: timing.seconds)
    stored = timings[bench.repeats // 2]
    require_same(stored, on_file)
    yield longer(f"{name} on `run:RUN`, {data.rows:,} rows", stored, "On a file", on_file, AT_MOST)

    # A difference of two long runs is noisy, so they take turns, and the median is that of the differences.
    once = replace(bench, repeats=1)
    pairs = [(once.median(predict), once.median(lambda: run_once(data, scorers, *app))) for _ in range(PAIRS)]
    alone, live = sorted(pairs, key=lambda pair: pair[1].seconds - pair[0].seconds)[PAIRS // 2]
    require_same(live, on_file)
    added = replace(live, seconds=max(live.seconds - alone.seconds, 0))
    work = f"{name} with `--predict`, less the {alone.seconds:.1f} s without scorers"
    yield longer(work, added, "On a file", on_file, AT_MOST)


def as_conversations(data: Dataset) -> Dataset:
    """The same rows, of which each four are a conversation."""
    path = data.path.with_name(f"chats-{data.path.name}")
    with data.path.open("rb") as lines, path.open("w") as out:
        for place, line in zip(range(data.rows // TURNS * TURNS), lines, strict=False):
            print(json.dumps(json.loads(line) | {"session": place // TURNS}), file=out)
    return Dataset(path, data.rows // TURNS * TURNS)
