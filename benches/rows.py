"""Datasets. Each is a seeded pool of different rows, repeated to the size that a benchmark asks for."""

import base64
import json
import os
import random
import string
import tempfile
from collections.abc import Iterable, Sequence
from itertools import accumulate, cycle, islice
from pathlib import Path
from typing import Any

from harness import Bench, Dataset

Row = dict[str, Any]

POOL_ROWS = 2000
CYRILLIC = "".join(map(chr, range(0x430, 0x450)))
HAN = "".join(map(chr, range(0x4E00, 0x5600)))
EMOJI = "".join(map(chr, range(0x1F600, 0x1F640)))
TOOL_NAMES = [f"tool_{letter}" for letter in string.ascii_lowercase]


class Writer:
    """Makes up text in which, as in a real language, a few words are common and most are rare."""

    def __init__(self, alphabets: Sequence[str] = (string.ascii_lowercase,)) -> None:
        self.random = random.Random(1)
        self.vocabulary = [
            "".join(self.random.choices(self.random.choice(alphabets), k=self.random.randint(2, 7)))
            for _ in range(5000)
        ]
        self.weights = list(accumulate(1 / rank for rank in range(1, len(self.vocabulary) + 1)))

    def words(self, count: int) -> list[str]:
        return self.random.choices(self.vocabulary, cum_weights=self.weights, k=count)

    def prose(self, words: Sequence[str]) -> str:
        """Lines of twelve words, each of which ends in a sum if it is full."""
        lines = []
        for start in range(0, len(words), 12):
            line, a, b = words[start : start + 12], self.random.randrange(99), self.random.randrange(9)
            ending = f" {a} * {b} = <<{a}*{b}={a * b}>>{a * b}." if len(line) == 12 else ""
            lines.append(" ".join(line).capitalize() + ending)
        return "\n".join(lines)

    def row(self, answer_words: int, question_words: int) -> Row:
        """A row whose answer shares about half its words with the reference, or one time in ten is the reference."""
        words = self.words(max(1, round(answer_words * self.random.uniform(0.5, 1.5))))
        others = [self.random.choice(pair) for pair in zip(words, self.words(len(words)), strict=True)]
        reference = self.prose(words)
        is_correct = self.random.random() < 0.1
        return {
            "inputs": {"question": " ".join(self.words(question_words)).capitalize() + "?"},
            "outputs": reference if is_correct else self.prose(others),
            "expectations": {"expected_response": reference, "is_correct": is_correct},
            "tags": {"steps": str(self.random.randint(2, 8))},
        }


def made_up(answer_words: int, question_words: int = 44, count: int = POOL_ROWS) -> list[Row]:
    writer = Writer()
    return [writer.row(answer_words, question_words) for _ in range(count)]


def reference(bench: Bench) -> list[Row]:
    """GSM8K's rows, or rows of their shape and size."""
    if bench.data is None:
        return made_up(answer_words=41)
    files = sorted(bench.data.glob("*.jsonl")) if bench.data.is_dir() else [bench.data]
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]


def short() -> list[Row]:
    return made_up(answer_words=3, question_words=8)


def multilingual() -> list[Row]:
    writer = Writer([CYRILLIC, CYRILLIC, HAN, HAN, EMOJI])
    return [writer.row(answer_words=41, question_words=20) for _ in range(POOL_ROWS)]


def traces(spans: int, count: int = 100) -> list[Row]:
    """An agent's traces as MLflow's `Trace.to_json()` writes them. Model calls and tool calls take turns."""
    writer = Writer()
    return [trace(writer, spans) for _ in range(count)]


def trace(writer: Writer, span_count: int) -> Row:
    def message(role: str) -> Row:
        return {"role": role, "content": writer.prose(writer.words(20))}

    trace_id = writer.random.randbytes(16)
    span_ids = [base64.b64encode(writer.random.randbytes(8)).decode() for _ in range(span_count)]
    spans: list[Row] = []
    for index, span_id in enumerate(span_ids):
        name, kind = ("chat", "CHAT_MODEL") if index else ("agent", "AGENT")
        inputs: Row = {"messages": [message("user")]}
        outputs: Row = {"choices": [{"message": message("assistant")}]}
        if index and index % 2 == 0:
            name, kind = writer.random.choice(TOOL_NAMES), "TOOL"
            inputs, outputs = {"query": " ".join(writer.words(4))}, {"found": writer.words(10), "page": index}
        attributes = {
            "mlflow.traceRequestId": f"tr-{trace_id.hex()}",
            "mlflow.spanType": kind,
            "mlflow.spanInputs": inputs,
            "mlflow.spanOutputs": outputs,
        }
        start_ns = 1_700_000_000 * 10**9 + index * 10**6
        spans.append(
            {
                "trace_id": base64.b64encode(trace_id).decode(),
                "span_id": span_id,
                "parent_span_id": span_ids[0] if index else None,
                "name": name,
                "start_time_unix_nano": start_ns,
                "end_time_unix_nano": start_ns + (1 if index else span_count) * 10**6,
                "events": [],
                "status": {"code": "STATUS_CODE_OK", "message": ""},
                "attributes": {key: json.dumps(value) for key, value in attributes.items()},
            }
        )
    info = {
        "trace_id": f"tr-{trace_id.hex()}",
        "trace_location": {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": "1"}},
        "request_time": "2023-11-14T22:13:20Z",
        "state": "OK",
        "trace_metadata": {"mlflow.trace_schema.version": "3"},
        "tags": {"mlflow.traceName": "agent"},
        "execution_duration_ms": span_count,
    }
    return {"info": info, "data": {"spans": spans}}


def conversation(writer: Writer, turns: int) -> Row:
    """An agent's turns, most with a tool call. Eight have about the shape and size of tau-bench's."""

    def message(role: str, words: int, **more: object) -> Row:
        return {"role": role, "content": writer.prose(writer.words(words)), **more}

    messages = [message("system", 900)]
    for turn in range(turns):
        messages.append(message("user", 20))
        if turn % 4:
            function = {"name": "look_up", "arguments": f'{{"turn": {turn}}}'}
            call = {"id": f"call_{turn}", "type": "function", "function": function}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            messages.append(message("tool", 110, tool_call_id=call["id"]))
        messages.append(message("assistant", 50))
    return {"messages": messages}


def repeated(pool: Sequence[Row], count: int) -> list[Row]:
    return list(islice(cycle(pool), count))


def write(bench: Bench, pool: Sequence[Row], count: int, *, escaped: bool = False, ids: bool = False) -> Dataset:
    """Writes `count` rows, scaled, as JSON Lines. `escaped` spells all but ASCII as `\\uXXXX`."""
    count = bench.scaled(count)
    lines: Iterable[bytes] = islice(
        cycle([f"{json.dumps(row, ensure_ascii=escaped)}\n".encode() for row in pool]), count
    )
    if ids:
        lines = (b'{"id": %d, %s' % (number, line[1:]) for number, line in enumerate(lines))
    with tempfile.NamedTemporaryFile(dir=bench.folder, suffix=".jsonl", delete=False, buffering=1 << 20) as file:
        file.writelines(lines)
        file.flush()
        # Otherwise the system would write it out while something is being timed.
        os.fsync(file.fileno())
    return Dataset(Path(file.name), count)
